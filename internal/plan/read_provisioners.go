package plan

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/lists"
)

// This file finds the workloads that may have to delete a volume's disk.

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
