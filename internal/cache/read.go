package cache

import (
	"context"
	"errors"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// Absent reports whether a read failed because there is no such object.
func Absent(err error) bool { return apiclient.KindOf(err) == apiclient.Missing }

// Typed is a pointer to a T that has metadata.
type Typed[T any] interface {
	*T
	metav1.Object
}

func formOf[T any]() string { return reflect.TypeFor[T]().String() }

// Metadata reads one object's metadata. For a cluster-scoped kind, namespace is ignored.
func (v *View) Metadata(ctx context.Context, resource *apiclient.Resource, namespace, name string) (*apiclient.Object, error) {
	if !resource.Namespaced {
		namespace = ""
	}
	query := apiclient.ByName(namespace, name)
	return load(ctx, v, keyOf("get", resource, query, name, ""), watched(resource, query), func() (reading[*apiclient.Object], error) {
		var object *apiclient.Object
		reader := v.ReaderFor(resource)
		err := reader.Routed(ctx, resource, func(resource *apiclient.Resource) (err error) {
			object, err = reader.Metadata(ctx, resource, namespace, name)
			return err
		})
		v.RecordUnseen(ctx, "get", resource, namespace, err)
		if err != nil {
			return reading[*apiclient.Object]{}, err
		}
		return reading[*apiclient.Object]{value: object, version: object.ResourceVersion}, nil
	})
}

// Get reads one whole object by name.
func Get[T any, P Typed[T]](ctx context.Context, v *View, resource *apiclient.Resource, namespace, name string) (*T, error) {
	query := apiclient.ByName(namespace, name)
	return load(ctx, v, keyOf("get", resource, query, name, formOf[T]()), watched(resource, query), func() (reading[*T], error) {
		object, err := apiclient.Get[T](ctx, v.ReaderFor(resource), resource, namespace, name)
		v.RecordUnseen(ctx, "get", resource, namespace, err)
		if err != nil {
			return reading[*T]{}, err
		}
		return reading[*T]{value: object, version: P(object).GetResourceVersion()}, nil
	})
}

// ListMetadata reads the metadata of the objects that match query.
func (v *View) ListMetadata(ctx context.Context, resource *apiclient.Resource, query apiclient.Query) ([]*apiclient.Object, error) {
	return v.listMetadata(ctx, v.ReaderFor(resource), resource, query, watched(resource, query))
}

func (v *View) listMetadata(ctx context.Context, reader *apiclient.Reader, resource *apiclient.Resource, query apiclient.Query, care upkeep) ([]*apiclient.Object, error) {
	objects, known, err := v.scan.list(resource, query)
	if known {
		return objects, err
	}
	err = v.mayQuery(ctx, resource, query)
	if err != nil {
		return nil, err
	}
	return load(ctx, v, keyOf("list", resource, query, "", ""), care, func() (reading[[]*apiclient.Object], error) {
		var page apiclient.Page[*apiclient.Object]
		err := reader.Routed(ctx, resource, func(resource *apiclient.Resource) (err error) {
			page, err = reader.ListMetadata(ctx, resource, query)
			return err
		})
		v.RecordUnseen(ctx, "list", resource, query.Namespace, err)
		return reading[[]*apiclient.Object]{page.Items, page.Version, len(page.Items)}, err
	})
}

// List reads the whole objects that match query.
func List[T any](ctx context.Context, v *View, resource *apiclient.Resource, query apiclient.Query) ([]T, error) {
	err := v.mayQuery(ctx, resource, query)
	if err != nil {
		return nil, err
	}
	return load(ctx, v, keyOf("list", resource, query, "", formOf[T]()), watched(resource, query), func() (reading[[]T], error) {
		page, err := apiclient.List[T](ctx, v.ReaderFor(resource), resource, query)
		v.RecordUnseen(ctx, "list", resource, query.Namespace, err)
		return reading[[]T]{page.Items, page.Version, len(page.Items)}, err
	})
}

var errChanged = &apiclient.Failure{Kind: apiclient.Missing, Err: errors.New("the object has gone or been replaced")}

// Whole reads the rest of an object whose metadata is known. A few objects of a
// kind and namespace are read one by one, and many through one list.
func Whole[T any, P Typed[T]](ctx context.Context, v *View, object *apiclient.Object) (*T, error) {
	const few = 24
	resource, query, form := object.Resource, apiclient.Query{Namespace: object.Namespace}, formOf[T]()
	isOneOfFew := v.Admit(form+" "+resource.String()+" "+object.Namespace, string(object.ID), v.alone(object, few))
	if isOneOfFew || v.MayList(ctx, resource, object.Namespace) != nil {
		k := keyOf("get", resource, query, object.Name, form+" "+object.ResourceVersion)
		return load(ctx, v, k, upkeep{pace: fixed}, func() (reading[*T], error) {
			whole, err := apiclient.Get[T](ctx, v.ReaderFor(resource), resource, object.Namespace, object.Name)
			v.RecordUnseen(ctx, "get", resource, object.Namespace, err)
			if err == nil && P(whole).GetUID() != object.UID {
				return reading[*T]{}, errChanged
			}
			return reading[*T]{value: whole}, err
		})
	}
	k := keyOf("list", resource, query, "", "index of "+form)
	index, err := load(ctx, v, k, watched(resource, query), func() (reading[map[apiclient.ID]*T], error) {
		page, err := apiclient.List[T](ctx, v.ReaderFor(resource), resource, query)
		v.RecordUnseen(ctx, "list", resource, object.Namespace, err)
		index := make(map[apiclient.ID]*T, len(page.Items))
		for i := range page.Items {
			item := P(&page.Items[i])
			item.SetManagedFields(nil)
			index[apiclient.IDOf(resource.GroupKind(), item.GetNamespace(), item.GetName(), item.GetUID())] = item
		}
		return reading[map[apiclient.ID]*T]{index, page.Version, len(index)}, err
	})
	if err == nil && index[object.ID] == nil {
		return nil, errChanged
	}
	return index[object.ID], err
}

// Memo shares the result of reads that go straight to the server, for a
// judgement that has to be made at the moment of reading.
func Memo[T any](ctx context.Context, v *View, name string, read func(reader *apiclient.Reader) (T, error)) (T, error) {
	return load(ctx, v, key{name: name, form: formOf[T]()}, upkeep{pace: lively}, func() (reading[T], error) {
		value, err := read(v.brief)
		return reading[T]{value: value}, err
	})
}
