package finalizer

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/waiter"
)

// await waits for some objects that are now free to go, and as a deletion does for what they leave behind.
func (r *release) await(ctx context.Context, w *waiter.Waiter, freed []apiclient.ID) {
	for isFirst := true; ; isFirst = false {
		due := r.dueAfter(freed)
		for _, item := range r.Items() {
			switch {
			case due.Has(item.ID):
				w.Follow(item.ID, nil)
			case !isFirst && !item.IsTarget() && !r.freed.Has(item.ID):
				r.Call().Drop(item.ID)
			}
		}
		isLastLookDue := isFirst && len(freed) > 0
		if w.Pending() == 0 && !isLastLookDue {
			return
		}
		if !w.Wait(ctx) {
			r.Call().DoubtSuccess(ctx.Err())
			return
		}
		r.Set = r.Reread(ctx, w.IsGone)
		w.Expect(r.Set)
	}
}

// dueAfter returns what is certain to follow some objects that are free to go, and what the targets that
// have gone have left behind. What a released manager has not pruned by now stays.
func (r *release) dueAfter(freed []apiclient.ID) sets.Set[apiclient.ID] {
	released := sets.New(lists.Map(r.holds, func(h *hold) apiclient.ID { return h.ID })...)
	g := r.Graph().Without(func(edge graph.Edge) bool {
		return edge.Type == graph.Prunes && released.Has(edge.From) && r.Graph().IsLive(edge.To)
	})
	cascade := g.Cascade(freed, "")
	return sets.New(affected.IDs(lists.Where(r.Items(), func(item *affected.Item) bool {
		isLeftBehind := !item.IsTarget() && r.Item(refs.ID(item.Parent)) == nil && g.IsLeaving(item.ID)
		follows := cascade.IsCertain(item.ID) && cascade.Via[item.ID].Type != graph.Contains // its container waits for that
		isDue := follows || isLeftBehind
		return item.Certain && isDue
	}))...)
}
