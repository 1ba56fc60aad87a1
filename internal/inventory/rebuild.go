package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Rebuild reads a set again, after time has passed: targets may have new
// finalizers, containers new contents and owners new children. Targets stay
// pinned to their UIDs. Gone says which items are known to be gone already.
func Rebuild(ctx context.Context, c *operation.Call, before *Set, intent Intent, gone func(apiclient.ID) bool) *Set {
	c.View.ExpireListings()
	b := &builder{call: c, intent: intent, set: newSet()}
	b.set.Given, b.set.Matches = before.Given, before.Matches
	b.set.Releases, b.set.protected, b.set.together = before.Releases, before.protected, before.together
	b.rereadKept(ctx, before)

	remaining := slices.DeleteFunc(slices.Clone(before.Targets()), func(target *Item) bool { return gone(target.ID) })
	now := LookUp(ctx, c.Session, Objects(remaining))
	for _, target := range remaining {
		switch result := now[target.ID]; {
		case result.Err != nil:
			b.set.add(target) // its DELETE will find out
		case result.Object != nil && result.Object.ID == target.ID:
			b.set.add(&Item{Object: result.Object, Role: target.Role})
		}
	}
	for _, owner := range before.Items {
		// What was in a namespace that goes can leave nothing behind that outlasts it.
		if owner.IsContainer() || before.DeletesNamespace(owner.Namespace) {
			continue
		}
		// Only an object that lingered gave its controller time to add children of any kind.
		lingered := len(owner.Finalizers) > 0 || intent.Purpose == Waiting && owner.Role == kubegone.RoleTarget
		mayHaveMore := lingered || len(cache.ChildKinds(owner.Resource.GroupKind())) > 0
		hasGone := b.set.Item(owner.ID) == nil && (owner.Role == kubegone.RoleTarget || gone(owner.ID))
		if mayHaveMore && hasGone {
			b.deletedOwners = append(b.deletedOwners, deletedOwner{owner.Resource, owner.Ref(), owner.target(), lingered})
		}
	}
	b.before, b.gone = before, gone
	b.expand(ctx)
	return b.set
}

// carryOver adds the earlier set's dependents that are still on their way out, but that
// no search leads to now that their owner or manager has gone. It reports whether
// there were any.
func (b *builder) carryOver(ctx context.Context) (added bool) {
	if b.before == nil {
		return false
	}
	left := slices.DeleteFunc(slices.Clone(b.before.Items), func(item *Item) bool {
		return item.Role != kubegone.RoleDependent || b.gone(item.ID) || b.set.Item(item.ID) != nil
	})
	managerHasGone := func(id apiclient.ID) bool {
		manager := b.before.Item(id)
		return manager == nil || b.gone(id) || manager.Role == kubegone.RoleTarget && b.set.Item(id) == nil
	}
	now := LookUp(ctx, b.call.Session.Quiet(), Objects(left))
	for _, item := range left {
		result := now[item.ID]
		if result.Err == nil && (result.Object == nil || result.Object.ID != item.ID) {
			continue
		}
		object := cmp.Or(result.Object, item.Object)
		pruned := slices.ContainsFunc(b.before.Managers(item), managerHasGone)
		if pruned || len(object.OwnerReferences) > 0 && b.allOwnersGoing(ctx, object) {
			b.set.add(&Item{Object: object, Role: item.Role, Parent: item.Parent})
			b.set.managers[item.ID], added = b.before.Managers(item), true
		}
	}
	return added
}

// LookUp reads whatever has each object's name now.
func LookUp(ctx context.Context, session *apiclient.Session, objects []*apiclient.Object) map[apiclient.ID]apiclient.LookupResult {
	scopes := map[apiclient.Scope][]*apiclient.Object{}
	for _, object := range objects {
		scopes[object.Scope()] = append(scopes[object.Scope()], object)
	}
	groups := slices.Collect(maps.Values(scopes))
	now := make(map[apiclient.ID]apiclient.LookupResult, len(objects))
	for i, results := range parallel.Map(groups, func(group []*apiclient.Object) []apiclient.LookupResult {
		names := make([]string, len(group))
		for i, object := range group {
			names[i] = object.Name
		}
		return session.Lookup(ctx, group[0].Resource, group[0].Namespace, names)
	}) {
		for j, result := range results {
			now[groups[i][j].ID] = result
		}
	}
	return now
}
