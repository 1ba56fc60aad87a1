package wait

import (
	"context"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/internal/waiter"
)

// Job waits until one named Job has completed.
//
// It fails with [*kubegone.JobFailedError] as soon as the Job has failed or
// clearly cannot start, if it does not exist or vanishes, and if it is still
// running at the deadline. Its other errors are those of [Gone].
func Job(ctx context.Context, client *kubegone.Client, job kubegone.Target, opts Options) (*kubegone.Result, error) {
	return operation.Run(ctx, client, operation.Options{Timeout: opts.Timeout, Logs: opts.Logs, Progress: opts.Progress}, func(ctx context.Context, c *operation.Call) error {
		if job.Filter != nil {
			return operation.Invalid("the Job to wait for cannot have a filter")
		}
		if job.Name == "" {
			return operation.Invalid("the Job to wait for has no name")
		}
		items, err := resolve.Objects(ctx, c, []kubegone.Target{job}, false)
		if err != nil {
			return err
		}
		item := items[0]
		row := kubegone.Row{Object: item.Ref, Role: kubegone.RoleJob, Outcome: kubegone.OutcomeFailed, Err: item.Err}
		isJob := len(items) == 1 && item.Resource != nil && item.Resource.Is(apiclient.Jobs)
		mayBeJob := isJob || item.Resource == nil
		switch {
		case item.Err != nil && mayBeJob:
			row.Outcome, row.Blockers = kubegone.OutcomeUnverified, []kubegone.Blocker{diagnose.Failure(item.Ref, item.Err, c.Reader.Server())}
			if apiclient.KindOf(item.Err) == apiclient.Forbidden {
				row.Outcome = kubegone.OutcomeRefused
			}
		case !isJob:
			return operation.Invalid("%s is not a Job, and only a Job can complete", item.Ref)
		case item.Object == nil:
			row.Blockers = []kubegone.Blocker{waiter.JobMissing(item.Ref, "does not exist")}
		default:
			c.Emit(kubegone.EventJob, item.Ref, "waiting for "+item.Ref.String()+" to complete")
			waiter.Job(ctx, c, item.Object)
			return nil
		}
		c.Add(row)
		return nil
	})
}
