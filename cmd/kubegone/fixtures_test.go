//go:build unix

package main_test

import (
	"fmt"
	"strings"
)

const hold = "example.com/hold"

// configMaps returns a manifest of ConfigMaps, each with the label name=NAME.
func configMaps(names ...string) string {
	var manifest strings.Builder
	for _, name := range names {
		fmt.Fprintf(&manifest, "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %[1]s, labels: {name: %[1]s}}\n", name)
	}
	return manifest.String()
}

// held creates a ConfigMap with a finalizer that nobody will remove.
func (s *shell) held(name string) {
	s.t.Helper()
	s.Apply(configMaps(name))
	s.AddFinalizer("configmap/"+name, hold, "absent-controller")
}

// stuck is like held, and deletes it.
func (s *shell) stuck(name string) {
	s.t.Helper()
	s.held(name)
	s.Delete("configmap/" + name)
}

// family creates the ConfigMap "parent", which owns the ConfigMap "child".
func (s *shell) family() {
	s.t.Helper()
	s.Apply(fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata:
  name: child
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: parent, uid: %s, blockOwnerDeletion: true}]
`, s.Apply(configMaps("parent"))[0].GetUID()))
}

// podOn creates a pod on a node that no kubelet looks after.
func (s *shell) podOn(node, name string) {
	s.t.Helper()
	s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: %s, containers: [{name: main, image: app}]}}`, name, node))
}

// job returns the manifest of a Job that exits with the code.
func job(name string, exitCode int) string {
	return fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: %s}
spec:
  backoffLimit: 0
  template:
    metadata: {annotations: {simulate.kubegone/exit-code: "%d"}}
    spec: {restartPolicy: Never, containers: [{name: main, image: app}]}
`, name, exitCode)
}

// untouched fails the test unless each object exists and is not terminating.
func (s *shell) untouched(addresses ...string) {
	s.t.Helper()
	for _, address := range addresses {
		if !s.Exists(address) || s.Terminating(address) {
			s.t.Errorf("%s was deleted", address)
		}
	}
}

// gone fails the test if any of the objects exists.
func (s *shell) gone(addresses ...string) {
	s.t.Helper()
	for _, address := range addresses {
		if s.Exists(address) {
			s.t.Errorf("%s still exists", address)
		}
	}
}
