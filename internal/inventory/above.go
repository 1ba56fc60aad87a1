package inventory

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
)

// Above returns the graph of an object and of what can take it along: its owners, namespace,
// CRD and claim, and theirs in turn. No list is needed for that, and so no manager is found.
func Above(ctx context.Context, view *cache.View, object *apiclient.Object) *graph.Graph {
	inv := New(view, kubegone.DependentsNone)
	inv.view = view
	inv.see(object)
	for read := 0; read < len(inv.order); {
		objects := lists.Map(lists.Without(inv.order[read:], inv.gone.Has), func(id apiclient.ID) *apiclient.Object { return inv.objects[id] })
		read = len(inv.order)
		inv.readOwners(ctx, objects)
		for _, object := range objects {
			inv.readContainers(ctx, object)
			inv.readReclaimingClaim(ctx, object)
		}
	}
	return inv.graph()
}

func (inv *Inventory) readContainers(ctx context.Context, object *apiclient.Object) {
	namespace := apiclient.Named(apiclient.Namespaces, "", object.Namespace)
	if object.Namespace != "" && inv.readAbove(ctx, object, namespace) {
		inv.addGone(namespace)
	}
	if object.Resource.Custom() {
		inv.readAbove(ctx, object, apiclient.Named(apiclient.CRDs, "", object.Resource.String())) // an aggregated kind has none
	}
}

// readReclaimingClaim reads the claim with which a volume is deleted.
func (inv *Inventory) readReclaimingClaim(ctx context.Context, object *apiclient.Object) {
	if !object.Is(apiclient.PVs) {
		return
	}
	volume, err := cache.Whole[corev1.PersistentVolume](ctx, inv.view, object)
	if err != nil || !links.IsDeletedWithClaim(*volume) {
		return
	}
	claim := claimOf(*volume)
	inv.readAbove(ctx, object, claim)
	if inv.hasLostClaim(ctx, *volume) {
		inv.addGone(claim)
	}
	inv.addEdge(graph.Edge{From: claim.ID, To: object.ID, Type: graph.Reclaims})
}

// readAbove adds the object that has the name of another's parent, and reports whether there is none.
func (inv *Inventory) readAbove(ctx context.Context, child, parent *apiclient.Object) (absent bool) {
	found, err := inv.view.Metadata(ctx, parent.Resource, parent.Namespace, parent.Name)
	switch {
	case err == nil:
		inv.add(found)
	case apiclient.Inconclusive(err):
		inv.addGaps(graph.Gap{Of: child.ID, Resource: parent.Resource, Err: err})
	}
	return cache.Absent(err)
}
