package main

import (
	"context"
	"errors"
	"io/fs"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/manifest"
	"github.com/kubegone/kubegone/preflight"
	"github.com/kubegone/kubegone/preflight/registry"
)

type preflightFlags struct {
	targets targetFlags
	policy  policyFlags

	workloads     []string
	checkRegistry bool

	image, pullSecret string
	registryCA        string
	plainHTTP         bool
}

// The flags that belong to some of preflight's three forms, and not to all.
var (
	deletionOnly = []string{
		"filename", "kustomize", "selector", "field-selector", "all", "all-namespaces", "catalog",
		"helm-release", "all-kinds", "except", "older-than", "no-hooks",
		"cascade", "dependents", "grace-period", "now", "force", "ignore-keep", "delete-instances", "skip-check",
	}
	registryOnly = []string{"registry-ca", "registry-plain-http"}
)

func (a *app) preflightCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preflight (TARGETS | --workload FILE | --image REF)",
		Short: "Check what would go wrong, and change nothing",
		Long: `Check what would go wrong if these objects were deleted now, if a workload were
started now, or if an image were pulled with a pull secret. Nothing is changed.
The exit code is 3 if the deletion, workload or pull would be refused.

Targets are written as for delete, and --timeout is the limit that the deletion
would have. With --image, no cluster and no kubeconfig is needed.`,
		Example: `
  # Would this uninstall stall?
  kubegone preflight -f install.yaml --strict

  # Could this Job start? Ask the registry too
  kubegone preflight --workload wipe-job.yaml --check-registry

  # Does this pull secret work?
  kubegone preflight --pull-secret config.json --image registry.example.com/wipe:1.0`,
	}
	f := preflightFlags{targets: targetFlags{preflighted: true}}
	a.bindTargets(cmd, &f.targets)
	f.targets.bindSelection(cmd)
	f.policy.bind(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.workloads, "workload", nil, "`file` of pods, Jobs or other workloads that are to run; may be repeated")
	flags.BoolVar(&f.checkRegistry, "check-registry", false, "with --workload, ask each image's registry, using the pull secrets")
	flags.StringVar(&f.image, "image", "", "`reference` of an image to ask its registry about")
	flags.StringVar(&f.pullSecret, "pull-secret", "", "with --image, `file` of a Docker config or a Secret manifest")
	flags.StringVar(&f.registryCA, "registry-ca", "", "`file` of the registry's certificate authority")
	flags.BoolVar(&f.plainHTTP, "registry-plain-http", false, "let the registry be reached without TLS")

	return a.reporting(cmd, func(ctx context.Context, args []string) (*kubegone.Result, error) {
		if err := f.check(flags, args); err != nil {
			return nil, err
		}
		switch {
		case f.image != "":
			return a.preflightImage(ctx, &f)
		case len(f.workloads) > 0:
			return a.preflightWorkload(ctx, &f)
		}
		return a.preflightDeletion(ctx, &f, args)
	})
}

// check refuses a flag that the chosen form would ignore.
func (f *preflightFlags) check(flags *pflag.FlagSet, args []string) error {
	form, otherForm := given(flags, "image", "workload")
	if flag, ok := given(flags, deletionOnly...); ok && otherForm {
		return invalid("%s and %s cannot go together", form, flag)
	}
	registryFlag, forRegistry := given(flags, registryOnly...)
	switch {
	case otherForm && len(args) > 0:
		return invalid("%s takes no targets, and %q was given", form, args[0])
	case f.image != "" && len(f.workloads) > 0:
		return invalid("--image and --workload cannot go together")
	case f.pullSecret != "" && f.image == "":
		return invalid("--pull-secret needs --image")
	case f.checkRegistry && len(f.workloads) == 0:
		return invalid("--check-registry needs --workload")
	case forRegistry && f.image == "" && !f.checkRegistry:
		return invalid("%s needs --image or --check-registry", registryFlag)
	}
	return nil
}

func (a *app) preflightDeletion(ctx context.Context, f *preflightFlags, args []string) (*kubegone.Result, error) {
	grace, err := f.policy.gracePeriod()
	if err != nil {
		return nil, err
	}
	f.targets.heedsMarkers = !f.policy.IgnoreKeep
	cluster, targets, err := a.resolve(ctx, &f.targets, args)
	if err != nil {
		return nil, err
	}
	return preflight.Run(ctx, cluster.client, targets, preflight.Options{
		Propagation: f.policy.Propagation, GracePeriod: grace, Dependents: f.policy.Dependents,
		IgnoreKeep: f.policy.IgnoreKeep, DeleteInstances: f.policy.DeleteInstances, NoHooks: f.policy.NoHooks,
		Checks: f.policy.Checks, Strict: f.policy.Strict,
		Progress: a.progress.event,
	})
}

func (a *app) preflightWorkload(ctx context.Context, f *preflightFlags) (*kubegone.Result, error) {
	a.verb = "check"
	cluster, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	documents, err := a.readManifests(ctx, f.workloads, manifest.Options{Namespace: cluster.namespace, Recursive: f.targets.recursive})
	if err != nil {
		return nil, err
	}
	if err := a.checkNamespaces(documents); err != nil {
		return nil, err
	}
	options := preflight.WorkloadOptions{Namespace: cluster.namespace, Strict: f.policy.Strict, Progress: a.progress.event}
	if f.checkRegistry {
		reach, err := a.registryOptions(ctx, f)
		if err != nil {
			return nil, err
		}
		options.CheckImage = func(ctx context.Context, image string, dockerConfig []byte) (*kubegone.Result, error) {
			return registry.Check(ctx, image, dockerConfig, reach)
		}
	}
	return preflight.Workload(ctx, cluster.client, documents.Objects(), options)
}

func (a *app) preflightImage(ctx context.Context, f *preflightFlags) (*kubegone.Result, error) {
	a.verb = "check"
	credentials, err := a.readFile(ctx, "--pull-secret", f.pullSecret, smallFile)
	var unopened *fs.PathError
	if errors.As(err, &unopened) { // its path may be the secret itself, given by mistake
		return nil, invalid("--pull-secret takes the path of a file: %w", unopened.Err)
	}
	if err != nil {
		return nil, err
	}
	options, err := a.registryOptions(ctx, f)
	if err != nil {
		return nil, err
	}
	return registry.Check(ctx, f.image, credentials, options)
}

func (a *app) registryOptions(ctx context.Context, f *preflightFlags) (registry.Options, error) {
	ca, err := a.readFile(ctx, "--registry-ca", f.registryCA, smallFile)
	return registry.Options{CA: ca, PlainHTTP: f.plainHTTP}, err
}
