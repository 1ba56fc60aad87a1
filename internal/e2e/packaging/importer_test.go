package packaging

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

// modulesCompiledBy returns the modules that some packages need to build.
func modulesCompiledBy(t *testing.T, packages ...string) sets.Set[string] {
	t.Helper()
	words := slices.Concat([]string{"go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}"}, packages)
	return sets.New(strings.Fields(run(t, root, noWorkspace, words...))...)
}

// goSumOfImporter returns the modules in the tidy go.sum of a new module that
// imports some packages.
func goSumOfImporter(t *testing.T, packages ...string) sets.Set[string] {
	t.Helper()
	work := t.TempDir()
	source := []byte("package importer\n")
	for _, path := range packages {
		source = fmt.Appendf(source, "import _ %q\n", path)
	}
	write(t, filepath.Join(work, "importer.go"), string(source))
	// Tidy drops what it does not need, and need not look up the rest.
	write(t, filepath.Join(work, "go.sum"), read(t, filepath.Join(root, "go.sum")))
	checkout := run(t, root, noWorkspace, "go", "list", "-m", "-f", "{{.Dir}}")
	run(t, work, noWorkspace, "go", "mod", "init", "example.com/importer")
	run(t, work, noWorkspace, "go", "mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+checkout)
	run(t, work, noWorkspace, "go", "mod", "tidy")

	modules := sets.New[string]()
	for line := range strings.Lines(read(t, filepath.Join(work, "go.sum"))) {
		modules.Insert(strings.Fields(line)[0])
	}
	return modules
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// go mod tidy also follows the tests of every package that the importer
// compiles, internal ones included.
func TestImportersGoSumGainsNothingFromTheRegistryCheckOrTheCommand(t *testing.T) {
	library := libraryPackages(t)
	// Whoever reads a kubeconfig has clientcmd, and with it pflag.
	needed := modulesCompiledBy(t, append(library, "k8s.io/client-go/tools/clientcmd")...)
	optional := modulesCompiledBy(t, registry, module+"/cmd/kubegone").Difference(needed)

	gained := goSumOfImporter(t, library...).Intersection(optional)
	if gained.Len() > 0 {
		t.Errorf("an importer's go.sum gains %s; look for a test that imports them", sets.List(gained))
	}
	chosen := goSumOfImporter(t, registry).Intersection(optional)
	if !chosen.Has("github.com/google/go-containerregistry") {
		t.Errorf("an importer of the registry check gains only %s", sets.List(chosen))
	}
}

// The example operator's own tests show that it compiles and works.
func TestOperatorOnControllerRuntime023KeepsItsClientGo(t *testing.T) {
	selected := run(t, filepath.Join(root, "examples", "operator"), noWorkspace,
		"go", "list", "-m", "sigs.k8s.io/controller-runtime", "k8s.io/client-go")
	for _, want := range []string{"sigs.k8s.io/controller-runtime v0.23.", "k8s.io/client-go v0.35.0"} {
		if !strings.Contains(selected, want) {
			t.Errorf("the example operator builds with\n%s\nwant %s", selected, want)
		}
	}
	language := run(t, root, noWorkspace, "go", "list", "-m", "-f", "{{.GoVersion}}")
	if language != "1.25.0" {
		t.Errorf("the library requires Go %s, and controller-runtime v0.23 only 1.25.0", language)
	}
}
