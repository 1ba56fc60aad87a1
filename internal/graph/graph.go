// Package graph says what a deletion destroys. It is the only code that does, and it
// makes no request.
package graph

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
)

// EdgeType is how one object takes another along.
type EdgeType int

const (
	// Owns is an owner reference. To goes once none of its owners stays.
	Owns EdgeType = iota + 1
	// Contains leads from a namespace to what is in it, and from a CRD to its instances.
	Contains
	// Prunes leads from a manager to an object that its controller deletes with it.
	Prunes
	// Reclaims leads from a claim to the volume whose data is deleted with it.
	Reclaims
	// Collects leads to an object that Kubernetes deletes afterwards without an owner reference.
	Collects
	// Binds leads from a claim to a volume that it needs. It destroys nothing.
	Binds
)

// Edge says that deleting From does something to To.
type Edge struct {
	From, To apiclient.ID
	Type     EdgeType
	// Uncertain says that To is at risk but may remain, so it is checked and not awaited.
	Uncertain bool
	// Orphans says that To is deleted without its dependents.
	Orphans bool
}

// Facts are what was read from a cluster.
type Facts struct {
	// Objects include those in Gone, as they were last seen.
	Objects []*apiclient.Object
	Gone    sets.Set[apiclient.ID]
	// LeftToProvisioner are the volumes that a DELETE would remove without their disks.
	LeftToProvisioner sets.Set[apiclient.ID]
	// Markers are those in the Helm releases that managers would uninstall.
	Markers Markers
	// Edges need not have the owners and containers that the objects' metadata shows.
	Edges []Edge
	Gaps  []Gap
}

// Markers are the keep markers that manifests give objects, by the IDs that those have without a UID.
type Markers map[apiclient.ID]string

// Graph is some objects at one moment, and how they take each other along. It is never
// changed once made.
type Graph struct {
	facts   Facts
	objects map[apiclient.ID]*apiclient.Object
	in, out map[apiclient.ID][]Edge
	// leaving is what is gone or terminating, and all that is certain to follow it.
	leaving sets.Set[apiclient.ID]
}

// New returns the graph of some facts, which must not be changed afterwards.
func New(facts Facts) *Graph {
	return build(facts, slices.Concat(edgesInMetadata(facts.Objects), facts.Edges))
}

func build(facts Facts, edges []Edge) *Graph {
	g := &Graph{
		facts: facts, objects: make(map[apiclient.ID]*apiclient.Object, len(facts.Objects)),
		in: map[apiclient.ID][]Edge{}, out: map[apiclient.ID][]Edge{},
	}
	for _, object := range facts.Objects {
		g.objects[object.ID] = object
	}
	for _, edge := range edges {
		if g.objects[edge.From] != nil && g.objects[edge.To] != nil {
			g.in[edge.To], g.out[edge.From] = append(g.in[edge.To], edge), append(g.out[edge.From], edge)
		}
	}
	leaving := lists.Where(facts.Objects, func(object *apiclient.Object) bool { return !g.IsLive(object.ID) })
	g.leaving = sets.KeySet(g.walk(apiclient.IDs(leaving), nil, onlyCertain).via)
	return g
}

func edgesInMetadata(objects []*apiclient.Object) (edges []Edge) {
	owners := map[apiclient.OwnerKey][]*apiclient.Object{}
	namespaces, crds := map[string][]*apiclient.Object{}, map[string][]*apiclient.Object{}
	for _, object := range objects {
		owners[object.AsOwner()] = append(owners[object.AsOwner()], object)
		switch {
		case object.IsNamespace() && object.Name != "":
			namespaces[object.Name] = append(namespaces[object.Name], object)
		case object.Is(apiclient.CRDs) && object.IsContainer():
			crds[object.Name] = append(crds[object.Name], object)
		}
	}
	for _, object := range objects {
		for _, container := range slices.Concat(namespaces[object.Namespace], crds[object.Resource.String()]) {
			edges = append(edges, Edge{From: container.ID, To: object.ID, Type: Contains})
		}
		for _, reference := range object.OwnerReferences {
			for _, owner := range owners[apiclient.OwnerKeyOf(reference)] {
				// An owner in another namespace is no owner to the garbage collector.
				if owner.Namespace == "" || owner.Namespace == object.Namespace {
					edges = append(edges, Edge{From: owner.ID, To: object.ID, Type: Owns})
				}
			}
		}
	}
	return edges
}

// Object returns an object, even if it is gone, or nil if the graph does not have it.
func (g *Graph) Object(id apiclient.ID) *apiclient.Object { return g.objects[id] }

