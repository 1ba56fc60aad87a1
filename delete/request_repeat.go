package delete

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/operation"
)

// A reconciler repeats its request for as long as a child is stuck. While the targets
// are as an earlier request left them, there is nothing to send, and so nothing to
// check or to plan. No DELETE is ever sent on the strength of what is remembered here.

// longestStandstill is the longest that a request goes without being planned again.
const longestStandstill = 5 * time.Minute

// A standstill is how a request left the targets that remain.
type standstill struct {
	objects  map[apiclient.ID]standing
	findings []kubegone.Finding
	stages   []kubegone.Stage
	unseen   []kubegone.Unseen
}

type standing struct {
	state string
	row   kubegone.Row
}

// stateOf returns what must not have changed. A controller may go on writing the
// status of an object that it is cleaning up.
func stateOf(object *apiclient.Object) string {
	if object.Terminating() {
		return fmt.Sprint(object.Finalizers)
	}
	return object.ResourceVersion
}

// A requestKey is equal for requests that ask the same of the same client.
type requestKey struct {
	client *kubegone.Client
	digest [sha256.Size]byte
}

// keyOf returns false for a request that has to run in full every time.
func keyOf(client *kubegone.Client, targets []kubegone.Target, opts Options) (requestKey, bool) {
	repeatable := opts.DryRun == DryRunNone && !opts.Strict && opts.Confirm == nil && opts.GracePeriod == nil && len(opts.Checks.Extra) == 0
	for _, target := range targets {
		// What these stand for depends on more than the objects that they find.
		repeatable = repeatable && !target.AllKinds && target.HelmRelease == "" && target.Filter == nil
	}
	opts.Progress, opts.Timeout = nil, 0
	return requestKey{client, sha256.Sum256(fmt.Appendf(nil, "%#v %#v", targets, opts))}, repeatable
}

// rememberStandstill notes a pending request that can do no more until a target changes.
func (t *teardown) rememberStandstill(key requestKey) {
	anyTerminating := false
	for _, item := range t.Items {
		latest := t.waiter.Latest(item.Object)
		anyTerminating = anyTerminating || latest != nil && latest.Terminating()
	}
	onlyTargets := !slices.ContainsFunc(t.Items, func(item *inventory.Item) bool { return item.Role != kubegone.RoleTarget || item.IsContainer() })
	if !onlyTargets || len(t.ready()) > 0 || !anyTerminating {
		return
	}
	result := t.Call.Snapshot()
	rows := map[apiclient.ID]kubegone.Row{}
	for _, row := range result.Objects {
		row.DeleteSent = false
		rows[refs.ID(row.Object)] = row
	}
	still := standstill{objects: map[apiclient.ID]standing{}, findings: result.Findings, stages: result.Stages, unseen: result.Unseen}
	for _, object := range slices.Concat(inventory.Objects(t.Items), t.Kept) {
		latest := t.waiter.Latest(object)
		if latest != nil {
			still.objects[object.ID] = standing{stateOf(latest), rows[object.ID]}
		}
	}
	t.Call.Session.Memory().Add(key, still, longestStandstill)
}

// atStandstill reads the targets, and if they are as an earlier request left them, gives
// the call that request's rows.
func atStandstill(ctx context.Context, c *operation.Call, key requestKey, targets []kubegone.Target) bool {
	remembered, found := c.Session.Memory().Get(key)
	if !found {
		return false
	}
	still := remembered.(standstill)
	matches, err := inventory.Resolve(ctx, c, targets, true)
	rows, same := still.rows(matches, c.Session.Now())
	if err != nil || !same {
		c.Session.Memory().Remove(key)
		return false
	}
	for _, row := range rows {
		c.Add(row)
	}
	c.Report(still.findings...)
	c.SetPlan(still.stages, nil)
	c.View.AddUnseen(still.unseen)
	return true
}

// rows returns a row for each match, and whether those are the very objects that were left.
func (s standstill) rows(matches []inventory.Match, now time.Time) (rows []kubegone.Row, same bool) {
	present := map[apiclient.ID]bool{}
	for _, match := range matches {
		if match.Err != nil || match.Successor {
			return nil, false
		}
		if match.Object == nil {
			rows = append(rows, kubegone.Row{Object: match.Ref, Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeAbsent})
			continue
		}
		before, known := s.objects[match.Object.ID]
		if !known || before.state != stateOf(match.Object) {
			return nil, false
		}
		if before.row.Outcome == kubegone.OutcomeRequested {
			before.row.Blockers = diagnose.Bare(match.Object, now)
		}
		rows, present[match.Object.ID] = append(rows, before.row), true
	}
	return rows, len(present) == len(s.objects)
}
