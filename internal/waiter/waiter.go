// Package waiter waits for objects to go, or for a Job to finish, and keeps the
// explanation fresh meanwhile, so that it is ready the moment that time is up.
package waiter

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/operation"
)

// Waiter follows a call's objects and keeps their rows up to date.
type Waiter struct {
	*Tracker
	call *operation.Call

	// background is the context of the watches and of the explaining loop.
	background      context.Context // they outlive the methods that start them
	stop            context.CancelFunc
	startExplaining sync.Once
	explaining      sync.WaitGroup
	// needsAction tells that every remaining object needs someone to act. It carries the
	// last progress before that was found, since any later progress voids it.
	needsAction chan *time.Time
	failFast    bool

	lastProgress atomic.Pointer[time.Time]
	// explained is written by the explaining loop, and read after it has ended.
	explained map[apiclient.ID]explanation
}

// Start returns a waiter, which has to be closed. It makes no request until it
// follows something.
func Start(ctx context.Context, c *operation.Call, failFast bool) *Waiter {
	w := &Waiter{call: c, needsAction: make(chan *time.Time, 1), failFast: failFast}
	w.background, w.stop = context.WithCancel(ctx)
	w.Tracker = NewTracker(c.Session.Quiet(), c.Deadline, w.ended)
	w.Progress()
	return w
}

// Expect registers items; see [Tracker.Expect].
func (w *Waiter) Expect(set *inventory.Set) {
	wants := make([]Want, len(set.Items))
	for i, m := range set.Items {
		wants[i] = Want{Object: m.Object, DeleteOnly: m.DeleteOnly, Dependent: m.Role == kubegone.RoleDependent && len(set.Managers(m)) == 0}
		if m.Role == kubegone.RoleContent {
			for _, container := range set.Containers(m.Object) {
				wants[i].Containers = append(wants[i].Containers, container.ID)
			}
		}
	}
	w.Tracker.Expect(wants)
}

// Follow starts waiting for an expected object. Answer is what its DELETE
// returned, or nil.
func (w *Waiter) Follow(id apiclient.ID, answer *apiclient.Object) {
	w.call.Await(id)
	w.Tracker.Follow(w.background, id, answer)
	w.startExplaining.Do(func() { w.explaining.Go(func() { w.explainLoop(w.background) }) })
}

// IsGone reports whether an object is known to be gone.
func (w *Waiter) IsGone(id apiclient.ID) bool {
	fate := w.Fate(id)
	return fate == Gone || fate == Replaced
}

// Progress notes that something has moved.
func (w *Waiter) Progress() { w.lastProgress.Store(ptr.To(time.Now())) }

// Idle returns for how long nothing has.
func (w *Waiter) Idle() time.Duration { return time.Since(*w.lastProgress.Load()) }

func (w *Waiter) ended(object *apiclient.Object, fate Fate) {
	switch fate {
	case Gone:
		w.call.Settle(object.ID, kubegone.OutcomeDeleted)
	case Replaced:
		w.call.Settle(object.ID, kubegone.OutcomeReplaced)
	case Spared:
		w.call.Drop(object.ID)
	default:
		return // Close says what became of it
	}
	w.Progress()
	if fate != Spared && w.call.Listening() {
		w.call.Emit(kubegone.EventGone, refs.Of(object), refs.Of(object).String()+" is gone")
	}
}

// Wait waits until no followed object is pending, and reports whether they are all
// accounted for.
func (w *Waiter) Wait(ctx context.Context) bool {
	for changed := w.Changed(); w.Pending() > 0; changed = w.Changed() {
		if !w.Pause(ctx, changed) {
			return false
		}
	}
	return !w.AnyLost()
}

// Pause waits for a change, or for a quarter of a second. It reports whether the
// call should go on waiting.
func (w *Waiter) Pause(ctx context.Context, changed <-chan struct{}) bool {
	tick := time.NewTimer(250 * time.Millisecond)
	defer tick.Stop()
	select {
	case <-changed:
	case <-tick.C:
	case asOf := <-w.needsAction:
		if asOf == w.lastProgress.Load() {
			return false
		}
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Close ends all requests, and gives each survivor its latest explanation.
func (w *Waiter) Close() {
	w.stop()
	w.workers.Wait()
	w.explaining.Wait()
	for _, state := range w.Survivors() {
		object := state.Object
		last, explained := w.explained[object.ID]
		explained = explained && last.stillHolds(object)
		switch {
		case state.Err != nil:
			blockers := []kubegone.Blocker{diagnose.Failure(refs.Of(object), state.Err, w.call.Session.Server())}
			if explained && apiclient.Slow(state.Err) {
				blockers = append(blockers, diagnose.Outdated(last.blockers)...)
			}
			w.call.LoseSight(object.ID, state.Err, blockers)
		case !explained:
			w.call.Explain(object.ID, diagnose.Bare(object, w.call.Session.Now()))
		}
	}
}
