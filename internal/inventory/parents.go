package inventory

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
)

// Managers returns the managers that prune an item when they are deleted.
func (s *Set) Managers(item *Item) []apiclient.ID { return s.managers[item.ID] }

// Parents returns the items whose deletion may take an item along: its owners, its
// containers and its managers.
func (s *Set) Parents(item *Item) []*Item {
	parents := s.Containers(item.Object)
	for _, reference := range item.OwnerReferences {
		parents = append(parents, s.Owner(reference))
	}
	for _, manager := range s.Managers(item) {
		parents = append(parents, s.Item(manager))
	}
	return slices.DeleteFunc(parents, func(parent *Item) bool { return parent == nil })
}

// Above returns an item, its parents, and theirs in turn.
func (s *Set) Above(item *Item) []*Item {
	above := []*Item{item}
	for i := 0; i < len(above); i++ {
		for _, parent := range s.Parents(above[i]) {
			if !slices.Contains(above, parent) {
				above = append(above, parent)
			}
		}
	}
	return above
}

// Pruners returns the managers that destroy an item, or anything above it.
func (s *Set) Pruners(item *Item) (managers []apiclient.ID) {
	for _, above := range s.Above(item) {
		managers = append(managers, s.Managers(above)...)
	}
	return managers
}

// OnlyByCRD reports whether an item goes for no other reason than that its CRD does.
func (s *Set) OnlyByCRD(item *Item) bool {
	return item.Role != kubegone.RoleTarget && len(s.Containers(item.Object)) > 0 && !s.askedFor(item, 0)
}

// askedFor reports whether an item would go even if its CRD did not.
func (s *Set) askedFor(item *Item, depth int) bool {
	const deepest = 32 // owners can form a cycle
	if item.Role == kubegone.RoleTarget {
		return !item.Is(apiclient.CRDs)
	}
	if s.DeletesNamespace(item.Namespace) || len(s.Managers(item)) > 0 {
		return true
	}
	for _, reference := range item.OwnerReferences {
		owner := s.Owner(reference)
		if owner == nil || depth > deepest || !s.askedFor(owner, depth+1) {
			return false
		}
	}
	return len(item.OwnerReferences) > 0
}

// Linked returns the items that go with an item, or take it along, by any path, or that
// have to go together with it. Its result is the same slice for all of them.
func (s *Set) Linked() func(*Item) []*Item {
	neighbours := map[*Item][]*Item{}
	for _, item := range s.Items {
		for _, parent := range s.Parents(item) {
			neighbours[item], neighbours[parent] = append(neighbours[item], parent), append(neighbours[parent], item)
		}
	}
	for _, group := range s.together {
		var previous *Item
		for _, id := range group {
			item := s.Item(id)
			if item == nil {
				continue
			}
			if previous != nil {
				neighbours[item], neighbours[previous] = append(neighbours[item], previous), append(neighbours[previous], item)
			}
			previous = item
		}
	}
	known := map[*Item][]*Item{}
	return func(item *Item) []*Item {
		if known[item] != nil {
			return known[item]
		}
		linked, seen := []*Item{item}, sets.New(item)
		for i := 0; i < len(linked); i++ {
			for _, next := range neighbours[linked[i]] {
				if !seen.Has(next) {
					seen.Insert(next)
					linked = append(linked, next)
				}
			}
		}
		for _, member := range linked {
			known[member] = linked
		}
		return linked
	}
}
