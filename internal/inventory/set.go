// Package inventory finds everything that a call is about: its targets, what is
// inside them, and what they own. Preflight judges the result, the plan orders
// it, and the waiter follows it.
package inventory

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
)

// Item is an object of the set.
type Item struct {
	*apiclient.Object
	Role kubegone.Role
	// Parent is the target that contains or owns it.
	Parent kubegone.Ref
	// DeleteOnly says that the caller may delete it but not read it.
	DeleteOnly bool
}

// Ref returns the item's identity.
func (m *Item) Ref() kubegone.Ref { return refs.Of(m.Object) }

// Objects returns the items' objects.
func Objects(items []*Item) []*apiclient.Object {
	objects := make([]*apiclient.Object, len(items))
	for i, item := range items {
		objects[i] = item.Object
	}
	return objects
}

// Set is what [Build] found at one moment. It is plain data, and is not changed
// afterwards.
type Set struct {
	// Given are the caller's targets, and Matches what they stood for when the call began.
	Given   []kubegone.Target
	Matches []Match
	// Items are the objects that exist and are to go, the targets first.
	Items []*Item
	// Cascade is all that the deletion destroys. It is the set itself, unless the
	// caller does not want dependents waited for.
	Cascade *Set
	// Kept are the targets that are left out for their keep markers, or for their
	// [Set.Protection].
	Kept []*apiclient.Object
	// Releases are the Helm releases among the targets.
	Releases []*Release
	// ListErrors holds, for each container, the kinds of content that could not be listed.
	ListErrors map[apiclient.ID][]cache.ListError
	// DependentListErrors are the kinds that could not be searched for dependents.
	DependentListErrors []cache.ListError
	// Misscoped are selectors that name a namespace for a cluster-scoped kind.
	Misscoped []Match
	// Forbidden are the rows of targets that the caller may neither read nor delete.
	Forbidden []kubegone.Row
	// Incomplete says that something could not be read, so that nobody knows what it needs.
	Incomplete bool
	// Unchecked says that it was a search for what the targets take along. Then nothing
	// may be deleted, in any order.
	Unchecked bool

	// protected says why objects have to stay.
	protected map[apiclient.OwnerKey]string
	// controlled are objects of any kind that a selector left to their controllers.
	controlled []*apiclient.Object
	// together are groups of which none may go if one is refused, although none takes
	// another along: a Helm release, or an object and the one that it has its label from.
	together [][]apiclient.ID

	byID       map[apiclient.ID]*Item
	byOwnerKey map[apiclient.OwnerKey]*Item
	containers map[containerKey]*Item
	managers   map[apiclient.ID][]apiclient.ID
}

func newSet() *Set {
	return &Set{
		ListErrors: map[apiclient.ID][]cache.ListError{}, byID: map[apiclient.ID]*Item{},
		byOwnerKey: map[apiclient.OwnerKey]*Item{}, containers: map[containerKey]*Item{},
		managers: map[apiclient.ID][]apiclient.ID{}, protected: map[apiclient.OwnerKey]string{},
	}
}

type containerKey struct {
	namespace bool // or else a CRD
	name      string
}

// DeletesNamespace reports whether a namespace is among the items.
func (s *Set) DeletesNamespace(name string) bool {
	return s.containers[containerKey{true, name}] != nil
}

// Item returns the item with an ID, or nil.
func (s *Set) Item(id apiclient.ID) *Item { return s.byID[id] }

// Owner returns the item that an owner reference names, or nil.
func (s *Set) Owner(reference metav1.OwnerReference) *Item {
	return s.byOwnerKey[apiclient.OwnerKeyOf(reference)]
}

// Targets returns the items that were asked for.
func (s *Set) Targets() []*Item {
	n := 0
	for n < len(s.Items) && s.Items[n].Role == kubegone.RoleTarget {
		n++
	}
	return s.Items[:n:n]
}

// HasNamespace reports whether any item is a namespace.
func (s *Set) HasNamespace() bool {
	return slices.ContainsFunc(s.Items, (*Item).IsNamespace)
}

// Containers returns the items that object is inside: its namespace, its CRD,
// both or neither.
func (s *Set) Containers(object *apiclient.Object) []*Item {
	if len(s.containers) == 0 {
		return nil
	}
	var containers []*Item
	for _, key := range []containerKey{{true, object.Namespace}, {false, object.Resource.String()}} {
		if container := s.containers[key]; container != nil {
			containers = append(containers, container)
		}
	}
	return containers
}

func (s *Set) add(item *Item) {
	if s.byID[item.ID] != nil {
		return
	}
	s.Items, s.byID[item.ID] = append(s.Items, item), item
	s.byOwnerKey[item.AsOwner()] = item
	if item.IsContainer() {
		s.containers[containerKey{item.IsNamespace(), item.Name}] = item
	}
}
