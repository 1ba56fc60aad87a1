package delete

import (
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/plan"
	"github.com/kubegone/kubegone/internal/waiter"
)

// teardown runs a plan, and makes it again whenever the cluster may have changed.
// Only the goroutine of the call uses it; the workers of send report back to it.
type teardown struct {
	// Proposal is replaced whenever the set is read again.
	*inventory.Proposal
	opts   Options
	waiter *waiter.Waiter
	// waits is false for a request, which follows nothing.
	waits  bool
	nudger nudger
	jobs   []*batchv1.Job
	// releases are the Helm releases that have not been refused.
	releases []*inventory.Release
	// cleanedUp says that a cleanup Job or a hook has begun.
	cleanedUp bool

	learned  plan.Learned
	schedule schedule
	// stale says that the set has to be read again before more is deleted.
	stale bool
	// halted says that nothing more may be deleted.
	halted bool

	// attempts holds what came of each object's turn.
	attempts map[apiclient.ID]attempt
	// deleted are the items that this call deleted.
	deleted []*inventory.Item
	// denials are those that were met when they ought to have lapsed.
	denials map[apiclient.ID]denial
	// refused are the targets that a call which keeps going has left alone.
	refused []apiclient.ID
}

// attempt is what came of an object's turn to be deleted.
type attempt int

const (
	notYet attempt = iota
	going          // it has been deleted, by anybody
	failed         // it could not be, or may not be
)

type denial struct{ first, last time.Time }

func newTeardown(ctx context.Context, proposal *inventory.Proposal, opts Options) *teardown {
	return &teardown{
		Proposal: proposal, opts: opts, waiter: waiter.Start(ctx, proposal.Call, opts.FailFast),
		releases: slices.Clone(proposal.Releases),
		learned:  plan.Learned{Undeletable: sets.New[apiclient.ID]()},
		attempts: map[apiclient.ID]attempt{}, denials: map[apiclient.ID]denial{},
		nudger: nudger{due: map[apiclient.ID]nudgeTime{}, hadPods: map[string]bool{}},
	}
}

// finish deletes each object when its waits are over, until all is gone or nothing
// more can be done.
func (t *teardown) finish(ctx context.Context) {
	if t.opts.Strict {
		defer t.noteSuccessors(ctx, slices.Clone(t.Targets()))
	}
	if !t.stale {
		t.followCascade()
	}
	// Once all has gone, the set is read again for children that were added meanwhile.
	lastLookDue := true
	var lastRound time.Time
	for ctx.Err() == nil {
		changed := t.waiter.Changed()
		pending := t.waiter.Pending() > 0 // first, so that what ends now is seen to be ready
		ready := t.ready()
		switch {
		case t.stale, len(ready) > 0 && t.finalizersEnded():
			t.rebuild(ctx)
		case len(ready) > 0:
			t.begin(ctx, ready)
			lastLookDue = true
		case pending || t.awaitsDenial():
			if !t.waiter.Pause(ctx, changed) {
				return
			}
			if time.Since(lastRound) >= roundTime {
				t.sendFollowers(ctx)
				t.nudge(ctx)
				lastRound = time.Now()
			}
		case lastLookDue && !t.halted && !t.waiter.AnyLost():
			t.rebuild(ctx)
			lastLookDue = t.waiter.Pending() > 0
		default:
			return
		}
	}
}

// roundTime is how often a wait looks for something to do about what remains.
const roundTime = 200 * time.Millisecond

// cascading returns what has been deleted, and all that goes with it.
func (t *teardown) cascading() sets.Set[apiclient.ID] {
	return t.schedule.plan.WillCascade(func(id apiclient.ID) bool {
		return t.attempts[id] == going || t.Item(id).Terminating() && t.attempts[id] != failed
	})
}

func (t *teardown) followCascade() {
	if !t.waits {
		return
	}
	cascading := t.cascading()
	for _, item := range t.Items {
		if cascading.Has(item.ID) {
			t.waiter.Follow(item.ID, nil)
		}
	}
}
