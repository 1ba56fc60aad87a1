package delete

import (
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/podcheck"
)

// This file looks after the objects that cleanup Jobs bring along.

// placeCleanupObjects creates the objects that are missing, and reports whether all
// are there. It returns those that are there in any case.
func (t *teardown) placeCleanupObjects(ctx context.Context) ([]placedHook, bool) {
	var all []placedHook
	for _, object := range t.opts.CleanupObjects {
		whole, _, _ := podcheck.Convert(object) // preflight has converted it before
		placed, ok := t.place(ctx, t.opts.CleanupJobs[0].Namespace, helm.Hook{Object: whole})
		if !ok {
			return all, false
		}
		all = append(all, placed)
	}
	return all, true
}

// removeCleanupObjects deletes those that this run or an earlier one created, unless
// another run's Job still needs them.
func (t *teardown) removeCleanupObjects(ctx context.Context, placed []placedHook) {
	reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(t.reserve()/2, time.Until(t.Call.Deadline)))
	defer cancel()
	stillRuns := func(given *batchv1.Job) bool {
		job, err := apiclient.Get[batchv1.Job](reading, t.Call.Session, apiclient.Jobs, given.Namespace, given.Name)
		if err != nil {
			return apiclient.KindOf(err) != apiclient.Missing // the next run removes what is left
		}
		return job.DeletionTimestamp == nil && diagnose.JobEnd(job).IsZero()
	}
	placed = slices.DeleteFunc(placed, func(p placedHook) bool { return !p.created && helm.IsHook(&p.live.ObjectMeta) })
	if len(placed) > 0 && !slices.ContainsFunc(t.jobs, stillRuns) {
		t.removeHooks(ctx, placed)
	}
}
