// Package waiter waits for objects to go, or for a Job to finish, and keeps the
// explanation fresh meanwhile, so that it is ready the moment that time is up.
package waiter

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
)

// Waiter follows a call's objects and keeps their rows up to date.
type Waiter struct {
	*Tracker
	call *operation.Call
	// set is the latest that was expected, and paused how long the call has paused since it was read.
	set    *affected.Set
	paused time.Duration
	// sparedAt is when the set was last asked what is going to stay.
	sparedAt time.Time

	// background is the context of the watches and of the explaining loop.
	background      context.Context // they outlive the methods that start them
	stop            context.CancelFunc
	startExplaining sync.Once
	explaining      sync.WaitGroup
	// needsAction tells that every remaining object needs someone to act. It carries the
	// last progress before that was found, since any later progress voids it.
	needsAction chan *time.Time
	mode        Mode

	lastProgress atomic.Pointer[time.Time]
	// explained is written by the explaining loop, and read after it has ended.
	explained map[apiclient.ID]explanation
}

// Mode is how a waiter waits.
type Mode int

const (
	// UntilDeadline waits for as long as anything remains.
	UntilDeadline Mode = iota
	// FailFast stops once all that remains needs someone to act.
	FailFast
	// Passive makes no request, and only keeps track of what it is told.
	Passive
)

// ModeOf returns the mode for a caller's FailFast option.
func ModeOf(failFast bool) Mode {
	if failFast {
		return FailFast
	}
	return UntilDeadline
}

// Start returns a waiter, which has to be closed. It makes no request until it
// follows something.
func Start(ctx context.Context, c *operation.Call, mode Mode) *Waiter {
	w := &Waiter{call: c, needsAction: make(chan *time.Time, 1), mode: mode}
	w.background, w.stop = context.WithCancel(ctx)
	w.Tracker = NewTracker(c.Reader.Quiet(), c.Deadline, w.ended)
	w.Progress()
	return w
}

// Expect registers a set's items; see [Tracker.Expect]. An item of an earlier set that this
// one lacks has gone, which the wait confirms, or is going to stay.
func (w *Waiter) Expect(set *affected.Set) {
	w.Tracker.Expect(lists.Map(set.Items(), func(item *affected.Item) Want { return Want{Object: item.Object, DeleteOnly: item.DeleteOnly} }))
	before := cmp.Or(w.set, set)
	w.set, w.paused = set, 0
	for _, item := range before.Items() {
		now := set.Item(item.ID)
		switch {
		case now != nil && now.Certain, !item.Certain:
		case w.mode == Passive && set.Graph().IsGone(item.ID):
			w.End(item.ID, Gone)
		case before.Awaits(item) && !set.Graph().IsLive(item.ID):
			w.Follow(item.ID, nil)
		default:
			w.End(item.ID, Spared)
		}
	}
}

// Follow starts waiting for an expected object. Answer is what its DELETE
// returned, or nil.
func (w *Waiter) Follow(id apiclient.ID, answer *apiclient.Object) {
	if w.mode == Passive {
		if answer != nil {
			w.Latest(answer)
		}
		return
	}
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

// WaitOut waits for the items that are due of a set, and then for those of the set as it is by then, until
// none is. An owner may have had more children before it went. It reports whether it got that far.
func (w *Waiter) WaitOut(ctx context.Context, set *affected.Set, due func(*affected.Set) []*affected.Item) bool {
	for {
		w.Expect(set)
		items := due(set)
		for _, item := range items {
			w.Follow(item.ID, nil)
		}
		if len(items) == 0 && w.Pending() == 0 {
			return true
		}
		if !w.wait(ctx) {
			w.call.DoubtSuccess(ctx.Err())
			return false
		}
		set = set.Reread(ctx, w.IsGone)
	}
}

// wait waits until no followed object is pending, and reports whether they are all
// accounted for.
func (w *Waiter) wait(ctx context.Context) bool {
	for changed := w.Changed(); w.Pending() > 0; changed = w.Changed() {
		if !w.Pause(ctx, changed) {
			return false
		}
	}
	return !w.AnyLost()
}

const (
	// round is the longest pause.
	round = 250 * time.Millisecond
	// longWait is how long the call may pause before what it has read counts as outdated.
	longWait = time.Second
)

func (w *Waiter) afterPause(began time.Time) {
	w.paused += time.Since(began)
	if w.paused >= longWait {
		w.paused = 0
		w.call.View.Waited()
	}
	if w.set != nil && time.Since(w.sparedAt) >= round && w.background.Err() == nil && w.OwnersChanged() {
		for _, item := range w.set.Spared(w.Latest) {
			w.End(item.ID, Spared)
		}
		w.sparedAt = time.Now()
	}
}

// Pause waits for a change, or for a quarter of a second. It reports whether the
// call should go on waiting.
func (w *Waiter) Pause(ctx context.Context, changed <-chan struct{}) bool {
	tick := time.NewTimer(round)
	defer tick.Stop()
	defer w.afterPause(time.Now())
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

// IsUnexplained reports whether an object remained, with no cause that needs someone to act. It
// is for after [Waiter.Close].
func (w *Waiter) IsUnexplained(id apiclient.ID) bool {
	last, explained := w.explained[id]
	return explained && w.Fate(id) == Open && lists.None(last.blockers, func(b kubegone.Blocker) bool { return b.Outlook == kubegone.OutlookNeedsAction })
}

// Close ends all requests, and gives each survivor its latest explanation.
func (w *Waiter) Close() {
	w.stop()
	w.workers.Wait()
	w.explaining.Wait()
	for _, state := range w.survivors() {
		object := state.Object
		last, explained := w.explained[object.ID]
		explained = explained && last.stillHolds(object)
		switch {
		case state.Err != nil:
			blockers := []kubegone.Blocker{diagnose.Failure(refs.Of(object), state.Err, w.call.Reader.Server())}
			if explained && apiclient.Slow(state.Err) {
				blockers = append(blockers, diagnose.Outdated(last.blockers)...)
			}
			w.call.LoseSight(object.ID, state.Err, blockers)
		case !explained:
			w.call.Explain(object.ID, diagnose.Bare(object, w.call.Reader.Now()))
		}
	}
}
