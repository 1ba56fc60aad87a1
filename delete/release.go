package delete

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/waiter"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file does what comes before and after the objects of a Helm release.

// hasHooks reports whether any release has a hook to run.
func (t *teardown) hasHooks() bool {
	return slices.ContainsFunc(t.releases, func(r *inventory.Release) bool { return len(r.PreDelete)+len(r.PostDelete) > 0 })
}

// beginReleases runs the pre-delete hooks, and reports whether they all completed.
func (t *teardown) beginReleases(ctx context.Context) bool {
	for _, release := range t.releases {
		if len(release.PreDelete) == 0 {
			continue
		}
		t.stale, t.cleanedUp = true, true
		if !t.runHooks(ctx, release.Namespace, release.PreDelete) {
			return false
		}
		// For a caller who may not patch the record, the next run repeats the hooks.
		_, err := t.Call.Session.Annotate(ctx, release.Latest, wellknown.FieldManager, wellknown.PreDeleteDoneAnnotation, ptr.To(time.Now().UTC().Format(time.RFC3339)))
		t.Call.View.RecordUnseen(ctx, "patch", release.Latest.Resource, release.Namespace, err)
	}
	return true
}

// finishReleases runs the post-delete hooks of each release whose objects have gone,
// and then deletes its records.
func (t *teardown) finishReleases(ctx context.Context) error {
	if len(t.releases) == 0 {
		return nil
	}
	rows := t.Call.Snapshot().Objects
	for _, release := range t.releases {
		remains := func(row kubegone.Row) bool {
			unfinished := !row.Outcome.Succeeded() || len(row.Blockers) > 0
			isSuccessor := row.Role == kubegone.RoleTarget && len(row.Blockers) > 0 && row.Blockers[0].Reason == kubegone.ReasonRecreated
			return unfinished && (release.Objects[refs.ID(row.Object)] || release.Objects[refs.ID(row.Parent)] || isSuccessor)
		}
		if ctx.Err() != nil || slices.ContainsFunc(rows, remains) {
			continue
		}
		if t.runHooks(ctx, release.Namespace, release.PostDelete) {
			t.deleteRecords(ctx, release.Records)
		}
	}
	return t.outOfTime(ctx)
}

// deleteRecords deletes the latest record last, so that what is left of a release is
// never an older revision of it.
func (t *teardown) deleteRecords(ctx context.Context, records []*apiclient.Object) {
	last := len(records) - 1
	if last >= 0 && t.deleteAndAwait(ctx, records[:last]) {
		t.deleteAndAwait(ctx, records[last:])
	}
}

// deleteAndAwait deletes objects that need no order, and reports whether they are gone.
func (t *teardown) deleteAndAwait(ctx context.Context, objects []*apiclient.Object) bool {
	w := waiter.Start(ctx, t.Call, t.opts.FailFast)
	defer w.Close()
	wants := make([]waiter.Want, len(objects))
	for i, object := range objects {
		wants[i] = waiter.Want{Object: object}
	}
	w.Tracker.Expect(wants)
	parallel.Each(parallel.Default, objects, func(object *apiclient.Object) {
		result := apiclient.DeleteResult{Object: object}
		var err error
		if !object.Terminating() {
			result, err = t.Call.Session.Delete(ctx, object, apiclient.Deletion{Policy: metav1.DeletePropagationBackground})
		}
		if result.Sent {
			t.Call.DeleteSent(object.ID)
		}
		switch {
		case result.Successor:
			w.End(object.ID, waiter.Replaced)
		case result.Gone:
			w.End(object.ID, waiter.Gone)
		case err != nil && apiclient.KindOf(err).Refusal() && !result.Sent:
			t.Call.Stop(object.ID, kubegone.OutcomeRefused, err, t.Explainer.Refused(ctx, refs.Of(object), object.Resource, err, "its deletion"))
		case err != nil:
			t.Call.Stop(object.ID, kubegone.OutcomeUnverified, err, diagnose.Failure(refs.Of(object), err, t.Call.Session.Server()))
		case t.waits:
			w.Follow(object.ID, result.Object)
		default:
			t.Call.Request(object.ID, nil)
		}
	})
	return w.Wait(ctx) && !slices.ContainsFunc(objects, func(object *apiclient.Object) bool { return !w.IsGone(object.ID) })
}
