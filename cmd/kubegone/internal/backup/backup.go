// Package backup saves objects to files before they are changed.
package backup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// DefaultFolder returns a folder for one run's backups in the user's state
// directory. The working directory is no place for them: it is often a git
// checkout or a build's workspace, and they may hold Secrets.
func DefaultFolder(now time.Time) (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "kubegone", "backups", now.UTC().Format("20060102T150405Z")), nil
}

// Save writes an object, as JSON, to a new file in folder that only its owner
// can read. It returns once the file is on disk, and never replaces another.
func Save(folder string, object *unstructured.Unstructured) error {
	data, err := json.MarshalIndent(object, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	file, err := createNew(filepath.Join(folder, stem(object)))
	if err != nil {
		return err
	}
	if _, err = file.Write(append(data, '\n')); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return syncFolder(folder)
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// stem returns a file name that is valid everywhere, whatever the object's name.
func stem(object *unstructured.Unstructured) string {
	const longest = 200
	name := strings.ToLower(object.GetKind())
	if namespace := object.GetNamespace(); namespace != "" {
		name += "_" + namespace
	}
	name = unsafeInName.ReplaceAllString(name+"_"+object.GetName(), "-")
	return name[:min(len(name), longest)]
}

func createNew(stem string) (*os.File, error) {
	path := stem + ".json"
	for n := 2; ; n++ {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if !errors.Is(err, fs.ErrExist) {
			return file, err
		}
		path = fmt.Sprintf("%s_%d.json", stem, n)
	}
}

// syncFolder makes a new file's name as durable as its content.
func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // which cannot, and has no need to
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
