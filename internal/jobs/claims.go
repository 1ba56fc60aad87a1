package jobs

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/lists"
)

// neededByClaims returns those of a sequence's objects that may be needed one day to delete a disk.
func (r *Runner) neededByClaims(ctx context.Context, s Sequence, objects []*apiclient.Object) []*apiclient.Object {
	objects = lists.Where(objects, func(object *apiclient.Object) bool { return object.Is(apiclient.Secrets, apiclient.StorageClasses) })
	if len(objects) == 0 {
		return nil
	}
	volumes, err := r.call.View.VolumesDeletedWithClaim(ctx)
	if apiclient.Inconclusive(err) {
		return objects
	}
	needed := sets.New[apiclient.ID]()
	for i := range volumes {
		needed.Insert(r.call.View.NeededToReclaim(ctx, &volumes[i])...)
	}
	// The sequence's own claims stay, and one that is still being provisioned has no volume to say what it needs.
	hasClaims := slices.ContainsFunc(s.Hooks, func(hook helm.Hook) bool { return refs.Is(s.Ref(hook), apiclient.PVCs) })
	inParameters := sets.New[string]()
	for _, hook := range lists.Where(s.Hooks, func(hook helm.Hook) bool { return refs.Is(s.Ref(hook), apiclient.StorageClasses) }) {
		parameters, _, _ := unstructured.NestedStringMap(hook.Object.Object, "parameters")
		inParameters.Insert(slices.Collect(maps.Values(parameters))...)
	}
	return lists.Where(objects, func(object *apiclient.Object) bool {
		isForClaims := object.Is(apiclient.StorageClasses) || inParameters.Has(object.Name)
		mayBeNeeded := hasClaims && isForClaims
		return mayBeNeeded || needed.Has(apiclient.Named(object.Resource, object.Namespace, object.Name).ID)
	})
}
