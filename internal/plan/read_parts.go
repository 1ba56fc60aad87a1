package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
)

// This file finds the parts of a controller whose DELETE could be that of an object which needs
// them: they own it, or an owner or a manager takes both. Any other part can simply wait.

var (
	// settingKinds are those from which a cleanup has its settings and credentials.
	settingKinds = []*apiclient.Resource{apiclient.Secrets, apiclient.ConfigMaps, apiclient.ServiceAccounts}
	partKinds    = slices.Concat(settingKinds, controller.GrantKinds)
)

// isSupport reports whether an object is of the sort that a cleanup relies on. A custom resource
// without a finalizer is likely to be a configuration.
func isSupport(object *apiclient.Object) bool {
	isConfiguration := object.Resource.Custom() && len(object.Finalizers) == 0
	return isConfiguration || object.IsContainer() || object.Is(supportKinds...)
}

func (r *reader) mayBePart(item *affected.Item) bool {
	return item.Is(partKinds...) && len(r.Parents(item, graph.Owns, graph.Prunes))+len(r.Graph().Children(item.ID, graph.Owns)) > 0
}

// mayHaveControllerParts reports whether any item could be a controller, or give one its settings or rights.
func (r *reader) mayHaveControllerParts() bool {
	return len(r.Workloads())+len(r.parts)+len(r.ItemsOf(controller.GrantKinds...)) > 0
}

// partsNeededBy returns those without which the controllers of a kind cannot clean up in a
// namespace. Workloads are the controllers, as far as they are known.
func (r *reader) partsNeededBy(ctx context.Context, workloads []*controller.Workload, kind *apiclient.Resource, namespace string) []apiclient.ID {
	if len(r.parts) == 0 {
		return nil
	}
	needed := affected.IDs(lists.Where(r.parts, func(part *affected.Item) bool {
		isOfWorkload := func(w *controller.Workload) bool { return r.isIdentityOf(ctx, part, w.Account(), namespace) }
		return r.givesControlOf(ctx, part, kind) || slices.ContainsFunc(workloads, isOfWorkload)
	}))
	for _, w := range workloads {
		found, _ := r.view.Links(ctx, w.Object) // it has been read already
		for _, link := range found {
			needed = append(needed, apiclient.IDs(link.Among(affected.Objects(r.parts)))...)
		}
	}
	return needed
}

// isIdentityOf reports whether a part is an account, or a role or a binding of that.
func (r *reader) isIdentityOf(ctx context.Context, part *affected.Item, account controller.Account, namespace string) bool {
	switch {
	case part.Is(apiclient.ServiceAccounts):
		return account == controller.Account{Namespace: part.Namespace, Name: part.Name}
	case part.Is(apiclient.Roles, apiclient.ClusterRoles):
		isBoundIn := func(where string) bool {
			rules := r.Explainer().Finder().Rules(ctx, cmp.Or(part.Namespace, where))
			return rules.Complete && rules.MayBind(account.User(), part.Object)
		}
		return isBoundIn(namespace) || isBoundIn(account.Namespace)
	case part.Is(apiclient.RoleBindings, apiclient.ClusterRoleBindings):
		// One for everybody is not the controller's own.
		binding, err := cache.Whole[controller.Binding](ctx, r.view, part.Object)
		return err == nil && slices.ContainsFunc(controller.Subjects(binding), func(name string) bool {
			return name == account.User().Username || name == "system:serviceaccounts:"+account.Namespace
		})
	}
	return false
}

// givesControlOf reports whether a part is a ClusterRole that allows the cleanup of a
// kind, a binding of one, or an account that may delete volumes. Such a role may reach its controller by aggregation.
func (r *reader) givesControlOf(ctx context.Context, part *affected.Item, kind *apiclient.Resource) bool {
	switch {
	case part.Is(apiclient.ServiceAccounts) && kind.Is(apiclient.PVs):
		return r.Explainer().Finder().MayDeleteVolumes(ctx, controller.Account{Namespace: part.Namespace, Name: part.Name})
	case !part.Is(apiclient.ClusterRoles, apiclient.ClusterRoleBindings), !kind.Custom() && !kind.Is(apiclient.PVs):
		return false
	}
	name := part.Name
	if part.Is(apiclient.ClusterRoleBindings) {
		binding, err := cache.Whole[controller.Binding](ctx, r.view, part.Object)
		if err != nil {
			return false
		}
		name = binding.RoleRef.Name
	}
	return r.Explainer().Finder().AllowsCleanup(ctx, name, kind)
}
