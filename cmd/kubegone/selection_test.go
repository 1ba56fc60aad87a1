//go:build unix

package main_test

import (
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
	s.write("half/b.yaml", "")
	s.write("linked/b.yaml", configMaps("b"))
	if err := os.Symlink("../new", filepath.Join(s.home, "linked", "more")); err != nil {
		t.Fatal(err)
	}
	for line, says := range map[string]string{
		"delete cm a b --except new --except empty.yaml": "empty.yaml is empty",
		"delete cm a b --except missing.yaml":            "missing.yaml",
		"delete cm a b --except new --except=":           "it is empty",
		"delete cm a b --except half":                    "b.yaml is empty",
		"delete cm a b --except linked":                  "more is a link",
		"delete --all-kinds":                             "needs a label selector",
		"delete cm --all-kinds -l name":                  "no type",
		"delete --helm-release cart -l name":             "takes no selector",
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
