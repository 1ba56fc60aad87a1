package main

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/manifest"
)

// selectionFlags choose objects in ways that kubectl does not have.
type selectionFlags struct {
	releases   []string
	allKinds   bool
	exceptions []string
	olderThan  age
}

func (s *selectionFlags) bindSelection(cmd *cobra.Command) {
	flags := cmd.Flags()
	bindList(flags, &s.releases, "helm-release", "", "`[namespace/]name` of a Helm release: its objects, hooks and records; HELM_NAMESPACE and HELM_KUBECONTEXT apply")
	flags.BoolVar(&s.allKinds, "all-kinds", false, "with -l, look in every kind; with -n, in the namespaced ones")
	bindList(flags, &s.exceptions, "except", "", "manifest `file` or folder of objects that stay, with whatever would take them along")
	flags.Var(&s.olderThan, "older-than", "only objects of at least this age, such as 90m or 7d")
	complete(cmd, "helm-release", cobra.NoFileCompletions)
	complete(cmd, "except", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
}

// filtered gives targets the filter that the flags ask for. A folder of exceptions is
// read to its full depth, since an exception that is missed is an object deleted.
func (a *app) filtered(ctx context.Context, s *selectionFlags, namespace string, targets []kubegone.Target) ([]kubegone.Target, error) {
	filter := kubegone.Filter{OlderThan: time.Duration(s.olderThan)}
	documents, err := a.readEach(ctx, "--except", s.exceptions, manifest.Options{Namespace: namespace, Recursive: true})
	if err != nil {
		return nil, err
	}
	if len(documents) > 0 {
		filter.Except = documents.Targets()
	}
	if filter.OlderThan == 0 && filter.Except == nil {
		return targets, nil
	}
	for i := range targets {
		targets[i].Filter = cmp.Or(targets[i].Filter, &filter)
	}
	return targets, nil
}

// An age is a duration that may begin with days, as kubectl prints it.
type age time.Duration

func (a *age) Type() string { return "duration" }

func (a *age) String() string {
	if *a == 0 {
		return "0"
	}
	return time.Duration(*a).String()
}

func (a *age) Set(word string) error {
	days, rest, hasDays := strings.Cut(word, "d")
	if !hasDays {
		days, rest = "0", word
	} else if rest == "" {
		rest = "0"
	}
	count, daysErr := strconv.ParseUint(days, 10, 16)
	duration, restErr := time.ParseDuration(rest)
	total := time.Duration(count)*24*time.Hour + duration
	if daysErr != nil || restErr != nil || duration < 0 || total < 0 {
		return errors.New("it must be an age such as 90m, 36h or 7d")
	}
	*a = age(total)
	return nil
}
