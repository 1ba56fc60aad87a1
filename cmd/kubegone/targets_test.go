//go:build unix

package main_test

import (
	"strings"
	"testing"
)

func TestWaysToChooseObjects(t *testing.T) {
	for _, line := range []string{
		"configmap a b",
		"cm/a configmaps/b",
		"cm,secret a b --ignore-not-found",
		"cm -l name,name!=spared",
		"cm -l name --field-selector metadata.name!=spared",
		"-f ab.yaml -n $NS",
		"-f folder/a.yaml -f folder/nested",
		"-f folder -R",
		"-f all.yaml -l name!=spared",
		"-f -",
		"-k overlay",
	} {
		t.Run(line, func(t *testing.T) {
			s := online(t)
			s.Apply(configMaps("a", "b", "spared"))
			s.write("ab.yaml", configMaps("a", "b"))
			s.write("all.yaml", configMaps("a", "b", "spared"))
			s.write("folder/a.yaml", configMaps("a"))
			s.write("folder/nested/b.yaml", configMaps("b"))
			s.write("overlay/maps.yaml", configMaps("a", "b"))
			s.write("overlay/kustomization.yaml", "resources: [maps.yaml]\nnamespace: $NS\n")

			p := s.command("delete " + line)
			p.Stdin = strings.NewReader(configMaps("a", "b"))
			p.start().exits(0).prints("configmap/a and configmap/b in namespace " + s.Namespace + " are gone")
			s.gone("cm/a", "cm/b")
			s.untouched("cm/spared")
		})
	}
}

func TestNamespaces(t *testing.T) {
	s := online(t)
	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}`)
	create := func() {
		for _, namespace := range []string{"$NS", "$NS-other"} {
			s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: ` + namespace + `, labels: {test: $NS}}}`)
		}
	}
	create()
	s.run(0, "delete secrets --all -n $NS-other")
	s.gone("$NS-other/secret/a")
	s.untouched("secret/a")

	create()
	s.run(0, "delete secrets -A -l test=$NS").prints("secret/a in namespace "+s.Namespace+"-other", "are gone")
	s.gone("secret/a", "$NS-other/secret/a")
}

func TestNothingToDeleteIsASuccess(t *testing.T) {
	s := online(t)
	s.run(0, "delete cm a --timeout 0").prints("configmap/a in namespace " + s.Namespace + " was not there")
	s.run(0, "delete cm -l name=a").prints("no objects were found")
	s.run(0, "delete -f -").logs("the manifest is empty")
}
