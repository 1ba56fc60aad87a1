package delete

import (
	"context"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/waiter"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file runs one cleanup Job, beside other runs that want a Job of its name.

// noticeTime is how long a finished Job stays for other runs to see how it ended.
// They read it about once a second.
const noticeTime = 3 * time.Second

var (
	errForeignJob = errors.New("a Job of this name exists, and kubegone did not create it")
	errJobInUse   = errors.New("another run's Job has this name and a different spec, and is still running")
)

// runJob reports whether the Job completed.
func (t *teardown) runJob(ctx context.Context, job *batchv1.Job) bool {
	working, cancel := context.WithDeadline(ctx, t.Call.Deadline.Add(-t.reserve()))
	defer cancel()
	ref := refs.To(apiclient.Jobs, job.Namespace, job.Name)
	t.Call.Emit(kubegone.EventJob, ref, "running "+ref.String())
	run := rand.String(16)
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, wellknown.CleanupJobRunAnnotation, run)
	for {
		object, err := t.startJob(working, job)
		if err != nil {
			t.Call.Add(t.notCreated(ctx, ref, apiclient.Jobs, err))
			return false
		}
		joined := object.Annotations[wellknown.CleanupJobRunAnnotation] != run
		if joined {
			t.markShared(working, object)
			t.Call.Emit(kubegone.EventJob, ref, "waiting for "+ref.String()+", which another run started")
		}
		completed := waiter.Job(working, t.Call, object)
		if completed {
			t.Call.Emit(kubegone.EventJob, ref, ref.String()+" has completed")
		}
		vanished := t.leaveJob(ctx, object, joined)
		if completed || !joined || !vanished || working.Err() != nil {
			return completed
		}
		// Its creator did not know that it was shared. The row is dropped for the next Job's.
		t.Call.Drop(object.ID)
	}
}

// startJob creates the Job, or joins the same one if that is under way. Any other
// Job that kubegone created under the name is replaced once it has ended.
func (t *teardown) startJob(ctx context.Context, job *batchv1.Job) (*apiclient.Object, error) {
	write := apiclient.Write{Resource: apiclient.Jobs, Namespace: job.Namespace, Strict: true}
	inUse := false
	for pauses := apiclient.Backoff(); ; {
		created, err := apiclient.Create(ctx, t.Call.Session, write, job)
		if err == nil {
			return apiclient.NewObject(apiclient.Jobs, created.ObjectMeta), nil
		}
		var existing *batchv1.Job
		taken := err
		if apiclient.KindOf(err) == apiclient.Exists {
			existing, err = apiclient.Get[batchv1.Job](ctx, t.Call.Session, apiclient.Jobs, job.Namespace, job.Name)
		}
		switch {
		case apiclient.KindOf(err) == apiclient.Missing:
		case err != nil && inUse && ctx.Err() != nil:
			return nil, errJobInUse
		case err != nil:
			return nil, err
		case existing.Labels[wellknown.CleanupJobLabel] == "":
			return nil, errForeignJob
		case existing.DeletionTimestamp != nil:
		case existing.Annotations[wellknown.CleanupJobRunAnnotation] == job.Annotations[wellknown.CleanupJobRunAnnotation]:
			return apiclient.NewObject(apiclient.Jobs, existing.ObjectMeta), nil // the answer to its creation was lost
		case !t.underWay(ctx, existing):
			if t.awaitNotice(ctx, existing) {
				err = t.removeJob(ctx, apiclient.NewObject(apiclient.Jobs, existing.ObjectMeta))
			}
			if err != nil {
				return nil, err
			}
			inUse = false
		case existing.Labels[wellknown.CleanupJobLabel] == job.Labels[wellknown.CleanupJobLabel]:
			return apiclient.NewObject(apiclient.Jobs, existing.ObjectMeta), nil
		case !inUse:
			inUse = true
			t.Call.Emit(kubegone.EventJob, refs.To(apiclient.Jobs, job.Namespace, job.Name), "waiting, since "+errJobInUse.Error())
		}
		if apiclient.Sleep(ctx, pauses.NextBackOff()) {
			continue
		}
		if inUse {
			return nil, errJobInUse
		}
		return nil, taken
	}
}

// underWay reports whether a Job has not ended, and is running or may yet start.
func (t *teardown) underWay(ctx context.Context, job *batchv1.Job) bool {
	if !diagnose.JobEnd(job).IsZero() {
		return false
	}
	if ptr.Deref(job.Status.Ready, 0) > 0 {
		return true
	}
	t.Call.View.Expire()
	return !diagnose.NeedsAction([]kubegone.Blocker{diagnose.New(t.Call.View, nil).Job(ctx, job)})
}

// markShared asks the Job's creator not to remove it at once. A caller who may
// not patch it runs the Job again if it goes too soon.
func (t *teardown) markShared(ctx context.Context, job *apiclient.Object) {
	_, _ = t.Call.Session.Annotate(ctx, job, wellknown.FieldManager, wellknown.CleanupJobSharedAnnotation, ptr.To("true"))
}

// leaveJob removes a Job that this run has stopped waiting for, unless another
// run may still be waiting. It reports whether the Job had gone already.
func (t *teardown) leaveJob(ctx context.Context, job *apiclient.Object, joined bool) (vanished bool) {
	// An aborted call removes its Job too, and still returns by its deadline.
	removalContext := func() (context.Context, context.CancelFunc) {
		return context.WithTimeout(context.WithoutCancel(ctx), min(jobRemovalTime, time.Until(t.Call.Deadline)))
	}
	removing, cancel := removalContext()
	defer cancel()
	reading, cancel := context.WithTimeout(removing, t.reserve()/2)
	defer cancel()
	current, err := apiclient.Get[batchv1.Job](reading, t.Call.Session, apiclient.Jobs, job.Namespace, job.Name)
	switch {
	case apiclient.KindOf(err) == apiclient.Missing, err == nil && current.UID != job.UID:
		return true
	case err != nil && joined:
		return false
	case err != nil:
	case joined || current.Annotations[wellknown.CleanupJobSharedAnnotation] != "":
		// What is left is removed by the other run, the next run, or its TTL.
		timeToSpare := time.Until(t.Call.Deadline) > 5*noticeTime
		if diagnose.JobEnd(current).IsZero() || !timeToSpare || !t.awaitNotice(ctx, current) {
			return false
		}
		removing, cancel = removalContext()
		defer cancel()
	}
	if err := t.removeJob(removing, job); err != nil {
		t.Call.Emit(kubegone.EventWarning, refs.Of(job), refs.Of(job).String()+" could not be removed, and the next run will deal with it: "+err.Error())
	}
	return false
}

// awaitNotice waits until other runs have had time to see that a Job has ended.
// It reports whether ctx is still live.
func (t *teardown) awaitNotice(ctx context.Context, job *batchv1.Job) bool {
	end := diagnose.JobEnd(job)
	if end.IsZero() {
		return ctx.Err() == nil
	}
	return apiclient.Sleep(ctx, min(noticeTime, end.Add(noticeTime).Sub(t.Call.Session.Now())))
}

// removeJob deletes a Job with its pods, which a Job's default policy would orphan.
func (t *teardown) removeJob(ctx context.Context, job *apiclient.Object) error {
	result, err := t.Call.Session.Delete(ctx, job, apiclient.Deletion{Policy: metav1.DeletePropagationBackground})
	if result.Sent {
		t.Call.DeleteSent(job.ID)
	}
	return err
}
