package wait

import (
	"context"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/inventory"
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
	// Progress, if set, receives the call's events.
	Progress kubegone.Progress
}

// Gone waits until the objects that targets mean at its start no longer exist,
// nor what they contain or own. A successor of the same name is not waited for.
//
// It fails with [*kubegone.StillPresentError], which says why, or with
// [*kubegone.UnverifiedError] if the cluster could not be read.
func Gone(ctx context.Context, client *kubegone.Client, targets []kubegone.Target, opts Options) (*kubegone.Result, error) {
	return operation.Run(ctx, client, operation.Options{Timeout: opts.Timeout, Progress: opts.Progress}, func(ctx context.Context, c *operation.Call) error {
		intent := inventory.Intent{Purpose: inventory.Waiting, Dependents: opts.Dependents}
		set, err := inventory.Build(ctx, c, targets, intent)
		if err != nil || len(set.Items) == 0 {
			return err
		}
		w := waiter.Start(ctx, c, opts.FailFast)
		defer w.Close()
		c.Emit(kubegone.EventStage, kubegone.Ref{}, "waiting for "+text.Count(len(set.Items), "object"))
		for {
			w.Expect(set)
			for _, item := range set.Items {
				w.Follow(item.ID, nil)
			}
			if w.Pending() == 0 || !w.Wait(ctx) {
				return nil // the rows say how it ended
			}
			// An owner may have had more children before it went.
			set = inventory.Rebuild(ctx, c, set, intent, w.IsGone)
		}
	})
}
