package plan

import (
	"context"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// grants are the targets that give permissions, by the user or group that they name. Those
// that could not be read are filed under "".
type grants map[string][]apiclient.ID

// readGrants reads the targets that are bindings, each with its role.
func (r *reader) readGrants(ctx context.Context) grants {
	roles := map[rbacv1.Subject][]apiclient.ID{}
	for _, role := range lists.Where(r.ItemsOf(apiclient.Roles, apiclient.ClusterRoles), (*affected.Item).IsTarget) {
		key := rbacv1.Subject{Kind: role.Resource.Kind, Namespace: role.Namespace, Name: role.Name}
		roles[key] = append(roles[key], role.ID)
	}
	found, bindings := grants{}, lists.Where(r.ItemsOf(apiclient.RoleBindings, apiclient.ClusterRoleBindings), (*affected.Item).IsTarget)
	for i, binding := range parallel.Map(bindings, func(item *affected.Item) *controller.Binding {
		binding, _ := cache.Whole[controller.Binding](ctx, r.view, item.Object)
		return binding
	}) {
		if binding == nil {
			found[""] = append(found[""], bindings[i].ID)
			continue
		}
		role := rbacv1.Subject{Kind: binding.RoleRef.Kind, Name: binding.RoleRef.Name}
		if role.Kind == apiclient.Roles.Kind {
			role.Namespace = binding.Namespace
		}
		for _, name := range controller.Subjects(binding) {
			found[name] = append(append(found[name], bindings[i].ID), roles[role]...)
		}
	}
	return found
}

// to returns the targets that give an account permissions.
func (g grants) to(account controller.Account) (ids []apiclient.ID) {
	user := account.User()
	for _, name := range append(user.Groups, user.Username, "") {
		ids = append(ids, g[name]...)
	}
	return ids
}

// readAggregatedRoles puts a ClusterRole before those that feed it. When one of those goes, the
// controller manager applies the aggregate again, which would create it anew.
func (r *reader) readAggregatedRoles(ctx context.Context) {
	roles := r.ItemsOf(apiclient.ClusterRoles)
	mayAggregate := func(role *affected.Item) bool {
		setsRule := func(entry metav1.ManagedFieldsEntry) bool { return apiclient.ManagesKey(entry, "f:aggregationRule") }
		mayHaveRule := len(role.ManagedFields) == 0 || slices.ContainsFunc(role.ManagedFields, setsRule)
		return len(roles) > 1 && mayHaveRule
	}
	parallel.Each(parallel.Default, lists.Where(roles, mayAggregate), func(item *affected.Item) {
		role, err := cache.Whole[rbacv1.ClusterRole](ctx, r.view, item.Object)
		if err != nil || role.AggregationRule == nil {
			return
		}
		feeders := lists.Where(roles, func(other *affected.Item) bool { return other != item && controller.Feeds(other.Labels, role) })
		r.link(Aggregates, []apiclient.ID{item.ID}, affected.IDs(feeders)...)
	})
}

// readCallerRBAC ranks last the caller's ServiceAccount, its bindings, their roles, and
// the namespaces that hold any of them.
func (r *reader) readCallerRBAC(ctx context.Context) {
	candidates := append(r.ItemsOf(apiclient.ServiceAccounts), r.ItemsOf(controller.GrantKinds...)...)
	if len(candidates) == 0 || len(r.Targets()) < 2 {
		return
	}
	caller, err := r.view.Caller(ctx)
	if err == nil && slices.Contains(caller.Groups, "system:masters") {
		return // its permissions come from nothing that can be deleted
	}
	parallel.Each(parallel.Default, candidates, func(item *affected.Item) {
		isCallers := item.Role == kubegone.RoleTarget
		if err == nil {
			isCallers = r.grantsTo(ctx, item, caller)
		}
		if !isCallers {
			return
		}
		for _, needed := range append(r.Parents(item, graph.Contains), item) {
			// A RoleBinding in one namespace gives nothing that another's deletion needs.
			if needed == item || item.Is(apiclient.ServiceAccounts) || r.hasOtherTargetsIn(needed) {
				r.edit(needed.ID, func(n *Node) { n.Rank = CallerRBAC })
			}
		}
	})
}

func (r *reader) hasOtherTargetsIn(namespace *affected.Item) bool {
	return slices.ContainsFunc(r.Targets(), func(target *affected.Item) bool { return target.Namespace == namespace.Name })
}

func (r *reader) grantsTo(ctx context.Context, item *affected.Item, caller authenticationv1.UserInfo) bool {
	switch {
	case item.Is(apiclient.ServiceAccounts):
		return controller.Account{Namespace: item.Namespace, Name: item.Name}.User().Username == caller.Username
	case item.Is(apiclient.Roles, apiclient.ClusterRoles):
		return r.Explainer().Finder().Rules(ctx, item.Namespace).MayBind(caller, item.Object)
	}
	binding, err := cache.Whole[controller.Binding](ctx, r.view, item.Object)
	return err != nil || controller.Names(binding, caller)
}
