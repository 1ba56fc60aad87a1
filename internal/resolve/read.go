package resolve

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kubegone/kubegone/internal/call"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/refs"
)

// read fills in the named items, a kind and namespace at a time, and replaces
// each selector by what it selects.
func read(ctx context.Context, c *call.Call, items []Item, peek bool) ([]Item, error) {
	named := map[kube.Scope][]*Item{}
	selected := make([][]Item, len(items))
	var tasks []func()
	for i := range items {
		switch item := &items[i]; {
		case item.Resource == nil:
		case item.Ref.Name == "":
			tasks = append(tasks, func() { selected[i] = selectObjects(ctx, c, *item) })
		default:
			scope := kube.Scope{Group: item.Ref.Group, Kind: item.Ref.Kind, Namespace: item.Ref.Namespace}
			named[scope] = append(named[scope], item)
		}
	}
	for group := range maps.Values(named) {
		tasks = append(tasks, func() { lookUp(ctx, c, group, peek) })
	}
	parallel.Do(tasks...)

	all := make([]Item, 0, len(items))
	for i, item := range items {
		if item.Resource != nil && item.Ref.Name == "" {
			all = append(all, selected[i]...)
		} else {
			all = append(all, item)
		}
	}
	for i := range all {
		switch item := &all[i]; kube.KindOf(item.Err) {
		case kube.Invalid, kube.Unsupported:
			if !item.Blind {
				return nil, invalid(item.Target, item.Err)
			}
		case kube.NotServed:
			item.Resource, item.Err = nil, nil
		case kube.OK:
			if item.Object != nil && item.Object.UID == "" {
				return nil, invalid(item.Target, errors.New("the server gives it no UID, so it cannot be told from a successor"))
			}
		default:
		}
	}
	return all, nil
}

// readable calls read with the resource or, while a conversion webhook fails,
// with its other versions: the one that is stored needs no conversion.
func readable(ctx context.Context, c *call.Call, resource *kube.Resource, read func(*kube.Resource) error) error {
	err := c.Conn.Routed(ctx, resource, read)
	if kube.KindOf(err) != kube.Conversion {
		return err
	}
	if kinds, kindsErr := c.Conn.Kinds(ctx); kindsErr == nil {
		for _, other := range kinds.Versions(resource.GroupKind()) {
			if other.Version != resource.Version && read(other) == nil {
				return nil
			}
		}
	}
	return err
}

func selectObjects(ctx context.Context, c *call.Call, selector Item) []Item {
	query := kube.Query{Namespace: selector.Ref.Namespace, Labels: selector.Target.LabelSelector, Fields: selector.Target.FieldSelector}
	var page kube.Page[*kube.Object]
	if selector.Err = readable(ctx, c, selector.Resource, func(resource *kube.Resource) (err error) {
		page, err = c.Conn.ListMetadata(ctx, resource, query)
		return err
	}); selector.Err != nil {
		return []Item{selector}
	}
	items := make([]Item, len(page.Items))
	for i, object := range page.Items {
		items[i] = Item{Target: selector.Target, Ref: refs.Of(object), Resource: object.Resource, Object: object}
	}
	return items
}

// lookUp fills in items of one kind and namespace.
func lookUp(ctx context.Context, c *call.Call, items []*Item, peek bool) {
	namespace := items[0].Ref.Namespace
	unread := slices.Clone(items)
	err := readable(ctx, c, items[0].Resource, func(resource *kube.Resource) error {
		names := make([]string, len(unread))
		for i, item := range unread {
			names[i] = item.Ref.Name
		}
		for i, sighting := range c.Conn.Lookup(ctx, resource, namespace, names) {
			unread[i].see(sighting)
		}
		unread = slices.DeleteFunc(unread, func(item *Item) bool {
			return kube.KindOf(item.Err) != kube.NoRoute && kube.KindOf(item.Err) != kube.Conversion
		})
		if len(unread) == 0 {
			return nil
		}
		return unread[0].Err
	})
	for _, item := range unread {
		item.Err = err
	}
	if !peek {
		return
	}
	forbidden := slices.DeleteFunc(slices.Clone(items), func(item *Item) bool { return kube.KindOf(item.Err) != kube.Forbidden })
	parallel.Each(parallel.Default, forbidden, func(item *Item) {
		c.View.Overlooked(ctx, "get", item.Resource, namespace, item.Err)
		item.Blind = true
		item.see(c.Conn.Peek(ctx, item.Resource, namespace, item.Ref.Name, item.Target.UID))
	})
}

func (item *Item) see(sighting kube.Sighting) {
	item.Err = sighting.Err
	switch object := sighting.Object; {
	case object == nil:
	case item.Target.UID != "" && object.UID != item.Target.UID:
		item.Successor = true
	default:
		item.Object, item.Resource, item.Ref = object, object.Resource, refs.Of(object)
	}
}
