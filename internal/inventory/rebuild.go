package inventory

import (
	"context"
	"maps"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Refresh surveys the set again, after time has passed: targets may have new
// finalizers, containers new contents and owners new children. Targets stay
// pinned to their UIDs.
//
// Gone says which members are known to be gone already. Refresh returns the
// others that it found to be no longer part of the set.
func (s *Set) Rebuild(ctx context.Context, gone func(apiclient.ID) bool) []*Item {
	s.Call.View.ExpireListings()
	before := s.Items
	remaining := slices.DeleteFunc(slices.Clone(s.Targets()), func(m *Item) bool { return gone(m.ID) })
	// What was in a namespace that goes can leave nothing behind that outlasts it.
	owners := slices.DeleteFunc(slices.Clone(before), func(m *Item) bool {
		return m.IsContainer() || s.DeletesNamespace(m.Namespace)
	})
	now := s.LookUp(ctx, Objects(remaining))
	s.rereadKept(ctx)
	s.reset()
	for _, target := range remaining {
		switch result := now[target.ID]; {
		case result.Err != nil:
			s.add(target) // its DELETE will find out
		case result.Object != nil && result.Object.ID == target.ID:
			s.add(&Item{Object: result.Object, Role: target.Role})
		}
	}
	for _, owner := range owners {
		// Only an object that lingered gave its controller time to add children of any kind.
		lingered := len(owner.Finalizers) > 0 || s.Purpose == Waiting && owner.Role == kubegone.RoleTarget
		mayHaveMore := lingered || len(cache.ChildKinds(owner.Resource.GroupKind())) > 0
		if mayHaveMore && s.byID[owner.ID] == nil && (owner.Role == kubegone.RoleTarget || gone(owner.ID)) {
			s.deletedOwners = append(s.deletedOwners, deletedOwner{owner.Resource, owner.Ref(), owner.target(), lingered})
		}
	}
	s.expand(ctx)

	var dropped []*Item
	for _, item := range before {
		if current := s.byID[item.ID]; current != nil {
			current.DeleteForbidden = item.DeleteForbidden
		} else if !gone(item.ID) {
			dropped = append(dropped, item)
		}
	}
	return dropped
}

// LookUp reads whatever has each object's name now.
func (s *Set) LookUp(ctx context.Context, objects []*apiclient.Object) map[apiclient.ID]apiclient.LookupResult {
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
		return s.Call.Session.Lookup(ctx, group[0].Resource, group[0].Namespace, names)
	}) {
		for j, result := range results {
			now[groups[i][j].ID] = result
		}
	}
	return now
}
