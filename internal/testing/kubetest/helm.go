package kubetest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

var helmProgram = sync.OnceValues(func() (string, error) { return testcluster.Helm(context.Background(), os.Stderr) })

// Chart writes a chart that has one template of these documents, and returns its folder.
func (e *Env) Chart(documents ...string) string {
	e.t.Helper()
	dir := e.t.TempDir()
	e.must(errors.Join(
		os.Mkdir(filepath.Join(dir, "templates"), 0o700),
		os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("apiVersion: v2\nname: chart\nversion: 1.0.0\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "templates", "all.yaml"), []byte(e.Expand("# YAML\n"+strings.Join(documents, "\n---\n# YAML\n"))), 0o600),
	), "writing a chart")
	return dir
}

// Helm runs the real helm program in the test's namespace. The first argument may set
// a variable, as in "HELM_DRIVER=configmap".
func (e *Env) Helm(args ...string) {
	e.t.Helper()
	output, err := e.TryHelm(args...)
	e.must(err, "helm "+strings.Join(args, " ")+": "+output)
}

// TryHelm is like Helm, for a run that may fail.
func (e *Env) TryHelm(args ...string) (string, error) {
	e.t.Helper()
	program, err := helmProgram()
	e.must(err, "finding helm")
	environ := []string{"HOME=" + e.t.TempDir(), "KUBECONFIG=" + e.Kubeconfig(e.Config()), "HELM_NAMESPACE=" + e.Namespace}
	if strings.Contains(args[0], "=") {
		environ, args = append(environ, args[0]), args[1:]
	}
	cmd := exec.CommandContext(e.ctx, program, args...)
	cmd.Env = environ
	output, err := cmd.CombinedOutput()
	return string(output), err
}
