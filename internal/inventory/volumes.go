package inventory

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
)

// volumeOfClaim reads the volume that loses its data when a claim goes.
func (inv *Inventory) volumeOfClaim(ctx context.Context, object *apiclient.Object) (f found) {
	if !object.Is(apiclient.PVCs) {
		return f
	}
	claim, err := cache.Whole[corev1.PersistentVolumeClaim](ctx, inv.view, object)
	f.gap(graph.Reclaims, object, apiclient.PVCs, err)
	if err != nil || claim.Spec.VolumeName == "" {
		return f
	}
	volume, err := cache.Get[corev1.PersistentVolume](ctx, inv.view, apiclient.PVs, "", claim.Spec.VolumeName)
	f.gap(graph.Reclaims, object, apiclient.PVs, err)
	if apiclient.KindOf(err) == apiclient.Forbidden {
		// An exception may name it.
		f.edge(graph.Edge{From: object.ID, Type: graph.Reclaims, Uncertain: true}, apiclient.Named(apiclient.PVs, "", claim.Spec.VolumeName))
	}
	if err != nil || volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
		return f
	}
	bound := ptr.Deref(volume.Spec.ClaimRef, corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name})
	if bound.Namespace == claim.Namespace && bound.Name == claim.Name {
		// A recycled volume is emptied, and stays. One that is not bound yet may never be.
		deleted := volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete && bound.UID == claim.UID
		f.edge(graph.Edge{From: object.ID, Type: graph.Reclaims, Uncertain: !deleted}, apiclient.NewObject(apiclient.PVs, volume.ObjectMeta))
	}
	return f
}

// claimOfVolume reads the claim that is bound to a volume.
func (inv *Inventory) claimOfVolume(ctx context.Context, object *apiclient.Object) (f found) {
	if !object.Is(apiclient.PVs) || object.UID == "" {
		return f
	}
	volume, err := cache.Whole[corev1.PersistentVolume](ctx, inv.view, object)
	f.gap(graph.Binds, object, apiclient.PVs, err)
	if err != nil || volume.Spec.ClaimRef == nil {
		return f
	}
	bound := volume.Spec.ClaimRef
	claim, err := inv.view.Metadata(ctx, apiclient.PVCs, bound.Namespace, bound.Name)
	f.gap(graph.Binds, object, apiclient.PVCs, err)
	if err == nil && cmp.Or(bound.UID, claim.UID) == claim.UID {
		f.objects, f.edges = append(f.objects, claim), append(f.edges, graph.Edge{From: claim.ID, To: object.ID, Type: graph.Binds})
	}
	return f
}

// addReleasedVolumes adds the volumes that have yet to follow claims which went before the
// call. Those claims were in one of the objects, or one of the objects stands in for them.
func (inv *Inventory) addReleasedVolumes(ctx context.Context, objects []*apiclient.Object) {
	namespaces, claims := sets.New[string](), map[types.NamespacedName]*apiclient.Object{}
	for _, object := range objects {
		switch {
		case object.IsNamespace():
			namespaces.Insert(object.Name)
		case object.Is(apiclient.PVCs) && isStandIn(object):
			claims[types.NamespacedName{Namespace: object.Namespace, Name: object.Name}] = object
		}
	}
	if namespaces.Len()+len(claims) == 0 || inv.view.MayList(ctx, apiclient.PVs, "") != nil {
		return
	}
	volumes, err := cache.List[corev1.PersistentVolume](ctx, inv.view, apiclient.PVs, apiclient.Query{})
	if apiclient.Inconclusive(err) {
		inv.addGaps(graph.Gap{Of: objects[0].ID, Resource: apiclient.PVs, Err: err})
	}
	for _, volume := range lists.Where(volumes, awaitsDeletion) {
		bound := volume.Spec.ClaimRef
		standIn := claims[types.NamespacedName{Namespace: bound.Namespace, Name: bound.Name}]
		if standIn == nil && !namespaces.Has(bound.Namespace) {
			continue
		}
		claim := cmp.Or(standIn, apiclient.NewObject(apiclient.PVCs, metav1.ObjectMeta{Namespace: bound.Namespace, Name: bound.Name, UID: bound.UID}))
		object := apiclient.NewObject(apiclient.PVs, volume.ObjectMeta)
		inv.addGone(claim)
		inv.add(object)
		inv.addEdge(graph.Edge{From: claim.ID, To: object.ID, Type: graph.Reclaims})
	}
}

// awaitsDeletion reports whether a volume's claim has gone, and its data is to be deleted.
func awaitsDeletion(volume corev1.PersistentVolume) bool {
	released := volume.Status.Phase == corev1.VolumeReleased || volume.Status.Phase == corev1.VolumeFailed
	return released && volume.Spec.ClaimRef != nil && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}
