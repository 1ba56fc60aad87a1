package resolve

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
)

// This file selects by label in every kind.

// selectInAllKinds lists every kind that can be deleted. A kind that the caller may
// not list is unseen, unless that is so of all; any other failure is a match.
func selectInAllKinds(ctx context.Context, c *operation.Call, target kubegone.Target) []Match {
	namespace := namespaceSearched(target)
	whole := Match{Target: target, Ref: kubegone.Ref{Kind: "*", Namespace: namespace}}
	kinds, err := c.View.Kinds(ctx)
	if err != nil {
		whole.Err = err
		return []Match{whole}
	}
	resources := cache.Deletable(kinds, target.Namespace != "")
	var matches []Match
	forbidden := 0
	// Some objects are served under two kinds. The first has the server's priority.
	type identity struct {
		namespace string
		key       apiclient.OwnerKey
	}
	identify := func(object *apiclient.Object) identity { return identity{object.Namespace, object.AsOwner()} }
	seen := map[identity]bool{}
	for _, match := range slices.Concat(parallel.Map(resources, func(resource *apiclient.Resource) []Match {
		selector := Match{Target: target, Ref: refs.To(resource, "", ""), Resource: resource}
		if resource.Namespaced {
			selector.Ref.Namespace = namespace
		}
		selector.Err = c.View.MayList(ctx, resource, selector.Ref.Namespace)
		if selector.Err != nil {
			return []Match{selector}
		}
		return selectObjects(ctx, c, c.View.Thorough().ReaderFor(resource), selector)
	})...) {
		switch kind := apiclient.KindOf(match.Err); {
		case kind == apiclient.NotServed, kind == apiclient.Unsupported:
		case kind == apiclient.Forbidden:
			c.View.RecordUnseen(ctx, "list", match.Resource, match.Ref.Namespace, match.Err)
			whole.Err = cmp.Or(whole.Err, match.Err)
			forbidden++
		case match.Err != nil:
			matches = append(matches, match)
		case match.Object.UID != "" && !seen[identify(match.Object)]:
			matches, seen[identify(match.Object)] = append(matches, match), true
		}
	}
	if forbidden == len(resources) {
		return []Match{whole}
	}
	if forbidden > 0 {
		c.Report(kubegone.Finding{
			Check: "keep", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonForbidden,
			Message: "objects with the label may remain in " + text.Count(forbidden, "kind") + " that the caller may not list",
			Remedy:  remedy.CanI("Ask for permission to list them, or name the types that are meant.", namespace),
		})
	}
	for _, down := range kinds.DownVersions() {
		if c.View.Catalog().StoresNothing(down.Group) {
			continue
		}
		ref := kubegone.Ref{Group: down.Group, Version: down.Version, Kind: "*", Namespace: namespace}
		matches = append(matches, Match{Target: target, Ref: ref, Err: kinds.Down(down.Group)})
	}
	return matches
}

// namespaceSearched returns the one in which a target looks, or "" for all.
func namespaceSearched(target kubegone.Target) string {
	if target.AllNamespaces {
		return ""
	}
	return cmp.Or(target.Namespace, target.DefaultNamespace)
}
