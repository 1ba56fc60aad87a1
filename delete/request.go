package delete

import (
	"context"

	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/operation"
)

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
