package kubetest

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

var (
	// commandFolder holds the kubegone command, once a test has needed it. Main removes it.
	commandFolder string
	buildCommand  = sync.OnceValue(func() (err error) {
		commandFolder, err = os.MkdirTemp("", "kubegone-command-")
		if err != nil {
			return err
		}
		build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", commandFolder, "github.com/kubegone/kubegone/cmd/kubegone")
		output, err := build.CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
		return nil
	})
)

// Paste runs a suggested command in a shell, as an administrator whose context has
// another namespace, and returns its output. The command must succeed. It gets the
// real kubectl and the kubegone of this checkout, and a release's question is
// answered with yes.
func (e *Env) Paste(command string) string {
	e.t.Helper()
	programs, err := testcluster.Programs(e.ctx, io.Discard)
	e.must(err, "finding kubectl")
	path := []string{programs}
	switch program, rest, _ := strings.Cut(command, " "); {
	case program == "kubegone":
		e.must(buildCommand(), "building the command")
		path = append(path, commandFolder)
		if strings.HasPrefix(rest, "release ") {
			command += " --yes"
		}
	case program != "kubectl":
		e.t.Fatalf("%q is no kubectl or kubegone command", command)
	}
	home := e.t.TempDir()
	kubeconfig := filepath.Join(home, "kubeconfig")
	e.must(testcluster.WriteKubeconfig(kubeconfig, e.Config(), "elsewhere"), "writing a kubeconfig")

	shell := exec.CommandContext(e.ctx, "sh", "-c", command)
	shell.Dir = home
	shell.Env = []string{"HOME=" + home, "KUBECONFIG=" + kubeconfig, "PATH=" + strings.Join(path, string(os.PathListSeparator))}
	output, err := shell.CombinedOutput()
	if err != nil {
		e.t.Fatalf("$ %s\n%s%v", command, output, err)
	}
	return string(output)
}
