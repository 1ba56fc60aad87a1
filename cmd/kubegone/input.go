package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/cmd/kubegone/internal/kustomize"
	"github.com/kubegone/kubegone/internal/limits"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/manifest"
)

const (
	stdinPath = "-"
	stdinName = "standard input"
)

// readManifests reads files, folders and standard input, in the order given.
func (a *app) readManifests(ctx context.Context, paths []string, options manifest.Options) (manifest.Manifest, error) {
	var all manifest.Manifest
	for _, path := range paths {
		name, read := path, func() (manifest.Manifest, error) { return manifest.Load([]string{path}, options) }
		if path == stdinPath {
			if err := a.takeStdin(); err != nil {
				return nil, err
			}
			name, read = stdinName, func() (manifest.Manifest, error) { return manifest.Read(os.Stdin, stdinName, options) }
		}
		documents, err := inTime(ctx, name, read)
		if err != nil {
			return nil, err
		}
		all = append(all, documents...)
	}
	return all, nil
}

// readEach is like readManifests, for a flag whose every file has to list something.
func (a *app) readEach(ctx context.Context, flag string, paths []string, options manifest.Options) (all manifest.Manifest, err error) {
	for _, path := range paths {
		files, err := filesIn(path, options.Recursive)
		if err != nil {
			return nil, invalid("%s: %w", flag, err)
		}
		documents, err := a.readManifests(ctx, []string{path}, options)
		if err != nil {
			return nil, err
		}
		unread := sets.New(files...)
		for _, document := range documents {
			source := document.Target().Source
			unread.Delete(source[:strings.LastIndex(source, ":")])
		}
		if len(documents) == 0 || len(unread) > 0 {
			empty := append(sets.List(unread), path)[0]
			return nil, invalid("%s: %s is empty, so the deletion would go ahead without it; to mean that, leave it out", flag, empty)
		}
		all = append(all, documents...)
	}
	return all, nil
}

// filesIn returns the manifests in a path, if that is a folder. What reading the folder would pass
// over is an error. Hidden folders are how a mounted ConfigMap holds its files.
func filesIn(path string, recursive bool) (files []string, err error) {
	root, _ := filepath.EvalSymlinks(path)
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		file := filepath.Join(path, name)
		target, _ := filepath.EvalSymlinks(file)
		inside, _ := filepath.Rel(root, target)
		info, statErr := os.Stat(file)
		isHidden := !recursive && strings.HasPrefix(name, ".")
		isReadElsewhere := recursive && filepath.IsLocal(inside)
		switch {
		case err != nil, name == ".": // reading the path says what is wrong, if anything is
		case statErr != nil:
			return statErr
		case entry.IsDir() && isHidden:
			return fs.SkipDir
		case info.IsDir() && !entry.IsDir() && !isHidden && !isReadElsewhere:
			return fmt.Errorf("%s is a link to a folder, which is not followed; give that folder by itself", file)
		case !info.Mode().IsRegular(), !limits.IsManifestName(file):
		case !recursive && name != entry.Name():
			return fmt.Errorf("%s is in a folder below, which is not read; give each folder by itself", file)
		default:
			files = append(files, file)
		}
		return nil
	})
	return files, err
}

func (a *app) takeStdin() error {
	if a.stdinTaken {
		return invalid("%s can be read only once", stdinName)
	}
	a.stdinTaken = true
	return nil
}

// checkNamespaces refuses a manifest that reaches outside the namespace of -n.
func (a *app) checkNamespaces(documents manifest.Manifest) error {
	chosen := a.connection.Namespace()
	for _, document := range documents {
		if t := document.Target(); chosen != "" && t.Namespace != "" && t.Namespace != chosen {
			return invalid("%s: %s %q is in namespace %q, but -n says %q", t.Source, t.Kind, t.Name, t.Namespace, chosen)
		}
	}
	return nil
}

func readKustomization(ctx context.Context, folder string, options manifest.Options) (manifest.Manifest, error) {
	name := text.WithoutLogins(folder) // it may be a git URL
	return inTime(ctx, name, func() (manifest.Manifest, error) {
		built, err := kustomize.Build(folder)
		if err != nil {
			return nil, invalid("--kustomize: %w", err)
		}
		return manifest.Read(bytes.NewReader(built), name, options)
	})
}

// readJobs reads the files of --cleanup-job: the Jobs, and the objects that they need.
func (a *app) readJobs(ctx context.Context, paths []string, namespace string) (jobs []*batchv1.Job, others []runtime.Object, err error) {
	documents, err := a.readEach(ctx, "--cleanup-job", paths, manifest.Options{Namespace: namespace})
	if err != nil {
		return nil, nil, err
	}
	for _, document := range documents {
		var object interface {
			runtime.Object
			metav1.Object
		} = &unstructured.Unstructured{}
		if strings.EqualFold(document.Target().Kind, "Job") {
			jobs = append(jobs, &batchv1.Job{})
			object = jobs[len(jobs)-1]
		} else {
			others = append(others, object)
		}
		err := document.DecodeStrict(object)
		if err != nil {
			return nil, nil, err
		}
		object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
	}
	if len(paths) > 0 && len(jobs) == 0 {
		return nil, nil, invalid("--cleanup-job: there is no Job in %s", paths[0])
	}
	return jobs, others, nil
}

// readPlan reads the JSON report that --plan names, if it names one. A shell may have saved it
// as UTF-16, or with a byte-order mark.
func (a *app) readPlan(ctx context.Context, path string) (*kubegone.Result, error) {
	data, err := a.readFile(ctx, "--plan", path, limits.Bytes)
	if err != nil || path == "" {
		return nil, err
	}
	var plan kubegone.Result
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || json.Unmarshal(data, &plan) != nil {
		return nil, invalid("--plan: %s is not one JSON report; make it with --dry-run -o json, and keep standard error out of it", path)
	}
	return &plan, nil
}

// smallFile is the limit on a catalog, a certificate or a pull secret.
const smallFile = 4 << 20

// readFile reads the file that a flag names, if it names one.
func (a *app) readFile(ctx context.Context, flag, path string, largest int) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	if strings.Contains(path, "://") { // it is not repeated, since it may hold a login or a signature
		return nil, invalid("%s takes the path of a file, and URLs are not fetched", flag)
	}
	open := func() (*os.File, error) { return os.Open(path) }
	if path == stdinPath {
		if err := a.takeStdin(); err != nil {
			return nil, err
		}
		open = func() (*os.File, error) { return os.Stdin, nil }
	}
	return inTime(ctx, flag, func() ([]byte, error) {
		file, err := open()
		if err != nil {
			return nil, invalid("%s: %w", flag, err)
		}
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, int64(largest)+1))
		switch {
		case err != nil:
			return nil, invalid("%s: %w", flag, err)
		case len(data) == 0:
			return nil, invalid("%s: %s is empty", flag, path)
		case len(data) > largest:
			return nil, invalid("%s: %s is larger than %d MiB", flag, path, largest>>20)
		}
		return data, nil
	})
}
