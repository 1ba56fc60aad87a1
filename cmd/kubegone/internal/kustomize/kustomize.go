// Package kustomize builds a kustomization within the limits of a manifest.
package kustomize

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"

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
func Build(folder string) ([]byte, error) {
	if isChart(folder) {
		return nil, fmt.Errorf(`%s is a Helm chart, not a kustomization; pipe the output of "helm get manifest" or "helm template" to -f -`, folder)
	}
	input, transport := &budget{}, http.DefaultTransport
	http.DefaultTransport = limitedTransport{transport, input}
	defer func() { http.DefaultTransport = transport }()

	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(limitedFiles{filesys.MakeFsOnDisk(), input}, folder)
	// Kustomize takes a file that it cannot read for one that is not there.
	if err := cmp.Or(input.exceeded, err); err != nil {
		return nil, errors.New(withoutSecrets(err.Error()))
	}
	return resources.AsYaml()
}

var (
	// Kustomize quotes all the literals of a generator if one is bad, and a bad line of its file.
	literals = regexp.MustCompile(`(?s)literal sources.*`)
	badLine  = regexp.MustCompile(`(?s)(invalid utf8 bytes).*`)
	// It quotes a patch that it cannot use, and the configuration that has it.
	patch  = regexp.MustCompile(`(?s)\[patch: .*`)
	config = regexp.MustCompile("(?s) with config: `.*`")
	// Other text of a manifest begins on a line of its own, or with a brace.
	quoted = regexp.MustCompile(`(?s)[\n{].*`)
	// It also tries a URL as a path, in which one slash follows the scheme.
	login = regexp.MustCompile(`(://?)[^/\s]*@`)
	query = regexp.MustCompile(`(:/[^\s?]*)\?[^\s'"]*`)
)

// withoutSecrets takes a generator's values, a patch's text, and the login and query of each URL, out
// of kustomize's complaint.
func withoutSecrets(message string) string {
	message = literals.ReplaceAllString(message, "a generator's literal is not of the form key=value")
	message = badLine.ReplaceAllString(message, "$1")
	message = config.ReplaceAllString(patch.ReplaceAllString(message, "an inline patch"), "")
	message = quoted.ReplaceAllString(message, ` ... ("kubectl kustomize" prints the rest, which may hold secrets)`)
	return query.ReplaceAllString(login.ReplaceAllString(message, "$1"), "$1")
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
