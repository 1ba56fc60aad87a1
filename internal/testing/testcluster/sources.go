package testcluster

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
)

const (
	micromamba = "micromamba"

	condaRelease  = "1.34.3"
	sourceRelease = "1.37.2" // as required by tools/controlplane/go.mod
)

func installFromConda(ctx context.Context, log io.Writer, release, dir string) error {
	if _, err := exec.LookPath(micromamba); err != nil {
		return fmt.Errorf("only %s can be built with Go alone: %w", sourceRelease, err)
	}
	logf(log, "installing Kubernetes %s and etcd from conda-forge with micromamba", release)
	prefix := filepath.Join(dir, "conda")
	err := run(exec.CommandContext(ctx, micromamba, "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "-c", "conda-forge", "kubernetes-server="+release, "kubernetes-client="+release, "etcd"))
	if err != nil {
		return err
	}
	for _, name := range allPrograms {
		if err := os.Rename(name.in(filepath.Join(prefix, "bin")), name.in(dir)); err != nil {
			return err
		}
	}
	return os.RemoveAll(prefix)
}

func buildFromSource(ctx context.Context, log io.Writer, release, dir string) error {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/kubegone/kubegone").Output()
	if err != nil {
		return fmt.Errorf("finding tools/controlplane (run this inside a checkout of kubegone): %w", err)
	}
	logf(log, "building Kubernetes %s and etcd with Go: once only, about 10 minutes on two cores", release)
	logf(log, "go test kills a test binary a minute after its -timeout; if that cuts this build short, "+
		"run it again and it resumes from Go's build cache, or first run: go run ./internal/testing/testcluster/fetch")

	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags", linkerFlags(release),
		"-o", dir+string(filepath.Separator), "tool")
	cmd.Dir = filepath.Join(strings.TrimSpace(string(root)), "tools", "controlplane")
	// GOFLAGS is replaced because the caller's may hold -race or -cover.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-mod=readonly")
	if err := run(cmd); err != nil {
		return err
	}
	// Go names etcd after its package, go.etcd.io/etcd/server/v3.
	return os.Rename(program("server").in(dir), etcd.in(dir))
}

// linkerFlags stamp the release, without which the servers call themselves v0.0.0.
func linkerFlags(release string) string {
	v := version.MustParseSemantic(release)
	return fmt.Sprintf("-s -w -X %[1]s.gitVersion=v%s -X %[1]s.gitMajor=%[3]d -X %[1]s.gitMinor=%[4]d",
		"k8s.io/component-base/version", release, v.Major(), v.Minor())
}

// run runs cmd to its end, and puts its output in the error if it fails.
func run(cmd *exec.Cmd) error {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, time.Second
	p, err := spawn(cmd)
	if err != nil {
		return err
	}
	<-p.done
	if p.err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, p.err, &output)
	}
	return nil
}
