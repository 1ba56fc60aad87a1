package delete

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/podcheck"
	"github.com/kubegone/kubegone/internal/wellknown"
)

const (
	// jobTTL lets a finished Job be seen, and removes it if its run was killed.
	jobTTL int32 = 300
	// jobRemovalTime is the most time that is kept back for removing a Job.
	jobRemovalTime = time.Second
)

// checkJobs preflights the cleanup Jobs, and keeps those that are to run. Checked
// is false if the server gave no answer about one, which its row then says.
func (t *teardown) checkJobs(ctx context.Context) (findings []kubegone.Finding, checked bool, err error) {
	if len(t.opts.CleanupJobs) == 0 || len(t.Targets()) == 0 {
		return nil, true, nil
	}
	objects := make([]runtime.Object, len(t.opts.CleanupJobs))
	for i, job := range t.opts.CleanupJobs {
		objects[i] = t.ours(job)
	}
	workloads, err := podcheck.Check(ctx, t.Call, append(objects, t.opts.CleanupObjects...), t.opts.CleanupJobs[0].Namespace, nil)
	allGoing := !slices.ContainsFunc(t.Targets(), func(m *inventory.Item) bool { return !m.Terminating() })
	for i, w := range workloads {
		switch {
		case w.Err != nil:
			t.Call.Add(t.notCreated(ctx, w.Ref, cmp.Or(w.Resource, apiclient.Jobs), w.Err))
			return findings, false, nil
		case allGoing && len(w.Findings) > 0 && (w.Findings[0].Reason == kubegone.ReasonNamespaceTerminating || w.Findings[0].Reason == kubegone.ReasonNamespaceMissing):
			// An earlier run got as far as deleting the Job's own namespace.
			w.Findings[0].Severity = kubegone.SeverityWarning
			w.Findings[0].Message += ", so " + w.Ref.String() + " is skipped; the targets are already being deleted"
		case w.Barred != nil:
			finding := operation.Finding(kubegone.SeverityBlocking, diagnose.Failure(w.Ref, w.Barred, ""))
			finding.Check = "rights"
			findings = append(findings, finding)
		case i < len(t.opts.CleanupJobs):
			t.jobs = append(t.jobs, t.opts.CleanupJobs[i])
			findings = append(findings, t.droppedFields(ctx, t.ours(t.opts.CleanupJobs[i]))...)
		}
		findings = append(findings, w.Findings...)
	}
	return findings, true, err
}

func (t *teardown) plannedJobs() []kubegone.Row {
	rows := make([]kubegone.Row, len(t.jobs))
	for i, job := range t.jobs {
		rows[i] = kubegone.Row{Object: refs.To(apiclient.Jobs, job.Namespace, job.Name), Role: kubegone.RoleJob, Outcome: kubegone.OutcomePlanned}
	}
	return append(rows, t.plannedHooks()...)
}

// cleanUp runs the cleanup Jobs and the pre-delete hooks, and reports whether the
// deletion may go ahead.
func (t *teardown) cleanUp(ctx context.Context) (bool, error) {
	// They may destroy as much as a DELETE, so they too follow a fresh check.
	if t.stale && (len(t.jobs) > 0 || t.hasHooks()) {
		before := t.Targets()
		t.rebuild(ctx)
		t.reconsiderJobs(ctx, before)
	}
	if !t.halted && t.runJobs(ctx) && t.beginReleases(ctx) {
		return true, nil
	}
	return false, t.outOfTime(ctx)
}

// reconsiderJobs runs no cleanup Job once the targets have gone, and halts if one has a
// successor, whose data the Job might touch.
func (t *teardown) reconsiderJobs(ctx context.Context, targets []*inventory.Item) {
	if len(t.jobs) == 0 {
		return
	}
	gone := lists.Where(targets, func(target *inventory.Item) bool { return t.Item(target.ID) == nil })
	for _, successor := range t.successors(ctx, gone) {
		t.halted = true
		for _, target := range t.Targets() {
			t.Call.HoldBack(target.ID, kubegone.OutcomeHeldBack, diagnose.Recreated(t.Call.View.Catalog(), successor))
		}
	}
	if len(t.Targets()) == 0 {
		t.jobs = nil
	}
}

