// Package kustomize builds a kustomization within the limits of a manifest.
package kustomize

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kubegone/kubegone/internal/lists"
)

// Build builds a kustomization as kubectl does: with no plugins, and no files
// from outside its folder. Every file is measured before kustomize parses it.
//
// Nothing else may use [http.DefaultTransport] meanwhile: kustomize fetches URLs
// through it and takes no other, so Build replaces it.
func Build(folder string) (built []byte, err error) {
	defer func() {
		if recover() != nil { // kustomize panics on some malformed metadata
			built, err = nil, withoutValues(folder, errors.New("panic"))
		}
	}()
	if isChart(folder) {
		return nil, fmt.Errorf(`%s is a Helm chart, not a kustomization; pipe the output of "helm get manifest" or "helm template" to -f -`, folder)
	}
	input, transport := &budget{}, http.DefaultTransport
	http.DefaultTransport = limitedTransport{transport, input}
	defer func() { http.DefaultTransport = transport }()

	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(limitedFiles{filesys.MakeFsOnDisk(), input}, folder)
	switch {
	case input.exceeded != nil: // kustomize takes a file that it cannot read for one that is not there
		return nil, input.exceeded
	case err != nil:
		return nil, withoutValues(folder, err)
	}
	return resources.AsYaml()
}

// harmless matches the parts of kustomize's complaints that quote no value: manifests' names, lines, fields and some causes.
var harmless = regexp.MustCompile(strings.Join([]string{
	`[\w.-]+\.ya?ml\b`, `\bline \d+`, `unknown field "\w+"`, `literal sources`, `env source files`, `file sources`, `invalid utf8`, `\bpatch`,
	`no such file or directory`, `permission denied`, `unable to find one of`, `not a valid directory`, `is not in or below`, `already registered id`,
	`no matches for`, `cycle detected`, `missing metadata.name`, `missing kind`, `must specify --enable-helm`, `unknown anchor`,
}, "|"))

// withoutValues returns a complaint without the text that kustomize quotes, which may be a Secret's.
func withoutValues(folder string, err error) error {
	parts := lists.Distinct(harmless.FindAllString(err.Error(), -1))
	return fmt.Errorf(`%s; "kubectl kustomize" prints the rest, which may hold secrets`, strings.Join(append([]string{folder + " cannot be built"}, parts...), ": "))
}

func isChart(folder string) bool {
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(folder, name))
		return err == nil
	}
	return has("Chart.yaml") && lists.None(konfig.RecognizedKustomizationFileNames(), has)
}

type limitedFiles struct {
	filesys.FileSystem
	input *budget
}

func (f limitedFiles) ReadFile(path string) ([]byte, error) {
	file, err := f.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return f.input.read(file, path)
}

type limitedTransport struct {
	next  http.RoundTripper
	input *budget
}

func (t limitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	// A URL's login and query may be secret.
	data, err := t.input.read(response.Body, request.URL.Host+request.URL.Path)
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(data))
	return response, nil
}
