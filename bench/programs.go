package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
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
		l.programs.kubectl = findPeer(ctx, "kubectl", "kubernetes-client=1.34.3")
	}
	if slices.Contains(l.ways, wayHelm) {
		l.programs.helm = findPeer(ctx, "helm", "kubernetes-helm")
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

func findPeer(ctx context.Context, name, condaPackage string) program {
	path, condaErr := fromConda(ctx, name, condaPackage)
	if condaErr == nil {
		return program{path: path}
	}
	log.Printf("looking for %s on PATH: %v", name, condaErr)
	path, err := exec.LookPath(name)
	if err != nil {
		return program{missing: fmt.Errorf("%s is not on PATH, and micromamba did not install it", name)}
	}
	return program{path: path}
}

// fromConda returns a program of conda-forge, which it keeps in the user's cache.
func fromConda(ctx context.Context, name, condaPackage string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "kubegone", strings.ReplaceAll(condaPackage, "=", "-"))
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	staging, err := os.MkdirTemp(dir, "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)

	log.Printf("installing %s from conda-forge", condaPackage)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	prefix := filepath.Join(staging, "conda")
	_, err = output(exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"-c", "conda-forge", "--override-channels", condaPackage))
	if err != nil {
		return "", err
	}
	return path, os.Rename(filepath.Join(prefix, "bin", name), path)
}
