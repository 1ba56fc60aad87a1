package delete

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/jobs"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/plan"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file does what comes before and after the objects: cleanup Jobs, and a Helm release's
// lock and hooks.

// uninstalls returns the releases that have not been refused.
func (d *deletion) uninstalls() []*affected.Uninstall {
	return lists.Where(d.set.Uninstalls(), func(u *affected.Uninstall) bool {
		return d.set.Item(u.Latest().ID) != nil && d.attempts[u.Latest().ID] != failed
	})
}

func hooksOf(u *affected.Uninstall, hooks []helm.Hook) jobs.Sequence {
	return jobs.Sequence{Namespace: u.Namespace, Release: u.ID, Hooks: hooks}
}

// showPlan completes the rows of a dry run. A post-delete hook has the stage that it comes before.
func (d *deletion) showPlan(ctx context.Context) {
	d.runner.Plan(ctx, d.cleanup, 0)
	for _, u := range d.uninstalls() {
		d.runner.Plan(ctx, hooksOf(u, u.PreDelete), 0)
		d.runner.Plan(ctx, hooksOf(u, u.PostDelete), d.schedule.stageOfStep[u.Records[0].ID])
		if d.opts.NoHooks {
			d.runner.PlanRemoveFailed(ctx, hooksOf(u, u.Revision.PreDelete))
			d.runner.PlanRemoveFailed(ctx, hooksOf(u, u.Revision.PostDelete))
		}
	}
	// A plan shows what it lets go, even without the check that would warn of it.
	d.op.Report(operation.AsHints(d.set.VolumeWarnings(ctx))...)
	d.op.Planned(d.set.PlanFor())
}

// cleanUp runs the cleanup Jobs, locks each release and runs its pre-delete hooks. It halts if
// any of that fails.
func (d *deletion) cleanUp(ctx context.Context) {
	d.halted = d.halted || !d.runner.Run(ctx, d.cleanup)
	if !d.halted && len(d.cleanup.Hooks) > 0 {
		for _, key := range d.cleanupKeys() {
			d.op.Reader.Memory().Add(key, nil, time.Hour)
		}
	}
	// Preflight has let some refusals pass for any release's hooks, even if those are then not run.
	hasJobs := len(d.cleanup.Hooks) > 0 || slices.ContainsFunc(d.set.Uninstalls(), func(u *affected.Uninstall) bool { return len(u.PreDelete) > 0 })
	for _, u := range d.uninstalls() {
		d.halted = d.halted || !d.lock(ctx, u) || !d.runner.Run(ctx, hooksOf(u, u.PreDelete))
		if d.opts.NoHooks && !d.halted {
			d.halted = !d.runner.RemoveFailed(ctx, hooksOf(u, u.Revision.PreDelete)) || !d.runner.RemoveFailed(ctx, hooksOf(u, u.Revision.PostDelete))
		}
		if !d.halted && len(u.PreDelete) > 0 {
			d.hooksDone[u], u.PreDelete = d.op.Reader.Now(), nil
		}
	}
	if hasJobs && !d.halted {
		d.checkAfterJobs(ctx)
	}
}

// noteHooks tells the next run when each release's pre-delete hooks completed, or takes that back. The note is due when something
// is to be deleted, since until then they can be repeated, so that a backup has the latest data. If the caller may not patch the record, they are.
func (d *deletion) noteHooks(ctx context.Context, isDue bool) {
	if d.hooksNoted == isDue {
		return
	}
	d.hooksNoted = isDue
	for u, done := range d.hooksDone {
		var note *string
		if isDue {
			note = ptr.To(done.UTC().Format(time.RFC3339))
		}
		_, err := d.writer.Annotate(ctx, u.Latest(), wellknown.FieldManager, wellknown.PreDeleteDoneAnnotation, note)
		d.op.View.RecordUnseen(ctx, "patch", u.Latest().Resource, u.Latest().Namespace, err)
	}
}

