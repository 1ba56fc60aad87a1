package delete

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/resolve"
)

// This file ends a deletion that does not wait.

// requestOutcome gives what is on its way out a row that says so.
func (d *deletion) requestOutcome(ctx context.Context) error {
	cutShort := apiclient.KindOf(d.set.Unsearched()) == apiclient.Unsent
	shortOfTime := cutShort || time.Until(d.op.Deadline) < d.op.Limit/4
	refused := len(operation.Refusals(d.op.Findings(), false)) > 0
	couldNotSend := slices.Contains(slices.Collect(maps.Values(d.attempts)), failed) || len(d.ready()) > 0
	// Only a call that has no answer yet may leave its lists to the next.
	unfinished := d.halted || couldNotSend
	if shortOfTime && unfinished && !refused && !d.op.HasChanged() {
		d.op.View.Suspend()
	}
	if cutShort && !d.op.Unverified() && !refused {
		return operation.ErrPending
	}
	if d.halted {
		return nil
	}
	d.nudge(ctx)
	var remaining []*apiclient.Object
	for _, item := range d.set.Items() {
		awaited := d.set.Awaits(item) || d.schedule.gated.Has(item.ID)
		if latest := d.waiter.Latest(item.Object); latest != nil && awaited {
			remaining = append(remaining, latest)
		}
	}
	for _, item := range d.cascading() {
		if latest := d.waiter.Latest(item.Object); latest != nil {
			d.op.Request(item.ID, diagnose.Bare(latest, d.op.Reader.Now()))
		}
	}
	result := d.op.Snapshot()
	hasFailed := func(row kubegone.Row) bool {
		return len(row.Blockers) > 0 && row.Outcome != kubegone.OutcomeRequested && row.Outcome != kubegone.OutcomeHeldBack
	}
	if couldNotSend || len(remaining) == 0 || slices.ContainsFunc(result.Objects, hasFailed) {
		return nil
	}
	d.rememberStandstill(result, remaining)
	return operation.ErrPending
}

// longestStandstill is the longest that a request goes without being planned again.
const longestStandstill = 5 * time.Minute

// A standstill is how a request left things. A reconciler repeats its request for as long as
// a child is stuck, and while nothing changes there is nothing to send, and so nothing to
// check or to plan. No DELETE is ever sent on the strength of a standstill.
type standstill struct {
	result *kubegone.Result
	// matched are the objects that the targets stood for, and others the rest of what remained.
	matched, others []*apiclient.Object
}

// isUnchanged reports whether an object is as it was. A controller may go on writing the
// status of one that it is cleaning up.
func isUnchanged(before, now *apiclient.Object) bool {
	switch {
	case now == nil, now.ID != before.ID:
		return false
	case before.Terminating():
		return slices.Equal(before.Finalizers, now.Finalizers)
	}
	return before.ResourceVersion == now.ResourceVersion
}

// A requestKey is equal for requests that ask the same of the same client.
type requestKey struct {
	client *kubegone.Client
	digest [sha256.Size]byte
}

// key returns false for a call that has to run in full every time.
func (c call) key() (requestKey, bool) {
	o := c.opts
	dependsOnMore := o.Strict || o.Nudge || o.Confirm != nil || o.Plan != nil || o.GracePeriod != nil || len(o.Checks.Extra)+len(o.CleanupJobs) > 0
	isPlain := func(t kubegone.Target) bool { return !t.AllKinds && t.HelmRelease == "" && t.Filter == nil }
	if c.waits || c.frame().DryRun || dependsOnMore || !lists.All(c.targets, isPlain) {
		return requestKey{}, false
	}
	o.Progress, o.Timeout = nil, 0
	return requestKey{c.client, sha256.Sum256(fmt.Appendf(nil, "%#v %#v", c.targets, o))}, true
}

func (d *deletion) rememberStandstill(result *kubegone.Result, remaining []*apiclient.Object) {
	key, repeatable := d.key()
	if !repeatable || lists.None(remaining, (*apiclient.Object).Terminating) {
		return
	}
	still, matched := standstill{result: result}, sets.New[apiclient.ID]()
	for _, match := range d.set.Selection().Matches {
		if match.Object != nil && d.waiter.Latest(match.Object) != nil {
			still.matched = append(still.matched, d.waiter.Latest(match.Object))
			matched.Insert(match.Object.ID)
		}
	}
	still.others = lists.Without(remaining, func(object *apiclient.Object) bool { return matched.Has(object.ID) })
	d.op.Reader.Memory().Add(key, still, longestStandstill)
}

// isAtStandstill reads what an earlier request left. If that has not changed, it gives the
// call that request's rows.
func (c call) isAtStandstill(ctx context.Context, op *operation.Call) bool {
	key, repeatable := c.key()
	remembered, found := op.Reader.Memory().Get(key)
	if !repeatable || !found {
		return false
	}
	still := remembered.(standstill)
	now, unchanged := still.read(ctx, op, c.targets)
	if !unchanged {
		op.Reader.Memory().Remove(key)
		return false
	}
	for _, row := range still.result.Objects {
		row.DeleteSent, row.Elapsed = false, 0
		switch {
		case row.Outcome == kubegone.OutcomeRequested:
			row.Blockers = diagnose.Bare(now[refs.ID(row.Object)], op.Reader.Now())
		case row.Outcome == kubegone.OutcomeDeleted && row.Role != kubegone.RoleTarget:
			continue
		case row.Outcome == kubegone.OutcomeDeleted:
			row.Outcome = kubegone.OutcomeAbsent
		}
		op.Add(row)
	}
	op.Report(still.result.Findings...)
	op.AddTargets(still.result.Targets)
	op.SetPlan(still.result.Stages, nil)
	op.View.AddUnseen(still.result.Unseen)
	return true
}

// read returns what remained as it is now, and whether the targets stand for the very same.
func (s standstill) read(ctx context.Context, op *operation.Call, targets []kubegone.Target) (map[apiclient.ID]*apiclient.Object, bool) {
	matches, err := resolve.Objects(ctx, op, targets, true)
	if err != nil || slices.ContainsFunc(matches, func(match resolve.Match) bool { return match.Err != nil }) {
		return nil, false
	}
	now := map[apiclient.ID]*apiclient.Object{}
	for _, match := range matches {
		if match.Object != nil {
			now[match.Object.ID] = match.Object
		}
	}
	isSame := func(before *apiclient.Object) bool { return isUnchanged(before, now[before.ID]) }
	if len(now) != len(s.matched) || !lists.All(s.matched, isSame) {
		return nil, false
	}
	for id, result := range op.Reader.LookupAll(ctx, s.others) {
		now[id] = result.Object
	}
	return now, lists.All(s.others, isSame)
}
