package inventory

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/parallel"
)

// addManaged adds what the items' controllers prune when the items are deleted.
func (b *builder) addManaged(ctx context.Context, items []*Item) {
	view := b.call.View
	managers := slices.DeleteFunc(slices.Clone(items), func(item *Item) bool {
		return view.Catalog().Inventory(item.Resource.GroupKind()) == nil || b.checkOnly && item.Terminating()
	})
	errs := make([]error, len(managers))
	for i, pruned := range parallel.Map(managers, func(manager *Item) (pruned []*apiclient.Object) {
		pruned, errs[slices.Index(managers, manager)] = b.prunedBy(ctx, manager)
		return pruned
	}) {
		manager := managers[i]
		if unread(errs[i]) {
			b.doubt(manager.target(), errs[i])
		}
		for _, object := range pruned {
			if object.ID != manager.ID {
				b.set.add(&Item{Object: object, Role: kubegone.RoleDependent, Parent: manager.target()})
				b.set.managers[object.ID] = append(b.set.managers[object.ID], manager.ID)
			}
		}
	}
}

// prunedBy reads those objects of a manager's inventory that go with it.
func (b *builder) prunedBy(ctx context.Context, manager *Item) (pruned []*apiclient.Object, failure error) {
	view := b.call.View
	found, err := view.Links(ctx, manager.Object)
	if err != nil {
		return nil, err
	}
	var listed []*apiclient.Object
	for _, link := range found {
		if link.Type != links.Prunes {
			continue
		}
		for _, resource := range view.KindsFor(ctx, link) {
			name := metav1.ObjectMeta{Name: link.Name}
			if resource.Namespaced {
				name.Namespace = link.Namespace
			}
			listed = append(listed, apiclient.NewObject(resource, name))
		}
	}
	inventory, now := view.Catalog().Inventory(manager.Resource.GroupKind()), LookUp(ctx, b.call.Session.Quiet(), listed)
	for _, entry := range listed {
		switch result := now[entry.ID]; {
		case unread(result.Err):
			failure = result.Err
		case result.Err != nil:
			view.RecordUnseen(ctx, "get", entry.Resource, entry.Namespace, result.Err)
		case result.Object != nil && !inventory.Spares(manager, entry.Resource.GroupKind(), result.Object):
			pruned = append(pruned, result.Object)
		}
	}
	return pruned, failure
}

// keepPruned carries over what a manager that has gone was to prune. Its inventory
// has gone with it.
func (b *builder) keepPruned(ctx context.Context, before *Set, gone func(apiclient.ID) bool) {
	left := slices.DeleteFunc(slices.Clone(before.Items), func(item *Item) bool {
		return item.Role != kubegone.RoleDependent || gone(item.ID) || !slices.ContainsFunc(before.Managers(item), gone)
	})
	now := LookUp(ctx, b.call.Session.Quiet(), Objects(left))
	for _, item := range left {
		result := now[item.ID]
		if result.Err != nil || result.Object != nil && result.Object.ID == item.ID {
			b.set.add(&Item{Object: cmp.Or(result.Object, item.Object), Role: item.Role, Parent: item.Parent})
			b.set.managers[item.ID] = before.Managers(item)
		}
	}
}
