package faults

import (
	"context"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
)

var atTheRelease = moment{"at the release", faultproxy.Verb("patch", "update")}.past(faultproxy.DryRun())

// force deletes the first ConfigMap, and starts a release of its finalizer.
func (tr *trial) force(timeout time.Duration) *run {
	tr.env.Delete("configmap/doomed-0")
	return tr.start(timeout, func(ctx context.Context, client *kubegone.Client) (*kubegone.Result, error) {
		result, _, err := finalizer.Release(ctx, client, tr.targets, finalizer.ReleaseOptions{Timeout: timeout, Finalizers: []string{hold}})
		return result, err
	})
}

func TestAReleaseWhoseReplyIsLostSucceeds(t *testing.T) {
	tr := newTrial(t, held)
	tr.proxy.Inject(faultproxy.LoseReply(), atTheRelease.trigger, faultproxy.First(1))
	tr.force(ample).ends(kubegone.StatusDone).early()
}

func TestAReleaseInAnOutageThatLastsIsUnverified(t *testing.T) {
	t.Parallel()
	eachOutage(t, []occasion{{atTheRelease, held}}, func(t *testing.T, o outage, when occasion) {
		runOutIn(t, o, when, (*trial).force).ends(kubegone.StatusUnverified).atDeadline()
	})
}
