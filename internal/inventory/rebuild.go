package inventory

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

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
func (s *Set) Rebuild(ctx context.Context, gone func(types.UID) bool) []*Item {
	s.Call.View.ExpireListings()
	before := s.Items
	remaining := slices.DeleteFunc(slices.Clone(s.Targets()), func(m *Item) bool { return gone(m.UID) })
	// What was in a namespace that goes can leave nothing behind that outlasts it.
	owners := slices.DeleteFunc(slices.Clone(before), func(m *Item) bool {
		return m.IsContainer() || s.containers[containerKey{apiclient.Namespaces.Kind, m.Namespace}] != nil
	})
	now := s.LookUp(ctx, remaining)
	s.reset()
	for _, target := range remaining {
		switch result := now[target]; {
		case result.Err != nil:
			s.add(target) // its DELETE will find out
		case result.Object != nil && result.Object.UID == target.UID:
			s.add(&Item{Object: result.Object, Role: target.Role})
		}
	}
	for _, owner := range owners {
		// Only an object that lingered gave its controller time to add children of any kind.
		lingered := len(owner.Finalizers) > 0
		mayHaveMore := lingered || len(cache.ChildKinds(owner.Resource.GroupKind())) > 0
		if mayHaveMore && s.byUID[owner.UID] == nil && (owner.Role == kubegone.RoleTarget || gone(owner.UID)) {
			s.deletedOwners = append(s.deletedOwners, deletedOwner{owner.Resource, owner.Ref(), owner.target(), lingered})
		}
	}
	s.expand(ctx)

	var dropped []*Item
	for _, item := range before {
		if current := s.byUID[item.UID]; current != nil {
			current.DeleteForbidden = item.DeleteForbidden
		} else if !gone(item.UID) {
			dropped = append(dropped, item)
		}
	}
	return dropped
}

// LookUp reads whatever has each member's name now.
func (s *Set) LookUp(ctx context.Context, items []*Item) map[*Item]apiclient.LookupResult {
	scopes := map[apiclient.Scope][]*Item{}
	for _, item := range items {
		scopes[item.Scope()] = append(scopes[item.Scope()], item)
	}
	groups := slices.Collect(maps.Values(scopes))
	now := make(map[*Item]apiclient.LookupResult, len(items))
	for i, results := range parallel.Map(groups, func(group []*Item) []apiclient.LookupResult {
		names := make([]string, len(group))
		for i, item := range group {
			names[i] = item.Name
		}
		return s.Call.Session.Lookup(ctx, group[0].Resource, group[0].Namespace, names)
	}) {
		for j, result := range results {
			now[groups[i][j]] = result
		}
	}
	return now
}
