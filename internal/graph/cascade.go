package graph

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
)

// Cascade is all that goes if some objects, its roots, are deleted.
type Cascade struct {
	Roots  []apiclient.ID
	Policy kubegone.Propagation
	// Objects are those that exist, with the roots first and each after what takes it.
	Objects []*apiclient.Object
	// Via holds the edge that takes each object, and the zero edge for a root.
	Via map[apiclient.ID]Edge
	// Gaps are where more may go than is known.
	Gaps []Gap

	certain, orphaning sets.Set[apiclient.ID]
	// searched holds the first object of each namespace whose dependents go.
	searched map[string]apiclient.ID
}

// Cascade returns what deleting the roots destroys. An owned object goes when none of
// its owners is known to stay. The policy applies to the roots that are still live; one
// that is terminating keeps the policy that it was deleted with.
func (g *Graph) Cascade(roots []apiclient.ID, policy kubegone.Propagation) Cascade {
	roots = lists.Where(roots, func(id apiclient.ID) bool { return g.objects[id] != nil })
	var orphaning []apiclient.ID
	if policy == kubegone.PropagationOrphan {
		orphaning = lists.Where(roots, g.IsLive)
	}
	w := g.walk(roots, orphaning, alsoPossible)
	c := Cascade{Roots: roots, Policy: policy, Via: w.via, orphaning: w.orphaning, certain: sets.KeySet(g.walk(roots, orphaning, onlyCertain).via)}
	c.searched = map[string]apiclient.ID{}
	emptied := sets.New[string]()
	for _, id := range w.order {
		object := g.objects[id]
		if !g.IsGone(id) {
			c.Objects = append(c.Objects, object)
		}
		if !w.orphaning.Has(id) {
			c.searched[object.Namespace] = cmp.Or(c.searched[object.Namespace], id)
		}
		if object.IsNamespace() && object.Name != "" {
			emptied.Insert(object.Name)
		}
	}
	c.Gaps = lists.Where(g.facts.Gaps, func(gap Gap) bool {
		if gap.Type == Owns {
			return c.Of(gap) != "" && !emptied.Has(gap.Namespace)
		}
		return c.Has(gap.Of)
	})
	return c
}

// Has reports whether an object goes, or has gone, with the roots.
func (c Cascade) Has(id apiclient.ID) bool {
	_, has := c.Via[id]
	return has
}

// Of returns an object of the cascade that may take along what a gap hides.
func (c Cascade) Of(gap Gap) apiclient.ID { return cmp.Or(gap.Of, c.searched[gap.Namespace]) }

// IsCertain reports whether an object is sure to go, and not only at risk.
func (c Cascade) IsCertain(id apiclient.ID) bool { return c.certain.Has(id) }

// Orphans reports whether an object goes without its dependents.
func (c Cascade) Orphans(id apiclient.ID) bool { return c.orphaning.Has(id) }

// Path returns the edges that lead to an object from its root, the last one first.
func (c Cascade) Path(id apiclient.ID) (path []Edge) {
	for edge := c.Via[id]; edge.From != ""; edge = c.Via[edge.From] {
		path = append(path, edge)
	}
	return path
}

// Root returns the root that takes an object along, which for a root is itself.
func (c Cascade) Root(id apiclient.ID) apiclient.ID {
	for c.Via[id].From != "" {
		id = c.Via[id].From
	}
	return id
}

// certainty says what a walk does with an object that may or may not go.
type certainty bool

const (
	onlyCertain  certainty = true
	alsoPossible certainty = false
)

// A walk follows the edges down from some roots.
type walk struct {
	*Graph
	certainty certainty
	via       map[apiclient.ID]Edge
	order     []apiclient.ID
	// orphaning are the objects that go without their dependents.
	orphaning sets.Set[apiclient.ID]
	queue     []apiclient.ID
}

func (g *Graph) walk(roots, orphaning []apiclient.ID, certainty certainty) *walk {
	w := &walk{Graph: g, certainty: certainty, via: make(map[apiclient.ID]Edge, len(roots)), orphaning: sets.New[apiclient.ID]()}
	asked := sets.New(orphaning...)
	for _, root := range roots {
		w.take(root, Edge{}, asked.Has(root))
	}
	for i := 0; i < len(w.queue); i++ {
		for _, edge := range g.out[w.queue[i]] {
			if w.destroys(edge) {
				w.take(edge.To, edge, edge.Orphans)
			}
		}
	}
	return w
}

// take adds an object. If one way of deleting it orphans its dependents and another does
// not, either may come first, so they are taken too.
func (w *walk) take(id apiclient.ID, via Edge, orphans bool) {
	// Our own DELETE keeps the finalizer of a live object. Another may set a policy that drops it.
	keepsItsFinalizer := via.From == "" || w.certainty == onlyCertain
	isSetToOrphan := keepsItsFinalizer && w.hasOrphanFinalizer(id)
	orphans = orphans || isSetToOrphan || w.isOrphaning(id)
	_, taken := w.via[id]
	switch {
	case !taken:
		w.via[id], w.order, w.queue = via, append(w.order, id), append(w.queue, id)
		if orphans {
			w.orphaning.Insert(id)
		}
	case w.orphaning.Has(id) && !orphans:
		w.orphaning.Delete(id)
		w.queue = append(w.queue, id)
	}
}

func (w *walk) destroys(edge Edge) bool {
	if edge.Type == Owns {
		return w.losesItsOwners(edge.To)
	}
	isFollowed := !edge.Uncertain || w.certainty == alsoPossible
	return edge.Type != Binds && isFollowed
}

func (w *walk) losesItsOwners(id apiclient.ID) bool {
	owners := w.Parents(id, Owns)
	if w.certainty == onlyCertain && len(owners) < len(w.objects[id].OwnerReferences) {
		return false // an owner that could not be read may stay
	}
	var orphaned, collected bool
	for _, owner := range owners {
		_, taken := w.via[owner]
		switch {
		case !taken && !w.leaving.Has(owner):
			return false
		case w.orphaning.Has(owner), w.isOrphaning(owner):
			orphaned = true
		case !w.IsGone(owner):
			collected = true
		}
	}
	return collected || !orphaned
}

// isOrphaning reports whether somebody has deleted an object without its dependents.
func (g *Graph) isOrphaning(id apiclient.ID) bool {
	return g.hasOrphanFinalizer(id) && g.objects[id].Terminating()
}

func (g *Graph) hasOrphanFinalizer(id apiclient.ID) bool {
	return !g.IsGone(id) && slices.Contains(g.objects[id].Finalizers, metav1.FinalizerOrphanDependents)
}
