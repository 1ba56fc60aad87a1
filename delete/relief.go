package delete

import (
	"context"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/plan"
)

// collectorTime is how long the garbage collector is given to delete a dependent.
// It can take half a minute to learn of a new kind.
const collectorTime = time.Second

// relief deletes more when a stage of finalizers makes no progress, since they
// may be waiting for something in the set to go.
type relief struct {
	*teardown
	stage plan.Stage
	given bool
}

func (t *teardown) newRelief(stage plan.Stage) *relief {
	// While there is relief to try, a survivor may not need a person after all.
	t.waiter.Undecided.Store(len(t.unsent(stage.Follow)) > 0 || slices.ContainsFunc(t.Items, func(m *inventory.Item) bool {
		return !t.going[m.ID] && plan.MayBeSpare(t.Proposal, m)
	}))
	return &relief{teardown: t, stage: stage}
}

func (r *relief) consider(ctx context.Context) {
	switch idle := r.waiter.Idle(); {
	case idle >= r.Call.StepTimeout() && !r.given:
		r.given = true
		r.give(ctx)
		r.waiter.Undecided.Store(false)
	case idle >= collectorTime:
		r.send(ctx, r.ownerless())
	}
}

// ownerless returns the stage's followers that ought to have been collected by now.
func (r *relief) ownerless() []*inventory.Item {
	return slices.DeleteFunc(r.unsent(r.stage.Follow), func(m *inventory.Item) bool {
		for _, reference := range m.OwnerReferences {
			if owner := r.Owner(reference); owner != nil && !r.waiter.IsGone(owner.ID) {
				return true
			}
		}
		return false
	})
}

// give deletes the stage's followers, and the workloads and claims that no
// pending finalizer's controller can need.
func (r *relief) give(ctx context.Context) {
	var holders []*apiclient.Object
	for _, item := range r.Items {
		if object := r.waiter.Latest(item.Object); object != nil && len(controller.Foreign(r.Call.View.Catalog(), object)) > 0 {
			holders = append(holders, object)
		}
	}
	ids := slices.Clone(r.stage.Follow)
	for _, item := range plan.Spare(ctx, r.Proposal, holders) {
		ids = append(ids, item.ID)
	}
	slices.Sort(ids)
	items := r.unsent(slices.Compact(ids))
	if len(items) == 0 {
		return
	}
	for _, item := range items {
		r.Call.Schedule(item.ID, len(r.done))
	}
	r.Call.Emit(kubegone.EventStage, kubegone.Ref{}, "no progress; also deleting "+diagnose.CountByKind(inventory.Objects(items))+", which the finalizers may be waiting for")
	r.send(ctx, items)
	r.followCascade()
}
