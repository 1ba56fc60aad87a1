package testcluster

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestCacheIsFilledOnceAndOnlyWhenComplete(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "programs")
	var fetches atomic.Int32
	fetch := func(staging string) (err error) {
		fetches.Add(1)
		for _, name := range allPrograms {
			err = errors.Join(err, os.WriteFile(name.in(staging), nil, 0o600))
		}
		return err
	}

	err := fillCache(t.Context(), io.Discard, dir, func(staging string) error { return errors.Join(fetch(staging), io.ErrUnexpectedEOF) })
	if err == nil || checkPrograms(dir) == nil {
		t.Fatalf("a failed fetch gave %v, and must leave no programs", err)
	}

	fetches.Store(0)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			if err := errors.Join(fillCache(t.Context(), io.Discard, dir, fetch), checkPrograms(dir)); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if n := fetches.Load(); n != 1 {
		t.Errorf("fetched %d times, want once", n)
	}
}

func TestNamedFolderMustHoldThePrograms(t *testing.T) {
	t.Setenv(ProgramsVariable, t.TempDir())
	if _, err := Programs(t.Context(), io.Discard); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v, want a missing program", err)
	}
}

func TestSourceReleaseIsTheOnePinned(t *testing.T) {
	pins, err := os.ReadFile("../../../tools/controlplane/go.mod")
	if errors.Is(err, os.ErrNotExist) {
		t.Skip("nested modules are not part of a downloaded module")
	}
	if err != nil || !strings.Contains(string(pins), "k8s.io/kubernetes v"+sourceRelease) {
		t.Errorf("tools/controlplane does not pin Kubernetes %s (%v)", sourceRelease, err)
	}
}
