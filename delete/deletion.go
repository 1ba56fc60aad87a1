package delete

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/jobs"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/plan"
	"github.com/kubegone/kubegone/internal/waiter"
)

// A deletion runs a plan, and makes it again whenever the cluster may have changed. Only the
// goroutine of the call uses it.
type deletion struct {
	call
	op *operation.Call
	// first is the set as it was before anything was changed, and set as it was last read.
	first, set *affected.Set
	writer     *apiclient.Writer
	waiter     *waiter.Waiter
	runner     *jobs.Runner
	cleanup    jobs.Sequence
	nudger     nudger

	// predictions are what preflight found before any hook ran.
	predictions []kubegone.Finding
	learned     plan.Learned
	schedule    schedule
	// planOutdated says that what has been learned calls for another plan, and sentSinceRead
	// that the set was read before the latest DELETE.
	planOutdated, sentSinceRead bool
	// halted says that nothing more may be deleted.
	halted bool

	// attempts holds what came of each object's turn.
	attempts map[apiclient.ID]attempt
	// deleted are the items that this call deleted.
	deleted []*affected.Item
	// denials are those that were met when they ought to have lapsed.
	denials map[apiclient.ID]denial
	// setAside is what a call that keeps going leaves alone.
	setAside sets.Set[apiclient.ID]
	// hooksDone holds when each release's pre-delete hooks completed, and hooksNoted says that the records have that.
	hooksDone  map[*affected.Uninstall]time.Time
	hooksNoted bool
	// finished are the releases whose objects have gone, and whose hooks have had their turn.
	finished sets.Set[*affected.Uninstall]
}

// attempt is what came of an object's turn to be deleted.
type attempt int

const (
	notYet attempt = iota
	going          // it has been deleted, by anybody
	failed         // it could not be, or may not be
)

type denial struct{ first, last time.Time }

func newDeletion(ctx context.Context, c call, set *affected.Set, writer *apiclient.Writer) *deletion {
	mode := waiter.Passive
	if c.waits {
		mode = waiter.ModeOf(c.opts.FailFast)
	}
	op := set.Call()
	return &deletion{
		call: c, op: op, first: set, set: set, writer: writer, waiter: waiter.Start(ctx, op, mode), runner: jobs.NewRunner(op, writer, set.Policy(), c.forJobObjects(op)),
		nudger:   nudger{last: map[apiclient.ID]time.Time{}, hadPods: sets.New[string]()},
		learned:  plan.Learned{Undeletable: sets.New[apiclient.ID]()},
		attempts: map[apiclient.ID]attempt{}, denials: map[apiclient.ID]denial{}, setAside: sets.New[apiclient.ID](), hooksDone: map[*affected.Uninstall]time.Time{}, finished: sets.New[*affected.Uninstall](),
	}
}

// roundTime is how often a wait looks for something to do about what remains.
const roundTime = 200 * time.Millisecond

// deleteInOrder deletes each object when its waits are over, until all is gone or nothing
// more can be done.
func (d *deletion) deleteInOrder(ctx context.Context) {
	if d.halted {
		return
	}
	d.followCascade()
	// Once all has gone, the set is read again for children that were added meanwhile.
	lastLookDue := d.waits && len(d.set.Items()) > 0
	var lastRound time.Time
	for ctx.Err() == nil {
		changed := d.waiter.Changed()
		pending := d.waiter.Pending() > 0 // first, so that what ends now is seen to be ready
		ready := d.ready()
		switch ending := d.releaseEndedBy(ready); {
		case d.mustReread(ready, ending != nil):
			d.reread(ctx)
		case ending != nil:
			d.finishRelease(ctx, ending)
		case len(ready) > 0:
			d.begin(ctx, ready)
			lastLookDue = d.waits
		case pending || d.awaitsDenial():
			if !d.waiter.Pause(ctx, changed) {
				return
			}
			lastLookDue = true
			if time.Since(lastRound) >= roundTime {
				d.sendFollowers(ctx)
				d.nudge(ctx)
				lastRound = time.Now()
			}
		case lastLookDue && !d.halted && !d.waiter.AnyLost() && !d.op.Unverified():
			d.reread(ctx)
			lastLookDue = false
		default:
			return
		}
	}
}

// mustReread reports whether the set is too old for the next DELETEs. Finalizers take time, in
// which objects come and go, and a release's records wait for children that came late.
func (d *deletion) mustReread(ready []*plan.Step, endsRelease bool) bool {
	switch {
	case d.halted:
		return false
	case d.planOutdated, endsRelease && d.sentSinceRead:
		return true
	case len(d.schedule.ahead) > 0 && slices.ContainsFunc(d.schedule.deciders, d.waiter.IsGone):
		return true
	case len(ready) == 0:
		return false
	}
	return d.set.Outdated() || slices.ContainsFunc(d.schedule.withFinalizers, d.waiter.IsGone)
}

