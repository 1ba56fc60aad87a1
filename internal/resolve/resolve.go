// Package resolve turns targets into the objects that they mean right now.
package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/call"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/refs"
	"github.com/kubegone/kubegone/internal/remedy"
)

// Item is one thing that a target stands for: an object, the absence of one,
// or a failure to find out.
type Item struct {
	Target kubegone.Target
	Ref    kubegone.Ref
	// Resource is nil if the kind is not known to be served.
	Resource *kube.Resource
	// Object is nil if there is none, or if Err is set.
	Object *kube.Object
	// Successor says that the target's UID is gone and another object has its name.
	Successor bool
	// Blind says that the caller may delete the object but not read it.
	Blind bool
	Err   error
	// hint suggests a spelling for a kind that is not served.
	hint string
}

// Unserved reports whether the cluster is known not to have the item's kind.
func (item Item) Unserved() bool { return item.Resource == nil && item.Err == nil }

// NotServed returns the finding for an unserved item.
func (item Item) NotServed(severity kubegone.Severity) kubegone.Finding {
	return kubegone.Finding{
		Check: "kinds", Severity: severity, Reason: kubegone.ReasonKindNotServed, Object: item.Ref,
		Message: "is of a kind that this cluster does not serve" + item.hint,
		Remedy:  remedy.Look("If the kind should be there, check its spelling and the cluster.", "kubectl", "api-resources", "--api-group="+item.Ref.Group),
	}
}

// Targets reads the objects that targets mean, in the targets' order. With
// peek, an object that may not be read is looked for by a dry-run DELETE. The
// only error is bad input; other failures are on the items.
func Targets(ctx context.Context, c *call.Call, targets []kubegone.Target, peek bool) ([]Item, error) {
	items, err := Kinds(ctx, c, targets)
	if err != nil {
		return nil, err
	}
	items, err = read(ctx, c, items, peek)
	reported := map[schema.GroupKind]bool{}
	for _, item := range items {
		if kind := (schema.GroupKind{Group: item.Ref.Group, Kind: item.Ref.Kind}); item.Unserved() && !reported[kind] {
			reported[kind] = true
			c.Report(item.NotServed(kubegone.SeverityWarning))
		}
	}
	return items, err
}

// Kinds finds each target's resource and namespace, and reads no object.
func Kinds(ctx context.Context, c *call.Call, targets []kubegone.Target) ([]Item, error) {
	if err := Validate(targets); err != nil || len(targets) == 0 {
		return nil, err
	}
	meanings, err := discover(ctx, c, targets)
	if errors.Is(err, kubegone.ErrInvalidInput) {
		return nil, err
	}
	items := make([]Item, 0, len(targets))
	for _, target := range targets {
		s := spellingOf(target)
		m := meanings[s]
		if len(m.resources) == 0 {
			items = append(items, Item{Target: target, Ref: s.ref(target), Err: cmp.Or(err, m.down), hint: m.hint})
		}
		for _, resource := range m.resources {
			namespace := cmp.Or(target.Namespace, target.DefaultNamespace)
			switch {
			case !resource.Namespaced || target.AllNamespaces:
				namespace = ""
			case namespace == "":
				return nil, invalid(target, fmt.Errorf("%s are namespaced, and no namespace was given", resource))
			}
			ref := refs.To(resource, namespace, target.Name)
			ref.UID = target.UID
			items = append(items, Item{Target: target, Ref: ref, Resource: resource})
		}
	}
	return items, nil
}

// discover finds what each spelling means. An earlier call's discovery is good
// enough to find a kind; anything else takes a fresh one. A group that is down is
// given some time to come back.
func discover(ctx context.Context, c *call.Call, targets []kubegone.Target) (map[spelling]meaning, error) {
	if meanings := everyday(targets); meanings != nil {
		return meanings, nil
	}
	began, pauses := time.Now(), kube.Backoff()
	kinds, err := c.Conn.Kinds(ctx)
	for fresh := false; err == nil; fresh = true {
		meanings := map[spelling]meaning{}
		doubtful := map[string]bool{}
		var bad error
		down := false
		for _, target := range targets {
			s := spellingOf(target)
			if _, known := meanings[s]; known {
				continue
			}
			m, err := s.meaning(kinds)
			if err != nil && bad == nil {
				bad = invalid(target, err)
			}
			if meanings[s] = m; len(m.resources) != 1 {
				doubtful[groupToAsk(s)], down = true, down || m.down != nil && s.qualified
			}
		}
		groups := slices.Collect(maps.Keys(doubtful))
		switch {
		case len(groups) > 0 && !fresh:
			kinds, err = c.Conn.FreshKinds(ctx, groups...)
		case bad != nil || !down || time.Since(began) > c.Patience() || !kube.Sleep(ctx, 100*time.Millisecond+pauses.NextBackOff()):
			return meanings, bad
		default:
			kinds, err = c.Conn.Rediscover(ctx, groups...)
		}
	}
	return nil, err
}

// everyday returns the meanings if none of them takes discovery, or nil.
func everyday(targets []kubegone.Target) map[spelling]meaning {
	kinds, meanings := kube.Everyday(), map[spelling]meaning{}
	for _, target := range targets {
		s := spellingOf(target)
		if _, known := meanings[s]; known {
			continue
		}
		m, err := s.meaning(kinds)
		if err != nil || len(m.resources) != 1 || s.version != "" && s.version != m.resources[0].Version {
			return nil
		}
		meanings[s] = m
	}
	return meanings
}

// groupToAsk returns the group if it can safely be part of a URL.
func groupToAsk(s spelling) string {
	if kube.CheckName(s.group) != nil {
		return ""
	}
	return s.group
}
