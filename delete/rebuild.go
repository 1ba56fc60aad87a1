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
	"github.com/kubegone/kubegone/internal/waiter"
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
			return len(controller.Foreign(t.Call.View.Catalog(), m.Object)) == 0 || !t.waiter.IsGone(m.ID)
		})
	}
	if len(holders) > 0 && !apiclient.Sleep(ctx, comebackTime) {
		return false
	}
	// What has dropped out of the set is gone or has a new owner; the wait confirms which.
	before := t.Set
	t.Proposal = inventory.Propose(t.Call, inventory.Rebuild(ctx, t.Call, before, t.Intent, t.waiter.IsGone), t.Intent)
	for _, dropped := range before.Items {
		switch {
		case t.Item(dropped.ID) != nil:
		case t.waits:
			t.follow(dropped.ID)
		case dropped.Role == kubegone.RoleTarget:
			t.waiter.End(dropped.ID, waiter.Gone)
		default:
			t.Call.Schedule(dropped.ID, 0)
		}
	}
	if t.Call.Unverified() && !t.Unordered || t.cameBack(ctx, holders) || t.newlyRefused(ctx) {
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
		t.Call.Include(refs.Of(successor), holder.Role, holder.Parent)
		t.Call.Stop(successor.ID, kubegone.OutcomeStillPresent, nil, diagnose.Recreated(t.Call.View.Catalog(), successor))
		cameBack = true
	}
	return cameBack
}

// successors returns the objects that have the names of members that are gone,
// and marks those members as replaced.
func (t *teardown) successors(ctx context.Context, gone []*inventory.Item) map[*inventory.Item]*apiclient.Object {
	found := map[*inventory.Item]*apiclient.Object{}
	now := inventory.LookUp(ctx, t.Call.Session, inventory.Objects(gone))
	for _, item := range gone {
		if result := now[item.ID]; result.Object != nil && result.Object.ID != item.ID {
			found[item] = result.Object
			t.Call.Settle(item.ID, kubegone.OutcomeReplaced)
		}
	}
	return found
}

// newlyRefused runs the checks that protect objects again, the caller's own among
// them. If one refuses, it holds back whatever has not been deleted yet.
func (t *teardown) newlyRefused(ctx context.Context) bool {
	checks := t.opts.Checks
	checks.Skip = slices.Clone(checks.Skip)
	for _, check := range preflight.Builtin() {
		if check.Name != "keep" && check.Name != "instances" {
			checks.Skip = append(checks.Skip, check.Name)
		}
	}
	held := slices.DeleteFunc(slices.Clone(t.Targets()), func(m *inventory.Item) bool { return t.going[m.ID] })
	if len(held) == 0 {
		return false
	}
	refusals := operation.Refusals(checks.Run(ctx, t.checked()), false)
	if len(refusals) == 0 {
		return false
	}
	t.Call.Report(refusals...)
	outcome := kubegone.OutcomeHeldBack
	if len(t.deleted)+len(t.jobs) == 0 {
		outcome = kubegone.OutcomeRefused
	}
	for _, target := range slices.Concat(inventory.Objects(held), t.Kept) {
		t.Call.HoldBack(target.ID, outcome, operation.Blocker(refusals[0]))
	}
	return true
}

// noteSuccessors makes a strict call fail for each target whose name is taken again.
func (t *teardown) noteSuccessors(ctx context.Context, targets []*inventory.Item) {
	gone := slices.DeleteFunc(targets, func(m *inventory.Item) bool { return !t.waiter.IsGone(m.ID) })
	for item, successor := range t.successors(ctx, gone) {
		t.Call.Settle(item.ID, kubegone.OutcomeReplaced, diagnose.Recreated(t.Call.View.Catalog(), successor))
	}
}
