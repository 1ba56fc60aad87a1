// Package kubegonetest gives unit tests a [kubegone.Client] that works on
// controller-runtime's fake client, with no cluster and no socket:
//
//	cluster := fake.NewClientBuilder().WithScheme(scheme).WithObjects(site).Build()
//	client := kubegonetest.NewClient(cluster)
//
// It is for code that uses package finalizer and delete.Request. It serves
// discovery, get, list, delete and patch, and forbids the rest, watches included.
// As with the fake itself there is no garbage collector and no other controller,
// so an object goes as soon as it is deleted and has no finalizers.
//
// The fake gives objects no UID, so one that has none is shown with a UID made
// from its name. To test what happens when an object is replaced, set the UIDs.
//
// An API status from one of the fake's interceptors is passed on as the server's
// answer. Any other error becomes a 400, which is not retried.
package kubegonetest

import (
	"context"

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

// NewClient returns a client for the objects in fake, of any kind in its scheme.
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
	return client
}

// store is a [Fake] without its type parameters.
type store interface {
	get(context.Context, *unstructured.Unstructured) error
	list(context.Context, *unstructured.UnstructuredList) error
	merge(ctx context.Context, object *unstructured.Unstructured, patch []byte) error
	delete(context.Context, *unstructured.Unstructured) error
}

type adapter[O, L, P, GO, LO, PO, DO any] struct {
	fake Fake[O, L, P, GO, LO, PO, DO]
}

func (a adapter[O, _, _, _, _, _, _]) get(ctx context.Context, object *unstructured.Unstructured) error {
	return a.fake.Get(ctx, types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}, any(object).(O))
}

func (a adapter[_, L, _, _, _, _, _]) list(ctx context.Context, list *unstructured.UnstructuredList) error {
	return a.fake.List(ctx, any(list).(L))
}

func (a adapter[O, _, P, _, _, _, _]) merge(ctx context.Context, object *unstructured.Unstructured, patch []byte) error {
	return a.fake.Patch(ctx, any(object).(O), any(mergePatch[O](patch)).(P))
}

func (a adapter[O, _, _, _, _, _, _]) delete(ctx context.Context, object *unstructured.Unstructured) error {
	return a.fake.Delete(ctx, any(object).(O))
}

// mergePatch is a controller-runtime client.Patch, if O is its client.Object.
type mergePatch[O any] []byte

func (p mergePatch[O]) Type() types.PatchType  { return types.MergePatchType }
func (p mergePatch[O]) Data(O) ([]byte, error) { return p, nil }
