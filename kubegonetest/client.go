package kubegonetest

import (
	"context"
	"encoding/json"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
)

// Fake is the part of controller-runtime's client.Client that [NewClient] uses.
// The type parameters, which the compiler infers, stand for controller-runtime's
// own types, so that this module need not depend on it.
type Fake[Object, List, Patch, GetOption, ListOption, PatchOption, DeleteOption any] interface {
	Get(context.Context, types.NamespacedName, Object, ...GetOption) error
	List(context.Context, List, ...ListOption) error
	Patch(context.Context, Object, Patch, ...PatchOption) error
	Delete(context.Context, Object, ...DeleteOption) error
	Scheme() *runtime.Scheme
	RESTMapper() meta.RESTMapper
}

// NewClient returns a client for the objects in fake, of any kind in its scheme. It is for
// code that uses package finalizer and delete.Request: it serves get, list, delete and patch,
// and forbids the rest, watches included. As with the fake itself there is no garbage
// collector, so an object goes as soon as it is deleted and has no finalizers.
//
// The fake gives objects no UID, so one that has none is shown with a UID made from its name.
// To test what happens when an object is replaced, set the UIDs.
//
// The fake's interceptors get typed objects and the options of a delete, but no dry runs. An
// API status from one is passed on as the server's answer. Any other error becomes a 400,
// which is not retried.
//
// A scheme does not say which kinds are cluster-scoped. The built-in ones are
// known. A custom kind is namespaced, unless an object of it, which may be empty,
// is among clusterScoped, or the fake's RESTMapper says otherwise. NewClient
// panics if the kind of such an object is unknown.
func NewClient[O, L, P, GO, LO, PO, DO any](fake Fake[O, L, P, GO, LO, PO, DO], clusterScoped ...runtime.Object) *kubegone.Client {
	client, err := kubegone.New(&rest.Config{
		Host: "http://kubegonetest.invalid",
		Transport: &server{
			store:   adapter[O, L, P, GO, LO, PO, DO]{fake},
			catalog: newCatalog(fake.Scheme(), fake.RESTMapper(), clusterScoped),
		},
	})
	if err != nil {
		panic(err) // the configuration is a constant
	}
	return client.WithScheme(fake.Scheme())
}

// store is a [Fake] without its type parameters.
type store interface {
	get(context.Context, *unstructured.Unstructured) error
	list(context.Context, *unstructured.UnstructuredList) error
	merge(ctx context.Context, object *unstructured.Unstructured, patch []byte) error
	delete(ctx context.Context, object *unstructured.Unstructured, options []byte) error
}

type adapter[O, L, P, GO, LO, PO, DO any] struct {
	fake Fake[O, L, P, GO, LO, PO, DO]
}

// typed calls the fake with object as its Go type, if it has one, and stores what the fake
// has made of it.
func typed[T any](scheme *runtime.Scheme, object runtime.Unstructured, call func(T) error) error {
	kind := object.GetObjectKind().GroupVersionKind()
	made, err := scheme.New(kind)
	if _, isUnstructured := made.(runtime.Unstructured); err != nil || isUnstructured {
		return call(object.(T))
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.UnstructuredContent(), made)
	if err == nil {
		err = call(made.(T))
	}
	if err != nil {
		return err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(made)
	object.SetUnstructuredContent(content)
	object.GetObjectKind().SetGroupVersionKind(kind)
	return err
}

func (a adapter[O, _, _, _, _, _, _]) get(ctx context.Context, object *unstructured.Unstructured) error {
	key := types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
	return typed(a.fake.Scheme(), object, func(object O) error { return a.fake.Get(ctx, key, object) })
}

func (a adapter[_, L, _, _, _, _, _]) list(ctx context.Context, list *unstructured.UnstructuredList) error {
	return typed(a.fake.Scheme(), list, func(list L) error { return a.fake.List(ctx, list) })
}

func (a adapter[O, _, P, _, _, _, _]) merge(ctx context.Context, object *unstructured.Unstructured, patch []byte) error {
	return typed(a.fake.Scheme(), object, func(object O) error { return a.fake.Patch(ctx, object, any(mergePatch[O](patch)).(P)) })
}

func (a adapter[O, _, _, _, _, _, DO]) delete(ctx context.Context, object *unstructured.Unstructured, options []byte) error {
	// A client.DeleteOption's one method takes a *client.DeleteOptions. That is an option
	// itself, and its fields have the names of the API's.
	option := reflect.New(reflect.TypeFor[DO]().Method(0).Type.In(0).Elem()).Interface()
	if err := json.Unmarshal(options, option); err != nil {
		return err
	}
	return typed(a.fake.Scheme(), object, func(object O) error { return a.fake.Delete(ctx, object, option.(DO)) })
}

// mergePatch is a controller-runtime client.Patch, if O is its client.Object.
type mergePatch[O any] []byte

func (p mergePatch[O]) Type() types.PatchType  { return types.MergePatchType }
func (p mergePatch[O]) Data(O) ([]byte, error) { return p, nil }
