package packaging

import (
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/kubegone/kubegone"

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

func TestLibraryBringsNoneOfTheCommandsDependencies(t *testing.T) {
	words := []string{"go", "list", "-deps"}
	for _, name := range []string{"delete", "wait", "finalizer", "preflight", "explain", "manifest", "report"} {
		words = append(words, module+"/"+name)
	}
	compiled := run(t, ".", nil, words...)
	if !strings.Contains(compiled, "k8s.io/client-go/rest") {
		t.Fatalf("the list of dependencies is not what it should be:\n%s", compiled)
	}
	for _, heavy := range []string{"cobra", "controller-runtime", "kustomize", "go-containerregistry", "internal/testing/testcluster"} {
		if strings.Contains(compiled, heavy) {
			t.Errorf("the library compiles %s", heavy)
		}
	}
}
