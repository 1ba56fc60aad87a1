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

type byNamespace map[string][]*apiclient.Object

// listShared answers for a namespace from a list across the cluster, and reports
// whether it could. A kind for which it once could not is not tried again.
func (v *View) listShared(ctx context.Context, reader *apiclient.Reader, resource *apiclient.Resource, namespace string) ([]*apiclient.Object, bool) {
	v.mu.Lock()
	focus, unshared := v.focus, v.unshared[resource.GroupResource()]
	v.mu.Unlock()
	if unshared || !focus.Has(namespace) || !resource.Namespaced || v.MayList(ctx, resource, "") != nil {
		return nil, false
	}
	query := apiclient.Query{Limit: focus.Len() * rowsPerList}
	index, _ := load(ctx, v, keyOf("list", resource, query, "", "by namespace"), upkeep{pace: bulk, resource: resource}, func() (reading[byNamespace], error) {
		page, err := reader.ListMetadata(ctx, resource, query)
		if err != nil || page.Partial {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.unshared[resource.GroupResource()] = !apiclient.KindOf(err).Retriable()
			return reading[byNamespace]{}, err
		}
		index := byNamespace{}
		for _, object := range page.Items {
			if focus.Has(object.Namespace) {
				index[object.Namespace] = append(index[object.Namespace], object)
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
