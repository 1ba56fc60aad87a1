package resolve

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
)

// ByLabel reports whether a label selector chose the match's object.
func (match Match) ByLabel() bool { return match.Object != nil && match.Target.LabelSelector != "" }

// WouldSelect reports whether the label selector that chose the match fits another object too.
func (match Match) WouldSelect(other *apiclient.Object) bool {
	selector, _ := labels.Parse(match.Target.LabelSelector) // it has been validated
	return selector.Matches(labels.Set(other.Labels))
}

// MayHaveLabelFrom reports whether any label by which the match was chosen may have come from an owner, or its operator.
// One has not if the client that set it here has set it on the owner too, or is plainly no operator of that.
func (match Match) MayHaveLabelFrom(owner *apiclient.Object) bool {
	selector, _ := labels.Parse(match.Target.LabelSelector) // it has been validated
	requirements, _ := selector.Requirements()
	requirements = lists.Where(requirements, func(r labels.Requirement) bool { return metav1.HasLabel(match.Object.ObjectMeta, r.Key()) })
	return len(requirements) == 0 || slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		setters := settersOf(match.Object, r.Key()).Delete("")
		return settersOf(owner, r.Key()).Intersection(setters).Len() == 0 && !setters.Has(soleAuthorOf(owner))
	})
}

// settersOf returns the field managers of a label.
func settersOf(object *apiclient.Object, label string) sets.Set[string] {
	entries := lists.Where(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return apiclient.ManagesLabel(entry, label) })
	return sets.New(lists.Map(entries, func(entry metav1.ManagedFieldsEntry) string { return entry.Manager })...)
}

// soleAuthorOf returns the one field manager of an object beside the control plane, or "" if anything
// suggests an operator: a second manager, a controlling owner, or a status that this manager has written.
func soleAuthorOf(object *apiclient.Object) string {
	entries := lists.Without(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "kube-controller-manager" })
	if len(entries) != 1 || apiclient.ManagesKey(entries[0], "f:status") || metav1.GetControllerOfNoCopy(object) != nil {
		return ""
	}
	return entries[0].Manager
}

// withLabelSources finds where a match may have its label from: the Service of Endpoints,
// and the StatefulSet of a PersistentVolumeClaim.
func withLabelSources(ctx context.Context, view *cache.View, match Match) Match {
	var resource *apiclient.Resource
	var isSource func(*apiclient.Object) bool
	switch object := match.Object; {
	case !match.ByLabel():
		return match
	case object.Is(apiclient.Endpoints):
		resource, isSource = apiclient.Services, func(service *apiclient.Object) bool { return service.Name == object.Name }
	case object.Is(apiclient.PVCs) && links.IsNumbered(object):
		resource, isSource = apiclient.StatefulSets, func(set *apiclient.Object) bool { return links.IsClaimOf(object, set) }
	default:
		return match
	}
	candidates, err := view.Thorough().ListMetadata(ctx, resource, apiclient.Query{Namespace: match.Object.Namespace})
	match.LabelFrom, match.LabelFromUnknown = lists.Where(candidates, isSource), err != nil
	if len(match.LabelFrom) > 1 {
		makers := view.MakersOf(ctx, match.Object, match.LabelFrom)
		if len(makers) > 0 {
			match.LabelFrom = makers
		}
	}
	if apiclient.Inconclusive(err) {
		match.Object, match.Err = nil, err
	}
	return match
}