// comebackTime is how long a manager is given to show that it puts things back.
const comebackTime = 250 * time.Millisecond

// reread reads the set again and makes a new plan, or halts if it is no longer safe to go on.
func (d *deletion) reread(ctx context.Context) {
	var finalized []*affected.Item
	if len(d.schedule.ahead) > 0 {
		finalized = lists.Where(d.deleted, func(item *affected.Item) bool {
			isAheadOfOwner := slices.ContainsFunc(d.set.Graph().Parents(item.ID, graph.Owns), func(owner apiclient.ID) bool { return d.set.Item(owner) != nil && d.unsent(owner) })
			mayComeBack := isAheadOfOwner || len(controller.Foreign(d.op.View.Catalog(), item.Object)) > 0
			return d.waiter.IsGone(item.ID) && mayComeBack
		})
	}
	if len(finalized) > 0 && !apiclient.Sleep(ctx, comebackTime) {
		return
	}
	cameBack := d.successors(ctx, finalized)
	for _, successor := range cameBack {
		d.learned.Undeletable.Insert(successor.ID) // deleting it would never end
	}
	d.planOutdated, d.sentSinceRead = false, false
	d.checkAgain(ctx)
	if !d.halted {
		d.plan(ctx)
	}
	for item, successor := range cameBack {
		if !d.canBeLeftToNamespace(item, successor) {
			d.op.Include(kubegone.Row{Object: refs.Of(successor), Role: item.Role, Parent: item.Parent, Target: ptr.To(d.askedAgain(item))})
			d.op.Stop(successor.ID, kubegone.OutcomeStillPresent, nil, diagnose.Recreated(d.op.View.Catalog(), successor))
			d.halted = true
		}
	}
	d.followCascade()
}

// askedAgain returns the target for an item that has come back. A manifest means whatever has the name.
func (d *deletion) askedAgain(item *affected.Item) kubegone.Target {
	for _, match := range d.set.Selection().Matches {
		if match.Ref == item.Ref() && match.Target.FromManifest && match.Release == nil {
			return match.Target
		}
	}
	return item.Ref().Target()
}

// canBeLeftToNamespace reports whether an object that its owner has put back can go with its namespace,
// in which nothing can then be created. That would strand one that needs anything else that goes, and
// a manager may put the namespace back too.
func (d *deletion) canBeLeftToNamespace(before *affected.Item, successor *apiclient.Object) bool {
	now := d.set.Item(successor.ID)
	isOwnedContent := now != nil && !before.IsTarget() && d.set.InDeletedNamespace(now) && metav1.GetControllerOfNoCopy(now) != nil
	return isOwnedContent && !d.schedule.needy.Has(now.ID)
}

// successors returns the objects that have the names of items that are gone, and marks those
// items as replaced.
func (d *deletion) successors(ctx context.Context, gone []*affected.Item) map[*affected.Item]*apiclient.Object {
	found := map[*affected.Item]*apiclient.Object{}
	now := d.op.Reader.LookupAll(ctx, affected.Objects(gone))
	for _, item := range gone {
		result := now[item.ID]
		if result.Object != nil && result.Object.ID != item.ID {
			found[item] = result.Object
			d.op.Settle(item.ID, kubegone.OutcomeReplaced)
		}
	}
	return found
}

// cascading returns the awaited items that have been deleted, or go with what has.
func (d *deletion) cascading() []*affected.Item {
	g := d.set.Graph()
	sent := lists.Where(affected.IDs(d.set.Items()), func(id apiclient.ID) bool { return d.attempts[id] == going })
	cascade := g.Cascade(sent, d.opts.Propagation)
	return lists.Where(d.set.Items(), func(item *affected.Item) bool {
		awaited := d.set.Awaits(item) || d.schedule.gated.Has(item.ID)
		isGoing := cascade.IsCertain(item.ID) || g.IsLeaving(item.ID)
		return awaited && d.attempts[item.ID] != failed && isGoing
	})
}

func (d *deletion) followCascade() {
	for _, item := range d.cascading() {
		d.waiter.Follow(item.ID, nil)
	}
}

// outcome returns how the call's body ends. Nil leaves the verdict to the rows.
func (d *deletion) outcome(ctx context.Context) error {
	switch {
	case ctx.Err() == nil && d.runner.OutOfTime():
		return operation.ErrOutOfTime
	case d.waits:
		return nil
	}
	return d.requestOutcome(ctx)
}

// end stops waiting.
func (d *deletion) end() {
	d.waiter.Close()
	d.withdrawDisproved()
	d.offerHeldWorkloads()
}
