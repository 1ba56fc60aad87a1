package diagnose

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
)

// task is an unfinished Job or pod that a terminating object owns. It may be the
// cleanup that a finalizer waits for, or the object's ordinary work.
type task struct {
	kubegone.Blocker
	created time.Time
	// early says that it was there before the delete.
	early bool
	// purpose is its name without its owner's.
	purpose string
}

// cleanupWork returns the tasks that something ties to the finalizer and, as guesses, other
// ones that cannot start. One that failed before the delete was the object's ordinary work.
func cleanupWork(found evidence) (causes []kubegone.Blocker) {
	for _, t := range found.work {
		mentioned := slices.ContainsFunc(found.said, func(r statusMessage) bool { return r.pertinent() && strings.Contains(r.text, t.Object.Name) })
		switch {
		case !t.early, mentioned, cleanupWords.MatchString(t.purpose), strings.Contains(t.purpose, path.Base(found.hint.Finalizer)):
			causes = append(causes, t.Blocker)
		case t.Outlook != kubegone.OutlookProgressing && t.Reason != kubegone.ReasonJobFailed && !t.Inferred:
			t.Inferred = true
			causes = append(causes, t.Blocker)
		}
	}
	return causes
}

// unfinishedWork returns the Jobs that an object owns and that are not complete,
// and its pods that do not run.
func (e *Explainer) unfinishedWork(ctx context.Context, owner *apiclient.Object) []task {
	owned := slices.Concat(e.owned(ctx, owner, apiclient.Jobs), e.owned(ctx, owner, apiclient.Pods))
	slices.SortStableFunc(owned, newestFirst)
	var tasks []task
	for _, object := range owned[:min(mostCauses, len(owned))] {
		t := task{created: object.CreationTimestamp.Time, purpose: strings.Replace(object.Name, owner.Name, "", 1)}
		t.early = t.created.Before(owner.DeletedAt())
		var unfinished bool
		if object.Is(apiclient.Jobs) {
			if job, err := cache.Whole[batchv1.Job](ctx, e.view, object); err == nil && !JobComplete(job) {
				t.Blocker, unfinished = e.Job(ctx, job), true
				// The controller may answer the delete with a new Job.
				failed := jobCondition(job, batchv1.JobFailed, batchv1.JobFailureTarget)
				t.Inferred = t.early && failed != nil && !failed.LastTransitionTime.After(owner.DeletedAt())
			}
		} else if pod, err := cache.Whole[corev1.Pod](ctx, e.view, object); err == nil {
			t.Blocker, unfinished = e.podTrouble(ctx, pod)
			t.Inferred = t.early && pod.Status.Phase == corev1.PodFailed
			// A pod that is meant to run for ever is seldom a cleanup, whenever it was made.
			mayBeCleanup := pod.Spec.RestartPolicy != corev1.RestartPolicyAlways || cleanupWords.MatchString(t.purpose)
			unfinished = unfinished && mayBeCleanup
		}
		if unfinished {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

func newestFirst(a, b *apiclient.Object) int {
	return b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
}
