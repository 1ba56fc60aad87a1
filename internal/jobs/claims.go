package jobs

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/lists"
)

// neededByClaims returns a test of whether an object may be needed one day to delete the disk of a claim or
// a volume among the call's hooks, since those always stay.
func (r *Runner) neededByClaims(ctx context.Context) func(*apiclient.Object) bool {
	if lists.None(r.hooks, func(hook helm.Hook) bool { return isOfKind(hook, apiclient.PVCs) || isOfKind(hook, apiclient.PVs) }) {
		return func(*apiclient.Object) bool { return false }
	}
	// A claim that is still being provisioned has no volume to name its Secret.
	inParameters := sets.New[string]()
	for _, hook := range lists.Where(r.hooks, func(hook helm.Hook) bool { return isOfKind(hook, apiclient.StorageClasses) }) {
		parameters, _, _ := unstructured.NestedStringMap(hook.Object.Object, "parameters")
		inParameters.Insert(slices.Collect(maps.Values(parameters))...)
	}
	volumes, err := r.call.View.VolumesDeletedWithClaim(ctx)
	needed := sets.New[apiclient.ID]()
	for i := range volumes {
		needed.Insert(apiclient.IDs(r.call.View.DeletionCredentials(ctx, &volumes[i]))...)
	}
	return func(object *apiclient.Object) bool {
		if !object.Is(apiclient.Secrets) {
			return object.Is(apiclient.StorageClasses)
		}
		return apiclient.Inconclusive(err) || inParameters.Has(object.Name) || needed.Has(apiclient.Named(object.Resource, object.Namespace, object.Name).ID)
	}
}

func isOfKind(hook helm.Hook, resource *apiclient.Resource) bool {
	return hook.Object.GroupVersionKind().GroupKind() == resource.GroupKind()
}
