package manifest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/manifest"
)

func TestSelectTakesLabelsAsWritten(t *testing.T) {
	documents, err := read(a + "  labels: {tier: db, version: 1.20, on: true, blank: }\n---\n" + b)
	if err != nil {
		t.Fatal(err)
	}
	for expression, want := range map[string]string{"tier!=db": "b", "version=1.20": "a", "on=true": "a", "blank=": "a", "!tier": "b"} {
		selector, _ := labels.Parse(expression)
		selected, err := documents.Select(selector)
		if err != nil || len(selected) != 1 || selected[0].Target().Name != want {
			t.Errorf("%s: got %v, %v; want %s", expression, selected.Targets(), err, want)
		}
	}
	for _, malformed := range []string{"[tier=db]", "tier=db", "{tier: [db]}"} {
		documents, _ := read(a + "  labels: " + malformed)
		selected, err := documents.Select(labels.SelectorFromSet(labels.Set{"tier": "web"}))
		wantInvalid(t, selected, err, "f:1:", "metadata.labels")
	}
}

func TestAMarkerOutlastsASelectionAndAConversion(t *testing.T) {
	documents, err := read(a + "  labels: {tier: db}\n---\n" + b + "  annotations: {kubegone/keep: 'true'}\n")
	if err != nil {
		t.Fatal(err)
	}
	selected, _ := documents.Select(labels.SelectorFromSet(labels.Set{"tier": "db"}))
	selected, _ = selected.Select(labels.SelectorFromSet(labels.Set{"tier": "db"}))

	targets := selected.Targets()

	if len(selected) != 1 || len(targets) != 2 || targets[1].KeepMarker == "" || !refs.ChoosesNothing(targets[1]) {
		t.Errorf("the targets are %+v, want a, and b only for its marker", targets)
	}
	if held := expect.Client(t, &rest.Config{Host: "https://127.0.0.1:1"}).Targets(documents.Objects()); held[0].KeepMarker != "" || held[1].KeepMarker == "" {
		t.Errorf("the objects' targets are %+v, want a marker on b", held)
	}
}

func TestAListsMarkerIsOnTheObjectsOfItsItems(t *testing.T) {
	documents := mustRead(t, `{apiVersion: v1, kind: List, metadata: {labels: {kubegone/keep: "true"}}, items: [{apiVersion: v1, kind: List, items: [
		{apiVersion: v1, kind: Secret, metadata: {name: bare, labels: null}},
		{apiVersion: v1, kind: Secret, metadata: {name: labelled, labels: {tier: db, kubegone/keep: "false"}}}]}]}`)

	for i, want := range []string{"kubegone/keep=true", "kubegone/keep=true,tier=db"} {
		var secret corev1.Secret
		err := documents[i].DecodeStrict(&secret)
		if got := labels.Set(secret.Labels).String(); err != nil || got != want || documents[i].Target().KeepMarker == "" {
			t.Errorf("%s has the labels %s (%v), want %s and a marker on its target", secret.Name, got, err, want)
		}
	}
}

func TestJoinedSelectionsKeepTheMarkersOfEach(t *testing.T) {
	selector := labels.SelectorFromSet(labels.Set{"tier": "db"})
	var joined manifest.Manifest
	for _, text := range []string{a + "  labels: {tier: db}\n", a + "  labels: {tier: db}\n---\n" + b + "  annotations: {kubegone/keep: 'true'}\n"} {
		documents, _ := read(text)
		selected, _ := documents.Select(selector)
		joined = append(joined, selected...)
	}

	selected, err := joined.Select(selector)

	if targets := selected.Targets(); err != nil || len(targets) != 2 || targets[1].KeepMarker == "" {
		t.Errorf("the targets are %+v (%v), want a, and b for its marker", targets, err)
	}
}

func TestDecodeStrictLosesNothing(t *testing.T) {
	const job = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: wipe}\nspec: {template: {spec: {containers: [{name: main, command: [wipe]}]}}}\n"
	for _, test := range []struct{ old, new, cause string }{
		{"command", "command", ""},
		{"command", "comand", "containers[0].comand"},
		{"command:", "password:hunter2: x, command:", `containers[0].password:…"`},
		{"command:", "env: [{name: PASSWORD, value: my,hunter2}], command:", "has no value (f:4)"},
		{"command", "Command", "containers[0].Command"},
		{"command:", "command: [check], command:", `"command" (f:4) is written twice`},
		{"batch/v1", "queue.example.com/v1", "not batch/v1"},
	} {
		documents, err := read(strings.Replace(job, test.old, test.new, 1))
		if err != nil {
			t.Fatal(err)
		}
		if err := documents[0].Decode(&batchv1.Job{}); err != nil {
			t.Errorf("%s: Decode gave %v", test.new, err)
		}
		err = documents[0].DecodeStrict(&batchv1.Job{})
		if test.cause != "" {
			wantInvalid(t, nil, err, "f:1:", test.cause)
		} else if err != nil {
			t.Errorf("a sound Job gave %v", err)
		}
	}
}

func TestHelmsOtherOutputIsNamed(t *testing.T) {
	documents, err := read("Pulled: registry.example.com/charts/shop:1.0\nDigest: sha256:00\n---\n" + a)
	wantInvalid(t, documents, err, "f:1:", `"Pulled:"`)

	chart := t.TempDir()
	if err := os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("apiVersion: v2\nname: shop\nversion: 1.0.0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	documents, err = manifest.Load([]string{chart}, manifest.Options{})
	wantInvalid(t, documents, err, chart, "Helm chart")
}
