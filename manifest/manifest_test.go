package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/manifest"
)

func mustRead(t *testing.T, text string) manifest.Manifest {
	t.Helper()
	documents, err := read(text)
	if err != nil {
		t.Fatal(err)
	}
	return documents
}

func TestATargetIsNotPinnedToTheUIDInAManifest(t *testing.T) {
	got := mustRead(t, "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: cart, namespace: bank, uid: old}").Targets()
	want := []kubegone.Target{{
		Group: "apps", Version: "v1", Kind: "Deployment", Namespace: "bank", DefaultNamespace: "shop", Name: "cart", Source: "f:1", FromManifest: true,
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnObjectListedTwiceIsKeptIfEitherCopyIsMarked(t *testing.T) {
	const marked = a + "  annotations: {kubegone/keep: 'true'}\n"
	for _, text := range []string{a + "---\n" + marked, marked + "---\n" + a} {
		targets := mustRead(t, text).Targets()
		if len(targets) != 1 || targets[0].KeepMarker != "kubegone/keep: true" {
			t.Errorf("got %#v", targets)
		}
	}
}

func TestValuesAreReadAsKubernetesReadsThem(t *testing.T) {
	const text = a + `spec:
  numbers: [1, -2, 0644, 0x1F, 1_000, 1.5, 1e3, 9007199254740993]
  words: [yes, "yes", Off, True, ~, null, 2030-01-02, 2030-01-02T03:04:05Z, 1.2.3, !!str 4, !!binary aGk=, !!bool yes, !<x:y> z, n, oN]
  text: |
    "one"	\
    twö
  escaped: "\a\0"
  base: &base {one: 1, two: 2}
  merged: {<<: *base, two: 3, 4: {}}
`
	want := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &want.Object); err != nil {
		t.Fatal(err)
	}
	documents, decoded := mustRead(t, text), &unstructured.Unstructured{}
	if err := documents[0].Decode(decoded); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]runtime.Object{want, want}, append(documents.Objects(), decoded)); diff != "" {
		t.Error(diff)
	}
}

func TestADecodedItemHasItsKindAndItsNameAsWritten(t *testing.T) {
	var got corev1.Pod
	err := mustRead(t, "apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: 007, namespace: no}")[0].Decode(&got)
	if err != nil || got.Kind != "Pod" || got.Name != "007" || got.Namespace != "no" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDecodeSaysWhatDoesNotFit(t *testing.T) {
	for _, test := range []struct {
		text  string
		into  runtime.Object
		cause string
	}{
		{a, &batchv1.Job{}, "the kind is Pod, not Job"},
		{a, nil, "pass a pointer"},
		{a + "spec: {nodeName: [x]}", &corev1.Pod{}, "spec.nodeName is not of type string"},
		{secret + "data: {p: hunter2}", &corev1.Secret{}, "base64"},
	} {
		wantInvalid(t, nil, mustRead(t, test.text)[0].Decode(test.into), "f:1:", test.cause)
	}
}

func TestPrintingAManifestShowsNoData(t *testing.T) {
	documents := mustRead(t, secret+"stringData: {p: hunter2}")
	if shown := fmt.Sprintf("%v %+v %#v", documents, documents, documents); strings.Contains(shown, "hunter2") {
		t.Error(shown)
	}
}
