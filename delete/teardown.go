package delete

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/plan"
	"github.com/kubegone/kubegone/internal/waiter"
)

// teardown runs a plan, and makes it again whenever the cluster may have changed.
// Only the goroutine of the call uses it; the workers of send report back to it.
type teardown struct {
	*inventory.Proposal
	opts   Options
	waiter *waiter.Waiter
	// waits is false for a request, which follows nothing.
	waits  bool
	nudger nudger
	jobs   []*batchv1.Job

	nodes []plan.Node
	// ahead are the stages still to run, and done those that have.
	ahead []plan.Stage
	done  []kubegone.Stage
	// stale says that the set has to be surveyed again before the next stage.
	stale bool

	// going holds what has been deleted, by anybody; failed what could not be.
	going, failed map[apiclient.ID]bool
	// deleted are the members that this call deleted.
	deleted []*inventory.Item
}

func newTeardown(ctx context.Context, set *inventory.Proposal, opts Options) *teardown {
	return &teardown{
		Proposal: set, opts: opts, waiter: waiter.Start(ctx, set.Call, opts.FailFast),
		going: map[apiclient.ID]bool{}, failed: map[apiclient.ID]bool{},
		nudger: nudger{due: map[apiclient.ID]schedule{}, hadPods: map[string]bool{}},
	}
}

// plan puts the members in order, and records the order in the result.
func (t *teardown) plan(ctx context.Context) {
	t.nodes = plan.Read(ctx, t.Proposal)
	t.ahead = plan.Make(t.nodes)
	t.waiter.Expect(t.Set)

	stages := slices.Clone(t.done)
	for i, stage := range t.ahead {
		if len(t.done) > 0 && len(t.unsent(stage.Delete)) == 0 {
			continue // only a wait for what is on its way
		}
		why := plan.Why(t.Proposal, t.nodes, stage, len(stages) == 0, i == len(t.ahead)-1)
		stages = append(stages, kubegone.Stage{Number: len(stages) + 1, Why: why})
		for _, item := range t.unsent(slices.Concat(stage.Delete, stage.Follow)) {
			t.Call.Schedule(item.ID, len(stages))
		}
	}
	t.Call.SetStages(stages)
}

// unsent returns those members that the call may delete and has not.
func (t *teardown) unsent(ids []apiclient.ID) []*inventory.Item {
	var items []*inventory.Item
	for _, id := range ids {
		if item := t.Item(id); item != nil && item.Deletable() && !t.going[id] && !t.failed[id] && !t.waiter.IsGone(id) {
			items = append(items, item)
		}
	}
	return items
}

// begin announces the next stage and sends its DELETEs.
func (t *teardown) begin(ctx context.Context) plan.Stage {
	stage := t.ahead[0]
	t.ahead = t.ahead[1:]
	items := t.unsent(stage.Delete)
	if stages := t.Call.Stages(); (len(items) > 0 || len(t.done) == 0) && len(t.done) < len(stages) {
		t.done = stages[:len(t.done)+1]
		message := "deleting " + diagnose.CountByKind(inventory.Objects(items))
		if len(items) == 0 {
			message = "waiting for what is already on its way out"
		}
		if len(stages) > 1 {
			message = fmt.Sprintf("stage %d of %d: %s", len(t.done), len(stages), message)
		}
		t.Call.Emit(kubegone.EventStage, kubegone.Ref{}, message)
	}
	t.send(ctx, items)
	return stage
}

// finish runs every stage, and waits until all is gone or nothing more can be done.
func (t *teardown) finish(ctx context.Context) {
	t.waits = true
	if t.opts.Strict {
		defer t.noteSuccessors(ctx, slices.Clone(t.Targets()))
	}
	for proceed := true; proceed && ctx.Err() == nil; {
		switch {
		case t.stale:
			proceed = t.rebuild(ctx)
		case len(t.ahead) > 0:
			proceed = t.await(ctx, t.begin(ctx))
		default:
			// All is sent. Once it has gone, look for children that were added meanwhile.
			proceed = t.awaitAll(ctx) && t.rebuild(ctx) && (len(t.ahead) > 0 || t.waiter.Pending() > 0)
		}
	}
	t.awaitAll(ctx)
}

// await waits for a stage, and reports whether the next may start.
func (t *teardown) await(ctx context.Context, stage plan.Stage) bool {
	t.followCascade()
	gate := slices.Concat(stage.Delete, stage.Follow)
	stumbled := slices.ContainsFunc(gate, func(id apiclient.ID) bool { return t.failed[id] })
	if !stage.Early {
		return !stumbled && (len(t.ahead) == 0 || t.awaitTurn(ctx, t.ahead[0]))
	}
	// Finalizers take time, in which objects come and go. So does finding that
	// some content may not be deleted, which calls for another plan.
	t.stale = true
	relief := t.newRelief(stage)
	defer t.waiter.Undecided.Store(false)
	return t.until(ctx, t.nonePending(gate), func() {
		relief.consider(ctx)
		t.nudge(ctx)
	}) && !stumbled
}

// awaitTurn waits until a stage that is not early may begin.
func (t *teardown) awaitTurn(ctx context.Context, next plan.Stage) bool {
	if next.CallerRBAC {
		return t.awaitAll(ctx)
	}
	gate := slices.Clone(next.After)
	return t.until(ctx, t.nonePending(gate), func() { t.nudge(ctx) })
}

func (t *teardown) awaitAll(ctx context.Context) bool {
	t.followCascade()
	return t.until(ctx, func() bool { return t.waiter.Pending() == 0 }, func() { t.nudge(ctx) })
}

// cascading returns what has been deleted, and all that goes with it.
func (t *teardown) cascading() map[apiclient.ID]bool {
	return plan.WillCascade(t.nodes, func(id apiclient.ID) bool { return t.going[id] || t.Item(id).Terminating() })
}

func (t *teardown) followCascade() {
	cascading := t.cascading()
	for _, item := range t.Items {
		if cascading[item.ID] {
			t.follow(item.ID)
		}
	}
}

func (t *teardown) follow(id apiclient.ID) {
	if t.waits {
		t.waiter.Follow(id, nil)
	}
}

func (t *teardown) nonePending(ids []apiclient.ID) func() bool {
	cascading := t.cascading()
	return func() bool {
		for len(ids) > 0 && (!cascading[ids[0]] || t.waiter.Fate(ids[0]) != waiter.Open) {
			ids = ids[1:]
		}
		return len(ids) == 0
	}
}

func (t *teardown) until(ctx context.Context, done func() bool, meanwhile func()) bool {
	last := time.Now()
	for changed := t.waiter.Changed(); !done(); changed = t.waiter.Changed() {
		if !t.waiter.Pause(ctx, changed) {
			return false
		}
		if time.Since(last) > 200*time.Millisecond {
			last = time.Now()
			meanwhile()
		}
	}
	return !t.waiter.AnyLost()
}
