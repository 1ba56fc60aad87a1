package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/wait"
)

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait " + targetUsage,
		Short: "Wait until objects are gone, or a Job has completed",
		Long: `Wait until objects and their dependents are gone, or until a Job has completed.
Nothing is changed. What remains at the deadline is explained, and a Job that has
failed or cannot start ends the wait at once.`,
		Example: `
  # Wait for a deletion that something else started
  kubegone wait namespace/shop --timeout 2m

  # Wait for a Job
  kubegone wait job/wipe -n shop --for=complete`,
	}
	var (
		chosen   targetFlags
		options  wait.Options
		complete bool
	)
	a.bindTargets(cmd, &chosen)
	chosen.bindSelection(cmd)
	bindDependents(cmd, &options.Dependents)
	bindLogs(cmd, &options.Logs)
	bindChoice(cmd, &complete, "for", "", "what to wait for",
		option[bool]{word: "delete", value: false},
		option[bool]{word: "complete", value: true},
		option[bool]{word: "condition=complete", value: true, legacy: true})
	cmd.Flags().BoolVar(&options.FailFast, "fail-fast", false, "stop as soon as everything that remains needs someone to act")

	return a.reporting(cmd, func(ctx context.Context, args []string) (*kubegone.Result, error) {
		cluster, targets, err := a.resolve(ctx, &chosen, args)
		if err != nil {
			return nil, err
		}
		options.Progress = a.progress.event
		if !complete {
			return wait.Gone(ctx, cluster.client, targets, options)
		}
		if len(targets) != 1 {
			return nil, invalid("--for=complete takes one Job, and %d targets were given", len(targets))
		}
		return wait.Job(ctx, cluster.client, targets[0], options)
	})
}
