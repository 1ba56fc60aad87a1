package delete

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/operation"
)

// Objects deletes targets and waits until they are gone, with all that they
// contain and own. What does not exist is a success.
//
// Nothing is deleted until preflight has passed for the whole set. Every DELETE
// is pinned to a UID, and an object that is already terminating is only waited
// for. Objects with finalizers go first; if one stays, what it may need is held
// back, and another call picks up from the cluster's state.
//
// A Helm release's pre-delete hooks run first. Its post-delete hooks run once its
// objects are gone, and its records go last.
//
// The error is [kubegone.ErrInvalidInput] or [*kubegone.RefusedError] if nothing
// was changed, [*kubegone.JobFailedError] if a cleanup Job or a hook did not complete,
// [*kubegone.UnverifiedError] if the cluster could not be read, and
// [*kubegone.StillPresentError] if objects were seen to remain.
func Objects(ctx context.Context, client *kubegone.Client, targets []kubegone.Target, opts Options) (*kubegone.Result, error) {
	return call{client: client, targets: targets, opts: opts, waits: true}.confirmAndRun(ctx)
}

// Request deletes targets like [Objects], but does not wait for them to go: it is for
// reconcile loops. Objects that remain are no error. The result's Done method says whether
// all are gone with their dependents, and until it does, call again. Each call sends as many
// stages as it can without waiting, and the rows of later ones are held back.
//
// With no Timeout it takes at most 10 seconds, and fails promptly if the server answers with
// errors. With one, it retries them until the time is up. If the client's rate limit leaves no
// time to search every kind, the next call goes on from there. While what remains stays as the
// client's last such request left it, a call only reads that.
//
// It does not predict stalls unless it is strict. Cleanup Jobs and Helm's hooks are waited for
// all the same, so allow them time.
func Request(ctx context.Context, client *kubegone.Client, targets []kubegone.Target, opts Options) (*kubegone.Result, error) {
	prompt := opts.Timeout == 0 && len(opts.CleanupJobs) == 0
	if prompt {
		opts.Timeout = 10 * time.Second
	}
	return call{client: client, targets: targets, opts: opts, prompt: prompt}.confirmAndRun(ctx)
}

// call is what the caller has asked for.
type call struct {
	client  *kubegone.Client
	targets []kubegone.Target
	opts    Options
	// waits is false for a request, and prompt says that its caller will soon call again.
	waits, prompt bool
	// preview says that this is the dry run which Confirm is shown.
	preview bool
	// spares, if set, returns why an object is excepted, or "".
	spares func(*apiclient.Object) string
}

func (c call) confirmAndRun(ctx context.Context) (*kubegone.Result, error) {
	if c.opts.Confirm == nil || c.opts.DryRun != DryRunNone {
		return c.run(ctx)
	}
	return operation.Confirmed(ctx, c.frame(), c.opts.Confirm, func(attempt operation.Attempt) (*kubegone.Result, error) {
		c.opts.Timeout, c.opts.Progress, c.opts.Plan = attempt.Timeout, attempt.Progress, cmp.Or(attempt.Approved, c.opts.Plan)
		c.preview = attempt.Approved == nil
		return c.run(ctx)
	})
}

// run resolves, checks, plans, deletes and waits.
func (c call) run(ctx context.Context) (*kubegone.Result, error) {
	return operation.RunChanging(ctx, c.client, c.frame(), func(ctx context.Context, op *operation.Call, writer *apiclient.Writer) error {
		err := c.opts.validate()
		if err != nil {
			return err
		}
		if c.isAtStandstill(ctx, op) {
			return operation.ErrPending
		}
		set, err := affected.ToDelete(ctx, op, c.targets, c.intent())
		if err != nil {
			return err
		}
		d := newDeletion(ctx, c, set, writer)
		defer d.end()

		err = d.preflight(ctx)
		if err != nil || d.halted {
			return cmp.Or(err, d.outcome(ctx))
		}
		d.plan(ctx)
		if c.opts.Strict && len(d.schedule.conflicts) > 0 {
			return d.set.Judge(d.schedule.conflicts, true)
		}
		d.holdBackBehindRefusals()
		if c.frame().DryRun {
			d.showPlan(ctx)
			return nil
		}
		d.cleanUp(ctx)
		d.deleteInOrder(ctx)
		d.lookBack(ctx)
		return d.outcome(ctx)
	})
}

func (c call) frame() operation.Options {
	o := c.opts
	return operation.Options{
		Timeout: o.Timeout, Strict: o.Strict, DryRun: o.DryRun != DryRunNone || c.preview, Prompt: c.prompt,
		Concurrency: o.Concurrency, Logs: o.Logs, Progress: o.Progress,
	}
}

func (c call) intent() affected.Intent {
	o := c.opts
	dryRuns := map[DryRun]affected.DryRuns{DryRunClient: affected.DryRunNone, DryRunServer: affected.DryRunAll}
	return affected.Intent{
		Propagation: o.Propagation, GracePeriod: o.GracePeriod, Dependents: o.Dependents, DryRuns: dryRuns[o.DryRun],
		IgnoreKeep: o.IgnoreKeep, DeleteInstances: o.DeleteInstances, AcceptGaps: slices.Contains(o.Checks.Skip, "keep"), Approved: o.Plan,
		NoHooks: o.NoHooks, Unordered: o.Order == OrderNone, NoPredictions: !c.waits && !o.Strict, Resumes: !c.waits, Spares: c.spares,
	}
}
