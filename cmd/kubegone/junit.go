package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/report"
)

// beginJUnit writes a failure to the file of --junit before the command starts. So a bad path
// is found while nothing has changed, and a run that is killed outright does not leave an
// earlier run's success. A pipe or a device is written only once, at the end.
func (a *app) beginJUnit() error {
	info, err := os.Stat(a.junitPath)
	if err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil
	}
	err = a.writeJUnit(kubegone.ResultOf(errors.New("the command was killed before it could report")), 0)
	if err != nil {
		a.junitPath = "" // one complaint is enough
		return invalid("%w", err)
	}
	return nil
}

func (a *app) writeJUnit(result *kubegone.Result, elapsed time.Duration) error {
	if a.junitPath == "" {
		return nil
	}
	if holdsOtherThanXML(a.junitPath) {
		return fmt.Errorf("--junit: %s exists and is no JUnit file, so it is not overwritten", a.junitPath)
	}
	file, err := os.Create(a.junitPath)
	if err == nil {
		err = errors.Join(report.JUnit(file, result, report.Options{Elapsed: elapsed, Verb: a.command}), file.Close())
	}
	if err != nil {
		return fmt.Errorf("--junit: %w", err)
	}
	return nil
}

// holdsOtherThanXML reports whether a file is one that was probably named by mistake, such as a manifest.
func holdsOtherThanXML(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || filepath.Ext(path) == ".xml" || strings.HasPrefix(path, "/dev/") {
		return false
	}
	data, _ := os.ReadFile(path)
	return len(data) > 0 && data[0] != '<'
}
