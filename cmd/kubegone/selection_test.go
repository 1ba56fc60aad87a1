//go:build unix

package main_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestPruningAndUninstalling(t *testing.T) {
	s := online(t)
	s.Helm("install", "cart", s.Chart("{apiVersion: v1, kind: Secret, metadata: {name: keys} }"))
	s.Apply(configMaps("a", "b"))
	s.write("new/deep/a.yaml", configMaps("a"))
	s.write("empty.yaml", "# nothing was rendered\n")
	s.write("half/a.yaml", configMaps("a"))
	s.write("half/b.yaml", "\uFEFF---\r\n# Source: b.yaml\r\n")
	s.write("job.yaml", job("wipe", 0))
	s.write("jobs/1-backup.yaml", "")
	s.write("jobs/2-wipe.yaml", job("wipe", 0))
	s.write("linked/b.yaml", configMaps("b"))
	s.write("broken/a.yaml", configMaps("a"))
	s.write("nested/db/backup.yaml", job("backup", 0))
	s.write("nested/wipe.yaml", job("wipe", 0))
	s.write("mounted/..data/db/backup.yaml", job("backup", 0))
	s.write("mounted/wipe.yaml", job("wipe", 0))
	link := func(from, to string) error { return os.Symlink(to, filepath.Join(s.home, from)) }
	if err := errors.Join(link("linked/more", "../new"), link("broken/more", "../lost"), link("mounted/db", "..data/db")); err != nil {
		t.Fatal(err)
	}
	for line, says := range map[string]string{
		"delete cm a b --except new --except empty.yaml":              "empty.yaml is empty",
		"delete cm a b --except missing.yaml":                         "missing.yaml",
		"delete cm a b --except new --except=":                        "--except is empty",
		"delete cm a b --except half":                                 "b.yaml is empty",
		"delete cm a b --except linked":                               "more is a link",
		"delete cm a --cleanup-job job.yaml --cleanup-job empty.yaml": "empty.yaml is empty",
		"delete cm a --cleanup-job ./jobs/":                           "1-backup.yaml is empty",
		"delete cm a b --except broken":                               "more: no such file",
		"delete cm a b --except new half":                             "is a file or folder",
		"delete cm a --cleanup-job nested":                            "backup.yaml is in a folder below",
		"delete cm a b --except new mistyped.yaml":                    "is a file or folder",
		"delete cm a --cleanup-job mounted":                           "db is a link",
		"delete --all-kinds":                                          "needs a label selector",
		"delete cm --all-kinds -l name":                               "no type",
		"delete --helm-release cart -l name":                          "takes no selector",
	} {
		p := s.run(2, line)
		contains(t, p.stdout.String()+p.stderr.String(), says)
	}
	s.run(0, "delete --all-kinds -l name=b -n $NS --older-than 1d")
	s.untouched("cm/a", "cm/b")

	s.run(0, "delete cm a b --except new").prints("configmap/a was kept", "configmap/b in namespace "+s.Namespace+" is gone")
	s.run(4, "why --helm-release cart").prints("Not gone: release/cart in namespace " + s.Namespace + " is not uninstalled")
	s.run(0, "preflight --helm-release cart --no-hooks")
	s.run(0, "delete --helm-release cart").prints("release/cart in namespace " + s.Namespace + " is uninstalled")
	s.run(0, "wait --helm-release cart").prints("release/cart in namespace " + s.Namespace + " was not there")
}

func TestASelectorDoesNotHideAMarkerThatOnlyTheManifestHas(t *testing.T) {
	s := online(t)
	s.family()
	s.Apply(configMaps("a", "b"))
	s.write("all.yaml", configMaps("parent", "a", "b")+`---
{apiVersion: v1, kind: ConfigMap, metadata: {name: child, annotations: {kubegone/keep: "true"}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: never-created, annotations: {kubegone/keep: "true"}}}
`)

	s.run(3, "delete -f all.yaml -l name=parent").prints("Nothing was changed", "configmap/child", "kubegone/keep")
	s.run(3, "preflight -f all.yaml -l name=parent").prints("configmap/child")
	s.untouched("cm/parent", "cm/child")

	// What the selector does not choose is neither deleted nor awaited.
	s.run(3, "delete -f all.yaml -l name=misspelt --strict").prints("a selector left nothing")
	s.run(0, "delete -f all.yaml -l name=a --strict").prints("configmap/a in namespace " + s.Namespace + " is gone")
	lacks(t, s.run(0, "wait -f all.yaml -l name=a").stdout.String(), "child", "never-created")
	s.run(0, "delete -f all.yaml -l name=b --ignore-keep")
	s.gone("cm/a", "cm/b")
	s.untouched("cm/parent", "cm/child")

	s.run(0, "delete -f all.yaml -l name=parent --ignore-keep")
	s.gone("cm/parent", "cm/child")
}

func TestASelectorChoosesOneJobBesideAMarkedObject(t *testing.T) {
	s := online(t)
	s.write("all.yaml", `
{apiVersion: batch/v1, kind: Job, metadata: {name: wipe, labels: {name: wipe}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {kubegone/keep: "true"}}}
`)
	s.run(6, "wait -f all.yaml -l name=wipe --for=complete").prints("job/wipe", "does not exist")
}

func TestANamesakeInTheDefaultNamespaceDoesNotTakeAnExceptionFromARelease(t *testing.T) {
	s := online(t)
	s.Helm("install", "cart", s.Chart("{apiVersion: v1, kind: Secret, metadata: {name: $NS} }"))
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: $NS, namespace: default}}")
	s.write("new.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: $NS}}")

	s.run(0, "delete --helm-release $NS/cart -n default --except new.yaml")

	s.untouched("secret/$NS")
}
