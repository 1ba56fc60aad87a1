package waiter

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/operation"
)

// Pod is like [Job], for a pod that has to succeed.
func Pod(ctx context.Context, c *operation.Call, pod *apiclient.Object) bool {
	ref := refs.Of(pod)
	c.Add(kubegone.Row{Object: ref, Role: kubegone.RoleJob, Outcome: kubegone.OutcomeFailed})
	var announcer announcer
	began := time.Now()
	lastHopeful := began
	for limiter, seen := newRefreshLimiter(c.View), false; ; seen = true {
		current, err := apiclient.Get[corev1.Pod](ctx, c.Reader, apiclient.Pods, pod.Namespace, pod.Name)
		switch {
		case apiclient.KindOf(err) == apiclient.Missing, err == nil && current.UID != pod.UID:
			c.Stop(pod.ID, kubegone.OutcomeFailed, err, JobMissing(ref, "was deleted before it was seen to complete"))
			return false
		case err != nil && seen && ctx.Err() != nil && apiclient.Unanswered(err):
			return false
		case err != nil:
			c.Stop(pod.ID, kubegone.OutcomeUnverified, err, diagnose.Failure(ref, err, c.Reader.Server()))
			return false
		case current.Status.Phase == corev1.PodSucceeded:
			c.Settle(pod.ID, kubegone.OutcomeCompleted)
			return true
		}

		_, _ = c.View.Metadata(ctx, apiclient.Pods, pod.Namespace, pod.Name) // so that the view watches it
		b := diagnose.New(c.View, nil).UnfinishedPod(ctx, current)
		if ctx.Err() == nil || !seen {
			c.Stop(pod.ID, kubegone.OutcomeFailed, nil, b)
		}
		if !diagnose.NeedsAction([]kubegone.Blocker{b}) {
			lastHopeful = time.Now()
		}
		if current.Status.Phase == corev1.PodFailed || time.Since(lastHopeful) >= 2*certain {
			return false
		}
		if time.Since(began) > stalled {
			announcer.announce(c)
		}
		if !limiter.next(ctx, nil) {
			return false
		}
	}
}
