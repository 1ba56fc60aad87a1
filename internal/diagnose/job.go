package diagnose

import (
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/text"
)

// JobComplete reports whether a Job has succeeded.
func JobComplete(job *batchv1.Job) bool { return jobCondition(job, batchv1.JobComplete) != nil }

// JobEnd returns when a Job completed or failed, or the zero time if it has not.
func JobEnd(job *batchv1.Job) time.Time {
	end := jobCondition(job, batchv1.JobComplete, batchv1.JobFailed)
	switch {
	case end == nil:
		return time.Time{}
	case end.LastTransitionTime.IsZero(): // a controller other than Kubernetes' own may leave it out
		return job.CreationTimestamp.Time
	}
	return end.LastTransitionTime.Time
}

func jobCondition(job *batchv1.Job, kinds ...batchv1.JobConditionType) *batchv1.JobCondition {
	for i, condition := range job.Status.Conditions {
		if slices.Contains(kinds, condition.Type) && condition.Status == corev1.ConditionTrue {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

// Job explains a Job that is not complete. It needs someone to act if it has failed or
// clearly cannot start.
func (e *Explainer) Job(ctx context.Context, job *batchv1.Job) kubegone.Blocker {
	object := apiclient.NewObject(apiclient.Jobs, job.ObjectMeta)
	ref := refs.Of(object)
	b := kubegone.Blocker{
		Reason: kubegone.ReasonJobPending, Object: ref, Message: "has not finished", Outlook: kubegone.OutlookProgressing,
		Remedy: remedy.Logs("Allow it more time.", ref),
	}
	failed := jobCondition(job, batchv1.JobFailed, batchv1.JobFailureTarget)

	var causes []kubegone.Blocker
	pods := e.owned(ctx, object, apiclient.Pods)
	slices.SortStableFunc(pods, newestFirst)
	for _, metadata := range pods[:min(examplesOfShape, len(pods))] {
		pod, err := cache.Whole[corev1.Pod](ctx, e.view, metadata)
		if err != nil {
			continue
		}
		if trouble, troubled := e.podTrouble(ctx, pod); troubled {
			if failed == nil && hasRun(pod) && trouble.Reason == kubegone.ReasonContainerFailing && len(trouble.Causes) == 0 {
				trouble.Outlook = kubegone.OutlookUnknown // the Job tries again
			}
			if len(causes) == 0 || gravity(trouble.Outlook) > gravity(causes[0].Outlook) {
				causes = []kubegone.Blocker{trouble}
			}
		}
	}

	switch {
	case failed != nil:
		b.Reason, b.Message = kubegone.ReasonJobFailed, "has failed: "+text.Clip(join(failed.Reason, failed.Message))
		b.Outlook, b.Remedy = kubegone.OutlookNeedsAction, remedy.Describe("Fix what made the Job fail, then have it run again.", ref)
		causes = slices.DeleteFunc(causes, func(c kubegone.Blocker) bool { return c.Outlook != kubegone.OutlookNeedsAction })
	case job.Spec.Suspend != nil && *job.Spec.Suspend:
		b.Message, b.Outlook = "is suspended", kubegone.OutlookUnknown
		b.Remedy = remedy.Patch("Resume it, unless a queue is going to.", ref, "The Job starts at once.", `{"spec":{"suspend":false}}`)
	case len(pods) == 0 && job.Status.Active == 0:
		if refusal, refused := e.failedCreate(ctx, object); refused {
			b.Reason, b.Message = kubegone.ReasonJobFailed, "cannot create its pod: "+refusal
			b.Outlook, b.Remedy = kubegone.OutlookNeedsAction, remedy.Describe("Fix what refuses the pod.", ref)
		}
	}
	return because(b, causes...)
}

func (e *Explainer) failedCreate(ctx context.Context, object *apiclient.Object) (string, bool) {
	for _, event := range e.view.Warnings(ctx, object) {
		if event.Reason == "FailedCreate" {
			return text.Clip(event.Message), true
		}
	}
	return "", false
}

func hasRun(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || slices.ContainsFunc(containerStatuses(pod), func(c corev1.ContainerStatus) bool {
		return c.RestartCount > 0 || c.State.Waiting != nil && c.State.Waiting.Reason == crashLoop
	})
}