// Gaps returns all that could not be read.
func (g *Graph) Gaps() []Gap { return g.facts.Gaps }

// Markers returns the keep markers in the Helm releases that managers would uninstall.
func (g *Graph) Markers() Markers { return g.facts.Markers }

// IsGone reports whether an object is known not to exist.
func (g *Graph) IsGone(id apiclient.ID) bool { return g.facts.Gone.Has(id) }

// IsLive reports whether an object exists and is not terminating.
func (g *Graph) IsLive(id apiclient.ID) bool {
	return g.objects[id] != nil && !g.IsGone(id) && !g.objects[id].Terminating()
}

// IsLeaving reports whether an object goes even if nothing more is deleted.
func (g *Graph) IsLeaving(id apiclient.ID) bool { return g.leaving.Has(id) }

// IsLeftToProvisioner reports whether an object is a live volume that a DELETE would remove without its disk.
func (g *Graph) IsLeftToProvisioner(id apiclient.ID) bool {
	return g.facts.LeftToProvisioner.Has(id) && g.IsLive(id)
}

// WasDeletedTooEarly reports whether an object is such a volume that has had its DELETE, and that only its claim still holds.
func (g *Graph) WasDeletedTooEarly(id apiclient.ID) bool {
	return g.facts.LeftToProvisioner.Has(id) && !g.IsLive(id) && !g.IsGone(id)
}

// CanBeSaved reports whether an object is live, and in no namespace or CRD that is terminating. One that has
// gone deletes nothing more. What is only to follow a terminating owner, manager or claim can still be taken from it.
func (g *Graph) CanBeSaved(id apiclient.ID) bool {
	return g.IsLive(id) && lists.All(lists.Without(g.Parents(id, Contains), g.IsGone), g.IsLive)
}

// Parents returns the objects from which an edge of one of the types leads to an object.
func (g *Graph) Parents(id apiclient.ID, types ...EdgeType) (parents []apiclient.ID) {
	for _, edge := range g.in[id] {
		if slices.Contains(types, edge.Type) {
			parents = append(parents, edge.From)
		}
	}
	return parents
}

// Controller returns an object's controlling owner, or nil. Where that could not be read, it is the
// owner that an edge among the facts puts in its place.
func (g *Graph) Controller(id apiclient.ID) *apiclient.Object {
	for _, owner := range lists.Map(g.Parents(id, Owns), g.Object) {
		isReferred := slices.ContainsFunc(g.objects[id].OwnerReferences, func(r metav1.OwnerReference) bool { return r.UID == owner.UID })
		if metav1.IsControlledBy(g.objects[id], owner) || !isReferred {
			return owner
		}
	}
	return nil
}

// Children returns the objects to which an edge of one of the types leads from an object.
func (g *Graph) Children(id apiclient.ID, types ...EdgeType) (children []apiclient.ID) {
	for _, edge := range g.out[id] {
		if slices.Contains(types, edge.Type) {
			children = append(children, edge.To)
		}
	}
	return children
}

// Destroying are the types of edge that take an object along.
var Destroying = []EdgeType{Owns, Contains, Prunes, Reclaims, Collects}

// Ancestors returns an object, and then all from which edges of some types lead to it.
func (g *Graph) Ancestors(id apiclient.ID, types ...EdgeType) []apiclient.ID {
	found, seen := []apiclient.ID{id}, sets.New(id)
	for i := 0; i < len(found); i++ {
		for _, parent := range g.Parents(found[i], types...) {
			if !seen.Has(parent) {
				seen.Insert(parent)
				found = append(found, parent)
			}
		}
	}
	return found
}

// Without returns the graph as it would be without some of its edges.
func (g *Graph) Without(drop func(Edge) bool) *Graph {
	var edges []Edge
	for _, object := range g.facts.Objects {
		edges = append(edges, lists.Without(g.in[object.ID], drop)...)
	}
	return build(g.facts, edges)
}

// With returns the graph of the same facts, with newer metadata. Latest returns nil for
// an object that is gone.
func (g *Graph) With(latest func(*apiclient.Object) *apiclient.Object) *Graph {
	facts := g.facts
	facts.Gone = facts.Gone.Clone()
	facts.Objects = lists.Map(facts.Objects, func(object *apiclient.Object) *apiclient.Object {
		now := latest(object)
		if now == nil {
			facts.Gone.Insert(object.ID)
		}
		return cmp.Or(now, object)
	})
	return New(facts)
}
