package waiter

import (
	"context"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/operation"
)

// Job waits until a Job has completed, has failed, clearly cannot start or is
// gone, or until ctx ends. It gives the Job a row, and reports whether it completed.
func Job(ctx context.Context, c *operation.Call, job *apiclient.Object) bool {
	ref := refs.Of(job)
	c.Add(kubegone.Row{Object: ref, Role: kubegone.RoleJob, Outcome: kubegone.OutcomeFailed})
	var announcer announcer
	var stuckSince time.Time
	var last kubegone.Blocker
	for began, limiter, seen := time.Now(), newRefreshLimiter(c.View), false; ; seen = true {
		asked := time.Now()
		var current *batchv1.Job
		err := c.Reader.Routed(ctx, apiclient.Jobs, func(jobs *apiclient.Resource) (err error) {
			current, err = apiclient.Get[batchv1.Job](ctx, c.Reader, jobs, job.Namespace, job.Name)
			return err
		})
		switch {
		case apiclient.KindOf(err) == apiclient.Missing, err == nil && current.UID != job.UID:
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
		case diagnose.JobComplete(current):
			c.Settle(job.ID, kubegone.OutcomeCompleted)
			return true
		}

		_, _ = c.View.Metadata(ctx, apiclient.Jobs, job.Namespace, job.Name) // so that the view watches it
		b := diagnose.WithLastFailure(diagnose.New(c.View, nil).Job(ctx, current), last)
		if len(b.Causes) > 0 {
			last = b
		}
		if ctx.Err() == nil || !seen {
			c.Stop(job.ID, kubegone.OutcomeFailed, nil, b)
		}
		// A pod can be refused for a moment, as before its account's token exists.
		switch stuck := diagnose.NeedsAction([]kubegone.Blocker{b}); {
		case !stuck:
			stuckSince = time.Time{}
		case stuckSince.IsZero():
			stuckSince = time.Now()
		case time.Since(stuckSince) >= certain/2:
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

// JobMissing is the blocker for a Job that is not there, which is no success.
func JobMissing(ref kubegone.Ref, message string) kubegone.Blocker {
	return kubegone.Blocker{
		Reason: kubegone.ReasonJobFailed, Object: ref, Message: message, Outlook: kubegone.OutlookNeedsAction,
		Remedy: remedy.Look("Run the Job again. If it removes itself when it ends, raise its ttlSecondsAfterFinished.", "kubectl", "get", "events", "-n", ref.Namespace),
	}
}
