package inventory

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/parallel"
)

// addManaged adds what the items' controllers prune when the items are deleted.
func (b *builder) addManaged(ctx context.Context, items []*Item) {
	view := b.call.View
	managers := slices.DeleteFunc(slices.Clone(items), func(item *Item) bool {
		return view.Catalog().Inventory(item.Resource.GroupKind()) == nil || b.checkOnly && item.Terminating()
	})
	for i, pruned := range parallel.Map(managers, func(manager *Item) pruning { return b.prunedBy(ctx, manager) }) {
		manager := managers[i]
		if unread(pruned.err) {
			b.doubt(manager.target(), pruned.err)
		}
		b.downAPIs = append(b.downAPIs, pruned.downAPIs...)
		for _, object := range pruned.objects {
			if object.ID != manager.ID && !slices.Contains(b.set.managers[object.ID], manager.ID) {
				b.set.add(&Item{Object: object, Role: kubegone.RoleDependent, Parent: manager.target()})
				b.set.managers[object.ID] = append(b.set.managers[object.ID], manager.ID)
			}
		}
	}
}

// pruning is what goes with a manager, as far as it could be read.
type pruning struct {
	objects  []*apiclient.Object
	downAPIs []cache.ListError
	err      error
}

// prunedBy reads those objects of a manager's inventory that go with it.
func (b *builder) prunedBy(ctx context.Context, manager *Item) (pruned pruning) {
	view := b.call.View
	found, err := view.Links(ctx, manager.Object)
	if err != nil {
		return pruning{err: err}
	}
	kinds, err := view.Kinds(ctx)
	if err != nil {
		return pruning{err: err}
	}
	var listed []*apiclient.Object
	for _, link := range found {
		if link.Type != links.Prunes {
			continue
		}
		namespace := cmp.Or(link.Namespace, manager.Namespace)
		switch resource, down := kinds.Find(link.Kind()), kinds.Down(link.Kind().Group); {
		case resource == nil && down != nil:
			pruned.downAPIs = append(pruned.downAPIs, cache.ListError{Resource: &apiclient.Resource{Group: link.Kind().Group, Name: "*"}, Err: down})
		case resource == nil:
		case !resource.Namespaced:
			listed = append(listed, apiclient.NewObject(resource, metav1.ObjectMeta{Name: link.Name}))
		case namespace != "":
			listed = append(listed, apiclient.NewObject(resource, metav1.ObjectMeta{Namespace: namespace, Name: link.Name}))
		}
	}
	inventory, now := view.Catalog().Inventory(manager.Resource.GroupKind()), LookUp(ctx, b.call.Session.Quiet(), listed)
	for _, entry := range listed {
		switch result := now[entry.ID]; {
		case unread(result.Err):
			pruned.err = result.Err
		case result.Err != nil:
			view.RecordUnseen(ctx, "get", entry.Resource, entry.Namespace, result.Err)
		case result.Object != nil && !inventory.Spares(manager, entry.Resource.GroupKind(), result.Object):
			pruned.objects = append(pruned.objects, result.Object)
		}
	}
	return pruned
}
