package plan

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// readVolumes puts each PersistentVolumeClaim before its volume, which otherwise can go
// without its disk being deleted, and a reclaimed volume before its provisioner.
func (r *reader) readVolumes(ctx context.Context) {
	hasWorkloads := len(r.Workloads()) > 0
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
		if hasWorkloads && !r.isOneDelete() {
			r.link(ProvisionedBy, append(affected.IDs(claims), volume.ID), r.provisionersOf(ctx, volume)...)
		}
	})
}

// provisionersOf returns the workloads that remove a volume's finalizers. Many provisioners add none,
// and all that shows them is that they may delete volumes.
func (r *reader) provisionersOf(ctx context.Context, volume *affected.Item) (ids []apiclient.ID) {
	finder := r.Explainer().Finder()
	for _, finalizer := range controller.Foreign(r.view.Catalog(), volume.Object) {
		for _, w := range finder.Find(ctx, finder.HintOf(ctx, volume.Object, finalizer)).Found {
			ids = append(ids, w.ID)
		}
	}
	if len(ids) > 0 || volume.Annotations[links.ProvisionedBy] == "" {
		return ids
	}
	return affected.IDs(lists.Where(r.Workloads(), func(item *affected.Item) bool {
		w, err := controller.ReadWorkload(ctx, r.view, item.Object)
		return err == nil && finder.Rules(ctx, "").Allow(w.Account(), apiclient.PVs, "delete")
	}))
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
			r.link(Uses, []apiclient.ID{pod.ID}, claims[types.NamespacedName{Namespace: pod.Namespace, Name: name}])
		}
	}
}
