package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/limits"
	"github.com/kubegone/kubegone/internal/text"
)

// Options adjust how manifests are read.
type Options struct {
	// Namespace is for namespaced objects that name none. It becomes each target's
	// DefaultNamespace.
	Namespace string
	// Recursive makes [Load] read the folders within a folder, though not through
	// symbolic links.
	Recursive bool
	// Client, if set, adds the keep markers of its [kubegone.Client.WithCatalog] to the
	// built-in ones that are looked for in each document. It is sent no request.
	Client *kubegone.Client
}

// Load reads files and folders, in the order given. From a folder it takes the
// files that end in .yaml, .yml or .json, in any case, sorted by name; a folder with none
// is an error. It fetches no URL.
func Load(paths []string, opts Options) (Manifest, error) {
	if len(paths) == 0 {
		return nil, fmt.Errorf("%w: no file or folder was given", kubegone.ErrInvalidInput)
	}
	p := &parser{Options: opts}
	for _, path := range paths {
		files, err := filesAt(path, opts.Recursive)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if err := p.parseFile(file); err != nil {
				return nil, err
			}
		}
	}
	return p.documents, nil
}

// Read reads r to its end. The name stands for it in errors and in each target's
// Source. Input with no documents is an empty manifest.
func Read(r io.Reader, name string, opts Options) (Manifest, error) {
	p := &parser{Options: opts}
	if err := p.parse(r, cmp.Or(name, "input")); err != nil {
		return nil, err
	}
	return p.documents, nil
}

func (p *parser) parseFile(path string) error {
	file, err := os.Open(path) // reading the caller's files is the job
	if err != nil {
		return unreadable(path, err)
	}
	defer file.Close()
	return p.parse(file, path)
}

// filesAt returns the files that path stands for.
func filesAt(path string, recursive bool) ([]string, error) {
	if path == "" {
		return nil, fmt.Errorf("%w: a file name is empty", kubegone.ErrInvalidInput)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil && strings.ContainsAny(path, "\n{"): // it may be a Secret
		return nil, invalid("a path", "there is no such file, and it looks like a manifest's text or a placeholder; pass text to Read")
	case err != nil && strings.Contains(path, "://"):
		return nil, invalid(text.WithoutLogins(path), "URLs are not fetched; download the manifest and pass the file")
	case err != nil:
		return nil, unreadable(path, err)
	case !info.IsDir():
		return []string{path}, nil
	}
	files, err := filesIn(path, recursive)
	switch {
	case err != nil || len(files) > 0:
		return files, err
	case recursive:
		return nil, invalid(path, "there is no .yaml, .yml or .json file in this folder or below it")
	}
	return nil, invalid(path, "there is no .yaml, .yml or .json file in this folder; those below it are read only on request (-R)")
}

func filesIn(folder string, recursive bool) ([]string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, unreadable(folder, err)
	}
	var files []string
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch {
		case entry.IsDir() && recursive:
			below, err := filesIn(path, recursive)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		case limits.IsManifestName(path):
			info, err := os.Stat(path)
			if err != nil {
				return nil, unreadable(path, err)
			}
			// Opening a named pipe could block for ever.
			if info.Mode().IsRegular() {
				files = append(files, path)
			}
		}
	}
	return files, nil
}

// unreadable wraps err as well, so that a caller can look for fs.ErrNotExist.
func unreadable(name string, err error) error {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return fmt.Errorf("%w: %s: %w", kubegone.ErrInvalidInput, text.Printable(name), err)
}
