package diagnose

import (
	"context"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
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
		trouble := e.unfinishedPod(ctx, pod, job.Spec.Template.Spec.Containers, failed == nil)
		graver := len(causes) == 0 || gravity(trouble.Outlook) > gravity(causes[0].Outlook)
		if graver && trouble.Outlook != kubegone.OutlookProgressing {
			causes = []kubegone.Blocker{trouble}
		}
	}
	if paused := e.jobPaused(ctx, object); len(paused) > 0 && job.Status.Failed > 0 {
		causes = paused
	}

	switch {
	case failed != nil:
		b.Reason, b.Message = kubegone.ReasonJobFailed, "has failed: "+text.Clip(join(failed.Reason, failed.Message))
		b.Outlook, b.Remedy = kubegone.OutlookNeedsAction, remedy.Describe("Fix what made the Job fail, then have it run again.", ref)
		causes = lists.Where(causes, func(c kubegone.Blocker) bool { return c.Outlook == kubegone.OutlookNeedsAction })
	case job.Spec.Suspend != nil && *job.Spec.Suspend:
		b.Message, b.Outlook = "is suspended", kubegone.OutlookUnknown
		b.Remedy = remedy.Patch("Resume it, unless a queue is going to.", ref, "The Job starts at once.", `{"spec":{"suspend":false}}`)
	case len(pods) == 0 && job.Status.Active == 0:
		events := e.view.Warnings(ctx, object)
		if i := slices.IndexFunc(events, func(event cache.Event) bool { return event.Reason == "FailedCreate" }); i >= 0 {
			b.Reason, b.Message = kubegone.ReasonJobFailed, "cannot create its pod: "+text.Clip(events[i].Message)
			b.Outlook, b.Remedy = kubegone.OutlookNeedsAction, PodRefused(ref, events[i].Message)
		}
	}
	return because(b, causes...)
}

// PodRefused returns the remedy for a workload whose pods the server refuses in some words.
func PodRefused(workload kubegone.Ref, words string) kubegone.Remedy {
	quotas := []string{"kubectl", "describe", "resourcequotas,limitranges", "-n", workload.Namespace}
	switch {
	case strings.Contains(words, "failed quota"):
		return remedy.Look("The quota wants resources that the pod does not state. Give the namespace a LimitRange with defaults for them.", quotas...)
	case strings.Contains(words, "exceeded quota"):
		return remedy.Look("Raise that ResourceQuota, or free some of it.", quotas...)
	case strings.Contains(words, "violates PodSecurity"):
		return remedy.Describe("Give the pod the security context that is asked for, or relax the namespace's pod-security labels.", refs.To(apiclient.Namespaces, "", workload.Namespace))
	}
	return remedy.Events("Fix what refuses the pod.", workload)
}

// UnfinishedPod explains a pod that has to run to its end, and has not succeeded.
func (e *Explainer) UnfinishedPod(ctx context.Context, pod *corev1.Pod) kubegone.Blocker {
	return e.unfinishedPod(ctx, pod, pod.Spec.Containers, pod.Status.Phase != corev1.PodFailed)
}

// unfinishedPod is like UnfinishedPod. Own are the containers that the pod's author gave
// it, and retried says that one which fails is run again.
func (e *Explainer) unfinishedPod(ctx context.Context, pod *corev1.Pod, own []corev1.Container, retried bool) kubegone.Blocker {
	b, troubled := e.podTrouble(ctx, pod)
	if troubled {
		if retried && hasRun(pod) && b.Reason == kubegone.ReasonContainerFailing && len(b.Causes) == 0 {
			b.Outlook = kubegone.OutlookUnknown
		}
		return b
	}
	ref := refs.Of(apiclient.NewObject(apiclient.Pods, pod.ObjectMeta))
	b = kubegone.Blocker{Reason: kubegone.ReasonJobPending, Object: ref, Message: "has not finished", Outlook: kubegone.OutlookProgressing, Remedy: remedy.Logs("Allow it more time.", ref)}
	var finished, running []string
	for _, c := range pod.Status.ContainerStatuses {
		switch ended := c.State.Terminated; {
		case ended == nil:
			running = append(running, c.Name)
		case e.now.Sub(ended.FinishedAt.Time) < reactionTime: // a sidecar may yet be told to stop
			return b
		default:
			finished = append(finished, c.Name)
		}
	}
	if len(finished) == 0 || len(running) == 0 {
		return b
	}
	b.Message = "cannot end: container " + text.Some(finished) + " has finished, but " + text.Some(running) + " runs on, as a sidecar does"
	b.Outlook = kubegone.OutlookNeedsAction
	b.Remedy = remedy.Describe("Turn sidecar injection off for the pod, or make the sidecar an init container with restartPolicy Always.", ref)
	if slices.ContainsFunc(own, func(c corev1.Container) bool { return slices.Contains(running, c.Name) }) {
		b.Outlook, b.Inferred = kubegone.OutlookUnknown, true // it was not injected, so it may be at work
	}
	return b
}

func hasRun(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || slices.ContainsFunc(containerStatuses(pod), func(c corev1.ContainerStatus) bool {
		crashing := c.State.Waiting != nil && c.State.Waiting.Reason == crashLoop
		return crashing || c.RestartCount > 0
	})
}
