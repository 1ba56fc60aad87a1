package faults

import (
	"context"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
)

// request starts a deletion of the targets that does not wait for them.
func (tr *trial) request(timeout time.Duration) *run {
	tr.mayPend = true
	return tr.start(timeout, func(ctx context.Context, client *kubegone.Client) (*kubegone.Result, error) {
		return delete.Request(ctx, client, tr.targets, delete.Options{Timeout: timeout})
	})
}

func TestARequestOutlastsAnOutageThatPasses(t *testing.T) {
	t.Parallel()
	eachOutage(t, []occasion{{atDelete, held}}, func(t *testing.T, o outage, when occasion) {
		tr := newTrial(t, when.subject)
		tr.config.Timeout = 2 * time.Second
		tr.suffer(o, when.moment, 700*time.Millisecond)
		tr.request(ample).ends(kubegone.StatusPending).early()
		if !tr.env.Terminating("configmap/doomed-0") {
			t.Error("the request is pending, and the object has not been deleted")
		}
	})
}

func TestARequestInAnOutageThatLastsIsNotPending(t *testing.T) {
	t.Parallel()
	eachOutage(t, []occasion{{atDelete, held}}, func(t *testing.T, o outage, when occasion) {
		runOutIn(t, o, when, (*trial).request).ends(kubegone.StatusUnverified).atDeadline().blames(o.reason(), o.words)
	})
}

func TestARequestWhoseReplyIsLostFindsOutWhatHappened(t *testing.T) {
	t.Parallel()
	for want, s := range map[kubegone.Status]subject{kubegone.StatusDone: one, kubegone.StatusPending: held} {
		t.Run(s.name, func(t *testing.T) {
			tr := newTrial(t, s)
			tr.proxy.Inject(faultproxy.LoseReply(), faultproxy.RealDelete())
			tr.request(ample).ends(want).early()
		})
	}
}