// outOfTime ends a call that has nothing left but the time to remove a Job.
func (t *teardown) outOfTime(ctx context.Context) error {
	if ctx.Err() == nil && time.Until(t.Call.Deadline) <= t.reserve() {
		return operation.ErrOutOfTime
	}
	return nil
}

// runJobs reports whether every cleanup Job completed.
func (t *teardown) runJobs(ctx context.Context) bool {
	if len(t.jobs) == 0 {
		return true
	}
	t.stale, t.cleanedUp = true, true
	placed, ready := t.placeCleanupObjects(ctx)
	defer t.removeCleanupObjects(ctx, placed)
	for _, job := range t.jobs {
		ready = ready && t.runJob(ctx, t.ours(job))
	}
	return ready
}

func (t *teardown) reserve() time.Duration { return min(jobRemovalTime, t.Call.Limit/10) }

// ours returns the Job as it is created: labelled, so that a later run knows it,
// and limited, so that it ends and goes even if this run is killed.
func (t *teardown) ours(given *batchv1.Job) *batchv1.Job {
	spec, _ := json.Marshal(given.Spec) // an API type always encodes
	digest := sha256.Sum256(spec)
	job := given.DeepCopy()
	job.TypeMeta = metav1.TypeMeta{APIVersion: batchv1.SchemeGroupVersion.String(), Kind: apiclient.Jobs.Kind}
	delete(job.Annotations, wellknown.CleanupJobSharedAnnotation)
	job.UID, job.ResourceVersion, job.Status = "", "", batchv1.JobStatus{}
	metav1.SetMetaDataLabel(&job.ObjectMeta, wellknown.CleanupJobLabel, hex.EncodeToString(digest[:10]))
	job.Spec.TTLSecondsAfterFinished = ptr.To(max(jobTTL, ptr.Deref(job.Spec.TTLSecondsAfterFinished, 0)))
	if job.Spec.ActiveDeadlineSeconds == nil {
		job.Spec.ActiveDeadlineSeconds = ptr.To(int64(t.Call.Limit.Seconds()) + int64(jobTTL))
	}
	// The pod is removed with the Job, so its last log lines have to be in its status.
	for _, containers := range [][]corev1.Container{job.Spec.Template.Spec.InitContainers, job.Spec.Template.Spec.Containers} {
		for i := range containers {
			containers[i].TerminationMessagePolicy = cmp.Or(containers[i].TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
		}
	}
	return job
}

// notCreated returns the row of a Job, a hook or a cleanup object that could not be created.
func (t *teardown) notCreated(ctx context.Context, ref kubegone.Ref, resource *apiclient.Resource, err error) kubegone.Row {
	row := kubegone.Row{Object: ref, Role: kubegone.RoleJob, Outcome: kubegone.OutcomeFailed, Err: err}
	b := t.Explainer.Refused(ctx, ref, resource, err, "its creation")
	switch kind := apiclient.KindOf(err); {
	case errors.Is(err, errForeignJob), kind == apiclient.Exists:
		b = kubegone.Blocker{
			Reason: kubegone.ReasonJobFailed, Object: ref, Message: "cannot be created: " + err.Error(), Outlook: kubegone.OutlookNeedsAction,
			Remedy: remedy.Describe("Give the cleanup Job another name, or delete the one that has it.", ref),
		}
	case errors.Is(err, errForeignHook), errors.Is(err, errHookLingers):
		b = kubegone.Blocker{
			Reason: kubegone.ReasonJobFailed, Object: ref, Message: "cannot be created: " + err.Error(), Outlook: kubegone.OutlookNeedsAction,
			Remedy: remedy.Describe("Run again when the object that has the name is gone.", ref),
		}
	case errors.Is(err, errJobInUse):
		b = kubegone.Blocker{
			Reason: kubegone.ReasonJobPending, Object: ref, Message: "cannot be created yet: " + err.Error(), Outlook: kubegone.OutlookUnknown,
			Remedy: remedy.Describe("Run again when that Job has ended. If no run is waiting for it any more, delete it.", ref),
		}
	case !kind.Refusal():
		row.Outcome = kubegone.OutcomeUnverified
	}
	row.Blockers = []kubegone.Blocker{b}
	return row
}
