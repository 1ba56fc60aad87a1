package delete

import (
	"context"
	"time"

	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/operation"
)

// longStall stands in for the time that a wait gives a finalizer before it tries to
// unblock it. It is measured from the objects' own deletion.
const longStall = 30 * time.Second

// request sends the DELETEs that need no waiting.
func (t *teardown) request(ctx context.Context) error {
	for ctx.Err() == nil {
		if t.stale {
			t.rebuild(ctx)
		}
		ready := t.ready()
		if len(ready) == 0 {
			break
		}
		t.begin(ctx, ready)
	}
	if !t.halted && !t.opts.NoUnblock && t.stalledFor() >= longStall {
		t.unblock(ctx)
	}

	anyFailed, anyLeft := t.halted || t.Call.Unverified(), false
	cascading, now := t.cascading(), t.Call.Session.Now()
	for _, item := range t.Items {
		object := t.waiter.Latest(item.Object)
		anyFailed, anyLeft = anyFailed || t.attempts[item.ID] == failed, anyLeft || object != nil
		if object != nil && cascading.Has(item.ID) {
			t.Call.Request(item.ID, diagnose.Bare(object, now))
		}
	}
	if anyFailed || !anyLeft || ctx.Err() != nil && len(t.ready()) > 0 {
		return nil // the rows say how it ended
	}
	return operation.ErrPending
}

// stalledFor returns for how long all of the terminating objects with finalizers have been.
func (t *teardown) stalledFor() time.Duration {
	var latest time.Time
	for _, object := range t.stall().Remaining {
		if object.DeletedAt().After(latest) {
			latest = object.DeletedAt()
		}
	}
	if latest.IsZero() {
		return 0
	}
	return t.Call.Session.Now().Sub(latest)
}
