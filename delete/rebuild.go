package delete

import (
	"context"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/preflight"
)

// comebackTime is how long a manager is given to show that it puts things back.
const comebackTime = 250 * time.Millisecond

// rebuild looks at the cluster again and makes a new plan. It reports whether
// it is still safe to go on.
func (t *teardown) rebuild(ctx context.Context) bool {
	t.stale = false
	var holders []*inventory.Item
	if len(t.ahead) > 0 {
		holders = slices.DeleteFunc(slices.Clone(t.deleted), func(m *inventory.Item) bool {
			return len(controller.Foreign(m.Object)) == 0 || !t.waiter.IsGone(m.UID)
		})
	}
	if len(holders) > 0 && !apiclient.Sleep(ctx, comebackTime) {
		return false
	}
	// What has dropped out of the set is gone or has a new owner; the wait confirms which.
	for _, dropped := range t.Rebuild(ctx, t.waiter.IsGone) {
		t.follow(dropped.UID)
	}
	if t.Unverified && !t.Unordered || t.cameBack(ctx, holders) || t.newlyRefused(ctx) {
		t.ahead, t.nodes = nil, nil
		return false
	}
	t.plan(ctx)
	t.followCascade()
	return true
}

// cameBack reports whether something has put back an object with a finalizer.
// Going on would strand the new one, and deleting it again would never end.
func (t *teardown) cameBack(ctx context.Context, holders []*inventory.Item) bool {
	cameBack := false
	for holder, successor := range t.successors(ctx, holders) {
		row := kubegone.Row{Object: refs.Of(successor), Role: holder.Role, Parent: holder.Parent}
		t.Call.Add(row)
		t.Call.Update(successor.UID, func(row *kubegone.Row) {
			row.Outcome, row.Blockers = kubegone.OutcomeStillPresent, []kubegone.Blocker{diagnose.Recreated(successor)}
		})
		cameBack = true
	}
	return cameBack
}

// successors returns the objects that have the names of members that are gone,
// and marks those members as replaced.
func (t *teardown) successors(ctx context.Context, gone []*inventory.Item) map[*inventory.Item]*apiclient.Object {
	found := map[*inventory.Item]*apiclient.Object{}
	for item, result := range t.LookUp(ctx, gone) {
		if result.Object != nil && result.Object.UID != item.UID {
			found[item] = result.Object
			t.Call.Update(item.UID, func(row *kubegone.Row) { row.Outcome = kubegone.OutcomeReplaced })
		}
	}
	return found
}

// newlyRefused reports whether something has appeared that must not be destroyed,
// and holds back the targets that would destroy it.
func (t *teardown) newlyRefused(ctx context.Context) bool {
	guards := slices.DeleteFunc([]string{"keep", "instances"}, func(name string) bool {
		return slices.Contains(t.opts.Checks.Skip, name) || len(t.opts.Checks.Only) > 0 && !slices.Contains(t.opts.Checks.Only, name)
	})
	if len(guards) == 0 || len(t.Targets()) == 0 {
		return false
	}
	refusals := preflight.Checks{Only: guards}.Run(ctx, t.checked())
	if len(refusals) == 0 {
		return false
	}
	t.Call.Report(refusals...)
	for _, target := range t.Targets() {
		t.Call.Update(target.UID, func(row *kubegone.Row) {
			if row.Outcome == kubegone.OutcomeHeldBack {
				row.Blockers = []kubegone.Blocker{operation.Blocker(refusals[0])}
			}
		})
	}
	return true
}

// noteSuccessors makes a strict call fail for each target whose name is taken again.
func (t *teardown) noteSuccessors(ctx context.Context, targets []*inventory.Item) {
	gone := slices.DeleteFunc(targets, func(m *inventory.Item) bool { return !t.waiter.IsGone(m.UID) })
	for item, successor := range t.successors(ctx, gone) {
		t.Call.Update(item.UID, func(row *kubegone.Row) { row.Blockers = []kubegone.Blocker{diagnose.Recreated(successor)} })
	}
}
