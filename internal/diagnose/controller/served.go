package controller

import (
	"context"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Served is an object whose finalizer a workload removes.
type Served struct {
	*apiclient.Object
	// Certain is false if that is a guess.
	Certain bool
}

// MayProvision reports whether a workload may be the one that deletes a volume's disk. Many
// provisioners add no finalizer, and all that shows them is that they may delete volumes or, if RBAC cannot be read, their names.
func (f *Finder) MayProvision(ctx context.Context, w *Workload, volume *apiclient.Object) bool {
	if !f.view.HasProvisioner(ctx, volume) {
		return false
	}
	const finalizer = wellknown.ProvisionerFinalizer
	isKnown := slices.Contains(volume.Finalizers, finalizer) && f.Find(ctx, f.HintOf(ctx, volume, finalizer)).Certain
	name := volume.Annotations[links.ProvisionedBy]
	if isKnown && !w.IsNamedAfter(name) { // one driver's name may contain another's, and so mislead the search
		return false
	}
	mayBeUnread := !f.Rules(ctx, "").Complete && w.LooksLikeProvisioner(name)
	return mayBeUnread || f.MayDeleteVolumes(ctx, w.Account())
}

// IsNamedAfter reports whether a workload has a provisioner's name in its own, or in its settings.
func (w *Workload) IsNamedAfter(provisioner string) bool {
	names := w.names()
	return anyHas(names.all(), nameOf(path.Base(provisioner)).distinctive()...) || anyHas(names.settings, nameOf(provisioner)...)
}

// LooksLikeProvisioner reports whether a workload is named after a provisioner, or as one.
func (w *Workload) LooksLikeProvisioner(provisioner string) bool {
	return w.IsNamedAfter(provisioner) || anyHas(w.names().all(), "provisioner")
}

// MayDeleteVolumes reports whether RBAC lets an account do so.
func (f *Finder) MayDeleteVolumes(ctx context.Context, account Account) bool {
	return f.Rules(ctx, "").Allow(account, apiclient.PVs, "delete")
}

// ProvisionedBy returns the volumes whose disks a workload may have to delete without a finalizer
// that shows it. That is certain if it is named after their provisioner.
func (f *Finder) ProvisionedBy(ctx context.Context, w *Workload) (served []Served) {
	lacksTheRight := func() bool { return f.Rules(ctx, "").Complete && !f.MayDeleteVolumes(ctx, w.Account()) }
	if f.isOrdinary(ctx, w) || lacksTheRight() {
		return nil
	}
	volumes, _ := f.view.VolumesDeletedWithClaim(ctx) // a failure is listed as unseen
	for _, volume := range volumes {
		object, provisioner := apiclient.NewObject(apiclient.PVs, volume.ObjectMeta), links.ProvisionerOf(volume)
		// Any administrator's workload may delete volumes, so that alone counts only for one that is waiting.
		isLikely := w.LooksLikeProvisioner(provisioner) || links.AwaitsReclaim(volume)
		if isLikely && f.MayProvision(ctx, w, object) {
			served = append(served, Served{object, w.IsNamedAfter(provisioner)})
		}
	}
	return served
}

// isOrdinary reports whether nothing suggests that a workload is a controller, so that it is worth no more requests.
func (f *Finder) isOrdinary(ctx context.Context, w *Workload) bool {
	if w.Account().Name != "default" || w.names().own.hasRole() {
		return false
	}
	// Kubernetes itself binds a role to all accounts.
	return lists.All(f.bindingsFor(ctx, w.Account()), func(binding *Binding) bool { return slices.Contains(Subjects(binding), everyAccount) })
}

// ServedBy is the reverse of Find: it returns the objects for which Find names w.
// It looks wherever a binding lets w write.
func (f *Finder) ServedBy(ctx context.Context, w *Workload) []Served {
	if f.isOrdinary(ctx, w) {
		return nil
	}
	kinds, err := f.view.Kinds(ctx)
	if err != nil {
		return nil
	}
	listable := lists.Where(kinds.Preferred(), func(r *apiclient.Resource) bool { return r.Can("list") })
	everywhere := kindsOf(w, f.Rules(ctx, ""), listable)
	objects, bound := slices.Clone(f.view.ListKinds(ctx, "", everywhere...).Objects), f.boundIn(ctx, w)
	for _, found := range parallel.Map(sets.List(bound), func(namespace string) cache.Listing {
		return f.view.ListKinds(ctx, namespace, lists.Where(kindsOf(w, f.Rules(ctx, namespace), listable), func(r *apiclient.Resource) bool {
			return r.Namespaced && !slices.Contains(everywhere, r)
		})...)
	}) {
		objects = append(objects, found.Objects...)
	}
	objects = append(objects, f.view.ListKinds(ctx, "", f.definedKinds(ctx, objects, everywhere)...).Objects...)
	objects = lists.Where(objects, func(object *apiclient.Object) bool { return len(object.Finalizers) > 0 })

	served := parallel.Map(objects, func(object *apiclient.Object) Served {
		for _, finalizer := range Foreign(f.view.Catalog(), object) {
			hint := f.HintOf(ctx, object, finalizer)
			if !bound.Has(hint.Namespace) {
				hint.Namespace = "" // one search serves every other namespace
			}
			search := f.Find(ctx, hint)
			isIt := func(found *Workload) bool { return found.ID == w.ID }
			switch {
			case slices.ContainsFunc(search.Found, isIt):
				return Served{object, search.Certain}
			case slices.ContainsFunc(search.Siblings, isIt):
				return Served{Object: object}
			}
		}
		return Served{}
	})
	return lists.Where(served, func(s Served) bool { return s.Object != nil })
}

// boundIn returns a workload's own namespace, and those in which a RoleBinding is for its account.
func (f *Finder) boundIn(ctx context.Context, w *Workload) sets.Set[string] {
	f.view.RecordUnseen(ctx, "list", apiclient.RoleBindings, "", f.view.MayList(ctx, apiclient.RoleBindings, ""))
	return sets.New(lists.Map(f.bindingsFor(ctx, w.Account()), (*Binding).GetNamespace)...).Insert(w.Namespace).Delete("")
}

// MayBeController reports whether an object is a long-running workload, or a pod that nothing would put back.
func MayBeController(object *apiclient.Object) bool {
	isBarePod := object.Is(apiclient.Pods) && len(object.OwnerReferences) == 0
	return isBarePod || object.Is(longRunning...)
}

// WorkloadsIn returns the workloads of a namespace, or of all, that may be controllers, other than some that need not be read.
func (f *Finder) WorkloadsIn(ctx context.Context, namespace string, skip func(*apiclient.Object) bool) []*Workload {
	kinds, err := f.view.Kinds(ctx)
	if err != nil {
		return nil
	}
	listable := lists.Where(kinds.Preferred(), func(r *apiclient.Resource) bool {
		runsPods := r.Is(apiclient.Pods) || r.Is(longRunning...)
		return runsPods && r.Can("list")
	})
	objects := lists.Where(f.view.ListKinds(ctx, namespace, listable...).Objects, MayBeController)
	workloads, _ := readWorkloads(ctx, f.view, lists.Without(objects, skip))
	return workloads
}

// definedKinds returns the further kinds that the definitions among some objects name.
func (f *Finder) definedKinds(ctx context.Context, objects []*apiclient.Object, known []*apiclient.Resource) []*apiclient.Resource {
	defined := parallel.Map(lists.Where(objects, MayDefine), func(object *apiclient.Object) []*apiclient.Resource {
		return ReadDefinition(ctx, f.view, object).Kinds()
	})
	return sets.New(slices.Concat(defined...)...).Delete(known...).UnsortedList()
}

// kindsOf returns the kinds on which w may have finalizers. Pods are too many to list for a wildcard.
func kindsOf(w *Workload, rules *Rules, kinds []*apiclient.Resource) []*apiclient.Resource {
	return lists.Where(kinds, func(r *apiclient.Resource) bool {
		access := rules.access(w.Account(), r)
		switch {
		case r.Is(apiclient.Leases), r.Kind == "Event" && !r.Custom():
			return false
		case r.Is(apiclient.Pods):
			return access.updates && access.namesResource
		}
		return access.updates
	})
}

// VolumeDeleters returns the workloads that a ClusterRoleBinding lets delete volumes, other than those to skip.
func (f *Finder) VolumeDeleters(ctx context.Context, skip func(*apiclient.Object) bool) []*Workload {
	bindings := lists.Where(f.bindingsOf(ctx, apiclient.ClusterRoleBindings, ""), func(binding *Binding) bool {
		return slices.ContainsFunc(Subjects(binding), func(subject string) bool {
			account, isAccount := accountIn(subject)
			return isAccount && f.MayDeleteVolumes(ctx, account)
		})
	})
	return f.WorkloadsNamedBy(ctx, bindings, skip)
}
