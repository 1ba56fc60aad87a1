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
func (s *Set) Refresh(ctx context.Context, gone func(types.UID) bool) []*Member {
	s.Call.View.ExpireSweeps()
	before := s.Members
	remaining := slices.DeleteFunc(slices.Clone(s.Targets()), func(m *Member) bool { return gone(m.UID) })
	// What was in a namespace that goes can leave nothing behind that outlasts it.
	owners := slices.DeleteFunc(slices.Clone(before), func(m *Member) bool {
		return m.IsContainer() || s.containers[containerKey{apiclient.Namespaces.Kind, m.Namespace}] != nil
	})
	now := s.LookUp(ctx, remaining)
	s.reset()
	for _, target := range remaining {
		switch sighting := now[target]; {
		case sighting.Err != nil:
			s.add(target) // its DELETE will find out
		case sighting.Object != nil && sighting.Object.UID == target.UID:
			s.add(&Member{Object: sighting.Object, Role: target.Role})
		}
	}
	for _, owner := range owners {
		// Only an object that lingered gave its controller time to add children of any kind.
		lingered := len(owner.Finalizers) > 0
		mayHaveMore := lingered || len(cache.ChildKinds(owner.Resource.GroupKind())) > 0
		if mayHaveMore && s.byUID[owner.UID] == nil && (owner.Role == kubegone.RoleTarget || gone(owner.UID)) {
			s.departed = append(s.departed, departed{owner.Resource, owner.Ref(), owner.target(), lingered})
		}
	}
	s.expand(ctx)

	var dropped []*Member
	for _, member := range before {
		if current := s.byUID[member.UID]; current != nil {
			current.OffLimits = member.OffLimits
		} else if !gone(member.UID) {
			dropped = append(dropped, member)
		}
	}
	return dropped
}

// LookUp reads whatever has each member's name now.
func (s *Set) LookUp(ctx context.Context, members []*Member) map[*Member]apiclient.Sighting {
	scopes := map[apiclient.Scope][]*Member{}
	for _, member := range members {
		scopes[member.Scope()] = append(scopes[member.Scope()], member)
	}
	groups := slices.Collect(maps.Values(scopes))
	now := make(map[*Member]apiclient.Sighting, len(members))
	for i, sightings := range parallel.Map(groups, func(group []*Member) []apiclient.Sighting {
		names := make([]string, len(group))
		for i, member := range group {
			names[i] = member.Name
		}
		return s.Call.Conn.Lookup(ctx, group[0].Resource, group[0].Namespace, names)
	}) {
		for j, sighting := range sightings {
			now[groups[i][j]] = sighting
		}
	}
	return now
}
