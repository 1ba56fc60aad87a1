package packaging

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	module   = "github.com/kubegone/kubegone"
	registry = module + "/preflight/registry"
	root     = "../../.."
)

// noWorkspace makes go choose versions as it does for a user.
var noWorkspace = []string{"GOWORK=off"}

// run returns the output of a command that has to succeed.
func run(t *testing.T, dir string, env []string, words ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", words, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// libraryPackages returns the public packages, except for the registry check.
func libraryPackages(t *testing.T) []string {
	t.Helper()
	importable := run(t, root, noWorkspace, "go", "list", "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...")
	return slices.DeleteFunc(strings.Fields(importable), func(path string) bool {
		return path == registry || strings.Contains(path, "/internal/")
	})
}

func TestLibraryBringsNoneOfTheCommandsDependencies(t *testing.T) {
	compiled := run(t, root, noWorkspace, append([]string{"go", "list", "-deps"}, libraryPackages(t)...)...)
	if !strings.Contains(compiled, "k8s.io/client-go/rest") {
		t.Fatalf("the list of dependencies is not what it should be:\n%s", compiled)
	}
	for _, heavy := range []string{"cobra", "controller-runtime", "kustomize", "go-containerregistry", "internal/testing/"} {
		if strings.Contains(compiled, heavy) {
			t.Errorf("the library compiles %s", heavy)
		}
	}
}
