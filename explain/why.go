// Package explain says why objects are still present, down to the thing to fix.
// It changes nothing: besides reads it makes only dry runs and access reviews.
package explain

import (
	"context"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/resolve"
)

// Options are the choices of an explanation. The zero value is the safe default.
type Options struct {
	// Timeout bounds the whole call, as does the context's deadline. With neither,
	// the limit is [kubegone.DefaultTimeout].
	Timeout time.Duration
	// Dependents says where to look for what an absent target left behind.
	Dependents kubegone.Dependents
	// Logs lets an explanation quote the log of a controller or a Job. What looks like a
	// credential is masked, but a log can hold anything.
	Logs bool
	// Progress, if set, receives the call's events.
	Progress kubegone.Progress
}

// Why looks once at targets, whoever deleted them, and gives each one that is
// present a chain of causes. What a target that is already gone has left behind
// is explained too: an owner's dependents, and the contents of a namespace that
// was forced away.
//
// It returns nil if nothing is present, and otherwise
// [*kubegone.StillPresentError], or [*kubegone.UnverifiedError] if the cluster
// could not be read. Narrow permissions make the chains shorter, and are listed in the
// result's Unseen.
func Why(ctx context.Context, client *kubegone.Client, targets []kubegone.Target, opts Options) (*kubegone.Result, error) {
	return operation.Run(ctx, client, operation.Options{Timeout: opts.Timeout, Logs: opts.Logs, Progress: opts.Progress}, func(ctx context.Context, c *operation.Call) error {
		if reached, err := resolve.Reach(ctx, c, targets); !reached {
			return err
		}
		set, err := affected.ToExplain(ctx, c, targets, opts.Dependents)
		if err != nil {
			return err
		}
		parallel.Each(parallel.Default, lists.Where(set.Items(), set.Awaits), func(item *affected.Item) {
			c.Stop(item.ID, kubegone.OutcomeStillPresent, nil, set.Explainer().Explain(ctx, item.Object)...)
		})
		return nil
	})
}
