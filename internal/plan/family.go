package plan

import (
	"slices"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
)

// family is the nodes by ID, with the graph of who takes whom along.
type family struct {
	graph     *graph.Graph
	nodes     map[apiclient.ID]*Node
	ancestors map[apiclient.ID][]apiclient.ID
	climbs    map[apiclient.ID]climb
}

func newFamily(g *graph.Graph, nodes []Node) *family {
	f := &family{graph: g, nodes: make(map[apiclient.ID]*Node, len(nodes)), ancestors: map[apiclient.ID][]apiclient.ID{}, climbs: map[apiclient.ID]climb{}}
	for i := range nodes {
		f.nodes[nodes[i].ID] = &nodes[i]
	}
	return f
}

func (f *family) owners(id apiclient.ID) []apiclient.ID { return f.graph.Parents(id, graph.Owns) }

// above returns a node and all those whose deletion may take it along.
func (f *family) above(id apiclient.ID) []apiclient.ID {
	if f.ancestors[id] == nil && f.nodes[id] != nil {
		f.ancestors[id] = f.graph.Ancestors(id, graph.Destroying...)
	}
	return f.ancestors[id]
}

// containerLinks puts the contents that have finalizers before their containers, so
// that a namespace is still Active during their cleanup.
func (f *family) containerLinks() (links []Link) {
	for id := range f.nodes {
		first := lists.Where(f.graph.Children(id, graph.Contains), func(content apiclient.ID) bool { return f.nodes[content].HasFinalizer })
		if len(first) > 0 {
			links = append(links, Link{Type: Inside, First: first, Then: []apiclient.ID{id}})
		}
	}
	return links
}

// climb is the way from a node up to what is deleted for its sake.
type climb struct{ path, roots []apiclient.ID }

// roots returns what to delete so that a node goes and is not put back: its topmost
// owners. It stops short of an owner that would take along what the node needs, which
// is a container or the owner of its controller.
func (f *family) roots(id apiclient.ID) []apiclient.ID { return f.climbFrom(id).roots }

// path returns a node, its roots, and the owners between them.
func (f *family) path(id apiclient.ID) []apiclient.ID { return f.climbFrom(id).path }

func (f *family) climbFrom(start apiclient.ID) climb {
	c, known := f.climbs[start]
	if known || f.nodes[start] == nil {
		return c
	}
	var visit func(n *Node, below []apiclient.ID)
	visit = func(n *Node, below []apiclient.ID) {
		if slices.Contains(c.path, n.ID) {
			return
		}
		c.path, below = append(c.path, n.ID), append(below, n.ID)
		next := f.takenAlongBy(n, f.nodes[start], below)
		if len(next) == 0 {
			c.roots = append(c.roots, f.lastDeletable(below)) // a cycle ends only by a DELETE
		}
		for _, parent := range next {
			visit(f.nodes[parent], below)
		}
	}
	visit(f.nodes[start], nil)
	f.climbs[start] = c
	return c
}

// takenAlongBy returns the parents that n is left to go with, for the sake of start.
func (f *family) takenAlongBy(n, start *Node, below []apiclient.ID) []apiclient.ID {
	inCycle := func(parent apiclient.ID) bool { return slices.Contains(below, parent) }
	harmful := func(owner apiclient.ID) bool { return f.nodes[owner].Container || f.strands(owner, n, start) }
	owners := f.owners(n.ID)
	ownersServe := len(owners) > 0 && lists.None(owners, inCycle)
	switch {
	case n.Deletable && slices.ContainsFunc(owners, harmful):
		return nil
	case ownersServe:
		return slices.Sorted(slices.Values(owners))
	case n.Deletable:
		return nil
	}
	// What may not be deleted itself can only go with its manager or container.
	others := lists.Without(slices.Concat(f.graph.Parents(n.ID, graph.Prunes, graph.Reclaims, graph.Collects), slices.Sorted(slices.Values(f.graph.Parents(n.ID, graph.Contains)))), inCycle)
	return others[:min(1, len(others))]
}

// lastDeletable returns the last node of a path that may be deleted, or else its end.
func (f *family) lastDeletable(path []apiclient.ID) apiclient.ID {
	end := f.nodes[path[len(path)-1]]
	if len(f.above(end.ID)) == 1 {
		return end.ID
	}
	for _, id := range slices.Backward(path) {
		if f.nodes[id].Deletable {
			return id
		}
	}
	return end.ID
}

// strands reports whether deleting an owner would take along the controller of an object with a finalizer, which
// deleting the owner's child instead would not. An owner with a finalizer of its own, or below one, is trusted to take its
// children down in order, and its cleanup may need them. That does not hold for the contents of a container among them.
func (f *family) strands(owner apiclient.ID, child, withFinalizer *Node) bool {
	isTakenAlong := func(controller apiclient.ID) bool {
		return slices.Contains(f.above(controller), owner) && !slices.Contains(f.above(controller), child.ID)
	}
	if child.Replica || lists.None(withFinalizer.Controllers, isTakenAlong) {
		return false
	}
	return child.Container || lists.None(f.graph.Ancestors(owner, graph.Owns), func(id apiclient.ID) bool { return f.nodes[id].ordersItsChildren() })
}

// beforeOwner returns the nodes that have to go ahead of an owner, for the sake of a finalizer on them or beneath them.
func (f *family) beforeOwner() (ids []apiclient.ID) {
	for _, n := range f.nodes {
		if len(n.Controllers) == 0 {
			continue
		}
		for _, id := range f.above(n.ID) {
			if slices.ContainsFunc(f.owners(id), func(owner apiclient.ID) bool { return f.strands(owner, f.nodes[id], n) }) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}
