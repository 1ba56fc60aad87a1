// Package resolve turns targets into the objects that they mean right now. It knows nothing
// of what those take along, or of what protects them.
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
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Match is one thing that a target stands for: an object, the absence of one,
// or a failure to find out.
type Match struct {
	Target kubegone.Target
	Ref    kubegone.Ref
	// Resource is nil if the kind is not known to be served.
	Resource *apiclient.Resource
	// Object is nil if there is none, or if Err is set.
	Object *apiclient.Object
	// Successor says that the target's UID is gone and another object has its name.
	Successor bool
	// DeleteOnly says that the caller may delete the object but not read it.
	DeleteOnly bool
	Err        error
	// Release is the Helm release that the object is part of, if that is the target.
	Release *Release
	// LabelFrom are the objects whose labels Kubernetes copies to one that a label selector
	// chose, without owning it. LabelFromUnknown says that there may be one that cannot be seen.
	LabelFrom        []*apiclient.Object
	LabelFromUnknown bool
	// lookalike is a served kind that is spelled much like one that is not.
	lookalike *apiclient.Resource
}

// Unserved reports whether the cluster is known not to have the item's kind.
func (match Match) Unserved() bool { return match.Resource == nil && match.Err == nil }

// IsMarkedInManifest reports whether the manifest that lists the match's object says that it is to be kept.
func (match Match) IsMarkedInManifest() bool {
	return match.Target.FromManifest && match.Target.KeepMarker != ""
}

// NotServed returns the finding for an unserved item.
func (match Match) NotServed(severity kubegone.Severity) kubegone.Finding {
	return kubegone.Finding{
		Check: "kinds", Severity: severity, Reason: kubegone.ReasonKindNotServed, Object: match.Ref,
		Message: "is of a kind that this cluster does not serve" + typeArgOf(match.Target).hint(match.lookalike),
		Remedy:  remedy.Look("If the kind should be there, check its spelling and the cluster.", "kubectl", "api-resources", "--api-group="+match.Ref.Group),
	}
}

// Objects reads the objects that targets of one type each mean, in the targets' order.
// With byDryRun, an object that may not be read is looked for by a dry-run DELETE. The
// only error is bad input; other failures are on the matches.
func Objects(ctx context.Context, c *operation.Call, targets []kubegone.Target, byDryRun bool) ([]Match, error) {
	asked, err := Kinds(ctx, c, targets)
	if err != nil {
		return nil, err
	}
	return readAsked(ctx, c, asked, byDryRun)
}

// readAsked reads what the caller's own targets mean, and looks for mistakes in them.
func readAsked(ctx context.Context, c *operation.Call, asked []Match, byDryRun bool) ([]Match, error) {
	matches, err := readMatches(ctx, c, asked, byDryRun)
	err = cmp.Or(err, checkNames(matches), checkJoined(ctx, c, matches), checkSpelling(ctx, c, matches))
	if err != nil {
		return nil, err
	}
	warnOfMissingNamespaces(ctx, c, asked, matches)
	kindOf := func(match Match) schema.GroupKind {
		return schema.GroupKind{Group: match.Ref.Group, Kind: match.Ref.Kind}
	}
	for _, ofKind := range lists.GroupBy(lists.Without(lists.Where(matches, Match.Unserved), Match.IsMarkedInManifest), kindOf) {
		c.Report(ofKind[0].NotServed(kubegone.SeverityWarning))
	}
	return matches, nil
}

