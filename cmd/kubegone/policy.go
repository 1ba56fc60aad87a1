package main

import (
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/preflight"
)

// policyFlags say how to delete. Preflight takes them too, to judge the same
// deletion.
type policyFlags struct {
	kdelete.Options
	graceSeconds int32
	now, force   bool
}

func (p *policyFlags) bind(cmd *cobra.Command) {
	type cascade = option[kubegone.Propagation]
	bindChoice(cmd, &p.Propagation, "cascade", "", "what happens to dependents",
		cascade{word: "background", value: kubegone.PropagationBackground},
		cascade{word: "foreground", value: kubegone.PropagationForeground},
		cascade{word: "orphan", value: kubegone.PropagationOrphan},
		cascade{word: "true", value: kubegone.PropagationBackground, legacy: true},
		cascade{word: "false", value: kubegone.PropagationOrphan, legacy: true},
	).NoOptDefVal = "background"
	bindDependents(cmd, &p.Dependents)

	flags := cmd.Flags()
	flags.Int32Var(&p.graceSeconds, "grace-period", -1, "`seconds` that a pod has to stop; negative for its own, 0 only with --force")
	flags.BoolVar(&p.now, "now", false, "the same as --grace-period=1")
	flags.BoolVar(&p.force, "force", false, "remove pods without waiting for their kubelet; no finalizer is touched")
	flags.BoolVar(&p.IgnoreKeep, "ignore-keep", false, "delete objects in spite of their keep markers")
	flags.BoolVar(&p.DeleteInstances, "delete-instances", false, "let a CRD take along instances that are not targets")
	flags.BoolVar(&p.NoHooks, "no-hooks", false, "with --helm-release, leave out the release's delete hooks")
	flags.BoolVar(&p.Strict, "strict", false, "refuse on warnings too, and fail if an object is replaced")
	bindList(flags, &p.Checks.Skip, "skip-check", "", "preflight `check` to leave out; keep markers and exceptions hold all the same")
	complete(cmd, "skip-check", func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var checks []cobra.Completion
		for _, check := range preflight.Builtin() {
			checks = append(checks, cobra.CompletionWithDesc(check.Name, check.Doc))
		}
		return checks, cobra.ShellCompDirectiveNoFileComp
	})
}

func bindDependents(cmd *cobra.Command, target *kubegone.Dependents) {
	type dependents = option[kubegone.Dependents]
	bindChoice(cmd, target, "dependents", "", "where to look for what the targets own; usual is quicker than every kind but can miss a keep marker, and none waits for no dependent",
		dependents{word: "all", value: kubegone.DependentsAll},
		dependents{word: "usual", value: kubegone.DependentsUsual},
		dependents{word: "none", value: kubegone.DependentsNone})
}

// gracePeriod reconciles --grace-period, --now and --force as kubectl does. Nil
// leaves each pod its own.
func (p *policyFlags) gracePeriod() (*time.Duration, error) {
	switch {
	case p.now && p.graceSeconds >= 0:
		return nil, invalid("--now and --grace-period cannot go together")
	case p.force && p.now, p.force && p.graceSeconds > 0:
		return nil, invalid("--force means no grace period, so it cannot go with --now or a --grace-period above 0")
	case p.force:
		return ptr.To(time.Duration(0)), nil
	case p.now || p.graceSeconds == 0:
		return ptr.To(time.Second), nil
	case p.graceSeconds > 0:
		return ptr.To(time.Duration(p.graceSeconds) * time.Second), nil
	}
	return nil, nil // nil is the library's "not set"
}

func bindLogs(cmd *cobra.Command, target *bool) {
	cmd.Flags().BoolVar(target, "logs", false, "quote the log of a controller or a Job, with what looks like a credential masked; without it no log is read")
}
