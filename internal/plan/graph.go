package plan

import (
	"slices"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// graph is the nodes by UID, with what follows from who owns and contains whom.
type graph struct {
	nodes     map[apiclient.ID]*Node
	ancestors map[apiclient.ID][]apiclient.ID
}

func newGraph(nodes []Node) *graph {
	g := &graph{nodes: make(map[apiclient.ID]*Node, len(nodes)), ancestors: map[apiclient.ID][]apiclient.ID{}}
	for i := range nodes {
		g.nodes[nodes[i].ID] = &nodes[i]
	}
	return g
}

// above returns a node and all those whose deletion may take it along.
func (g *graph) above(id apiclient.ID) []apiclient.ID {
	if known, ok := g.ancestors[id]; ok || g.nodes[id] == nil {
		return known
	}
	found := []apiclient.ID{id}
	for i := 0; i < len(found); i++ {
		n := g.nodes[found[i]]
		for _, parent := range slices.Concat(n.Owners, n.Containers) {
			if g.nodes[parent] != nil && !slices.Contains(found, parent) {
				found = append(found, parent)
			}
		}
	}
	g.ancestors[id] = found
	return found
}

// prerequisites returns what has to be gone before nodes that go early.
func (g *graph) prerequisites(ids ...apiclient.ID) (first []apiclient.ID) {
	for _, id := range ids {
		first = append(append(first, g.nodes[id].After...), g.nodes[id].Users...)
	}
	return first
}

// roots returns what to delete so that start goes and is not put back: its
// topmost owners. It stops short of an owner that would take along what start
// needs, which is a container or the owner of its controller.
func (g *graph) roots(start *Node) []apiclient.ID {
	var roots []apiclient.ID
	visited := map[apiclient.ID]bool{}
	var climb func(n *Node, path []apiclient.ID)
	climb = func(n *Node, path []apiclient.ID) {
		if visited[n.ID] {
			return
		}
		visited[n.ID], path = true, append(path, n.ID)
		owners := slices.DeleteFunc(slices.Sorted(slices.Values(n.Owners)), func(owner apiclient.ID) bool { return g.nodes[owner] == nil })
		inCycle := func(owner apiclient.ID) bool { return slices.Contains(path, owner) }
		harmful := func(owner apiclient.ID) bool { return g.nodes[owner].Container || g.strands(owner, n, start) }
		if len(owners) == 0 || slices.ContainsFunc(owners, inCycle) || n.Deletable && slices.ContainsFunc(owners, harmful) {
			// What may not be deleted itself can only go with its container.
			if owners = slices.Sorted(slices.Values(n.Containers)); n.Deletable || len(owners) == 0 || g.nodes[owners[0]] == nil || inCycle(owners[0]) {
				root := n.ID
				if !n.Deletable && len(n.Owners)+len(n.Containers) > 0 {
					root = g.lastDeletable(path) // a cycle ends only by a DELETE
				}
				roots = append(roots, root)
				return
			}
			owners = owners[:1]
		}
		for _, owner := range owners {
			climb(g.nodes[owner], path)
		}
	}
	climb(start, nil)
	return roots
}

// strands reports whether deleting an owner would take along a holder's
// controller, which deleting the owner's child instead would not.
func (g *graph) strands(owner apiclient.ID, child, holder *Node) bool {
	return !child.Replica && slices.ContainsFunc(holder.Controllers, func(controller apiclient.ID) bool {
		return slices.Contains(g.above(controller), owner) && !slices.Contains(g.above(controller), child.ID)
	})
}

// beforeOwner returns the nodes that have to go ahead of an owner, for the sake of
// a finalizer on them or beneath them. An owner with a finalizer of its own is
// trusted to take its children down in order.
func (g *graph) beforeOwner() (ids []apiclient.ID) {
	for _, holder := range g.nodes {
		if len(holder.Controllers) == 0 {
			continue
		}
		for _, id := range g.above(holder.ID) {
			if slices.ContainsFunc(g.nodes[id].Owners, func(owner apiclient.ID) bool {
				return g.strands(owner, g.nodes[id], holder) && !g.nodes[owner].Holds
			}) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// lastDeletable returns the last node of a path that may be deleted, or else its end.
func (g *graph) lastDeletable(path []apiclient.ID) apiclient.ID {
	for _, id := range slices.Backward(path) {
		if g.nodes[id].Deletable {
			return id
		}
	}
	return path[len(path)-1]
}

// WillCascade returns the nodes that go by themselves, given those that are going:
// the contents of a container, and dependents with no owner left.
func WillCascade(nodes []Node, going func(apiclient.ID) bool) map[apiclient.ID]bool {
	g := newGraph(nodes)
	children := map[apiclient.ID][]*Node{}
	for _, n := range g.nodes {
		for _, parent := range slices.Concat(n.Owners, n.Containers) {
			children[parent] = append(children[parent], n)
		}
	}
	cascading := map[apiclient.ID]bool{}
	var cascade func(n *Node)
	cascade = func(n *Node) {
		if cascading[n.ID] {
			return
		}
		cascading[n.ID] = true
		for _, child := range children[n.ID] {
			if slices.Contains(child.Containers, n.ID) || !slices.ContainsFunc(child.Owners, func(owner apiclient.ID) bool { return !cascading[owner] }) {
				cascade(child)
			}
		}
	}
	for _, n := range g.nodes {
		leftBehind := !n.Deletable && len(n.Owners)+len(n.Containers) == 0
		if leftBehind || going(n.ID) {
			cascade(n)
		}
	}
	return cascading
}
