package plan

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// readVolumes puts each PersistentVolumeClaim before its volume, which otherwise can go
// without its disk being deleted, and a reclaimed volume before its provisioner and what that needs.
func (r *reader) readVolumes(ctx context.Context) {
	// A provisioner may read any of these without naming it, and holding them back costs little.
	// A namespace's contents are left out, or every claim would have to go ahead of its namespace.
	settings := lists.Where(r.ItemsOf(partKinds...), func(item *affected.Item) bool { return item.IsTarget() || !r.InDeletedNamespace(item) })
	owners := sync.OnceValue(func() map[apiclient.ID][]apiclient.ID {
		byID := map[apiclient.ID][]apiclient.ID{}
		for _, setting := range settings {
			byID[setting.ID] = r.Graph().Ancestors(setting.ID, graph.Owns)
		}
		return byID
	})
	hasNoOrder := r.isOneDelete() && !r.parts.mayBeAny && len(r.ItemsOf(apiclient.StorageClasses)) == 0
	candidates := sync.OnceValue(func() []*controller.Workload { return r.possibleProvisioners(ctx) })
	parallel.Each(parallel.Default, r.ItemsOf(apiclient.PVs), func(volume *affected.Item) {
		claims := r.Parents(volume, graph.Binds, graph.Reclaims)
		if !r.isReclaimed(volume) {
			if slices.ContainsFunc(r.Gaps(), func(gap graph.Gap) bool { return gap.Of == volume.ID }) {
				claims = r.ItemsOf(apiclient.PVCs) // it may be any one's
			}
			r.link(Uses, affected.IDs(claims), volume.ID)
			if len(claims) == 1 {
				r.edit(volume.ID, func(n *Node) { n.Namespace = claims[0].Namespace })
			}
		}
		if hasNoOrder {
			return
		}
		first, needed := append(affected.IDs(claims), volume.ID), r.neededToReclaim(ctx, volume)
		r.link(RefersTo, first, needed...)
		r.goAheadOf(first, needed)
		if !r.view.HasProvisioner(ctx, volume.Object) && len(controller.Foreign(r.view.Catalog(), volume.Object)) == 0 {
			return
		}
		// A precaution is no reason to hold back an owner of the claim, with what else that owns.
		above := sets.New(affected.IDs(lists.Without(r.Ancestors(volume), (*affected.Item).IsContainer))...)
		goesWithIt := func(setting *affected.Item) bool {
			if setting.IsTarget() {
				return above.Has(setting.ID)
			}
			return above.HasAny(owners()[setting.ID]...)
		}
		r.link(MayNeed, first, affected.IDs(lists.Without(settings, goesWithIt))...)
		r.linkToProvisioners(ctx, first, volume.Annotations[links.ProvisionedBy], r.provisionersOf(ctx, volume, claims, candidates))
	})
}

// neededToReclaim returns a volume's StorageClass, and the Secrets with which its disk is detached and deleted.
func (r *reader) neededToReclaim(ctx context.Context, item *affected.Item) []apiclient.ID {
	volume, err := cache.Whole[corev1.PersistentVolume](ctx, r.view, item.Object)
	if err != nil || !links.IsDeletedWithClaim(*volume) {
		return nil
	}
	return affected.IDs(lists.Where(r.ItemsOf(apiclient.StorageClasses, apiclient.Secrets), isNamedIn(sets.New(r.view.NeededToReclaim(ctx, volume)...))))
}

// readClaimUsers puts the pods that mount a claim before it, if anything waits for the claim.
// It comes after the other rules.
func (r *reader) readClaimUsers(ctx context.Context) {
	awaited := sets.New[apiclient.ID]()
	for _, link := range r.links {
		if link.Type != Recorded {
			awaited.Insert(link.First...)
		}
	}
	claims, namespaces := map[types.NamespacedName]apiclient.ID{}, sets.New[string]()
	for _, claim := range r.ItemsOf(apiclient.PVCs) {
		if awaited.Has(claim.ID) || r.hasFinalizer(claim.ID) {
			claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim.ID
			namespaces.Insert(claim.Namespace)
		}
	}
	for _, pod := range r.podsIn(ctx, namespaces) {
		_, mounted := links.Volumes(pod.whole)
		for _, name := range mounted {
			claim := r.nodes[claims[types.NamespacedName{Namespace: pod.Namespace, Name: name}]]
			if claim != nil {
				r.link(Uses, []apiclient.ID{pod.ID}, claim.ID)
				r.goAheadOf([]apiclient.ID{pod.ID}, claim.Controllers)
			}
		}
	}
}
