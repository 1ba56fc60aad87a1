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
	// Which of these a provisioner uses is not worth finding out, since holding them back costs little.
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

// linkToProvisioners puts a volume and its claim before the workloads that may be the provisioner of some name. Any
// administrator's workload may be, so one that does not look like it gives way in a cycle, and beside one that has
// the name it is no reason to go ahead of an owner.
func (r *reader) linkToProvisioners(ctx context.Context, first []apiclient.ID, name string, possible []*controller.Workload) {
	likely := lists.Where(possible, func(w *controller.Workload) bool { return w.LooksLikeProvisioner(name) })
	r.link(ProvisionedBy, first, workloadIDs(likely)...)
	needed := r.linkToParts(ctx, first, apiclient.PVs, "", possible)
	if slices.ContainsFunc(likely, func(w *controller.Workload) bool { return w.IsNamedAfter(name) }) {
		needed = r.linkToParts(ctx, first, apiclient.PVs, "", likely)
	}
	r.goAheadOf(first, needed)
	for _, w := range possible {
		r.link(MayNeed, first, r.mayServeIn(w.Namespace)...)
	}
}

// neededToReclaim returns a volume's StorageClass, and the Secrets with which its disk is detached and deleted.
func (r *reader) neededToReclaim(ctx context.Context, item *affected.Item) []apiclient.ID {
	volume, err := cache.Whole[corev1.PersistentVolume](ctx, r.view, item.Object)
	if err != nil || !links.IsDeletedWithClaim(*volume) {
		return nil
	}
	return affected.IDs(lists.Where(r.ItemsOf(apiclient.StorageClasses, apiclient.Secrets), isNamedIn(sets.New(r.view.NeededToReclaim(ctx, volume)...))))
}

// provisionersOf returns the workloads that remove a volume's finalizers, and the candidates that may delete its disk.
func (r *reader) provisionersOf(ctx context.Context, volume *affected.Item, claims []*affected.Item, candidates func() []*controller.Workload) (found []*controller.Workload) {
	if !r.parts.mayBeAny {
		return nil
	}
	finder := r.Explainer().Finder()
	for _, finalizer := range controller.Foreign(r.view.Catalog(), volume.Object) {
		found = append(found, finder.Find(ctx, finder.HintOf(ctx, volume.Object, finalizer)).Found...)
	}
	if !r.view.HasProvisioner(ctx, volume.Object) {
		return found
	}
	return append(found, lists.Where(candidates(), func(w *controller.Workload) bool {
		return finder.MayProvision(ctx, w, volume.Object) && !r.mountsAny(ctx, w, claims)
	})...)
}

// mountsAny reports whether a workload uses one of some claims, and so has gone by the time that its disk is deleted.
func (r *reader) mountsAny(ctx context.Context, w *controller.Workload, claims []*affected.Item) bool {
	isNamed := isNamedIn(w.Settings(r.view.Catalog()))
	return slices.ContainsFunc(claims, func(claim *affected.Item) bool {
		return isNamed(claim) || len(r.view.MakersOf(ctx, claim.Object, []*apiclient.Object{w.Object})) > 0
	})
}

// possibleProvisioners returns the workloads that go, and those that stay and may delete volumes. If RBAC
// cannot be read, any may that stays beside a part.
func (r *reader) possibleProvisioners(ctx context.Context) []*controller.Workload {
	finder := r.Explainer().Finder()
	workloads := append(r.readWorkloads(ctx, r.Workloads()), finder.VolumeDeleters(ctx, r.Has)...)
	if finder.Rules(ctx, "").Complete {
		return workloads
	}
	for namespace := range r.namespaces {
		if len(r.parts.settings[namespace])+len(r.parts.grants[namespace]) > 0 {
			workloads = append(workloads, finder.WorkloadsIn(ctx, namespace, r.Has)...)
		}
	}
	return workloads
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
