package testcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
)

// The environment variables that Programs reads.
const (
	// ProgramsVariable names a folder that already holds the programs.
	ProgramsVariable = "KUBEGONE_TEST_PROGRAMS"
	// VersionVariable picks the Kubernetes release, such as 1.29.4.
	VersionVariable = "KUBEGONE_TEST_KUBERNETES"
)

type program string

const (
	etcd              program = "etcd"
	apiServer         program = "kube-apiserver"
	controllerManager program = "kube-controller-manager"
	kubectl           program = "kubectl"
)

var (
	serverPrograms = []program{etcd, apiServer, controllerManager}
	allPrograms    = append(slices.Clip(serverPrograms), kubectl)
)

func (p program) in(dir string) string {
	if runtime.GOOS == "windows" {
		p += ".exe"
	}
	return filepath.Join(dir, string(p))
}

var errLocked = errors.New("locked by another process")

// Programs returns a folder that holds etcd, kube-apiserver,
// kube-controller-manager and kubectl. It is the first of:
//
//  1. the folder named by KUBEGONE_TEST_PROGRAMS;
//  2. Kubernetes 1.34.3 from conda-forge, if micromamba is on PATH;
//  3. Kubernetes 1.37.2, built with Go from tools/controlplane.
//
// KUBEGONE_TEST_KUBERNETES picks the release instead: 1.37.2 is always built,
// and any other comes from conda-forge. What is fetched is kept in the user's
// cache folder, which several processes may share. Progress goes to log.
func Programs(ctx context.Context, log io.Writer) (string, error) {
	if dir := os.Getenv(ProgramsVariable); dir != "" {
		if err := checkPrograms(dir); err != nil {
			return "", fmt.Errorf("%s: %w", ProgramsVariable, err)
		}
		return filepath.Abs(dir)
	}
	release, err := wantedRelease()
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	fetch := installFromConda
	if release == sourceRelease {
		fetch = buildFromSource
	}
	dir := filepath.Join(cache, "kubegone", "kubernetes-"+release)
	err = fillCache(ctx, log, dir, func(staging string) error { return fetch(ctx, log, release, staging) })
	if err != nil {
		return "", fmt.Errorf("fetching Kubernetes %s: %w", release, err)
	}
	return dir, nil
}

func wantedRelease() (string, error) {
	if wanted := os.Getenv(VersionVariable); wanted != "" {
		release, err := version.ParseSemantic(wanted)
		if err != nil {
			return "", fmt.Errorf("%s: %w", VersionVariable, err)
		}
		return release.String(), nil
	}
	if _, err := exec.LookPath(micromamba); err == nil {
		return condaRelease, nil
	}
	return sourceRelease, nil
}

func checkPrograms(dir string) error {
	for _, name := range allPrograms {
		if _, err := os.Stat(name.in(dir)); err != nil {
			return err
		}
	}
	return nil
}

// fillCache makes dir hold the programs. One process at a time fetches, into
// a staging folder that becomes dir only when it is complete.
func fillCache(ctx context.Context, log io.Writer, dir string, fetch func(staging string) error) error {
	if checkPrograms(dir) == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return err
	}
	lock, err := awaitLock(ctx, log, dir+".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if checkPrograms(dir) == nil {
		return nil
	}

	staging := dir + ".partial"
	if err := errors.Join(os.RemoveAll(dir), os.RemoveAll(staging), os.Mkdir(staging, 0o750)); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := fetch(staging); err != nil {
		return err
	}
	if err := os.Rename(staging, dir); err != nil {
		return err
	}
	logf(log, "the programs are cached in %s", dir)
	return nil
}

func awaitLock(ctx context.Context, log io.Writer, path string) (*os.File, error) {
	announce := sync.OnceFunc(func() { logf(log, "waiting for another process that is fetching the programs") })
	var lock *os.File
	err := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(context.Context) (done bool, err error) {
		if lock, err = tryLock(path); errors.Is(err, errLocked) {
			announce()
			return false, nil
		}
		return true, err
	})
	return lock, err
}

func versionOf(ctx context.Context, programs string) (*version.Version, error) {
	output, err := exec.CommandContext(ctx, apiServer.in(programs), "--version").Output()
	if err != nil {
		return nil, fmt.Errorf("%s --version: %w", apiServer.in(programs), err)
	}
	return version.ParseGeneric(strings.TrimPrefix(strings.TrimSpace(string(output)), "Kubernetes "))
}
