package kubegone

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Target says what to act on: a kind, and either a Name, selectors or All.
// It can also be a label in every kind, or a Helm release.
//
//	kubegone.Target{Type: "deployment", Namespace: "shop", Name: "cart"}
//	kubegone.Target{Type: "pods", Namespace: "shop", LabelSelector: "app=cart"}
//	kubegone.Target{AllKinds: true, Namespace: "shop", LabelSelector: "app=cart"}
//	kubegone.Target{HelmRelease: "cart", Namespace: "shop"}
//
// [Client.Targets], [Ref.Target], [ParseTargets] and package manifest make targets
// from other forms.
type Target struct {
	// Type is the kind in kubectl's spelling, such as "deploy" or
	// "widgets.example.com". Set either Type or Kind.
	Type string
	// Group and Kind name the kind exactly. Version is only a preference: an
	// object is found through whichever version the server has.
	Group, Version, Kind string

	// Namespace is required for a namespaced kind, unless DefaultNamespace or
	// AllNamespaces stands in for it.
	Namespace string
	// DefaultNamespace is used when the kind turns out to be namespaced and
	// Namespace is empty.
	DefaultNamespace string
	// AllNamespaces widens a selector, or All, to every namespace.
	AllNamespaces bool

	// Name names one object.
	Name string
	// UID, when set, pins Name to one object: a successor is left alone.
	UID types.UID

	// LabelSelector and FieldSelector choose objects, in kubectl's syntax.
	LabelSelector, FieldSelector string
	// All chooses every object of the kind. An empty name or selector never does.
	All bool

	// Source says in messages where the target is written, such as "app.yaml:12".
	Source string
	// FromManifest says that a manifest lists the object. One with a keep marker is then
	// skipped, as under a selector, and does not refuse the call as a name does. One that
	// comes back fails the call.
	FromManifest bool
	// KeepMarker is the keep marker that the manifest gives the object, such as
	// "kubegone/keep: true". It counts even if the live object lacks it.
	KeepMarker string

	// AllKinds stands in for a kind, and needs a LabelSelector. It chooses among
	// every kind that can be listed and deleted; with a Namespace, among the
	// namespaced ones. An object whose controlling owner stays, or is matched too, is left to that.
	AllKinds bool
	// HelmRelease stands in for a kind and a name, and needs a namespace. It means the
	// release's objects, its delete hooks and its records.
	HelmRelease string
	// Filter, if set, narrows what the target stands for. Many targets can share one.
	Filter *Filter
}

// ParseTargets reads kubectl's arguments: "TYPE NAME…", "TYPE/NAME…", or
// "TYPE1,TYPE2" with names or selectors. Each target starts as a copy of base,
// which supplies the namespace and any selectors.
func ParseTargets(base Target, args ...string) ([]Target, error) {
	if len(args) == 0 {
		return nil, fmt.Errorf("%w: no type was given", ErrInvalidInput)
	}
	selects := base.All || base.LabelSelector != "" || base.FieldSelector != ""
	slashed := slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "/") })
	hasNames := slashed || len(args) > 1
	if selects && hasNames {
		return nil, fmt.Errorf("%w: give either names or a selector, not both", ErrInvalidInput)
	}
	if slashed {
		return parsePairs(base, args)
	}
	names := args[1:]
	switch {
	case selects:
		names = []string{""}
	case len(names) == 0:
		return nil, fmt.Errorf("%w: %q needs a name, a selector, or --all (Target.All)", ErrInvalidInput, args[0])
	case slices.Contains(names, ""):
		return nil, fmt.Errorf("%w: a name given for %q is empty", ErrInvalidInput, args[0])
	}
	var targets []Target
	for base.Type = range strings.SplitSeq(args[0], ",") {
		if base.Type == "" {
			return nil, fmt.Errorf("%w: %q has an empty type", ErrInvalidInput, args[0])
		}
		for _, base.Name = range names {
			targets = append(targets, base)
		}
	}
	return targets, nil
}

func parsePairs(base Target, args []string) ([]Target, error) {
	targets := make([]Target, 0, len(args))
	for _, arg := range args {
		base.Type, base.Name, _ = strings.Cut(arg, "/")
		if base.Type == "" || base.Name == "" || strings.Contains(base.Type, ",") || strings.Contains(base.Name, "/") {
			return nil, fmt.Errorf("%w: %q is not TYPE/NAME; write every argument that way, or all as TYPE NAME…", ErrInvalidInput, arg)
		}
		targets = append(targets, base)
	}
	return targets, nil
}