// forJobObjects returns a deletion of what was created for the call's Jobs, under the same plan and checks.
func (c call) forJobObjects(op *operation.Call) jobs.Deletion {
	opts := Options{IgnoreKeep: true, Checks: c.opts.Checks, Concurrency: c.opts.Concurrency, FailFast: c.opts.FailFast, Logs: c.opts.Logs} // spares knows the markers
	if plan := c.opts.Plan; plan != nil {
		opts.Plan = &kubegone.Result{SchemaVersion: plan.SchemaVersion, Status: kubegone.StatusDone, DryRun: true, Objects: plan.Objects, Findings: plan.Findings}
	}
	opts.Progress = func(_ context.Context, event kubegone.Event) {
		if event.Type == kubegone.EventBlocked {
			op.Emit(event.Type, event.Object, event.Message)
		}
	}
	return func(ctx context.Context, objects []*apiclient.Object, spares func(*apiclient.Object) string) *kubegone.Result {
		targets := lists.Map(objects, func(object *apiclient.Object) kubegone.Target { return refs.Of(object).Target() })
		result, _ := call{client: c.client, targets: targets, opts: opts, waits: true, spares: spares}.run(ctx) // its rows say how it ended
		return result
	}
}

// lock gives a release the status with which Helm refuses to upgrade it, and reports whether it
// is still the release that was read. A caller who may not patch the record goes on without.
func (d *deletion) lock(ctx context.Context, u *affected.Uninstall) bool {
	record := u.Latest()
	if u.Revision.Status == helm.Uninstalling || u.Revision.Status == helm.Uninstalled {
		return true
	}
	data, err := inventory.ReadRecord(ctx, d.op.Reader, record)
	if err == nil {
		data, err = helm.BeginUninstall(data, d.op.Reader.Now())
	}
	if err == nil {
		field := "data"
		if record.Is(apiclient.Secrets) {
			field = "stringData"
		}
		write := apiclient.At(record)
		write.Manager = wellknown.FieldManager
		_, err = d.writer.Patch(ctx, write, types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"uid":%q,"labels":{"status":%q},"annotations":{%q:"%t",%q:%q}},%q:{%q:%q}}`,
			record.UID, helm.Uninstalling, wellknown.ObjectsAnnotatedAnnotation, u.Annotates, wellknown.EarlierStatusAnnotation, u.Revision.Status, field, helm.DataKey, data))
	}
	switch kind := apiclient.KindOf(err); {
	case err == nil:
		d.op.Changed()
	case kind == apiclient.Missing, kind.Refusal():
		d.op.View.RecordUnseen(ctx, "patch", record.Resource, record.Namespace, err)
	default:
		d.op.Doubt(refs.Of(record), err)
		return false
	}
	return d.set.HasNoNewRecord(ctx, u.Release)
}

// recordTakers returns the items whose deletion takes any of a release's records.
func (d *deletion) recordTakers(u *affected.Uninstall) (items []*affected.Item) {
	for _, record := range u.Records {
		if item := d.set.Item(record.ID); item != nil {
			items = append(items, d.set.Ancestors(item)...)
		}
	}
	return items
}

// releaseEndedBy returns a release whose records some steps would begin to delete, or nil.
func (d *deletion) releaseEndedBy(steps []*plan.Step) *affected.Uninstall {
	for _, u := range lists.Without(d.uninstalls(), d.finished.Has) {
		takers := affected.IDs(d.recordTakers(u))
		if slices.ContainsFunc(steps, func(step *plan.Step) bool { return slices.Contains(takers, step.ID) }) {
			return u
		}
	}
	return nil
}

// finishRelease runs the post-delete hooks of a release whose objects have gone. Its records
// stay if those fail, or if any of it has come back.
func (d *deletion) finishRelease(ctx context.Context, u *affected.Uninstall) {
	d.finished.Insert(u)
	d.noteHooks(ctx, true)
	isOver := func() bool { return d.staysGone(ctx, u.Matches) && d.set.HasNoNewRecord(ctx, u.Release) }
	finished := isOver()
	if finished && len(u.PostDelete) > 0 {
		finished = d.runner.Run(ctx, hooksOf(u, u.PostDelete)) && isOver() // hooks take time
	}
	if !finished {
		for _, item := range d.recordTakers(u) {
			d.attempts[item.ID] = cmp.Or(d.attempts[item.ID], failed)
		}
	}
}
