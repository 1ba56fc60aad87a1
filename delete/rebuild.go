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

// rebuild reads the set again and makes a new plan, or halts if it is no longer safe
// to go on.
func (t *teardown) rebuild(ctx context.Context) {
	mayHoldAnyKind := func(item *inventory.Item) bool { return item.IsNamespace() || item.Resource.Custom() }
	if t.stale && slices.ContainsFunc(t.Targets(), mayHoldAnyKind) {
		_, _ = t.Call.Session.Rediscover(ctx) // if this fails, so will the lists
	}
	t.stale = false
	var finalized []*inventory.Item
	if len(t.schedule.ahead) > 0 {
		finalized = slices.DeleteFunc(slices.Clone(t.deleted), func(item *inventory.Item) bool {
			return len(controller.Foreign(t.Call.View.Catalog(), item.Object)) == 0 || !t.waiter.IsGone(item.ID)
		})
	}
	if len(finalized) > 0 && !apiclient.Sleep(ctx, comebackTime) {
		return
	}

	before, cascading := t.Proposal, t.cascading()
	t.Proposal = inventory.Propose(t.Call, inventory.Rebuild(ctx, t.Call, before.Set, t.Intent, t.waiter.IsGone), t.Intent)
	for _, item := range before.Items {
		switch {
		case t.Item(item.ID) != nil:
		case item.Role != kubegone.RoleTarget && !cascading.Has(item.ID) && len(before.Pruners(item)) > 0:
			t.waiter.End(item.ID, waiter.Spared) // its manager is still there, and no longer prunes it
		case t.waits: // it is gone or has a new owner, and the wait confirms which
			t.waiter.Follow(item.ID, nil)
		case item.Role == kubegone.RoleTarget:
			t.waiter.End(item.ID, waiter.Gone)
		}
	}
	if t.Unchecked || t.Incomplete && !t.Unordered || t.cameBack(ctx, finalized) || t.newlyRefused(ctx) {
		t.Proposal, t.halted = before, true // the plan is still that of the earlier set
	} else {
		t.plan(ctx)
	}
	t.followCascade()
}

// cameBack reports whether something has put back an object with a finalizer.
// Going on would strand the new one, and deleting it again would never end.
func (t *teardown) cameBack(ctx context.Context, withFinalizers []*inventory.Item) bool {
	cameBack := false
	for item, successor := range t.successors(ctx, withFinalizers) {
		t.Call.Include(refs.Of(successor), item.Role, item.Parent)
		t.Call.Stop(successor.ID, kubegone.OutcomeStillPresent, nil, diagnose.Recreated(t.Call.View.Catalog(), successor))
		cameBack = true
	}
	return cameBack
}

// successors returns the objects that have the names of items that are gone,
// and marks those items as replaced.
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
	held := slices.DeleteFunc(slices.Clone(t.Targets()), func(target *inventory.Item) bool { return t.attempts[target.ID] != notYet })
	if len(held) == 0 {
		return false
	}
	refusals := operation.Refusals(checks.Run(ctx, t.checked()), false)
	if len(refusals) == 0 || t.setAside(refusals) {
		return false
	}
	t.Call.Report(refusals...)
	outcome := kubegone.OutcomeHeldBack
	if len(t.deleted) == 0 && !t.cleanedUp {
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
