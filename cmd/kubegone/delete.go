package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/preflight"
)

type deleteFlags struct {
	targets           targetFlags
	policy            policyFlags
	options           kdelete.Options
	wait, interactive bool
	cleanupJobs       []string
	plan              string
}

func (a *app) deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete " + targetUsage,
		Short: "Delete objects, and wait until they are gone",
		Long: `Delete objects, and wait until they and their dependents are gone.

Nothing is deleted until preflight has passed for the whole set. Objects with
finalizers go before whatever their controllers may need. What remains at the
deadline is explained. It is always safe to run the command again.`,
		Example: `
  # Delete a Deployment, and wait for its pods
  kubegone delete deployment cart -n shop --timeout 2m

  # See what deleting a namespace would destroy, and in what order
  kubegone delete namespace shop --dry-run

  # Uninstall a Helm release in CI, with its hooks and records
  kubegone delete --helm-release shop -n shop --junit teardown.xml

  # Prune what an upgrade has dropped
  kubegone delete --all-kinds -l app=cart -n shop --except new.yaml`,
	}
	var f deleteFlags
	f.bind(a, cmd)
	return a.reporting(cmd, func(ctx context.Context, args []string) (*kubegone.Result, error) { return a.delete(ctx, &f, args) })
}

func (f *deleteFlags) bind(a *app, cmd *cobra.Command) {
	a.bindTargets(cmd, &f.targets)
	f.targets.bindSelection(cmd)
	f.targets.preflighted = true
	f.policy.bind(cmd)
	type dryRun = option[kdelete.DryRun]
	bindChoice(cmd, &f.options.DryRun, "dry-run", "", "show the plan and change nothing",
		dryRun{word: "none", value: kdelete.DryRunNone},
		dryRun{word: "client", value: kdelete.DryRunClient},
		dryRun{word: "server", value: kdelete.DryRunServer},
		dryRun{word: "true", value: kdelete.DryRunClient, legacy: true},
		dryRun{word: "false", value: kdelete.DryRunNone, legacy: true},
	).NoOptDefVal = "client"
	bindChoice(cmd, &f.options.Order, "order", "", "delete in stages, or all at once",
		option[kdelete.Order]{word: "safe", value: kdelete.OrderSafe},
		option[kdelete.Order]{word: "none", value: kdelete.OrderNone})

	flags := cmd.Flags()
	flags.BoolVar(&f.wait, "wait", true, "wait until the objects are gone; if false, send only what needs no waiting")
	flags.BoolVarP(&f.interactive, "interactive", "i", false, "show the plan and ask first")
	flags.StringVar(&f.plan, "plan", "", "destroy nothing that this JSON `file` from a dry run does not list")
	bindLogs(cmd, &f.options.Logs)
	flags.BoolVar(&f.options.FailFast, "fail-fast", false, "stop as soon as everything that remains needs someone to act")
	flags.BoolVar(&f.options.KeepGoing, "keep-going", false, "delete the targets that are not linked to a refused one")
	flags.BoolVar(&f.options.Nudge, "nudge", false, "annotate terminating objects, so that their controllers look again")
	flags.IntVar(&f.options.Concurrency, "concurrency", 0, "most requests in flight (default 50)")
	flags.StringArrayVar(&f.cleanupJobs, "cleanup-job", nil, "`file` of Jobs that have to complete first, and of what they need; may be repeated")
	flags.Bool("ignore-not-found", true, "accepted for kubectl's sake: a missing object is always a success")
}

func (a *app) delete(ctx context.Context, f *deleteFlags, args []string) (*kubegone.Result, error) {
	options := f.options
	options.Propagation, options.Dependents = f.policy.propagation, f.policy.dependents
	options.IgnoreKeep, options.DeleteInstances = f.policy.ignoreKeep, f.policy.deleteInstances
	options.NoHooks = f.policy.noHooks
	options.Strict, options.Checks = f.policy.strict, preflight.Checks{Skip: f.policy.skipChecks}
	options.Progress = a.progress.event
	var err error
	if options.GracePeriod, err = f.policy.gracePeriod(); err != nil {
		return nil, err
	}
	if f.interactive && options.DryRun == kdelete.DryRunNone {
		if !canAsk() {
			return nil, invalid("--interactive needs a terminal to ask on")
		}
		options.Confirm = a.confirm
	}
	cluster, targets, err := a.resolve(ctx, &f.targets, args)
	if err != nil {
		return nil, err
	}
	if options.CleanupJobs, options.CleanupObjects, err = a.readJobs(ctx, f.cleanupJobs, cluster.namespace); err != nil {
		return nil, err
	}
	options.Plan, err = a.readPlan(ctx, f.plan)
	if err != nil {
		return nil, err
	}
	ctx, options.Timeout = a.withoutThinking(ctx, options.Confirm != nil)
	if f.policy.force && options.DryRun == kdelete.DryRunNone {
		a.progress.note("warning: --force does not wait for a pod's containers to stop; they may go on running")
	}
	if f.wait {
		return kdelete.Objects(ctx, cluster.client, targets, options)
	}
	return kdelete.Request(ctx, cluster.client, targets, options)
}
