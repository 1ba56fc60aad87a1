package inventory

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
)

// volumeOfClaim reads the volume that loses its data when a claim goes.
func (inv *Inventory) volumeOfClaim(ctx context.Context, object *apiclient.Object) (f found) {
	if !object.Is(apiclient.PVCs) {
		return f
	}
	claim, err := cache.Whole[corev1.PersistentVolumeClaim](ctx, inv.view, object)
	f.gap(graph.Reclaims, object, apiclient.PVCs, err)
	if err != nil {
		return f
	}
	if claim.Spec.VolumeName == "" {
		return inv.volumesOfPendingClaim(ctx, object)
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

// volumesOfPendingClaim reads the volumes that record a binding which their claim does not. They are reclaimed all the same.
func (inv *Inventory) volumesOfPendingClaim(ctx context.Context, claim *apiclient.Object) (f found) {
	volumes, err := cache.List[corev1.PersistentVolume](ctx, inv.view, apiclient.PVs, apiclient.Query{})
	if apiclient.Inconclusive(err) {
		f.gap(graph.Reclaims, claim, apiclient.PVs, err)
	}
	for _, volume := range volumes {
		isItsOwn := volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID == claim.UID
		if isItsOwn && volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
			f.edge(graph.Edge{From: claim.ID, Type: graph.Reclaims, Uncertain: !links.IsDeletedWithClaim(volume)}, apiclient.NewObject(apiclient.PVs, volume.ObjectMeta))
		}
	}
	return f
}

// claimsHeldByPod reads the terminating claims that stay, and keep their volumes, only as long as
// pods use them. Another pod may do so too.
func (inv *Inventory) claimsHeldByPod(ctx context.Context, object *apiclient.Object) found {
	if inv.dependents == kubegone.DependentsNone || inv.emptied.Has(object.Namespace) {
		return found{}
	}
	return inv.terminatingClaims(ctx, object)
}

func (inv *Inventory) terminatingClaims(ctx context.Context, object *apiclient.Object) (f found) {
	if !object.Is(apiclient.Pods) {
		return f
	}
	claims, err := inv.view.ListMetadata(ctx, apiclient.PVCs, apiclient.Query{Namespace: object.Namespace})
	f.gap(graph.Collects, object, apiclient.PVCs, err)
	claims = lists.Where(claims, (*apiclient.Object).Terminating)
	if len(claims) == 0 {
		return f
	}
	pod, err := cache.Whole[corev1.Pod](ctx, inv.view, object)
	f.gap(graph.Collects, object, apiclient.Pods, err)
	if err != nil {
		return f
	}
	_, used := links.Volumes(pod)
	for _, claim := range claims {
		if slices.Contains(used, claim.Name) {
			f.edge(graph.Edge{From: object.ID, Type: graph.Collects, Uncertain: true}, claim)
		}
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
	if links.ReliesOnProvisioner(*volume) && links.IsDeletedWithClaim(*volume) {
		f.leftToProvisioner = append(f.leftToProvisioner, object.ID)
	}
	bound := volume.Spec.ClaimRef
	claim, err := inv.view.Metadata(ctx, apiclient.PVCs, bound.Namespace, bound.Name)
	f.gap(graph.Binds, object, apiclient.PVCs, err)
	if err == nil && cmp.Or(bound.UID, claim.UID) == claim.UID {
		f.objects, f.edges = append(f.objects, claim), append(f.edges, graph.Edge{From: claim.ID, To: object.ID, Type: graph.Binds})
	}
	return f
}

func (a Absent) mayHaveHadClaims() bool {
	isInstance := a.StandIn.Resource.Custom() && a.StandIn.Resource.Group != helm.Group && a.StandIn.Name != ""
	selectsNamespaces := a.StandIn.IsNamespace() && a.StandIn.Name == ""
	return isInstance || selectsNamespaces || a.StandIn.IsWorkload() || a.StandIn.Is(apiclient.PVCs)
}

// addReleasedVolumes adds the volumes that have yet to follow claims which went unseen,
// and which one of the takers would have taken along.
func (inv *Inventory) addReleasedVolumes(ctx context.Context, takers []Absent) {
	if len(takers) == 0 {
		return
	}
	volumes, err := inv.view.VolumesDeletedWithClaim(ctx)
	if apiclient.Inconclusive(err) {
		inv.addGaps(graph.Gap{Of: takers[0].StandIn.ID, Resource: apiclient.PVs, Err: err})
	}
	for _, volume := range volumes {
		object, claim := apiclient.NewObject(apiclient.PVs, volume.ObjectMeta), claimOf(volume)
		isMarked := inv.view.Catalog().KeepMarker(&volume).Key != ""
		i := slices.IndexFunc(takers, func(a Absent) bool {
			switch {
			case a.Selector != nil && !a.Selector.Matches(labels.Set(volume.Labels)): // a claim's labels have gone with it
				return false
			case a.StandIn.IsNamespace():
				return inv.addAbsentTaker(ctx, a, types.NamespacedName{Name: claim.Namespace}, object) != nil
			case a.StandIn.Is(apiclient.PVCs):
				return a.wouldTake(claim)
			}
			return !isMarked && links.MayHaveOwned(a.StandIn, claim) && a.admits(claim.Namespace, a.StandIn.Name) // only the name says so
		})
		if i < 0 || !inv.hasLostClaim(ctx, volume) {
			continue
		}
		inv.addGone(claim)
		inv.add(object)
		if taker := takers[i].StandIn; taker.ID != claim.ID {
			inv.addEdge(graph.Edge{From: taker.ID, To: claim.ID, Type: graph.Contains})
		}
		inv.addEdge(graph.Edge{From: claim.ID, To: object.ID, Type: graph.Reclaims})
	}
}

// IsLeftToProvisioner reports whether a DELETE would make a volume go without its disk. A
// provisioner deletes the disk and then the volume, and passes over one that is terminating
// unless it holds that with a finalizer.
func (inv *Inventory) IsLeftToProvisioner(ctx context.Context, object *apiclient.Object) (bool, error) {
	if !object.Is(apiclient.PVs) || links.IsHeldByProvisioner(object.Finalizers) {
		return false, nil
	}
	volume, err := cache.Whole[corev1.PersistentVolume](ctx, inv.view, object)
	if cache.Absent(err) {
		return false, nil
	}
	return err == nil && links.ReliesOnProvisioner(*volume) && links.IsDeletedWithClaim(*volume), err
}

// wouldTake reports whether it stands for a claim.
func (a Absent) wouldTake(claim *apiclient.Object) bool {
	inPlace := cmp.Or(a.StandIn.Namespace, claim.Namespace) == claim.Namespace
	return inPlace && a.standsFor(claim.Namespace, claim.Name) && cmp.Or(a.StandIn.UID, claim.UID) == claim.UID
}

// claimOf returns as much of its claim as a volume tells.
func claimOf(volume corev1.PersistentVolume) *apiclient.Object {
	bound := volume.Spec.ClaimRef
	return apiclient.NewObject(apiclient.PVCs, metav1.ObjectMeta{Namespace: bound.Namespace, Name: bound.Name, UID: bound.UID})
}

// hasLostClaim reports whether a volume's claim has gone, which its phase says only after a while.
func (inv *Inventory) hasLostClaim(ctx context.Context, volume corev1.PersistentVolume) bool {
	claim := claimOf(volume)
	switch {
	case links.AwaitsReclaim(volume), inv.gone.Has(claim.ID):
		return true
	case inv.objects[claim.ID] != nil:
		return false
	}
	found, err := inv.view.Metadata(ctx, apiclient.PVCs, claim.Namespace, claim.Name)
	isReplaced := err == nil && found.ID != claim.ID
	return cache.Absent(err) || isReplaced
}
