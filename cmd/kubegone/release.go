package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/cmd/kubegone/internal/backup"
	"github.com/kubegone/kubegone/finalizer"
)

func (a *app) releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release " + targetUsage + " --finalizer NAME",
		Short: "Remove a stuck finalizer from terminating objects",
		Long: `Remove the named finalizers from terminating objects. This is the last resort:
the cleanup that a finalizer stands for will never run, so whatever it would have
removed is left behind. Each object is first saved to a new file that only you can
read, and that nothing removes. A Secret is released only with --backup.

Given a namespace or a CRD, it releases the contents that carry the finalizer, and
waits for the container to go by itself. With -n, it changes nothing in any other
namespace. If nothing has the finalizer while something stays, that is taken for a
misspelling, and is bad input.`,
		Example: `
  # See what would be released, and what may leak
  kubegone release namespace shop --finalizer example.com/cleanup --dry-run

  # Release one object from a script
  kubegone release widget/main --finalizer example.com/cleanup --yes`,
	}
	var (
		chosen  = targetFlags{heedsMarkers: true}
		options finalizer.ReleaseOptions
		folder  string
		yes     bool
	)
	a.bindTargets(cmd, &chosen)
	flags := cmd.Flags()
	bindList(flags, &options.Finalizers, "finalizer", "", "`name` of a finalizer to remove, which is required")
	flags.StringVar(&folder, "backup", "", "`folder` to save the objects in (default: a new one in kubegone/backups, under $XDG_STATE_HOME or ~/.local/state)")
	flags.BoolVarP(&yes, "yes", "y", false, "do not ask; required without a terminal")
	bindChoice(cmd, &options.DryRun, "dry-run", "", "show what would be released and what may leak, and change nothing",
		option[bool]{word: "none", value: false},
		option[bool]{word: "client", value: true},
		option[bool]{word: "false", value: false, legacy: true},
		option[bool]{word: "true", value: true, legacy: true},
	).NoOptDefVal = "client"
	complete(cmd, "finalizer", a.completeFinalizers)

	return a.reporting(cmd, func(ctx context.Context, args []string) (*kubegone.Result, error) {
		a.verb = "release"
		switch {
		case len(options.Finalizers) == 0:
			return nil, invalid("--finalizer must name what to remove; '%s why' shows what holds an object", a.name)
		case yes || options.DryRun:
		case canAsk():
			options.Confirm = a.confirm
		default:
			return nil, invalid("there is no terminal to ask on: look with --dry-run, then give --yes")
		}
		cluster, targets, err := a.resolve(ctx, &chosen, args)
		if err != nil {
			return nil, err
		}
		// A manifest takes -n as a default, which would not narrow a CRD's instances.
		for i := range targets {
			targets[i].Namespace = cmp.Or(a.connection.Namespace(), targets[i].Namespace)
		}
		var savedIn string
		if !options.DryRun {
			if options.Backup, err = a.backupTo(folder, &savedIn); err != nil {
				return nil, err
			}
		}
		options.Progress = a.progress.event
		ctx, options.Timeout = a.withoutThinking(ctx, options.Confirm != nil)
		result, _, err := finalizer.Release(ctx, cluster.client, targets, options)
		nameBackups(result, savedIn)
		return result, err
	})
}

// nameBackups points from each skipped cleanup to the folder that has the object's
// backup, if any was saved.
func nameBackups(result *kubegone.Result, folder string) {
	for i, finding := range result.Findings {
		if folder != "" && finding.Reason == kubegone.ReasonCleanupSkipped {
			result.Findings[i].Remedy = kubegone.Remedy{Text: "Remove by hand whatever its cleanup would have removed. Its backup in " + folder + " says what it stood for."}
		}
	}
}

// backupTo returns a function that saves objects in folder, or in the default
// one. When it has saved the first, it says where, and sets savedIn.
func (a *app) backupTo(folder string, savedIn *string) (func(context.Context, *unstructured.Unstructured) error, error) {
	asked := folder != ""
	if !asked {
		var err error
		if folder, err = backup.DefaultFolder(a.started); err != nil {
			return nil, invalid("give --backup, since there is no default folder: %w", err)
		}
	}
	announce := sync.OnceFunc(func() {
		*savedIn = folder
		a.progress.note("Saving the objects in " + folder)
	})
	return func(_ context.Context, object *unstructured.Unstructured) error {
		if !asked && object.GetAPIVersion() == "v1" && object.GetKind() == "Secret" {
			return invalid("the backup of a Secret holds its data, so say where it may go with --backup")
		}
		if err := backup.Save(folder, object); err != nil {
			return fmt.Errorf("--backup: %w", err)
		}
		announce()
		return nil
	}, nil
}
