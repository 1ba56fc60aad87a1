package delete

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/plan"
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

// unblocking is the state of the guess that a finalizer which makes no progress is
// waiting for a workload of the set to go.
type unblocking struct {
	// decided is the plan for which it has been tried, or ruled out.
	decided *plan.Plan
	// possible is the plan for which it is known to have something to delete.
	possible *plan.Plan
	// tried is the plan for which it has deleted something.
	tried *plan.Plan
}

func (t *teardown) stall() plan.Stall {
	stall := plan.Stall{Proposal: t.Proposal, Graph: t.schedule.graph}
	for _, id := range t.schedule.withFinalizers {
		if object := t.waiter.Latest(t.Item(id).Object); object != nil {
			stall.Remaining = append(stall.Remaining, object)
		}
	}
	return stall
}

// considerUnblocking tries unblocking once for each plan, when nothing has gone for a while.
func (t *teardown) considerUnblocking(ctx context.Context) {
	current, idle := t.schedule.plan, t.waiter.Idle()
	switch {
	case t.opts.NoUnblock, t.halted, t.unblocking.decided == current, len(t.schedule.withFinalizers) == 0:
		t.unblocking.decided = current
	case idle >= t.Call.StepTimeout():
		t.unblock(ctx)
		t.unblocking.decided = current
	case t.opts.FailFast && idle >= collectorTime/2 && t.unblocking.possible != current:
		// A call that fails fast has to know early whether there is anything left to try.
		t.waiter.Undecided.Store(true)
		t.unblocking.possible = current
		if len(t.unblockers(ctx)) == 0 {
			t.unblocking.decided = current
		}
	}
	// A controller that has been failing retries seldom, so it is given as long again.
	mayYetNotice := t.unblocking.tried == current && t.waiter.Idle() < t.Call.StepTimeout()
	t.waiter.Undecided.Store(t.unblocking.decided != current || mayYetNotice)
}

// unblockers returns what a finalizer may be waiting for: workloads and claims beside
// it, and those of its own dependents that have finalizers too.
func (t *teardown) unblockers(ctx context.Context) []*inventory.Item {
	cascading := t.cascading()
	items := slices.DeleteFunc(t.stall().Unblockers(ctx), func(item *inventory.Item) bool { return !t.unsent(item.ID) || cascading.Has(item.ID) })
	explainer := diagnose.New(t.Call.View, nil)
	hadItsChance := func(owner *inventory.Item) bool {
		latest := t.waiter.Latest(owner.Object)
		return latest == nil || latest.Terminating() && explainer.ControllersHealthy(ctx, latest)
	}
	dependents := t.followers(hadItsChance)
	for _, step := range t.schedule.ahead {
		waitsForMore := slices.ContainsFunc(step.Waits, func(wait plan.Wait) bool {
			onlyForOwners := wait.Type == plan.Owns && !slices.ContainsFunc(wait.First, func(id apiclient.ID) bool { return !hadItsChance(t.Item(id)) })
			return !onlyForOwners && !t.isOpen(wait.Gate)
		})
		if !waitsForMore && t.unsent(step.ID) && len(t.Item(step.ID).OwnerReferences) > 0 {
			dependents = append(dependents, t.Item(step.ID))
		}
	}
	return append(items, slices.DeleteFunc(dependents, func(item *inventory.Item) bool { return !slices.Contains(t.schedule.withFinalizers, item.ID) })...)
}

func (t *teardown) unblock(ctx context.Context) {
	items := t.unblockers(ctx)
	if len(items) == 0 {
		return
	}
	t.unblocking.tried = t.schedule.plan
	for _, item := range items {
		t.Call.Schedule(item.ID, t.schedule.begun, "")
	}
	what := diagnose.CountByKind(inventory.Objects(items))
	t.Call.Emit(kubegone.EventStage, kubegone.Ref{}, "no progress; also deleting "+what+", which the finalizers may be waiting for")
	t.send(ctx, items)
}
