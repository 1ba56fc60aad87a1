package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"time"

	"github.com/kubegone/kubegone"
)

// timeLibrary times a call of kubegone with a new client, and profiles it if
// the flags ask. The task and its size name the profile.
func (l *lab) timeLibrary(via *link, task string, size int, call func(*kubegone.Client) error) (sample, error) {
	if l.profiles != "" {
		stop, err := startProfile(filepath.Join(l.profiles, l.uniqueName(fmt.Sprintf("%s-%d-%s", task, size, via))+".prof"))
		if err != nil {
			return sample{}, err
		}
		defer stop()
	}
	began := time.Now()
	client, err := kubegone.New(via.config())
	if err != nil {
		return sample{}, err
	}
	defer client.Close()
	err = call(client)
	return sample{elapsed: time.Since(began)}, err
}

func startProfile(path string) (stop func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() {
		pprof.StopCPUProfile()
		_ = file.Close()
	}, nil
}

// wantStillPresent fails unless a call saw its objects remain and said why. Any
// other end would be a figure for less work.
func wantStillPresent(err error) error {
	var stuck *kubegone.StillPresentError
	ok := errors.As(err, &stuck)
	switch {
	case err == nil:
		return errors.New("stuck objects were reported gone")
	case !ok:
		return err
	case len(stuck.RootCauses()) == 0:
		return fmt.Errorf("no cause was given: %w", err)
	default:
		return nil
	}
}
