package finalizer

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/waiter"
)

// await waits for some objects that are now free to go, and as a deletion does for what they leave behind.
// It returns all that it has waited for.
func (r *release) await(ctx context.Context, w *waiter.Waiter, freed []apiclient.ID) sets.Set[apiclient.ID] {
	followed := sets.New[apiclient.ID]()
	w.WaitOut(ctx, r.Set, func(set *affected.Set) []*affected.Item {
		r.Set = set
		isDue := r.dueAfter(freed)
		for _, item := range lists.Without(set.Items(), isDue) {
			if !item.IsTarget() && !r.freed.Has(item.ID) {
				r.Call().Drop(item.ID)
			}
		}
		due := lists.Where(set.Items(), isDue)
		followed.Insert(affected.IDs(due)...)
		return due
	})
	return followed
}

// dueAfter returns a test of whether an item is one of some objects that are free to go, is certain to follow
// them, or was left behind by a target that has gone. What a released manager has not pruned by now stays.
func (r *release) dueAfter(freed []apiclient.ID) func(*affected.Item) bool {
	released := sets.New(lists.Map(r.holds, func(h *hold) apiclient.ID { return h.ID })...)
	g := r.Graph().Without(func(edge graph.Edge) bool {
		return edge.Type == graph.Prunes && released.Has(edge.From) && r.Graph().IsLive(edge.To)
	})
	cascade := g.Cascade(freed, "")
	return func(item *affected.Item) bool {
		isFreed := cascade.Has(item.ID) && cascade.Root(item.ID) == item.ID
		hasLostParent := r.Item(refs.ID(item.Parent)) == nil
		if item.IsTarget() {
			hasLostParent = !released.Has(item.ID) && slices.ContainsFunc(g.Ancestors(item.ID, graph.Owns), g.IsGone)
		}
		isLeftBehind := hasLostParent && g.IsLeaving(item.ID)
		follows := cascade.IsCertain(item.ID) && cascade.Via[item.ID].Type != graph.Contains // its container waits for that
		isDue, isSure := follows || isLeftBehind, isFreed || item.Certain
		return isDue && isSure
	}
}
