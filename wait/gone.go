package wait

import (
	"context"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/waiter"
)

// Options are the choices of a wait. The zero value is the safe default.
type Options struct {
	// Timeout bounds the whole call, as does the context's deadline. With neither,
	// the limit is [kubegone.DefaultTimeout].
	Timeout time.Duration
	// Dependents says where [Gone] looks for what the targets own.
	Dependents kubegone.Dependents
	// FailFast makes [Gone] return as soon as every remaining object needs someone to act. A
	// guess, or evidence older than the delete, is not enough. [Job] always does.
	FailFast bool
	// Logs lets an explanation quote the log of a controller or a Job. What looks like a
	// credential is masked, but a log can hold anything.
	Logs bool
	// Progress, if set, receives the call's events.
	Progress kubegone.Progress
}

// Gone waits until the objects that targets mean at its start no longer exist,
// nor what they contain or own. A successor of the same name is not waited for, but
// whatever a new call would find of a Helm release is.
//
// It fails with [*kubegone.StillPresentError], which says why, with
// [*kubegone.RefusedError] if the caller may not read a target, or with
// [*kubegone.UnverifiedError] if the cluster could not be read.
func Gone(ctx context.Context, client *kubegone.Client, targets []kubegone.Target, opts Options) (*kubegone.Result, error) {
	return operation.Run(ctx, client, operation.Options{Timeout: opts.Timeout, Logs: opts.Logs, Progress: opts.Progress}, func(ctx context.Context, c *operation.Call) error {
		set, err := affected.ToAwait(ctx, c, targets, opts.Dependents)
		if err != nil {
			return err
		}
		err = set.Unreadable()
		if err != nil || len(set.Items()) == 0 {
			return err
		}
		w := waiter.Start(ctx, c, waiter.ModeOf(opts.FailFast))
		defer w.Close()
		c.Emit(kubegone.EventStage, kubegone.Ref{}, "waiting for "+text.Count(len(set.Items()), "object"))
		for len(set.Awaited()) > 0 && w.WaitOut(ctx, set, (*affected.Set).Awaited) {
			set, err = set.ReleasesNow(ctx)
			if err != nil {
				return err
			}
		}
		return nil // the rows say how it ended
	})
}
