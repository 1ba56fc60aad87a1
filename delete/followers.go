package delete

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/inventory"
)

// collectorTime is how long the garbage collector is given to delete a dependent.
// It can take half a minute to learn of a new kind.
const collectorTime = time.Second

// sendFollowers deletes the awaited dependents whose owners have gone, if the garbage
// collector has not.
func (t *teardown) sendFollowers(ctx context.Context) {
	if t.halted || t.waiter.Idle() < collectorTime {
		return
	}
	t.send(ctx, t.followers(func(owner *inventory.Item) bool { return t.waiter.IsGone(owner.ID) }))
}

// followers returns those that have not been deleted, and whose owners all pass a test.
func (t *teardown) followers(passes func(owner *inventory.Item) bool) (items []*inventory.Item) {
	for _, id := range t.schedule.plan.Followers {
		item := t.Item(id)
		latest := t.waiter.Latest(item.Object)
		held := slices.ContainsFunc(item.OwnerReferences, func(reference metav1.OwnerReference) bool {
			owner := t.Owner(reference)
			return owner != nil && !passes(owner)
		})
		if !held && t.unsent(id) && !t.learned.Undeletable.Has(id) && latest != nil && !latest.Terminating() {
			items = append(items, item)
		}
	}
	return items
}
