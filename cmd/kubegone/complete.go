package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/internal/text"
)

// completionTimeout is as long as a person waits for the Tab key.
const completionTimeout = 3 * time.Second

// complete says how a flag's value is completed.
func complete(cmd *cobra.Command, flag string, completion cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, completion); err != nil {
		panic(err) // no such flag
	}
}

// offer returns those candidates that begin with what was typed, or none if
// they cannot be had in time. The Tab key has no way to show an error.
func offer(ctx context.Context, typed string, candidates func(context.Context) []string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	words := lists.Where(candidates(ctx), func(word string) bool {
		return strings.HasPrefix(word, typed) && text.Command(word) == word // the shell must not act on it
	})
	slices.Sort(words)
	return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeConnection(root *cobra.Command) {
	fromFiles := func(flag string, names func(api.Config) []string) {
		complete(root, flag, func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return offer(cmd.Context(), typed, func(ctx context.Context) []string {
				config, _ := inTime(ctx, "the kubeconfig", a.connection.Files)
				return names(config)
			})
		})
	}
	fromFiles("context", func(c api.Config) []string { return slices.Collect(maps.Keys(c.Contexts)) })
	fromFiles("cluster", func(c api.Config) []string { return slices.Collect(maps.Keys(c.Clusters)) })
	fromFiles("user", func(c api.Config) []string { return slices.Collect(maps.Keys(c.AuthInfos)) })
	complete(root, "namespace", func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return offer(cmd.Context(), typed, func(ctx context.Context) []string { return a.objectNames(ctx, "namespaces", "") })
	})
}

// completeTargets completes TYPE, then NAME, or both as TYPE/NAME.
func (a *app) completeTargets(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return offer(cmd.Context(), typed, func(ctx context.Context) []string {
		if kind, _, slashed := strings.Cut(typed, "/"); slashed {
			return a.objectNames(ctx, kind, kind+"/")
		}
		if len(args) > 0 && !strings.Contains(args[0], "/") {
			return a.objectNames(ctx, args[0], "")
		}
		return a.typeNames(ctx)
	})
}

// completeFinalizers offers the finalizers of the objects named so far.
func (a *app) completeFinalizers(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return offer(cmd.Context(), typed, func(ctx context.Context) []string {
		targets, _ := kubegone.ParseTargets(kubegone.Target{}, args...)
		var finalizers []string
		for _, object := range a.objects(ctx, targets...) {
			finalizers = append(finalizers, object.Finalizers...)
		}
		return finalizers
	})
}

func (a *app) typeNames(ctx context.Context) []string {
	cluster, err := a.connect(ctx)
	if err != nil {
		return nil
	}
	kinds, err := (*apiclient.Client)(cluster.client).Open(apiclient.Hooks{}).Kinds(ctx)
	if err != nil {
		return nil
	}
	deletable := lists.Where(kinds.Preferred(), func(resource *apiclient.Resource) bool { return resource.Can("delete") })
	return lists.Map(deletable, (*apiclient.Resource).String)
}

func (a *app) objectNames(ctx context.Context, kind, prefix string) []string {
	return lists.Map(a.objects(ctx, kubegone.Target{Type: kind, All: true}), func(object *apiclient.Object) string { return prefix + object.Name })
}

// objects returns what the targets would mean to a deletion, as far as that can be read.
func (a *app) objects(ctx context.Context, targets ...kubegone.Target) []*apiclient.Object {
	cluster, err := a.connect(ctx)
	if err != nil {
		return nil
	}
	for i := range targets {
		targets[i].DefaultNamespace = cluster.namespace
	}
	var objects []*apiclient.Object
	_, _ = operation.Run(ctx, cluster.client, operation.Options{}, func(ctx context.Context, c *operation.Call) error {
		matches, err := resolve.Objects(ctx, c, targets, false)
		for _, match := range matches {
			if match.Object != nil {
				objects = append(objects, match.Object)
			}
		}
		return err
	})
	return objects
}
