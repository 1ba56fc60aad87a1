package kubegone

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	builtin "k8s.io/client-go/kubernetes/scheme"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// Targets returns the targets for the objects that a program holds, each pinned to its UID
// if it has one. An argument is a typed or unstructured object, such as a controller-runtime
// client.Object, a list such as a *corev1.PodList, a [Target], or a slice of any of these:
//
//	delete.Objects(ctx, client, client.Targets(deployment, pods), delete.Options{})
//
// Anything else, and an object whose kind the client's scheme does not have, gives a target
// that every call rejects as [ErrInvalidInput] before it changes anything.
func (c *Client) Targets(objects ...any) []Target {
	targets := []Target{} // not nil, so that as exceptions it is refused if it is empty
	for _, held := range objects {
		value := reflect.ValueOf(held)
		object, _ := held.(runtime.Object)
		target, isTarget := held.(Target)
		switch {
		case isTarget:
			targets = append(targets, target)
		case value.Kind() == reflect.Slice:
			for _, item := range value.Seq2() {
				if _, byPointer := item.Addr().Interface().(runtime.Object); byPointer {
					item = item.Addr()
				}
				targets = append(targets, c.Targets(item.Interface())...)
			}
		case !isNil(object) && isList(object):
			items, _ := meta.ExtractList(object) // it is a list
			targets = append(targets, c.Targets(items)...)
		default:
			target, err := TargetOf(object, (*apiclient.Client)(c).Scheme())
			if err != nil {
				target.Source = fmt.Sprintf("%T (%s)", held, strings.TrimPrefix(err.Error(), ErrInvalidInput.Error()+": "))
			}
			if err == nil && target.UID == "" { // it is no copy of a stored object, and may have a marker that that lacks
				target.KeepMarker = (*apiclient.Client)(c).Catalog().KeepMarker(object.(metav1.Object)).String()
			}
			targets = append(targets, target)
		}
	}
	return targets
}

func isNil(object runtime.Object) bool {
	value := reflect.ValueOf(object)
	isNilPointer := value.Kind() == reflect.Pointer && value.IsNil()
	return object == nil || isNilPointer
}

// isList tells a list from an object that happens to have a field named items.
func isList(object runtime.Object) bool {
	_, hasName := object.(metav1.Object)
	return !hasName && meta.IsListType(object)
}

// TargetOf returns a target for one object, pinned to its UID if it has one.
// Typed objects seldom carry their kind, so it is looked up in scheme; nil
// stands for client-go's built-in kinds.
func TargetOf(object runtime.Object, scheme *runtime.Scheme) (Target, error) {
	metadata, isObject := object.(metav1.Object)
	if isNil(object) || !isObject {
		return Target{}, fmt.Errorf("%w: expected a pointer to one object", ErrInvalidInput)
	}
	kind := object.GetObjectKind().GroupVersionKind()
	_, isPartial := object.(*metav1.PartialObjectMetadata)
	hasKind := kind.Kind != "" && kind.Version != "" && kind.Group != metav1.GroupName
	if isPartial && !hasKind {
		return Target{}, fmt.Errorf("%w: the metadata of %q does not say its kind; set that with SetGroupVersionKind", ErrInvalidInput, metadata.GetName())
	}
	_, isUnstructured := object.(runtime.Unstructured)
	kinds, _, err := cmp.Or(scheme, builtin.Scheme).ObjectKinds(object)
	isTyped := err == nil && !isPartial && !isUnstructured
	isOfKind := func(known schema.GroupVersionKind) bool { return known.GroupKind() == kind.GroupKind() }
	switch {
	case !hasKind && err != nil:
		return Target{}, fmt.Errorf("%w: the kind of %T is unknown; give the client a scheme that has it", ErrInvalidInput, object)
	case !hasKind:
		kind = kinds[0]
	case isTyped && !slices.ContainsFunc(kinds, isOfKind): // a typed client goes by the type alone
		return Target{}, fmt.Errorf("%w: %T is a %s, but its TypeMeta says %s", ErrInvalidInput, object, kinds[0].GroupKind(), kind.GroupKind())
	}
	if metadata.GetName() == "" {
		return Target{}, fmt.Errorf("%w: the %s has no name", ErrInvalidInput, kind.Kind)
	}
	return Ref{kind.Group, kind.Version, kind.Kind, metadata.GetNamespace(), metadata.GetName(), metadata.GetUID()}.Target(), nil
}
