package kubetest

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/testing/simulate"
)

// Get returns an object, which must exist.
func (e *Env) Get(address string) *unstructured.Unstructured {
	e.t.Helper()
	object := e.find(address)
	if object == nil {
		e.t.Fatalf("%s does not exist", address)
	}
	return object
}

// Exists reports whether an object exists, terminating or not.
func (e *Env) Exists(address string) bool {
	e.t.Helper()
	return e.find(address) != nil
}

// Terminating reports whether an object exists and has a deletionTimestamp.
func (e *Env) Terminating(address string) bool {
	e.t.Helper()
	object := e.find(address)
	return object != nil && object.GetDeletionTimestamp() != nil
}

// AwaitGone waits until an object does not exist.
func (e *Env) AwaitGone(address string) {
	e.t.Helper()
	e.Await(address+" to be gone", func() bool { return !e.Exists(address) })
}

func (e *Env) find(address string) *unstructured.Unstructured {
	e.t.Helper()
	client, name := e.locate(address)
	object, err := client.Get(e.ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	e.must(err, "getting "+address)
	return object
}

// Patch applies a merge patch, written in YAML or JSON, and returns the result.
func (e *Env) Patch(address, patch string) *unstructured.Unstructured {
	e.t.Helper()
	return e.patch(address, patch)
}

// PatchStatus is like Patch, through the status subresource. The patch starts
// at the object's root: {status: {phase: Running}}.
func (e *Env) PatchStatus(address, patch string) *unstructured.Unstructured {
	e.t.Helper()
	return e.patch(address, patch, "status")
}

func (e *Env) patch(address, patch string, subresources ...string) *unstructured.Unstructured {
	e.t.Helper()
	var fields map[string]any
	e.must(yaml.Unmarshal([]byte(e.Expand(patch)), &fields), "parsing a patch")
	client, name := e.locate(address)
	object, err := client.Patch(e.ctx, name, types.MergePatchType, []byte(e.json(fields)), metav1.PatchOptions{}, subresources...)
	e.must(err, "patching "+address)
	return object
}

// Delete sends a plain DELETE, with the kind's default policy, and does not wait.
func (e *Env) Delete(address string) {
	e.t.Helper()
	e.DeleteWith(address, metav1.DeleteOptions{})
}

// DeleteWith is like Delete, with options.
func (e *Env) DeleteWith(address string, options metav1.DeleteOptions) {
	e.t.Helper()
	client, name := e.locate(address)
	e.must(client.Delete(e.ctx, name, options), "deleting "+address)
}

// AddFinalizer adds a finalizer, which managedFields then attribute to manager.
func (e *Env) AddFinalizer(address, finalizer, manager string) {
	e.t.Helper()
	e.editFinalizers(address, manager, func(finalizers []string) []string {
		return append(finalizers, e.Expand(finalizer))
	})
}

// RemoveFinalizers removes the given finalizers, or all if none is given.
func (e *Env) RemoveFinalizers(address string, finalizers ...string) {
	e.t.Helper()
	e.editFinalizers(address, fieldManager, func(present []string) []string {
		return slices.DeleteFunc(present, func(name string) bool {
			return len(finalizers) == 0 || slices.ContainsFunc(finalizers, func(unwanted string) bool { return e.Expand(unwanted) == name })
		})
	})
}

func (e *Env) editFinalizers(address, manager string, edit func([]string) []string) {
	e.t.Helper()
	client, name := e.locate(address)
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	e.must(retry.RetryOnConflict(backoff, func() error {
		object, err := client.Get(e.ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		object.SetFinalizers(edit(object.GetFinalizers()))
		_, err = client.Update(e.ctx, object, metav1.UpdateOptions{FieldManager: manager})
		return err
	}), "changing the finalizers of "+address)
}

// Event records an event, of type Normal or Warning, about an object.
func (e *Env) Event(address, eventType, reason, message string) {
	e.t.Helper()
	object := e.Get(address)
	event := simulate.Event{Component: fieldManager, Type: eventType, Reason: reason, Message: message}
	e.must(event.Record(e.ctx, e.Clientset, object.GroupVersionKind(), object), "recording an event for "+address)
}

// AwaitGarbageCollector waits until the garbage collector knows a custom kind,
// which takes it up to 30 s. Until then, foreground and orphan deletions of the
// kind stall, and owners do not see dependents of it. The kind must accept an
// object with no spec.
func (e *Env) AwaitGarbageCollector(kindName string) {
	e.t.Helper()
	probe := &unstructured.Unstructured{}
	probe.SetGroupVersionKind(e.kindNamed(kindName).gvk())
	probe.SetName("probe-" + randomSuffix())
	e.apply(fieldManager, probe)
	address := kindName + "/" + probe.GetName()
	e.DeleteWith(address, metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationForeground)})
	e.Await("the garbage collector to learn of "+kindName, func() bool {
		left := e.find(address)
		return left == nil || !slices.Contains(left.GetFinalizers(), metav1.FinalizerDeleteDependents)
	})
	// An operator may have put its own finalizer on the probe.
	client, name := e.locate(address)
	_, err := client.Patch(e.ctx, name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	if !apierrors.IsNotFound(err) {
		e.must(err, "releasing "+address)
	}
}

// json encodes a value for a request, or for a place in YAML.
func (e *Env) json(value any) string {
	e.t.Helper()
	encoded, err := json.Marshal(value)
	e.must(err, "encoding JSON")
	return string(encoded)
}

// ForceNamespaceAway removes the test's terminating namespace, and leaves its contents in storage.
func (e *Env) ForceNamespaceAway() {
	namespaces := e.Clientset.CoreV1().Namespaces()
	e.Await("the namespace to be forced away", func() bool {
		namespace, err := namespaces.Get(e.t.Context(), e.Namespace, metav1.GetOptions{})
		if err == nil {
			namespace.Spec.Finalizers = nil
			_, _ = namespaces.Finalize(e.t.Context(), namespace, metav1.UpdateOptions{}) // a conflict is tried again
		}
		return !e.Exists("namespace/$NS")
	})
}