// Kinds finds each target's resource and namespace, and reads no object.
func Kinds(ctx context.Context, c *operation.Call, targets []kubegone.Target) ([]Match, error) {
	if err := ValidateTargets(targets); err != nil || len(targets) == 0 {
		return nil, err
	}
	if slices.ContainsFunc(targets, isWide) {
		return nil, operation.Invalid("a Helm release or all kinds cannot stand here, where a type is needed")
	}
	mappings, err := discover(ctx, c, targets)
	if errors.Is(err, kubegone.ErrInvalidInput) {
		return nil, err
	}
	matches := make([]Match, 0, len(targets))
	for _, target := range targets {
		s := typeArgOf(target)
		m := mappings[s]
		if len(m.resources) == 0 {
			matches = append(matches, Match{Target: target, Ref: s.ref(target), Err: cmp.Or(err, m.down), lookalike: m.lookalike})
		}
		for _, resource := range m.resources {
			namespace := namespaceSearched(target)
			switch {
			case !resource.Namespaced:
				namespace = ""
			case namespace == "" && !target.AllNamespaces:
				return nil, invalid(target, fmt.Errorf("%s are namespaced, and no namespace was given", resource))
			}
			ref := refs.To(resource, namespace, target.Name)
			ref.UID = target.UID
			matches = append(matches, Match{Target: target, Ref: ref, Resource: resource})
		}
	}
	return matches, nil
}

// discover finds what each spelling means. An earlier call's discovery is good
// enough to find a kind that is still served; anything else takes a fresh one. A group that is down is
// given some time to come back.
func discover(ctx context.Context, c *operation.Call, targets []kubegone.Target) (map[typeArg]mapping, error) {
	if mappings := staticMappings(targets); mappings != nil {
		return mappings, nil
	}
	began, pauses := time.Now(), apiclient.Backoff()
	kinds, err := c.Reader.Kinds(ctx)
	for fresh := false; err == nil; fresh = true {
		mappings := map[typeArg]mapping{}
		doubtful := map[string]bool{}
		var bad error
		down := false
		for _, target := range targets {
			s := typeArgOf(target)
			if _, known := mappings[s]; known {
				continue
			}
			m, err := s.mapping(kinds)
			if err != nil && bad == nil {
				bad = invalid(target, err)
			}
			mappings[s] = m
			if len(m.resources) != 1 {
				doubtful[groupToAsk(s)] = true
			}
			if m.down != nil && s.qualified {
				down = true
			}
		}
		groups := slices.Collect(maps.Keys(doubtful))
		switch {
		case !fresh && len(groups) > 0, !fresh && !current(ctx, c.Reader, kinds, mappings):
			kinds, err = c.Reader.FreshKinds(ctx, groups...)
		case bad != nil || !down || time.Since(began) > c.StepTimeout() || !apiclient.Sleep(ctx, 100*time.Millisecond+pauses.NextBackOff()):
			return mappings, bad
		default:
			kinds, err = c.Reader.Rediscover(ctx, groups...)
		}
	}
	return nil, err
}

// staticMappings returns the meanings if none of them takes discovery, or nil.
func staticMappings(targets []kubegone.Target) map[typeArg]mapping {
	kinds, mappings := apiclient.StaticMappings(), map[typeArg]mapping{}
	for _, target := range targets {
		s := typeArgOf(target)
		if _, known := mappings[s]; known {
			continue
		}
		m, err := s.mapping(kinds)
		if err != nil || len(m.resources) != 1 || cmp.Or(s.version, m.resources[0].Version) != m.resources[0].Version {
			return nil
		}
		mappings[s] = m
	}
	return mappings
}

// groupToAsk returns the group if it can safely be part of a URL.
func groupToAsk(s typeArg) string {
	if apiclient.CheckName(s.group) != nil {
		return ""
	}
	return s.group
}

// current reports whether mappings that were found in kinds still hold. A type
// without its group can come to mean another kind whenever a CRD is installed.
func current(ctx context.Context, reader *apiclient.Reader, kinds *apiclient.Kinds, mappings map[typeArg]mapping) bool {
	if reader.Discovered(kinds) {
		return true
	}
	return !slices.Contains(parallel.Map(slices.Collect(maps.Keys(mappings)), func(arg typeArg) bool {
		resource := mappings[arg].resources[0]
		namesBuiltin := !resource.Custom() && slices.Contains(namesOf(resource), arg.word)
		pinned := arg.qualified || namesBuiltin
		return pinned && reader.StillServed(ctx, resource)
	}), false)
}
