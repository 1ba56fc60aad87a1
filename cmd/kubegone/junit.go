package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/report"
)

// A junitFile is the destination of --junit. A nil one writes nothing.
type junitFile struct {
	file *os.File
	verb string
	// regular says that the file can be written again.
	regular bool
}

// createJUnit opens the file before the command starts, and writes a failure to
// it. So a bad path is found while nothing has changed, and a run that is killed
// outright does not leave an earlier run's success.
func createJUnit(path, verb string) (*junitFile, error) {
	if path == "" {
		return nil, nil // a nil junitFile is usable
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, invalid("--junit: %w", err)
	}
	info, err := file.Stat()
	j := &junitFile{file: file, verb: verb, regular: err == nil && info.Mode().IsRegular()}
	if j.regular {
		if err := j.write(kubegone.ResultOf(errors.New("the command was killed before it could report")), 0); err != nil {
			return nil, invalid("--junit: %w", errors.Join(err, file.Close()))
		}
	}
	return j, nil
}

func (j *junitFile) finish(result *kubegone.Result, elapsed time.Duration) error {
	if j == nil {
		return nil
	}
	if err := errors.Join(j.write(result, elapsed), j.file.Close()); err != nil {
		return fmt.Errorf("--junit: %w", err)
	}
	return nil
}

func (j *junitFile) write(result *kubegone.Result, elapsed time.Duration) error {
	if j.regular {
		if _, err := j.file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		if err := j.file.Truncate(0); err != nil {
			return err
		}
	}
	return report.JUnit(j.file, result, report.Options{Elapsed: elapsed, Verb: j.verb})
}
