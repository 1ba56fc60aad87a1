package jobs

import (
	"context"
	"time"

	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/waiter"
)

// removalTime is what it takes to remove what a sequence has created, beside the search.
const removalTime = 3 * time.Second

// Runner runs the sequences of one call. It is not safe for concurrent use.
type Runner struct {
	// searchTime is how long the call took to find what its targets take along.
	searchTime time.Duration
	call       *operation.Call
	writer     *apiclient.Writer
	policy     *guard.Policy
	deletion   Deletion
	// run and a count of the objects created so far make the mark that each of them gets.
	run     string
	created int
	// stalled says that a finalizer which a run has set off has not ended.
	stalled bool
}

// NewRunner returns a runner that replaces and removes only what a policy lets it. Where a
// finalizer is involved, it leaves the removal to deletion.
func NewRunner(c *operation.Call, writer *apiclient.Writer, policy *guard.Policy, deletion Deletion) *Runner {
	return &Runner{searchTime: c.Limit - time.Until(c.Deadline), call: c, writer: writer, policy: policy, deletion: deletion, run: utilrand.String(16)}
}

// reserve is the time that is kept back for removing what a sequence has created, which takes another search.
func (r *Runner) reserve() time.Duration {
	return min(min(removalTime, r.call.Limit/10)+2*r.searchTime, r.call.Limit/3)
}

// OutOfTime reports whether nothing is left but the time that was kept back.
func (r *Runner) OutOfTime() bool { return r.created > 0 && time.Until(r.call.Deadline) <= r.reserve() }

// Run runs a sequence up to the first object that fails, applies their delete policies, and
// reports whether all completed and could go. One that did not has a row that says why.
func (r *Runner) Run(ctx context.Context, s Sequence) (completed bool) {
	if len(s.Hooks) == 0 {
		return true
	}
	working, cancel := context.WithDeadline(ctx, r.call.Deadline.Add(-r.reserve()))
	defer cancel()
	if !r.awaitEarlierRuns(ctx, s) {
		return false
	}
	var all, spent []placed
	for _, hook := range s.withNames() {
		var p placed
		p, completed = r.place(working, s, hook)
		if completed && runs(refs.Of(p.live)) {
			completed = r.await(working, s, p.live) && r.hadItsOwn(working, all)
		}
		all = append(all, p)
		if p.created && p.isSpent(completed) {
			spent = append(spent, p)
		}
		if !completed {
			break
		}
	}
	// Anything may have been marked or filled while the Jobs ran, and may go with their objects.
	r.call.View.Waited()
	removed := r.remove(ctx, s, lists.Map(spent, placed.object))
	r.call.View.Waited()
	return completed && removed
}

func (r *Runner) await(ctx context.Context, s Sequence, object *apiclient.Object) bool {
	ref := refs.Of(object)
	r.call.Emit(kubegone.EventJob, ref, "running "+ref.String())
	if !waiter.Job(ctx, r.call, object) {
		r.call.Advise(object.ID, s.advice())
		return false
	}
	r.call.Emit(kubegone.EventJob, ref, ref.String()+" has completed")
	return true
}

func (s Sequence) advice() remedy.Option {
	if s.cleanup {
		return remedy.Option{}
	}
	return remedy.NoHooks
}

// hadItsOwn reports whether a Job ran with this call's objects, and not with those that
// another run has put in their place.
func (r *Runner) hadItsOwn(ctx context.Context, earlier []placed) bool {
	own := lists.Map(lists.Where(earlier, func(p placed) bool { return p.created }), placed.object)
	now := r.call.Reader.LookupAll(ctx, own)
	for _, object := range own {
		result := now[object.ID]
		switch {
		case apiclient.Inconclusive(result.Err):
			r.call.Add(r.notCreated(ctx, refs.Of(object), object.Resource, result.Err))
			return false
		case result.Object != nil && runOf(result.Object) != r.run:
			r.call.Add(r.notCreated(ctx, refs.Of(object), object.Resource, errReplaced))
			return false
		}
	}
	return true
}

// Plan gives a row to each Job and pod that a sequence would run, and to all that it would
// destroy in order to make room for its objects.
func (r *Runner) Plan(ctx context.Context, s Sequence, stage int) {
	var replaced []*apiclient.Object
	for _, p := range s.existing(ctx, r.call) {
		if r.isLeftover(s, p.Hook, p.live) {
			replaced = append(replaced, p.live)
		}
	}
	for _, hook := range s.Hooks {
		if runs(s.Ref(hook)) {
			r.call.Add(kubegone.Row{Object: s.Ref(hook), Role: kubegone.RoleJob, Outcome: kubegone.OutcomePlanned, Stage: stage})
		}
	}
	r.planRemoval(ctx, replaced)
}
