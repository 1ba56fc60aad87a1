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

	// background is the context of the watches and of the narrator.
	background      context.Context // they outlive the methods that start them
	stop            context.CancelFunc
	startExplaining sync.Once
	explaining      sync.WaitGroup
	// needsAction is closed once every survivor needs a person.
	needsAction chan struct{}
	failFast    bool
	// Undecided, while set, says that the call has something left to try, so that
	// it must not fail fast yet.
	Undecided atomic.Bool

	lastProgress atomic.Pointer[time.Time]
	// explained is written by the narrator, and read after it has ended.
	explained map[apiclient.ID]explanation
}

// Start returns a waiter, which has to be closed. It makes no request until it
// follows something.
func Start(ctx context.Context, c *operation.Call, failFast bool) *Waiter {
	w := &Waiter{call: c, needsAction: make(chan struct{}), failFast: failFast}
	w.background, w.stop = context.WithCancel(ctx)
	w.Tracker = NewTracker(c.Session.Quiet(), c.Deadline, w.ended)
	w.Progress()
	return w
}

// Expect registers members; see [Tracker.Expect].
func (w *Waiter) Expect(set *inventory.Set) {
	wants := make([]Want, len(set.Items))
	for i, m := range set.Items {
		wants[i] = Want{Object: m.Object, DeleteOnly: m.DeleteOnly, Dependent: m.Role == kubegone.RoleDependent}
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
	w.call.Update(id, func(row *kubegone.Row) {
		if row.Outcome == kubegone.OutcomeHeldBack {
			row.Outcome = kubegone.OutcomeStillPresent
		}
	})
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
	if fate == Lost {
		return // Close says so
	}
	w.Progress()
	outcome := map[Fate]kubegone.Outcome{Gone: kubegone.OutcomeDeleted, Replaced: kubegone.OutcomeReplaced}[fate]
	w.call.Update(object.ID, func(row *kubegone.Row) { row.Outcome, row.Blockers, row.Err = outcome, nil, nil })
	if fate != Spared && w.call.Listening() {
		w.call.Emit(kubegone.EventGone, refs.Of(object), refs.Of(object).String()+" is gone")
	}
}

// Until waits for followed objects, and reports whether they are all gone. It
// calls meanwhile, if that is not nil, a few times a second.
func (w *Waiter) Until(ctx context.Context, ids []apiclient.ID, meanwhile func()) bool {
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	lost := false
	for {
		changed := w.Changed()
		for len(ids) > 0 && w.Fate(ids[0]) != Open {
			lost, ids = lost || w.Fate(ids[0]) == Lost, ids[1:]
		}
		if len(ids) == 0 {
			return !lost
		}
		select {
		case <-changed:
		case <-ticker.C:
			if meanwhile != nil {
				meanwhile()
			}
		case <-w.needsAction:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

// Close ends all requests, and gives each survivor its latest explanation.
func (w *Waiter) Close() {
	w.stop()
	w.Wait()
	w.explaining.Wait()
	now := w.call.Session.Now()
	for _, state := range w.Survivors() {
		known, explained := w.explained[state.Object.ID]
		w.call.Update(state.Object.ID, func(row *kubegone.Row) {
			switch {
			case row.Outcome != kubegone.OutcomeStillPresent:
			case state.Err != nil:
				row.Outcome, row.Err = kubegone.OutcomeUnverified, state.Err
				var lastKnown []kubegone.Blocker
				if explained && known.stillHolds(state.Object) && apiclient.Slow(state.Err) {
					lastKnown = diagnose.Outdated(row.Blockers)
				}
				row.Blockers = append([]kubegone.Blocker{diagnose.Failure(row.Object, state.Err, w.call.Session.Server())}, lastKnown...)
			case !explained || !known.stillHolds(state.Object):
				row.Blockers = diagnose.Bare(state.Object, now)
			}
		})
	}
}
