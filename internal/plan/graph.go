package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// graph is the nodes by UID, with what follows from who owns and contains whom.
type graph struct {
	nodes     map[types.UID]*Node
	ancestors map[types.UID][]types.UID
}

func newGraph(nodes []Node) *graph {
	g := &graph{nodes: make(map[types.UID]*Node, len(nodes)), ancestors: map[types.UID][]types.UID{}}
	for i := range nodes {
		g.nodes[nodes[i].UID] = &nodes[i]
	}
	return g
}

// above returns a node and all those whose deletion may take it along.
func (g *graph) above(uid types.UID) []types.UID {
	if known, ok := g.ancestors[uid]; ok || g.nodes[uid] == nil {
		return known
	}
	found := []types.UID{uid}
	for i := 0; i < len(found); i++ {
		n := g.nodes[found[i]]
		for _, parent := range slices.Concat(n.Owners, n.Containers) {
			if g.nodes[parent] != nil && !slices.Contains(found, parent) {
				found = append(found, parent)
			}
		}
	}
	g.ancestors[uid] = found
	return found
}

// prerequisites returns what has to be gone before nodes that go early.
func (g *graph) prerequisites(uids ...types.UID) (first []types.UID) {
	for _, uid := range uids {
		first = append(append(first, g.nodes[uid].After...), g.nodes[uid].Users...)
	}
	return first
}

// roots returns what to delete so that start goes and is not put back: its
// topmost owners. It stops short of an owner that would take along what start
// needs, which is a container or the owner of its controller.
func (g *graph) roots(start *Node) []types.UID {
	var roots []types.UID
	visited := map[types.UID]bool{}
	var climb func(n *Node, path []types.UID)
	climb = func(n *Node, path []types.UID) {
		if visited[n.UID] {
			return
		}
		visited[n.UID], path = true, append(path, n.UID)
		owners := slices.DeleteFunc(slices.Sorted(slices.Values(n.Owners)), func(owner types.UID) bool { return g.nodes[owner] == nil })
		inCycle := func(owner types.UID) bool { return slices.Contains(path, owner) }
		harmful := func(owner types.UID) bool { return g.nodes[owner].Container || g.strands(owner, n, start) }
		if len(owners) == 0 || slices.ContainsFunc(owners, inCycle) || n.Deletable && slices.ContainsFunc(owners, harmful) {
			// What may not be deleted itself can only go with its container.
			if owners = slices.Sorted(slices.Values(n.Containers)); n.Deletable || len(owners) == 0 || g.nodes[owners[0]] == nil || inCycle(owners[0]) {
				root := n.UID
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
func (g *graph) strands(owner types.UID, child, holder *Node) bool {
	return !child.Replica && slices.ContainsFunc(holder.Controllers, func(controller types.UID) bool {
		return slices.Contains(g.above(controller), owner) && !slices.Contains(g.above(controller), child.UID)
	})
}

// beforeOwner returns the nodes that have to go ahead of an owner, for the sake of
// a finalizer on them or beneath them. An owner with a finalizer of its own is
// trusted to take its children down in order.
func (g *graph) beforeOwner() (uids []types.UID) {
	for _, holder := range g.nodes {
		if len(holder.Controllers) == 0 {
			continue
		}
		for _, uid := range g.above(holder.UID) {
			if slices.ContainsFunc(g.nodes[uid].Owners, func(owner types.UID) bool {
				return g.strands(owner, g.nodes[uid], holder) && !g.nodes[owner].Holds
			}) {
				uids = append(uids, uid)
			}
		}
	}
	return uids
}

// lastDeletable returns the last node of a path that may be deleted, or else its end.
func (g *graph) lastDeletable(path []types.UID) types.UID {
	for _, uid := range slices.Backward(path) {
		if g.nodes[uid].Deletable {
			return uid
		}
	}
	return path[len(path)-1]
}

// WillCascade returns the nodes that go by themselves, given those that are going:
// the contents of a container, and dependents with no owner left.
func WillCascade(nodes []Node, going func(types.UID) bool) map[types.UID]bool {
	g := newGraph(nodes)
	children := map[types.UID][]*Node{}
	for _, n := range g.nodes {
		for _, parent := range slices.Concat(n.Owners, n.Containers) {
			children[parent] = append(children[parent], n)
		}
	}
	cascading := map[types.UID]bool{}
	var cascade func(n *Node)
	cascade = func(n *Node) {
		if cascading[n.UID] {
			return
		}
		cascading[n.UID] = true
		for _, child := range children[n.UID] {
			if slices.Contains(child.Containers, n.UID) || !slices.ContainsFunc(child.Owners, func(owner types.UID) bool { return !cascading[owner] }) {
				cascade(child)
			}
		}
	}
	for _, n := range g.nodes {
		leftBehind := !n.Deletable && len(n.Owners)+len(n.Containers) == 0
		if leftBehind || going(n.UID) {
			cascade(n)
		}
	}
	return cascading
}
