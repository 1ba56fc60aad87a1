package kubetest

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// A Scope says whether the objects of a custom kind live in namespaces.
type Scope string

// The scopes of a CRD.
const (
	Namespaced    Scope = "Namespaced"
	ClusterScoped Scope = "Cluster"
)

// Apply creates or updates the objects of a YAML stream, in order, by
// server-side apply, and returns them as stored. Their namespace defaults to
// the test's. It waits for each CRD to be served, and for each Namespace to
// have its default ServiceAccount.
func (e *Env) Apply(manifest string) []*unstructured.Unstructured {
	e.t.Helper()
	return e.ApplyAs(fieldManager, manifest)
}

// ApplyAs is like Apply, on behalf of the given field manager.
func (e *Env) ApplyAs(manager, manifest string) []*unstructured.Unstructured {
	e.t.Helper()
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(e.Expand(manifest)))
	var applied []*unstructured.Unstructured
	for {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return applied
		}
		e.must(err, "parsing YAML")
		if len(document.Raw) == 0 {
			continue
		}
		object := &unstructured.Unstructured{}
		e.must(object.UnmarshalJSON(document.Raw), "parsing YAML")
		applied = append(applied, e.apply(manager, object))
	}
}

func (e *Env) apply(manager string, object *unstructured.Unstructured) *unstructured.Unstructured {
	e.t.Helper()
	gvk := object.GroupVersionKind()
	k, ok := e.findKind(func(k kind) bool { return k.gvk() == gvk })
	if !ok {
		e.t.Fatalf("the server does not serve %s", gvk)
	}
	stored, err := e.client(k, object.GetNamespace()).
		Apply(e.ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: manager, Force: true})
	e.must(err, fmt.Sprintf("applying %s %q", gvk.Kind, object.GetName()))

	switch gvk.GroupKind() {
	case schema.GroupKind{Kind: "Namespace"}:
		e.Await("the default ServiceAccount of "+stored.GetName(), func() bool {
			return !e.Cluster.HasControllerManager() || e.Exists(stored.GetName()+"/serviceaccount/default")
		})
	case schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}:
		e.awaitServed(stored)
		e.t.Cleanup(func() { e.removeCRD(k, stored.GetName()) })
	}
	return stored
}

// removeCRD saves every later deletion in the cluster the list of one more kind. It leaves one
// that tests may share. The instances stay in etcd, where no other test's group leads to them.
func (e *Env) removeCRD(crds kind, name string) {
	if !e.dedicated && strings.Contains(name, e.Namespace) { // a failure costs only time
		_ = e.client(crds, "").Delete(e.ctx, name, metav1.DeleteOptions{})
		_, _ = e.client(crds, "").Patch(e.ctx, name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	}
}

func (e *Env) awaitServed(crd *unstructured.Unstructured) {
	e.t.Helper()
	var definition struct {
		Spec struct {
			Versions []struct {
				Name   string `json:"name"`
				Served bool   `json:"served"`
			} `json:"versions"`
		} `json:"spec"`
	}
	e.must(runtime.DefaultUnstructuredConverter.FromUnstructured(crd.Object, &definition), "reading a CRD")
	for _, version := range definition.Spec.Versions {
		resource := schema.ParseGroupResource(crd.GetName()).WithVersion(version.Name)
		e.Await(fmt.Sprintf("discovery to follow %s of %s", version.Name, crd.GetName()), func() bool {
			return version.Served == slices.ContainsFunc(e.discover(), func(k kind) bool { return k.resource() == resource })
		})
	}
}

// CRD defines a kind in the test's group, at version v1, with any fields and a
// status subresource. It returns the CRD.
func (e *Env) CRD(kindName string, scope Scope) *unstructured.Unstructured {
	e.t.Helper()
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kindName})
	return e.Apply(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.$GROUP}
spec:
  group: $GROUP
  scope: %[3]s
  names: {plural: %[1]s, kind: %[2]s}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, plural.Resource, kindName, scope))[0]
}
