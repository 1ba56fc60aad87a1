// Package manual holds the Markdown pages to the code.
package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

// files returns the text of every file with an extension, by path.
func files(t *testing.T, extension string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == extension && !strings.Contains(path, "testdata") {
			var data []byte
			data, err = os.ReadFile(path)
			texts[path] = string(data)
		}
		return err
	})
	if err != nil || len(texts) == 0 {
		t.Fatalf("found no %s files: %v", extension, err)
	}
	return texts
}

func squeezed(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestGoInTheManualIsCompiled(t *testing.T) {
	var compiled []string
	for _, code := range files(t, ".go") {
		compiled = append(compiled, squeezed(code))
	}
	for page, text := range files(t, ".md") {
		for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(text, -1) {
			if !slices.ContainsFunc(compiled, func(code string) bool { return strings.Contains(code, squeezed(block[1])) }) {
				t.Errorf("%s has Go that is in no source file:\n%s", page, block[1])
			}
		}
	}
}

func TestLinksLeadSomewhereAndEveryPageIsListed(t *testing.T) {
	pages := files(t, ".md")
	for page, text := range pages {
		prose := regexp.MustCompile("(?s)```.*?```").ReplaceAllString(text, "")
		for _, link := range regexp.MustCompile(`\]\(([^)#]+)[^)]*\)`).FindAllStringSubmatch(prose, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s links to %s, which is not in the repository", page, link[1])
			}
		}
		if name, inDocs := strings.CutPrefix(filepath.ToSlash(page), root+"/docs/"); inDocs && !strings.Contains(pages[filepath.Join(root, "README.md")], "(docs/"+name+")") {
			t.Errorf("the README does not list docs/%s", name)
		}
	}
}

func TestArchitectureListsEveryPackage(t *testing.T) {
	page := files(t, ".md")[filepath.Join(root, "CONTRIBUTING.md")]
	for path := range files(t, ".go") {
		folder := strings.TrimPrefix(filepath.ToSlash(filepath.Dir(path)), root+"/")
		top, _, _ := strings.Cut(folder, "/")
		listedAs := []string{folder}
		switch {
		case folder == root:
			listedAs = []string{"kubegone"}
		case slices.Contains([]string{"examples", "bench", "tools"}, top):
			listedAs = []string{top}
		case strings.HasPrefix(folder, "internal/testing/testcluster/"):
			listedAs = append(listedAs, filepath.Base(folder))
		}
		if !slices.ContainsFunc(listedAs, func(name string) bool { return strings.Contains(page, "`"+name+"`") }) {
			t.Errorf("CONTRIBUTING.md does not list %s", folder)
		}
	}
}
