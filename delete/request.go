package delete

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/plan"
)

// longStall stands in for a call's patience where no call waits: it is measured
// from the objects' own deletion.
const longStall = 30 * time.Second

// request sends stages until one would have to be waited for.
func (t *teardown) request(ctx context.Context) error {
	for len(t.ahead) > 0 {
		stage := t.begin(ctx)
		remaining := slices.DeleteFunc(slices.Concat(stage.Delete, stage.Follow), t.waiter.IsGone)
		if slices.ContainsFunc(remaining, func(uid types.UID) bool { return t.Item(uid).DeleteForbidden && slices.Contains(stage.Delete, uid) }) {
			t.plan(ctx)
			continue
		}
		if stage.Early && t.stalledFor(remaining) >= longStall {
			t.newRelief(stage).give(ctx)
		}
		if stage.Early && len(remaining) > 0 || slices.ContainsFunc(remaining, func(uid types.UID) bool { return t.failed[uid] }) ||
			len(t.ahead) > 0 && t.hasToWait(t.ahead[0]) {
			break
		}
	}

	failed, now := false, t.Call.Session.Now()
	cascading := t.cascading()
	for _, item := range t.Items {
		failed = failed || t.failed[item.UID]
		if object := t.waiter.Latest(item.Object); object != nil && cascading[item.UID] && !t.failed[item.UID] {
			t.Call.Update(item.UID, func(row *kubegone.Row) {
				row.Outcome, row.Blockers = kubegone.OutcomeRequested, diagnose.Bare(object, now)
			})
		}
	}
	if failed || t.Unverified || !slices.ContainsFunc(t.nodes, func(n plan.Node) bool { return !t.waiter.IsGone(n.UID) }) {
		return nil
	}
	return operation.ErrPending
}

// hasToWait reports whether something that has to go before a stage is still there.
func (t *teardown) hasToWait(next plan.Stage) bool {
	if next.CallerRBAC {
		return slices.ContainsFunc(t.Items, func(m *inventory.Item) bool { return t.going[m.UID] && !t.waiter.IsGone(m.UID) })
	}
	cascading := t.cascading()
	return slices.ContainsFunc(next.After, func(uid types.UID) bool { return cascading[uid] && !t.waiter.IsGone(uid) })
}

// stalledFor returns for how long all of the objects that are terminating have been.
func (t *teardown) stalledFor(uids []types.UID) time.Duration {
	var latest time.Time
	for _, uid := range uids {
		if object := t.waiter.Latest(t.Item(uid).Object); object != nil && object.DeletedAt().After(latest) {
			latest = object.DeletedAt()
		}
	}
	if latest.IsZero() {
		return 0
	}
	return t.Call.Session.Now().Sub(latest)
}
