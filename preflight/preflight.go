// Package preflight says what would go wrong if objects were deleted, or run,
// now. It changes nothing: besides reads it makes only dry runs and access
// reviews.
//
// Package delete runs the same checks before it deletes anything.
package preflight

import (
	"context"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/resolve"
)

// Options describe the deletion to be judged. They mean what they do in package
// delete, and the zero value is the safe default.
type Options struct {
	// Timeout bounds the call, as does the context's deadline; with neither, the
	// limit is [kubegone.DefaultTimeout]. It is also taken for the time that the
	// deletion will have.
	Timeout         time.Duration
	Propagation     kubegone.Propagation
	GracePeriod     *time.Duration
	Dependents      kubegone.Dependents
	IgnoreKeep      bool
	DeleteInstances bool
	NoHooks         bool

	// Checks chooses the checks; the default is all the built-in ones.
	Checks Checks
	// Strict refuses on warnings too.
	Strict bool
	// Progress, if set, receives the call's events.
	Progress kubegone.Progress
}

// Run judges the deletion of targets. The result has the findings, and a row for
// everything that would be destroyed.
//
// It fails with [*kubegone.RefusedError] if the deletion would be refused, and
// with [*kubegone.UnverifiedError] if the server cannot be reached, which takes
// seconds, or if the call ends before its checks do.
func Run(ctx context.Context, client *kubegone.Client, targets []kubegone.Target, opts Options) (*kubegone.Result, error) {
	frame := operation.Options{Timeout: opts.Timeout, DryRun: true, Progress: opts.Progress}
	return operation.Run(ctx, client, frame, func(ctx context.Context, c *operation.Call) error {
		if err := opts.Checks.Validate(); err != nil {
			return err
		}
		if reached, err := resolve.Reach(ctx, c, targets); !reached {
			return err
		}
		set, err := affected.ToDelete(ctx, c, targets, affected.Intent{
			Propagation: opts.Propagation, GracePeriod: opts.GracePeriod, Dependents: opts.Dependents, NoHooks: opts.NoHooks,
			IgnoreKeep: opts.IgnoreKeep, DeleteInstances: opts.DeleteInstances, AcceptGaps: slices.Contains(opts.Checks.Skip, "keep"),
		})
		if err != nil {
			return err
		}
		err = set.Judge(set.BeforeHooks(slices.Concat(set.Violations(ctx), opts.Checks.Run(ctx, (*Set)(set)))), opts.Strict)
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil && !c.Unverified() { // checks that were cut short are no pass
			for _, target := range set.Targets() {
				c.Doubt(target.Ref(), err)
			}
		}
		c.Planned(set.PlanFor())
		return nil
	})
}
