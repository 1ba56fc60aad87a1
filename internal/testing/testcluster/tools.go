package testcluster

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Helm returns the path of the real helm program, as [Tool] does.
func Helm(ctx context.Context, log io.Writer) (string, error) {
	path, err := Tool(ctx, log, "helm", "kubernetes-helm=4.2.0")
	if err != nil {
		return "", fmt.Errorf("%w; with Go alone, run: go install helm.sh/helm/v4/cmd/helm@v4.2.0", err)
	}
	return path, nil
}

// Tool returns the path of a program of a conda-forge package, which it keeps in the
// user's cache folder. Where there is no micromamba, it takes the program on PATH.
func Tool(ctx context.Context, log io.Writer, name, condaPackage string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "kubegone", strings.ReplaceAll(condaPackage, "=", "-"))
	path := program(name).in(dir)
	_, err = os.Stat(path)
	if err == nil {
		return path, nil
	}
	_, err = exec.LookPath(micromamba)
	if err != nil {
		path, err = exec.LookPath(name)
		if err != nil {
			return "", fmt.Errorf("%[1]s is needed: put micromamba on PATH to have it fetched, or %[1]s itself", name)
		}
		return path, nil
	}

	// Each process installs into a folder of its own, and the last rename wins.
	err = os.MkdirAll(dir, 0o750)
	if err != nil {
		return "", err
	}
	staging, err := os.MkdirTemp(dir, "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	logf(log, "installing %s from conda-forge with micromamba", condaPackage)
	prefix := filepath.Join(staging, "conda")
	err = run(exec.CommandContext(ctx, micromamba, "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "-c", "conda-forge", condaPackage))
	if err != nil {
		return "", err
	}
	return path, os.Rename(program(name).in(filepath.Join(prefix, "bin")), path)
}
