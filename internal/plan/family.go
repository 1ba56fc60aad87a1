package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// family is the nodes by ID, with what follows from who takes whom along.
type family struct {
	nodes     map[apiclient.ID]*Node
	children  map[apiclient.ID][]*Node
	ancestors map[apiclient.ID][]apiclient.ID
	climbs    map[apiclient.ID]climb
}

func newFamily(nodes []Node) *family {
	f := &family{
		nodes: make(map[apiclient.ID]*Node, len(nodes)), children: map[apiclient.ID][]*Node{},
		ancestors: map[apiclient.ID][]apiclient.ID{}, climbs: map[apiclient.ID]climb{},
	}
	for i := range nodes {
		n := &nodes[i]
		f.nodes[n.ID] = n
		for _, parent := range n.parents() {
			f.children[parent] = append(f.children[parent], n)
		}
	}
	return f
}

func (n *Node) parents() []apiclient.ID { return slices.Concat(n.Owners, n.Containers, n.Managers) }

// above returns a node and all those whose deletion may take it along.
func (f *family) above(id apiclient.ID) []apiclient.ID {
	if known, ok := f.ancestors[id]; ok || f.nodes[id] == nil {
		return known
	}
	found := []apiclient.ID{id}
	for i := 0; i < len(found); i++ {
		for _, parent := range f.nodes[found[i]].parents() {
			if !slices.Contains(found, parent) {
				found = append(found, parent)
			}
		}
	}
	f.ancestors[id] = found
	return found
}

// containerLinks puts the contents that have finalizers before their containers, so
// that a namespace is still Active during their cleanup.
func (f *family) containerLinks() (links []Link) {
	for id, container := range f.nodes {
		link := Link{Type: Inside, Then: []apiclient.ID{id}}
		for _, child := range f.children[id] {
			if container.Container && child.HasFinalizer && slices.Contains(child.Containers, id) {
				link.First = append(link.First, child.ID)
			}
		}
		if len(link.First) > 0 {
			links = append(links, link)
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
	ownersServe := len(n.Owners) > 0 && !slices.ContainsFunc(n.Owners, inCycle)
	switch {
	case n.Deletable && slices.ContainsFunc(n.Owners, harmful):
		return nil
	case ownersServe:
		return slices.Sorted(slices.Values(n.Owners))
	case n.Deletable:
		return nil
	}
	// What may not be deleted itself can only go with its manager or container.
	others := slices.DeleteFunc(slices.Concat(n.Managers, slices.Sorted(slices.Values(n.Containers))), inCycle)
	return others[:min(1, len(others))]
}

// lastDeletable returns the last node of a path that may be deleted, or else its end.
func (f *family) lastDeletable(path []apiclient.ID) apiclient.ID {
	end := f.nodes[path[len(path)-1]]
	if len(end.parents()) == 0 {
		return end.ID
	}
	for _, id := range slices.Backward(path) {
		if f.nodes[id].Deletable {
			return id
		}
	}
	return end.ID
}

// strands reports whether deleting an owner would take along the controller of an
// object with a finalizer, which deleting the owner's child instead would not.
func (f *family) strands(owner apiclient.ID, child, withFinalizer *Node) bool {
	return !child.Replica && slices.ContainsFunc(withFinalizer.Controllers, func(controller apiclient.ID) bool {
		return slices.Contains(f.above(controller), owner) && !slices.Contains(f.above(controller), child.ID)
	})
}

// beforeOwner returns the nodes that have to go ahead of an owner, for the sake of a
// finalizer on them or beneath them. An owner with a finalizer of its own is trusted
// to take its children down in order, but not the contents of a container among them.
func (f *family) beforeOwner() (ids []apiclient.ID) {
	for _, n := range f.nodes {
		if len(n.Controllers) == 0 {
			continue
		}
		for _, id := range f.above(n.ID) {
			child := f.nodes[id]
			if slices.ContainsFunc(child.Owners, func(owner apiclient.ID) bool {
				return f.strands(owner, child, n) && (child.Container || !f.nodes[owner].HasFinalizer)
			}) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// willCascade returns what is going, with the contents of those containers, what
// those managers prune, and the dependents that have no owner left.
func (f *family) willCascade(going func(apiclient.ID) bool) sets.Set[apiclient.ID] {
	cascading := sets.New[apiclient.ID]()
	var cascade func(n *Node)
	cascade = func(n *Node) {
		if cascading.Has(n.ID) {
			return
		}
		cascading.Insert(n.ID)
		for _, child := range f.children[n.ID] {
			if !slices.Contains(child.Owners, n.ID) || slices.Contains(child.Containers, n.ID) || cascading.HasAll(child.Owners...) {
				cascade(child)
			}
		}
	}
	for _, n := range f.nodes {
		leftBehind := !n.Deletable && len(n.parents()) == 0
		if leftBehind || going(n.ID) {
			cascade(n)
		}
	}
	return cascading
}
