package delete

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/preflight"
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
	return operation.Run(ctx, client, opts.frame(), func(ctx context.Context, c *operation.Call) error {
		t, err := prepare(ctx, c, targets, opts, opts.intent())
		if t == nil {
			return err
		}
		defer t.waiter.Close()
		t.waits = true
		if ready, err := t.cleanUp(ctx); !ready {
			return err
		}
		t.finish(ctx)
		return t.finishReleases(ctx)
	})
}

// Request deletes targets like [Objects], but never waits: it is for reconcile
// loops. Objects that remain are no error; the result's Done method says whether
// all are gone, and until it does, call again. Each call sends as many stages as
// it can without waiting, and the rows of later ones are held back.
//
// With no Timeout it takes at most 10 seconds, and fails promptly if the server
// answers with errors. With one, it retries them until the time is up. While the
// targets stay as the client's last such request left them, it usually only reads them.
//
// For named targets it needs only permission to get and delete them. It looks
// for dependents only to check them. It does not predict stalls unless it is strict, or take the options
// that are about waiting: CleanupJobs, FailFast and Nudge. A Helm release with
// delete hooks needs NoHooks.
func Request(ctx context.Context, client *kubegone.Client, targets []kubegone.Target, opts Options) (*kubegone.Result, error) {
	frame := opts.frame()
	frame.Timeout, frame.Prompt = cmp.Or(opts.Timeout, 10*time.Second), opts.Timeout == 0
	return operation.Run(ctx, client, frame, func(ctx context.Context, c *operation.Call) error {
		if len(opts.CleanupJobs) > 0 || opts.FailFast || opts.Nudge || opts.Dependents == kubegone.DependentsAll {
			return operation.Invalid("cleanup Jobs, failing fast, nudging and dependents are all about waiting, and this deletion does not wait")
		}
		key, repeatable := keyOf(client, targets, opts)
		if repeatable && atStandstill(ctx, c, key, targets) {
			return operation.ErrPending
		}
		intent := opts.intent()
		intent.Dependents, intent.NoPredictions = kubegone.DependentsNone, !opts.Strict
		t, err := prepare(ctx, c, targets, opts, intent)
		if t == nil {
			return err
		}
		defer t.waiter.Close()
		if t.hasHooks() {
			return operation.Invalid("the Helm release has delete hooks, and this deletion does not wait; wait for it, or go without the hooks")
		}
		err = t.request(ctx)
		if repeatable && errors.Is(err, operation.ErrPending) {
			t.rememberStandstill(key)
		}
		return cmp.Or(err, t.finishReleases(ctx))
	})
}

// prepare does all that comes before the first change: resolve, preflight, plan
// and confirm. It returns nil if the call is to go no further.
func prepare(ctx context.Context, c *operation.Call, targets []kubegone.Target, opts Options, intent inventory.Intent) (*teardown, error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	found, err := inventory.Build(ctx, c, targets, intent)
	if err != nil {
		return nil, err
	}
	set := inventory.Propose(c, found, intent)
	t := newTeardown(ctx, set, opts)

	findings := opts.Checks.Run(ctx, t.checked())
	jobFindings, checked, err := t.checkJobs(ctx)
	if err != nil || !checked {
		return nil, err
	}
	if err := t.judge(ctx, slices.Concat(findings, jobFindings)); err != nil {
		return nil, err
	}
	// What could not be read may need any of the rest.
	if set.Unchecked || set.Call.Unverified() && !set.Unordered || len(set.Items)+len(set.Releases) == 0 {
		return nil, nil // the rows say how it ended
	}

	t.plan(ctx)
	if opts.DryRun != DryRunNone {
		for _, row := range t.plannedJobs() {
			c.Add(row)
		}
		c.Planned()
		return nil, nil // as above
	}
	if err := t.confirm(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *teardown) checked() *preflight.Set { return (*preflight.Set)(inventory.Seal(t.Proposal)) }

func (t *teardown) confirm(ctx context.Context) error {
	if t.opts.Confirm == nil {
		return nil
	}
	t.stale = true // a person can take a while
	return t.Call.Confirm(ctx, func(ctx context.Context, plan *kubegone.Result) error {
		plan.Objects = append(plan.Objects, t.plannedJobs()...)
		return t.opts.Confirm(ctx, plan)
	})
}
