package resolve

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
)

// readMatches fills in the named matches, a kind and namespace at a time, and replaces
// each selector by what it selects.
func readMatches(ctx context.Context, c *operation.Call, matches []Match, byDryRun bool) ([]Match, error) {
	named := map[apiclient.Scope][]*Match{}
	selected := make([][]Match, len(matches))
	var tasks []func()
	for i := range matches {
		switch match := &matches[i]; {
		case match.Resource == nil:
		case match.Ref.Name == "":
			tasks = append(tasks, func() { selected[i] = selectObjects(ctx, c, c.Reader, *match) })
		default:
			scope := apiclient.Scope{Group: match.Ref.Group, Kind: match.Ref.Kind, Namespace: match.Ref.Namespace}
			named[scope] = append(named[scope], match)
		}
	}
	for group := range maps.Values(named) {
		tasks = append(tasks, func() { lookUp(ctx, c, group, byDryRun) })
	}
	parallel.Do(tasks...)

	all := make([]Match, 0, len(matches))
	for i, match := range matches {
		if match.Resource != nil && match.Ref.Name == "" {
			all = append(all, selected[i]...)
		} else {
			all = append(all, match)
		}
	}
	for i := range all {
		switch match := &all[i]; apiclient.KindOf(match.Err) {
		case apiclient.Invalid, apiclient.Unsupported:
			if !match.DeleteOnly {
				return nil, invalid(match.Target, match.Err)
			}
		case apiclient.NotServed:
			match.Resource, match.Err = nil, nil
		case apiclient.OK:
			if match.Object != nil && match.Object.UID == "" {
				return nil, invalid(match.Target, errors.New("the server gives it no UID, so it cannot be told from a successor"))
			}
		default:
		}
	}
	return all, nil
}

// readable calls read with the resource or, while a conversion webhook fails,
// with its other versions: the one that is stored needs no conversion.
func readable(ctx context.Context, c *operation.Call, resource *apiclient.Resource, read func(*apiclient.Resource) error) error {
	err := c.Reader.Routed(ctx, resource, read)
	if apiclient.KindOf(err) != apiclient.Conversion {
		return err
	}
	if kinds, kindsErr := c.Reader.Kinds(ctx); kindsErr == nil {
		for _, other := range kinds.Versions(resource) {
			if other.Version != resource.Version && read(other) == nil {
				return nil
			}
		}
	}
	return err
}

func selectObjects(ctx context.Context, c *operation.Call, reader *apiclient.Reader, selector Match) []Match {
	query := apiclient.Query{Namespace: selector.Ref.Namespace, Labels: selector.Target.LabelSelector, Fields: selector.Target.FieldSelector}
	var page apiclient.Page[*apiclient.Object]
	if selector.Err = readable(ctx, c, selector.Resource, func(resource *apiclient.Resource) (err error) {
		page, err = reader.ListMetadata(ctx, resource, query)
		return err
	}); selector.Err != nil {
		return []Match{selector}
	}
	matches := make([]Match, len(page.Items))
	for i, object := range page.Items {
		matches[i] = Match{Target: selector.Target, Ref: refs.Of(object), Resource: object.Resource, Object: object}
	}
	return matches
}

// lookUp fills in items of one kind and namespace.
func lookUp(ctx context.Context, c *operation.Call, matches []*Match, byDryRun bool) {
	namespace := matches[0].Ref.Namespace
	unread := slices.Clone(matches)
	err := readable(ctx, c, matches[0].Resource, func(resource *apiclient.Resource) error {
		names := make([]string, len(unread))
		for i, match := range unread {
			names[i] = match.Ref.Name
		}
		for i, result := range c.Reader.Lookup(ctx, resource, namespace, names) {
			unread[i].see(result)
		}
		unread = slices.DeleteFunc(unread, func(match *Match) bool {
			return apiclient.KindOf(match.Err) != apiclient.NoRoute && apiclient.KindOf(match.Err) != apiclient.Conversion
		})
		if len(unread) == 0 {
			return nil
		}
		return unread[0].Err
	})
	for _, match := range unread {
		match.Err = err
	}
	if !byDryRun {
		return
	}
	forbidden := lists.Where(matches, func(match *Match) bool { return apiclient.KindOf(match.Err) == apiclient.Forbidden })
	parallel.Each(parallel.Default, forbidden, func(match *Match) {
		c.View.RecordUnseen(ctx, "get", match.Resource, namespace, match.Err)
		result := c.Reader.GetByDryRun(ctx, match.Resource, namespace, match.Ref.Name, match.Target.UID)
		if apiclient.KindOf(result.Err) != apiclient.NoDryRun {
			match.DeleteOnly = true
			match.see(result)
		}
	})
}

func (match *Match) see(result apiclient.LookupResult) {
	match.Err = result.Err
	switch object := result.Object; {
	case object == nil:
	case match.Target.UID != "" && object.UID != match.Target.UID:
		match.Successor = true
	default:
		match.Object, match.Resource, match.Ref = object, object.Resource, refs.Of(object)
	}
}
