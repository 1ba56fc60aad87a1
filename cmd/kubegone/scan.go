package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/explain"
)

func (a *app) scanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan [-n NAMESPACE | -A]",
		Short: "Find everything that is stuck, or is about to be",
		Long: `Find the terminating objects that need someone to act or have taken too long, grouped by
root cause, and warn of what would stop the next deletion. Nothing is changed.
The exit code is 4 if anything is stuck, and 0 if not.`,
		Example: `
  # What is stuck in the whole cluster?
  kubegone scan -A

  # A nightly check of one namespace, which also fails on warnings
  kubegone scan -n shop --older-than 1h --strict --junit scan.xml`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var (
		options       explain.ScanOptions
		allNamespaces bool
		catalogs      []string
	)
	bindCatalogs(cmd, &catalogs)
	flags := cmd.Flags()
	flags.BoolVarP(&allNamespaces, "all-namespaces", "A", false, "scan every namespace, and the cluster-scoped objects")
	options.OlderThan = flags.Duration("older-than", 5*time.Minute, "how long an object may be terminating when nothing is seen to be wrong; 0 reports all")
	flags.BoolVar(&options.Strict, "strict", false, "exit with 3 if nothing is stuck but there are warnings")

	return a.reporting(cmd, func(ctx context.Context, args []string) (*kubegone.Result, error) {
		a.verb = "scan"
		switch {
		case len(args) > 0:
			return nil, invalid("scan takes no targets, and was given %q; use -n for one namespace, or why for one object", args[0])
		case allNamespaces && a.connection.Namespace() != "":
			return nil, invalid("-A and -n cannot go together")
		}
		cluster, err := a.connect(ctx)
		if err != nil {
			return nil, err
		}
		err = a.addCatalogs(ctx, cluster, catalogs)
		if err != nil {
			return nil, err
		}
		if !allNamespaces {
			options.Namespace = cluster.namespace
		}
		options.Progress = a.progress.event
		return explain.Scan(ctx, cluster.client, options)
	})
}
