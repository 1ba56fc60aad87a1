package manifest_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kubegone/kubegone/manifest"
)

func TestLoadTakesPathsInOrderAndFoldersByName(t *testing.T) {
	documents, err := manifest.Load([]string{"testdata/shop/settings.json", "testdata/shop"}, manifest.Options{Recursive: true})
	var got []string
	for _, target := range documents.Targets() {
		got = append(got, filepath.ToSlash(target.Source))
	}
	want := []string{"testdata/shop/settings.json:1", "testdata/shop/cart.yaml:3", "testdata/shop/cart.yaml:20", "testdata/shop/extra/account.yml:1"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestOneBadPathSpoilsTheLoad(t *testing.T) {
	empty, broken := t.TempDir(), filepath.Join(t.TempDir(), "broken.txt")
	if err := os.WriteFile(broken, []byte(pod), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ path, place, cause string }{
		{broken, broken + ":1:", "no metadata.name"},
		{empty, empty, "no .yaml, .yml or .json file"},
		{"testdata", "testdata", "(-R)"},
		{"", "", "name is empty"},
		{"kind: Secret\nstringData: {password: hunter2}", "a path:", "pass text to Read"},
		{"https://me:hunter2@example.com/app.yaml?key=hunter2", "https://example.com/app.yaml:", "not fetched"},
	} {
		documents, err := manifest.Load([]string{"testdata/shop", test.path}, manifest.Options{})
		wantInvalid(t, documents, err, test.place, test.cause)
	}
}

func TestNothingToLoadIsNotAnEmptyManifest(t *testing.T) {
	documents, err := manifest.Load(nil, manifest.Options{})
	wantInvalid(t, documents, err, "", "no file or folder")

	documents, err = manifest.Load([]string{"absent.yaml"}, manifest.Options{})
	wantInvalid(t, documents, err, "absent.yaml:", "")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v is not fs.ErrNotExist", err)
	}
}
