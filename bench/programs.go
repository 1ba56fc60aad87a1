package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

// A program is a path, or the reason that there is none.
type program struct {
	path    string
	missing error
}

type programs struct{ meter, kubegone, kubectl, helm program }

// findPrograms builds ours and looks for the peers that were asked for.
func (l *lab) findPrograms(ctx context.Context) (err error) {
	const module = "github.com/kubegone/kubegone"
	if l.programs.meter, err = l.build(ctx, module+"/bench", "internal/meter"); err != nil {
		return err
	}
	if slices.Contains(l.ways, wayCommand) {
		if l.programs.kubegone, err = l.build(ctx, module, "cmd/kubegone"); err != nil {
			return err
		}
	}
	if slices.Contains(l.ways, wayKubectl) {
		l.programs.kubectl.path, l.programs.kubectl.missing = testcluster.Tool(ctx, os.Stderr, "kubectl", "kubernetes-client=1.34.3")
	}
	if slices.Contains(l.ways, wayHelm) || slices.Contains(l.sections, "release") {
		l.programs.helm.path, l.programs.helm.missing = testcluster.Helm(ctx, os.Stderr)
	}
	return nil
}

// build builds a command within its own module, and so with its own requirements.
func (l *lab) build(ctx context.Context, module, folder string) (program, error) {
	root, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module))
	if err != nil {
		return program{}, fmt.Errorf("run this in the bench folder of a checkout: %w", err)
	}
	path := filepath.Join(l.dir, filepath.Base(folder))
	_, err = output(exec.CommandContext(ctx, "go", "build", "-C", root, "-buildvcs=false", "-o", path, "./"+folder))
	return program{path: path}, err
}
