package plan

import (
	"cmp"
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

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

func (r *reader) settingsWithFinalizers() []*affected.Item {
	return lists.Where(r.withFinalizers, func(item *affected.Item) bool { return item.Is(settingKinds...) })
}

// mayHaveControllerParts reports whether any item could be a controller, or give one its settings or rights.
func (r *reader) mayHaveControllerParts() bool {
	return len(r.Workloads())+len(r.parts)+len(r.ItemsOf(controller.GrantKinds...)) > 0
}

// partsNeededBy returns those without which the controllers of a kind cannot clean up in a
// namespace. Workloads are the controllers, as far as they are known.
func (r *reader) partsNeededBy(ctx context.Context, workloads []*controller.Workload, kind *apiclient.Resource, namespace string) []apiclient.ID {
	needed := affected.IDs(lists.Where(r.parts, func(part *affected.Item) bool {
		isOfWorkload := func(w *controller.Workload) bool { return r.isIdentityOf(ctx, part, w.Account(), namespace) }
		return r.givesControlOf(ctx, part, kind) || slices.ContainsFunc(workloads, isOfWorkload)
	}))
	// What has a finalizer is otherwise held back only as a precaution, and its own precautions cancel that.
	atRisk := affected.Objects(slices.Concat(r.parts, r.settingsWithFinalizers()))
	if len(atRisk) == 0 {
		return nil
	}
	for _, w := range workloads {
		found, _ := r.view.Links(ctx, w.Object) // it has been read already
		for _, link := range found {
			needed = append(needed, apiclient.IDs(link.Among(atRisk))...)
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
		rules := r.Explainer().Finder().Rules(ctx, cmp.Or(part.Namespace, namespace))
		isBoundHere := rules.Complete && rules.MayBind(account.User(), part.Object)
		return isBoundHere || r.reachesAccount(ctx, part, account)
	case part.Is(apiclient.RoleBindings, apiclient.ClusterRoleBindings):
		binding, err := cache.Whole[controller.Binding](ctx, r.view, part.Object)
		return err == nil && isOwnBinding(binding, account)
	}
	return false
}

// isOwnBinding is false for a binding that is for everybody.
func isOwnBinding(binding *controller.Binding, account controller.Account) bool {
	return slices.ContainsFunc(controller.Subjects(binding), func(name string) bool {
		return name == account.User().Username || name == "system:serviceaccounts:"+account.Namespace
	})
}

// reachesAccount reports whether a part is a ClusterRole that is bound to an account in any namespace, or that feeds one which is.
func (r *reader) reachesAccount(ctx context.Context, part *affected.Item, account controller.Account) bool {
	if !part.Is(apiclient.ClusterRoles) {
		return false
	}
	finder := r.Explainer().Finder()
	return slices.ContainsFunc(slices.Concat(finder.BindingsIn(ctx, ""), finder.BindingsIn(ctx, account.Namespace)), func(binding *controller.Binding) bool {
		return binding.RoleRef.Kind == apiclient.ClusterRoles.Kind && isOwnBinding(binding, account) && r.feeds(ctx, part.Object, binding.RoleRef.Name)
	})
}

// feeds reports whether a ClusterRole has a name, or is aggregated into the one that has, as through edit into admin.
func (r *reader) feeds(ctx context.Context, feeder *apiclient.Object, name string) bool {
	roles, _ := cache.List[rbacv1.ClusterRole](ctx, r.view, apiclient.ClusterRoles, apiclient.Query{}) // a failure is listed as unseen
	fed := sets.New(feeder.Name)
	for queue := []*apiclient.Object{feeder}; len(queue) > 0; queue = queue[1:] {
		for _, role := range roles {
			selects := func(selector metav1.LabelSelector) bool { return cache.Selects(&selector, queue[0]) }
			if role.AggregationRule != nil && !fed.Has(role.Name) && slices.ContainsFunc(role.AggregationRule.ClusterRoleSelectors, selects) {
				fed.Insert(role.Name)
				queue = append(queue, apiclient.NewObject(apiclient.ClusterRoles, role.ObjectMeta))
			}
		}
	}
	return fed.Has(name)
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
