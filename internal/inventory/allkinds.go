package inventory

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/parallel"
)

// This file selects by label in every kind.

// selectInAllKinds lists every kind that can be deleted. A kind that the caller may
// not list is unseen, unless that is so of all; any other failure is a match.
func (b *builder) selectInAllKinds(ctx context.Context, target kubegone.Target) []Match {
	namespace := cmp.Or(target.Namespace, target.DefaultNamespace)
	if target.AllNamespaces {
		namespace = ""
	}
	whole := Match{Target: target, Ref: kubegone.Ref{Kind: "*", Namespace: namespace}}
	kinds, err := b.call.View.Kinds(ctx)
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
		return selectObjects(ctx, b.call, b.call.View.Thorough().SessionFor(resource), selector)
	})...) {
		switch kind := apiclient.KindOf(match.Err); {
		case kind == apiclient.NotServed, kind == apiclient.Unsupported:
		case kind == apiclient.Forbidden:
			b.call.View.RecordUnseen(ctx, "list", match.Resource, match.Ref.Namespace, match.Err)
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
	for _, down := range kinds.DownVersions() {
		ref := kubegone.Ref{Group: down.Group, Version: down.Version, Kind: "*", Namespace: namespace}
		matches = append(matches, Match{Target: target, Ref: ref, Err: kinds.Down(down.Group)})
	}
	return matches
}

func (match Match) inAllKinds() bool { return match.Target.AllKinds && match.Object != nil }

// withoutControlled takes out the objects that have the label from a controlling
// owner. They go with that owner, or stay with it.
func (b *builder) withoutControlled(ctx context.Context, matches []Match) (rest []Match, controlled []*apiclient.Object) {
	selected := map[apiclient.OwnerKey]*apiclient.Object{}
	for _, match := range matches {
		if match.Object != nil {
			selected[match.Object.AsOwner()] = match.Object
		}
	}
	controllerOf := func(object *apiclient.Object) *apiclient.Object {
		reference := metav1.GetControllerOfNoCopy(object)
		if reference == nil {
			return nil
		}
		return selected[apiclient.OwnerKeyOf(*reference)]
	}
	controlsItself := func(object *apiclient.Object) bool {
		const longestCycle = 32
		owner := controllerOf(object)
		for i := 0; i < longestCycle && owner != nil && owner.ID != object.ID; i++ {
			owner = controllerOf(owner)
		}
		return owner != nil && owner.ID == object.ID
	}
	for i, isControlled := range parallel.Map(matches, func(match Match) bool {
		if !match.inAllKinds() || metav1.GetControllerOfNoCopy(match.Object) == nil {
			return false
		}
		if controllerOf(match.Object) != nil {
			return !controlsItself(match.Object)
		}
		_, err := b.readOwner(ctx, match.Object, *metav1.GetControllerOfNoCopy(match.Object))
		return !cache.Absent(err)
	}) {
		if isControlled {
			controlled = append(controlled, matches[i].Object)
		} else {
			rest = append(rest, matches[i])
		}
	}
	return rest, controlled
}

// withoutInherited takes out the objects that have the label from something that
// stays, though no owner reference says so. It remembers those and the controlled
// ones, for the search for dependents and for their rows.
func (b *builder) withoutInherited(ctx context.Context, matches []Match, controlled []*apiclient.Object) []Match {
	b.set.controlled = controlled
	if len(controlled) == 0 && !slices.ContainsFunc(matches, Match.inAllKinds) {
		return matches
	}
	going := b.newReach(slices.DeleteFunc(slices.Clone(matches), func(match Match) bool { return match.Object != nil && b.keeps(match) }))
	stays := func(source *apiclient.Object) bool {
		return !source.Terminating() && len(going.takers(ctx, source)) == 0
	}
	for i, staying := range parallel.Map(controlled, stays) {
		if staying {
			b.leftOut = append(b.leftOut, controlled[i])
		}
	}
	var rest []Match
	type origin struct {
		sources []*apiclient.Object
		stays   bool
	}
	for i, from := range parallel.Map(matches, func(match Match) origin {
		sources, known := b.labelSources(ctx, match)
		return origin{sources, !known || slices.ContainsFunc(sources, stays)}
	}) {
		if from.stays {
			b.leftOut = append(b.leftOut, matches[i].Object)
			continue
		}
		rest = append(rest, matches[i])
		for _, source := range from.sources {
			b.set.together = append(b.set.together, []apiclient.ID{source.ID, matches[i].Object.ID})
		}
	}
	return rest
}

var (
	endpoints = schema.GroupKind{Kind: "Endpoints"}
	// ordinal ends the name of a claim that a StatefulSet made.
	ordinal = regexp.MustCompile(`-\d+$`)
)

// labelSources returns the objects whose labels Kubernetes copies to a match of every
// kind without owning it: the Service of Endpoints, and the StatefulSet of a
// PersistentVolumeClaim. Known is false if there may be one that cannot be seen.
func (b *builder) labelSources(ctx context.Context, match Match) (sources []*apiclient.Object, known bool) {
	var resource *apiclient.Resource
	var isSource func(*apiclient.Object) bool
	switch object := match.Object; {
	case !match.inAllKinds():
		return nil, true
	case object.Resource.GroupKind() == endpoints:
		resource = apiclient.Services
		isSource = func(service *apiclient.Object) bool { return service.Name == object.Name }
	case object.Is(apiclient.PVCs) && ordinal.MatchString(object.Name):
		resource = apiclient.StatefulSets
		isSource = func(set *apiclient.Object) bool {
			return strings.HasSuffix(ordinal.ReplaceAllString(object.Name, ""), "-"+set.Name)
		}
	default:
		return nil, true
	}
	listing := b.call.View.Thorough().ListKinds(ctx, match.Object.Namespace, resource)
	if len(listing.ListErrors) > 0 && unread(listing.ListErrors[0].Err) {
		b.ownerErr.Store(&listing.ListErrors[0].Err)
		return nil, true // the match stays among the targets, and nothing is deleted
	}
	return slices.DeleteFunc(listing.Objects, func(candidate *apiclient.Object) bool { return !isSource(candidate) }), len(listing.ListErrors) == 0
}
