package kustomize_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/kubegone/kubegone/cmd/kubegone/internal/kustomize"
)

const (
	kustomization = "kustomization.yaml"
	configMap     = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
)

type files = map[string]string

func build(t *testing.T, contents files) (string, error) {
	t.Helper()
	folder := t.TempDir()
	for name, content := range contents {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	built, err := kustomize.Build(folder)
	return string(built), err
}

func TestInputPastALimitIsRefused(t *testing.T) {
	// It expands to a million values.
	var aliases strings.Builder
	aliases.WriteString("x0: &x0 a\n")
	for i := range 6 {
		fmt.Fprintf(&aliases, "x%d: &x%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*x%d,", i), 10))
	}
	bomb := configMap + aliases.String()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, bomb) }))
	defer server.Close()

	for name, test := range map[string]struct {
		files files
		cause string
	}{
		"resource":       {files{kustomization: "resources: [a.yaml]", "a.yaml": bomb}, "a.yaml: its aliases"},
		"later document": {files{kustomization: "resources: [a.txt]", "a.txt": "{}\n---\n" + bomb}, "a.txt: its aliases"},
		"base":           {files{kustomization: "resources: [base]", "base/" + kustomization: aliases.String()}, kustomization + ": its aliases"},
		"patch":          {files{kustomization: "patches: [{path: a.yaml}]", "a.yaml": bomb}, "a.yaml: its aliases"},
		"inline patch":   {files{kustomization: "patches: [{patch: " + strconv.Quote(bomb) + "}]"}, kustomization + ": its aliases"},
		"URL":            {files{kustomization: "resources: [" + server.URL + "/a.yaml]"}, "a.yaml: its aliases"},
		"cycle":          {files{kustomization: "resources: [a.yaml]", "a.yaml": configMap + "x: &x [*x]"}, "500 levels"},
		"size":           {files{kustomization: "resources: [a.yaml]", "a.yaml": strings.Repeat(" ", 64<<20)}, "larger than the limit"},
		"chart":          {files{"Chart.yaml": "name: shop"}, "Helm chart"},
	} {
		if _, err := build(t, test.files); err == nil || !strings.Contains(err.Error(), test.cause) {
			t.Errorf("%s: got %v, want %q", name, err, test.cause)
		}
	}
}

func TestOrdinaryAliasesAndOtherFilesPass(t *testing.T) {
	built, err := build(t, files{
		kustomization: "resources: [a.yaml]\nconfigMapGenerator: [{name: b, files: [run.sh, logo]}]",
		"a.yaml":      configMap + "data: {one: &same twice, two: *same, script: 'make && rm *'}",
		"run.sh":      "make &&\n  rm *.o # [{",
		"logo":        "\xff\x00&*",
	})
	if err != nil || !strings.Contains(built, "two: twice") || !strings.Contains(built, "run.sh") {
		t.Errorf("got %v and:\n%s", err, built)
	}
}

func TestAnErrorQuotesNoSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "kind: 7") }))
	defer server.Close()
	address := strings.Replace(server.URL, "://", "://ci:hunter2@", 1) + "/a.yaml?token=hunter2"
	t.Setenv("PATH", "") // so that the URL is not tried as a git repository

	for want, contents := range map[string]files{
		"literal":         {kustomization: "secretGenerator: [{name: s, literals: [password=hunter2, oops]}]"},
		"utf8":            {kustomization: "secretGenerator: [{name: s, envs: [s.env]}]", "s.env": "password=hunter2\xff"},
		"patch":           {kustomization: "patches: [{patch: '{apiVersion: v1, kind: Secret, stringData: {password: hunter2, more: \"`]hunter2\"}}'}]"},
		"no such file":    {kustomization: "patchesStrategicMerge:\n- |\n  kind: Secret\n  stringData:\n    password: hunter2"},
		"prints the rest": {kustomization: "patchesStrategicMerge: ['{kind: Secret, stringData: {password: hunter2}}']"},
		"unknown anchor":  {kustomization: "resources: [a.yaml]", "a.yaml": configMap + "data: {password: *hunter2}"},
		"file sources":    {kustomization: "secretGenerator: [{name: s, files: [password=hunter2]}]"},
		"a.yaml":          {kustomization: "resources: ['" + address + "']"},
	} {
		_, err := build(t, contents)
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q and no password", err, want)
		}
	}
}

func TestAPanicOnMalformedInputIsAnError(t *testing.T) {
	const listed = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  annotations:\n  - kubegone/keep: 'true'\n"

	_, err := build(t, files{kustomization: "resources: [a.yaml]", "a.yaml": listed})

	if err == nil || !strings.Contains(err.Error(), "cannot be built") {
		t.Errorf("got %v", err)
	}
}
