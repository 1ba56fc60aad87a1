package waiter

import (
	"context"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/operation"
)

// Job waits until a Job or a pod has completed, has failed, clearly cannot start or is
// gone, or until ctx ends. It gives the object a row, and reports whether it completed.
func Job(ctx context.Context, c *operation.Call, job *apiclient.Object) bool {
	ref := refs.Of(job)
	c.Add(kubegone.Row{Object: ref, Role: kubegone.RoleJob, Outcome: kubegone.OutcomeFailed})
	// A pod can be refused for a moment, as before its account's token exists.
	patience := certain / 2
	if job.Is(apiclient.Pods) {
		patience = 2 * certain
	}
	var announcer announcer
	var stuckSince time.Time
	var last kubegone.Blocker
	for began, limiter, seen := time.Now(), newRefreshLimiter(c.View), false; ; seen = true {
		asked := time.Now()
		uid, b, err := readJob(ctx, c, job)
		switch {
		case apiclient.KindOf(err) == apiclient.Missing, err == nil && uid != job.UID:
			c.Stop(job.ID, kubegone.OutcomeFailed, err, JobMissing(ref, "was deleted before it was seen to complete"))
			return false
		case err != nil && seen && ctx.Err() != nil && apiclient.Unanswered(err) && time.Since(asked) < time.Second:
			return false
		case err != nil && !seen && errors.Is(ctx.Err(), context.Canceled):
			c.Stop(job.ID, kubegone.OutcomeFailed, nil, kubegone.Blocker{
				Reason: kubegone.ReasonJobPending, Object: ref, Message: "was not seen to finish", Outlook: kubegone.OutlookUnknown,
				Remedy: remedy.Describe("The wait was cancelled; run this again.", ref),
			})
			return false
		case err != nil:
			c.Stop(job.ID, kubegone.OutcomeUnverified, err, diagnose.Failure(ref, err, c.Reader.Server()))
			return false
		case b == nil:
			c.Settle(job.ID, kubegone.OutcomeCompleted)
			return true
		}

		_, _ = c.View.Metadata(ctx, job.Resource, job.Namespace, job.Name) // so that the view watches it
		chain := diagnose.WithLastFailure(*b, last)
		if len(chain.Causes) > 0 {
			last = chain
		}
		if ctx.Err() == nil || !seen {
			c.Stop(job.ID, kubegone.OutcomeFailed, nil, chain)
		}
		switch stuck := diagnose.NeedsAction([]kubegone.Blocker{chain}); {
		case !stuck:
			stuckSince = time.Time{}
		case stuckSince.IsZero():
			stuckSince = time.Now()
		case time.Since(stuckSince) >= patience:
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

// readJob returns the UID of the Job or pod that has a name now, and its chain unless it has succeeded.
func readJob(ctx context.Context, c *operation.Call, object *apiclient.Object) (uid types.UID, b *kubegone.Blocker, err error) {
	if object.Is(apiclient.Pods) {
		pod, err := apiclient.Get[corev1.Pod](ctx, c.Reader, apiclient.Pods, object.Namespace, object.Name)
		if err != nil {
			return "", nil, err
		}
		if pod.Status.Phase != corev1.PodSucceeded {
			b = ptr.To(diagnose.New(c.View, nil).UnfinishedPod(ctx, pod))
		}
		return pod.UID, b, nil
	}
	var job *batchv1.Job
	err = c.Reader.Routed(ctx, apiclient.Jobs, func(jobs *apiclient.Resource) (err error) {
		job, err = apiclient.Get[batchv1.Job](ctx, c.Reader, jobs, object.Namespace, object.Name)
		return err
	})
	if err != nil {
		return "", nil, err
	}
	if !diagnose.JobComplete(job) {
		b = ptr.To(diagnose.New(c.View, nil).Job(ctx, job))
	}
	return job.UID, b, nil
}

// JobMissing is the blocker for a Job that is not there, which is no success.
func JobMissing(ref kubegone.Ref, message string) kubegone.Blocker {
	return kubegone.Blocker{
		Reason: kubegone.ReasonJobFailed, Object: ref, Message: message, Outlook: kubegone.OutlookNeedsAction,
		Remedy: remedy.Look("Run the Job again. If it removes itself when it ends, raise its ttlSecondsAfterFinished.", "kubectl", "get", "events", "-n", ref.Namespace),
	}
}
