package cache

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// This file lets one list across the cluster answer for many namespaces.

const (
	// manyNamespaces is how many it takes for that to be worth trying.
	manyNamespaces = 3
	// rowsPerList is about how many rows cost as much as a request of their own.
	rowsPerList = 100
)

// Focus says which namespaces the call is about. If they are many, a kind is listed
// once for all of them, unless the caller may not list it across the cluster, or
// the cluster has so many objects of it that a list in each namespace is cheaper.
func (v *View) Focus(namespaces []string) {
	focus := sets.New(namespaces...).Delete("")
	if focus.Len() < manyNamespaces {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.focus = focus
}

// ListIn is like [List] for all of a namespace, and may answer from a list across the cluster. It
// is for kinds whose objects are small.
func ListIn[T any, P Typed[T]](ctx context.Context, v *View, resource *apiclient.Resource, namespace string) ([]T, error) {
	objects, shared := share(ctx, v, resource, namespace, upkeep{pace: slow}, func(object *T) string { return P(object).GetNamespace() },
		func(query apiclient.Query) (apiclient.Page[T], error) {
			return apiclient.List[T](ctx, v.ReaderFor(resource), resource, query)
		})
	if shared {
		return objects, nil
	}
	return List[T](ctx, v, resource, apiclient.Query{Namespace: namespace})
}

// listShared is [share] for metadata.
func (v *View) listShared(ctx context.Context, reader *apiclient.Reader, resource *apiclient.Resource, namespace string) ([]*apiclient.Object, bool) {
	return share(ctx, v, resource, namespace, upkeep{pace: bulk, resource: resource}, func(object **apiclient.Object) string { return (*object).Namespace },
		func(query apiclient.Query) (apiclient.Page[*apiclient.Object], error) {
			return reader.ListMetadata(ctx, resource, query)
		})
}

// share answers for a namespace from a list across the cluster, and reports
// whether it could. A kind for which it once could not is not tried again.
func share[T any](ctx context.Context, v *View, resource *apiclient.Resource, namespace string, care upkeep,
	namespaceOf func(*T) string, list func(apiclient.Query) (apiclient.Page[T], error),
) ([]T, bool) {
	type byNamespace = map[string][]T
	v.mu.Lock()
	focus, unshared := v.focus, v.unshared[resource.GroupResource()]
	v.mu.Unlock()
	if unshared || !focus.Has(namespace) || !resource.Namespaced || v.MayList(ctx, resource, "") != nil {
		return nil, false
	}
	query := apiclient.Query{Limit: focus.Len() * rowsPerList}
	index, _ := load(ctx, v, keyOf("list", resource, query, "", "by namespace "+formOf[T]()), care, func() (reading[byNamespace], error) {
		page, err := list(query)
		if err != nil || page.Partial {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.unshared[resource.GroupResource()] = !apiclient.KindOf(err).Retriable()
			return reading[byNamespace]{}, err
		}
		index := byNamespace{}
		for _, object := range page.Items {
			if in := namespaceOf(&object); focus.Has(in) {
				index[in] = append(index[in], object)
			}
		}
		size := len(page.Items)
		if len(index) == 0 {
			size = 0 // as good as empty, and as seldom read again
		}
		return reading[byNamespace]{index, page.Version, size}, nil
	})
	return index[namespace], index != nil
}
