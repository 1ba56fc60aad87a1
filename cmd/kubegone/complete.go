package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubegone/kubegone"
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
// they cannot be had in time.
func offer(ctx context.Context, typed string, candidates func(context.Context) ([]string, error)) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	words, _ := inTime(ctx, "completions", func() ([]string, error) { return candidates(ctx) })
	words = slices.DeleteFunc(words, func(word string) bool {
		return !strings.HasPrefix(word, typed) || text.Command(word) != word // the shell must not act on it
	})
	slices.Sort(words)
	return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeConnection(root *cobra.Command) {
	fromFiles := func(flag string, names func(api.Config) []string) {
		complete(root, flag, func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return offer(cmd.Context(), typed, func(context.Context) ([]string, error) {
				config, err := a.connection.Files()
				return names(config), err
			})
		})
	}
	fromFiles("context", func(c api.Config) []string { return slices.Collect(maps.Keys(c.Contexts)) })
	fromFiles("cluster", func(c api.Config) []string { return slices.Collect(maps.Keys(c.Clusters)) })
	fromFiles("user", func(c api.Config) []string { return slices.Collect(maps.Keys(c.AuthInfos)) })
	complete(root, "namespace", func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return offer(cmd.Context(), typed, func(ctx context.Context) ([]string, error) { return a.objectNames(ctx, "namespaces", "") })
	})
}

// completeTargets completes TYPE, then NAME, or both as TYPE/NAME.
func (a *app) completeTargets(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return offer(cmd.Context(), typed, func(ctx context.Context) ([]string, error) {
		if kind, _, slashed := strings.Cut(typed, "/"); slashed {
			return a.objectNames(ctx, kind, kind+"/")
		}
		if len(args) > 0 && !strings.Contains(args[0], "/") {
			return a.objectNames(ctx, args[0], "")
		}
		return a.typeNames()
	})
}

// completeFinalizers offers the finalizers of the objects named so far.
func (a *app) completeFinalizers(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return offer(cmd.Context(), typed, func(ctx context.Context) ([]string, error) {
		targets, err := kubegone.ParseTargets(kubegone.Target{}, args...)
		var finalizers []string
		for _, target := range targets {
			objects, _ := a.listObjects(ctx, target.Type)
			for _, object := range objects {
				if object.Name == target.Name {
					finalizers = append(finalizers, object.Finalizers...)
				}
			}
		}
		return finalizers, err
	})
}

func (a *app) typeNames() ([]string, error) {
	config, _, err := a.connection.Load()
	if err != nil {
		return nil, err
	}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	lists, err := client.ServerPreferredResources() // partial beside an error
	var names []string
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"delete"}}, lists) {
		groupVersion, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, resource := range list.APIResources {
			names = append(names, groupVersion.WithResource(resource.Name).GroupResource().String())
		}
	}
	return names, err
}

func (a *app) objectNames(ctx context.Context, kind, prefix string) ([]string, error) {
	objects, err := a.listObjects(ctx, kind)
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = prefix + object.Name
	}
	return names, err
}

func (a *app) listObjects(ctx context.Context, kind string) ([]metav1.PartialObjectMetadata, error) {
	config, namespace, err := a.connection.Load()
	if err != nil {
		return nil, err
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(kinds)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
	gvk, err := mapper.KindFor(schema.ParseGroupResource(strings.ToLower(kind)).WithVersion(""))
	if err != nil {
		return nil, err
	}
	mapping, err := mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = metav1.NamespaceNone
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	list, err := client.Resource(mapping.Resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}
