package faults

import (
	"fmt"
	"strings"
)

// hold is the finalizer that a trial removes, or does not.
const hold = "example.com/hold"

// A subject is what a trial deletes.
type subject struct {
	name     string
	manifest string
	// targets are in kubectl's spelling.
	targets []string
	// pods is how many pods the manifest leads to.
	pods int
	// customKind, if set, needs a CRD.
	customKind string
}

var (
	one      = configMaps("one", 1, 0)
	held     = configMaps("held", 1, 1)
	many     = configMaps("many", 12, 0)
	manyHeld = configMaps("many, some held", 12, 6)
	uncommon = object("LimitRange", "doomed", false).called("a kind that takes discovery")
	widget   = subject{
		name: "widget", customKind: "Widget", targets: []string{"widgets.$GROUP/main"},
		manifest: `{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, finalizers: [` + hold + `]}}`,
	}
	deployment = subject{name: "deployment", targets: []string{"deployment/web"}, pods: 2, manifest: `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, finalizers: [` + hold + `]}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: web, image: registry.example.com/web:1}]
`}
)

// configMaps are named doomed-0 and so on. The first few have a finalizer.
func configMaps(name string, count, withFinalizer int) subject {
	s := subject{name: name}
	for i := range count {
		s = s.plus(object("ConfigMap", fmt.Sprint("doomed-", i), i < withFinalizer))
	}
	return s
}

func object(kind, name string, hasFinalizer bool) subject {
	finalizers := ""
	if hasFinalizer {
		finalizers = hold
	}
	return subject{
		manifest: fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: %s, labels: {doomed: 'yes'}, finalizers: [%s]}}", kind, name, finalizers),
		targets:  []string{strings.ToLower(kind) + "/" + name},
	}
}

func (s subject) plus(other subject) subject {
	s.manifest += "\n---\n" + other.manifest
	s.targets = append(s.targets[:len(s.targets):len(s.targets)], other.targets...)
	s.pods += other.pods
	return s
}

func (s subject) called(name string) subject {
	s.name = name
	return s
}
