package plan

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// This file finds the parts of a controller or a provisioner, whether that goes or stays: its ServiceAccount,
// its bindings and their roles, and the Secrets and ConfigMaps that its pod template names.

var partKinds = slices.Concat(controller.SettingKinds, controller.GrantKinds)

// isSupport reports whether an object is of the sort that a cleanup relies on. A custom resource
// without a finalizer is likely to be a configuration.
func isSupport(object *apiclient.Object) bool {
	isConfiguration := object.Resource.Custom() && len(object.Finalizers) == 0
	return isConfiguration || object.IsContainer() || object.Is(supportKinds...)
}

// parts are the items that could be part of a controller.
type parts struct {
	// settings and grants are by namespace.
	settings, grants map[string][]*affected.Item
	// mayBeAny is false if no item can be a controller or a part of one, so that none is worth looking for.
	mayBeAny bool

	named    parallel.Memo[apiclient.ID, []apiclient.ID]
	rights   parallel.Memo[servingAccount, []apiclient.ID]
	cleaning parallel.Memo[*apiclient.Resource, []apiclient.ID]
}

// servingAccount is an account at work on the objects of one namespace, or on those of none.
type servingAccount struct {
	controller.Account
	served string
}

func (r *reader) indexParts() {
	r.parts.settings, r.parts.grants = map[string][]*affected.Item{}, map[string][]*affected.Item{}
	for _, item := range r.items {
		switch {
		case item.Is(controller.SettingKinds...):
			r.parts.settings[item.Namespace] = append(r.parts.settings[item.Namespace], item)
			// In a namespace that goes, whatever uses it is an item too.
			r.parts.mayBeAny = r.parts.mayBeAny || !r.InDeletedNamespace(item)
		case item.Is(controller.GrantKinds...):
			r.parts.grants[item.Namespace] = append(r.parts.grants[item.Namespace], item)
			r.parts.mayBeAny = true
		case item.IsWorkload():
			r.parts.mayBeAny = true
		}
	}
}

// linkToParts puts objects of a kind and namespace before their controllers and every part of those, and returns all of these.
// A conflict says so if no order keeps them.
func (r *reader) linkToParts(ctx context.Context, first []apiclient.ID, kind *apiclient.Resource, served string, controllers []*controller.Workload) []apiclient.ID {
	needed := r.parts.cleaning.Get(kind, func() []apiclient.ID { return r.grantsForCleanup(ctx, kind) })
	needed = slices.Concat(needed, r.partsOf(ctx, controllers, served), workloadIDs(controllers))
	r.link(ControllerNeeds, first, needed...)
	return needed
}

// goAheadOf keeps objects from being deleted through an owner that takes along any of what they need.
func (r *reader) goAheadOf(first, needed []apiclient.ID) {
	for _, id := range first {
		r.edit(id, func(n *Node) { n.Controllers = append(n.Controllers, needed...) })
	}
}

func workloadIDs(workloads []*controller.Workload) []apiclient.ID {
	return lists.Map(workloads, func(w *controller.Workload) apiclient.ID { return w.ID })
}

// partsOf returns the parts that some workloads need for the objects of the namespace served.
func (r *reader) partsOf(ctx context.Context, workloads []*controller.Workload, served string) (ids []apiclient.ID) {
	for _, w := range workloads {
		ids = append(ids, r.rightsOf(ctx, w.Account(), served)...)
		ids = append(ids, r.parts.named.Get(w.ID, func() []apiclient.ID {
			return affected.IDs(lists.Where(r.parts.settings[w.Namespace], isNamedIn(w.Settings(r.view.Catalog()))))
		})...)
	}
	return ids
}

// isNamedIn returns a test of whether an item is among some IDs without UIDs.
func isNamedIn(names sets.Set[apiclient.ID]) func(*affected.Item) bool {
	return func(item *affected.Item) bool {
		return names.Has(apiclient.Named(item.Resource, item.Namespace, item.Name).ID)
	}
}

// rightsOf returns the bindings and roles that an account needs for the objects of the namespace served.
// Where those cannot all be read, every one that is a target counts.
func (r *reader) rightsOf(ctx context.Context, account controller.Account, served string) []apiclient.ID {
	return r.parts.rights.Get(servingAccount{account, served}, func() (ids []apiclient.ID) {
		finder := r.Explainer().Finder()
		for where, items := range r.parts.grants {
			// A cleanup may reach into any namespace that stays. One that goes is held back for what is referred to there.
			reached := served
			if where != "" && !r.InDeletedNamespace(items[0]) {
				reached = where
			}
			ids = append(ids, affected.IDs(lists.Where(items, isNamedIn(finder.GrantsOf(ctx, account, where, reached))))...)
			if !finder.Rules(ctx, where).Complete {
				ids = append(ids, affected.IDs(lists.Where(items, (*affected.Item).IsTarget))...)
			}
		}
		return ids
	})
}

// grantsForCleanup returns what gives the right to clean up after a kind to anybody, since the controller may not be found,
// or run outside the cluster: the ClusterRoles that name the kind, their bindings, and the accounts that may delete volumes.
func (r *reader) grantsForCleanup(ctx context.Context, kind *apiclient.Resource) []apiclient.ID {
	if !kind.Custom() && !kind.Is(apiclient.PVs) {
		return nil
	}
	finder := r.Explainer().Finder()
	return affected.IDs(lists.Where(r.ItemsOf(apiclient.ServiceAccounts, apiclient.ClusterRoles, apiclient.ClusterRoleBindings), func(item *affected.Item) bool {
		if item.Is(apiclient.ServiceAccounts) {
			mayBeUsed := kind.Is(apiclient.PVs) && !r.InDeletedNamespace(item)
			return mayBeUsed && finder.MayDeleteVolumes(ctx, controller.Account{Namespace: item.Namespace, Name: item.Name})
		}
		return finder.Rules(ctx, "").AllowCleanupBy(item.Object, kind)
	}))
}
