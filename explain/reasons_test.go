package explain_test

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestEveryReasonIsDocumentedOnce(t *testing.T) {
	declared := matchesIn(t, "../reason.go", `(?m)^\s*Reason\w+ +Reason = "(\w+)"`)
	documented := matchesIn(t, "../docs/reasons.md", "(?m)^\\| `(\\w+)` \\| [^|]+ \\| [^|]+ \\|$")
	if len(declared) == 0 || !slices.Equal(declared, documented) {
		t.Errorf("reason.go declares\n%v\nand docs/reasons.md has a meaning and a remedy for\n%v", declared, documented)
	}
}

// matchesIn returns the first group of every match in a file, sorted.
func matchesIn(t *testing.T, path, expression string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	for _, match := range regexp.MustCompile(expression).FindAllSubmatch(text, -1) {
		found = append(found, string(match[1]))
	}
	slices.Sort(found)
	return found
}
