package delete

import (
	"context"
	"slices"
	"time"

	"github.com/kubegone/kubegone/internal/apiclient"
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
	if t.stale && !t.rebuild(ctx) {
		return nil // the rows say why
	}
	for len(t.ahead) > 0 {
		stage := t.begin(ctx)
		remaining := slices.DeleteFunc(slices.Concat(stage.Delete, stage.Follow), t.waiter.IsGone)
		if slices.ContainsFunc(remaining, func(id apiclient.ID) bool { return t.Item(id).DeleteForbidden && slices.Contains(stage.Delete, id) }) {
			t.plan(ctx)
			continue
		}
		if stage.Early && t.stalledFor(remaining) >= longStall {
			t.newRelief(stage).give(ctx)
		}
		if stage.Early && len(remaining) > 0 || slices.ContainsFunc(remaining, func(id apiclient.ID) bool { return t.failed[id] }) ||
			len(t.ahead) > 0 && t.hasToWait(t.ahead[0]) {
			break
		}
	}

	failed, now := false, t.Call.Session.Now()
	cascading := t.cascading()
	for _, item := range t.Items {
		failed = failed || t.failed[item.ID]
		if object := t.waiter.Latest(item.Object); object != nil && cascading[item.ID] && !t.failed[item.ID] {
			t.Call.Request(item.ID, diagnose.Bare(object, now))
		}
	}
	if failed || t.Call.Unverified() || !slices.ContainsFunc(t.nodes, func(n plan.Node) bool { return !t.waiter.IsGone(n.ID) }) {
		return nil
	}
	return operation.ErrPending
}

// hasToWait reports whether something that has to go before a stage is still there.
func (t *teardown) hasToWait(next plan.Stage) bool {
	if next.CallerRBAC {
		return slices.ContainsFunc(t.Items, func(m *inventory.Item) bool { return t.going[m.ID] && !t.waiter.IsGone(m.ID) })
	}
	cascading := t.cascading()
	return slices.ContainsFunc(next.After, func(id apiclient.ID) bool { return cascading[id] && !t.waiter.IsGone(id) })
}

// stalledFor returns for how long all of the objects that are terminating have been.
func (t *teardown) stalledFor(ids []apiclient.ID) time.Duration {
	var latest time.Time
	for _, id := range ids {
		if object := t.waiter.Latest(t.Item(id).Object); object != nil && object.DeletedAt().After(latest) {
			latest = object.DeletedAt()
		}
	}
	if latest.IsZero() {
		return 0
	}
	return t.Call.Session.Now().Sub(latest)
}
