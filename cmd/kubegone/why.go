package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/explain"
)

func (a *app) whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why " + targetUsage,
		Short: "Explain why objects are still present",
		Long: `Explain why objects are still present, down to the thing that has to change.
Nothing is changed. The exit code is 4 if anything is present, and 0 if not.`,
		Example: `
  # A namespace has been Terminating since yesterday
  kubegone why namespace shop

  # The same answer for a program
  kubegone why pvc/data -n shop -o json`,
	}
	var (
		chosen  targetFlags
		options explain.Options
	)
	a.bindTargets(cmd, &chosen)
	chosen.bindSelection(cmd)
	bindDependents(cmd, &options.Dependents)
	bindLogs(cmd, &options.Logs)

	return a.reporting(cmd, func(ctx context.Context, args []string) (*kubegone.Result, error) {
		cluster, targets, err := a.resolve(ctx, &chosen, args)
		if err != nil {
			return nil, err
		}
		options.Progress = a.progress.event
		return explain.Why(ctx, cluster.client, targets, options)
	})
}
