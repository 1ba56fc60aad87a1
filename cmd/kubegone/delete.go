package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
)

type deleteFlags struct {
	targets           targetFlags
	policy            policyFlags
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
finalizers go before whatever their controllers may need, and no finalizer is
ever removed. An object with a keep marker stays. What does not exist is a
success, and what remains at the deadline is explained. It is always safe to
run the command again.`,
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
	bindChoice(cmd, &f.policy.DryRun, "dry-run", "", "show all that would go, in order, and change nothing; server also asks admission",
		dryRun{word: "none", value: kdelete.DryRunNone},
		dryRun{word: "client", value: kdelete.DryRunClient},
		dryRun{word: "server", value: kdelete.DryRunServer},
		dryRun{word: "true", value: kdelete.DryRunClient, legacy: true},
		dryRun{word: "false", value: kdelete.DryRunNone, legacy: true},
	).NoOptDefVal = "client"
	bindChoice(cmd, &f.policy.Order, "order", "", "delete in stages, or all at once",
		option[kdelete.Order]{word: "safe", value: kdelete.OrderSafe},
		option[kdelete.Order]{word: "none", value: kdelete.OrderNone})

	flags := cmd.Flags()
	flags.BoolVar(&f.wait, "wait", true, "wait until the objects are gone; if false, send only what needs no waiting, and exit with 4 if anything is held back")
	flags.BoolVarP(&f.interactive, "interactive", "i", false, "show the plan and ask first; needs a terminal")
	flags.StringVar(&f.plan, "plan", "", "destroy nothing that this `file`, made with --dry-run -o json, does not list")
	bindLogs(cmd, &f.policy.Logs)
	flags.BoolVar(&f.policy.FailFast, "fail-fast", false, "stop as soon as everything that remains needs someone to act")
	flags.BoolVar(&f.policy.KeepGoing, "keep-going", false, "delete the targets that are not linked to a refused one, and then exit with 4")
	flags.BoolVar(&f.policy.Nudge, "nudge", false, "annotate terminating objects, so that their controllers look again")
	flags.IntVar(&f.policy.Concurrency, "concurrency", 0, "most requests in flight; a busy server lowers it (default 50)")
	flags.StringArrayVar(&f.cleanupJobs, "cleanup-job", nil, "`file` of Jobs that have to complete first, and of what they need; if one fails, nothing is deleted; may be repeated")
	flags.Bool("ignore-not-found", true, "accepted for kubectl's sake: a missing object is always a success")
}

func (a *app) delete(ctx context.Context, f *deleteFlags, args []string) (*kubegone.Result, error) {
	options := f.policy.Options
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
	f.targets.heedsMarkers = !options.IgnoreKeep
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
