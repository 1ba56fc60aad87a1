package resolve

import (
	"context"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
)

// ByLabel reports whether a label selector chose the match's object.
func (match Match) ByLabel() bool { return match.Object != nil && match.Target.LabelSelector != "" }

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
	if apiclient.Inconclusive(err) {
		match.Object, match.Err = nil, err
	}
	return match
}
