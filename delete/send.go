package delete

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/waiter"
)

// send passes items to the gate, and follows what then goes. One that fails does not stop the
// others.
func (d *deletion) send(ctx context.Context, items []*affected.Item) {
	wasNoted := d.hooksNoted
	d.noteHooks(ctx, wasNoted || !lists.All(items, (*affected.Item).Terminating)) // first, since the call may not outlast the DELETEs
	var mu sync.Mutex
	var results []guard.Result
	batch := d.set.Intent().Batch(lists.Map(items, func(item *affected.Item) *apiclient.Object { return cmp.Or(d.waiter.Latest(item.Object), item.Object) })...)
	violations := d.set.Deleter(d.writer, d.opts.Concurrency).Delete(ctx, batch, func(result guard.Result) {
		result.Err = d.record(result)
		mu.Lock()
		defer mu.Unlock()
		results = append(results, result)
	})
	if lists.All(results, func(result guard.Result) bool { return apiclient.KindOf(result.Err).Refusal() }) {
		d.noteHooks(ctx, wasNoted)
	}
	if len(violations) > 0 {
		d.halted = true
		_ = d.set.Judge(guard.Findings(violations), false) // the rows say why
		return
	}

	var failures []guard.Result
	for _, result := range results {
		item := d.set.Item(result.Of.ID)
		switch kind := apiclient.KindOf(result.Err); {
		case result.Err == nil:
			d.attempts[item.ID] = going
			if result.Sent {
				d.deleted = append(d.deleted, item)
			}
			// What somebody else has deleted may have left more than was seen. A call that waits looks again anyway.
			hadGone := result.Gone && !result.Sent
			if hadGone && item.IsTarget() && !d.waits {
				d.planOutdated = true
			}
		case kind == apiclient.Forbidden && !item.IsTarget():
			// It has to go with its container or owner, which calls for another plan.
			d.op.View.RecordUnseen(ctx, "delete", item.Resource, item.Namespace, result.Err)
			d.learned.Undeletable.Insert(item.ID)
			d.planOutdated = true
		case kind == apiclient.Denied && d.mayYetLapse(item.ID):
		default:
			d.attempts[item.ID], failures = failed, append(failures, result)
		}
	}
	parallel.Each(parallel.Default, failures, func(result guard.Result) { d.fail(ctx, result) })
	d.sentSinceRead = true
	d.op.View.Expire()
	d.waiter.Progress()
	d.followCascade()
}

// record tells the waiter of a DELETE's answer as soon as it comes. It returns the error, if
// that is a failure.
func (d *deletion) record(result guard.Result) error {
	id := result.Of.ID
	if result.Sent {
		d.op.DeleteSent(id)
	}
	switch {
	case result.Successor:
		d.waiter.End(id, waiter.Replaced)
	case result.Gone:
		d.waiter.End(id, waiter.Gone)
	case result.Err == nil, apiclient.KindOf(result.Err) == apiclient.NotServed: // the wait finds out what became of the kind
		d.waiter.Follow(id, result.Object)
		if result.Sent && d.op.Listening() {
			d.op.Emit(kubegone.EventRequested, refs.Of(result.Of), refs.Of(result.Of).String()+" is being deleted")
		}
		return nil
	}
	return result.Err
}

// mayYetLapse notes a denial, and reports whether the DELETE is to be tried again.
func (d *deletion) mayYetLapse(id apiclient.ID) bool {
	if !d.waits || d.learned.Denials[id] == nil {
		return false
	}
	now := time.Now()
	first := cmp.Or(d.denials[id].first, now)
	d.denials[id] = denial{first, now}
	return now.Sub(first) < d.op.StepTimeout() && time.Until(d.op.Deadline) > 3*denialRetry
}

func (d *deletion) fail(ctx context.Context, result guard.Result) {
	ref, err := refs.Of(result.Of), result.Err
	outcome, b := kubegone.OutcomeUnverified, diagnose.Failure(ref, err, d.op.Reader.Server())
	switch kind := apiclient.KindOf(err); {
	case result.Sent: // an earlier attempt may have got through
	case kind.Refusal():
		outcome, b = kubegone.OutcomeRefused, d.set.Explainer().Refused(ctx, ref, result.Of.Resource, err, "its deletion")
	case kind == apiclient.Unsent:
		outcome = kubegone.OutcomeHeldBack
	}
	d.op.Stop(result.Of.ID, outcome, err, b)
}

// collectorTime is how long the garbage collector is given to delete a dependent.
// It can take half a minute to learn of a new kind.
const collectorTime = time.Second

// sendFollowers deletes the awaited dependents whose owners have gone, if the garbage
// collector has not.
func (d *deletion) sendFollowers(ctx context.Context) {
	if d.halted || d.waiter.Idle() < collectorTime {
		return
	}
	due := lists.Where(lists.Map(d.schedule.plan.Followers, d.set.Item), func(item *affected.Item) bool {
		latest, owners := d.waiter.Latest(item.Object), d.set.Parents(item, graph.Owns)
		isLive := d.unsent(item.ID) && d.waiter.Fate(item.ID) == waiter.Open && latest != nil && !latest.Terminating()
		return isLive && !d.learned.Undeletable.Has(item.ID) && lists.All(affected.IDs(owners), d.waiter.IsGone)
	})
	switch {
	case len(due) == 0:
	case d.set.Outdated():
		d.reread(ctx)
	default:
		d.send(ctx, due)
	}
}
