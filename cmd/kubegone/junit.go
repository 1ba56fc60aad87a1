package main

import (
	"errors"
	"fmt"
	"os"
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
	file, err := os.Create(a.junitPath)
	if err == nil {
		err = errors.Join(report.JUnit(file, result, report.Options{Elapsed: elapsed, Verb: a.command}), file.Close())
	}
	if err != nil {
		return fmt.Errorf("--junit: %w", err)
	}
	return nil
}
