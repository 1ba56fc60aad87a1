package controller

import (
	"context"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/lists"
)

// This file says which bindings a controller needs. Which of its rights a cleanup uses is not known, so all count.

// SettingKinds are those from which a controller has its settings and credentials.
var SettingKinds = []*apiclient.Resource{apiclient.Secrets, apiclient.ConfigMaps, apiclient.ServiceAccounts}

// GrantKinds are the roles and their bindings.
var GrantKinds = []*apiclient.Resource{apiclient.Roles, apiclient.RoleBindings, apiclient.ClusterRoles, apiclient.ClusterRoleBindings}

// NeededBindings returns the bindings that apply in the namespace where, and that an account cannot do
// without for the objects of the namespace served. Goes says which bindings are about to be deleted.
//
// A controller may keep its Lease or its credentials anywhere. But a right that it has beside the
// objects too is taken to be given for each namespace, and so to serve only that namespace's objects.
func (f *Finder) NeededBindings(ctx context.Context, account Account, where, served string, goes func(*Binding) bool) (needed []*Binding) {
	grantsIn := func(namespace string) []grant { return f.Rules(ctx, namespace).grantsOf(account) }
	going := lists.Where(grantsIn(where), func(g grant) bool { return goes(g.binding) })
	if len(going) == 0 {
		return nil
	}
	others := lists.Without(grantsIn(where), func(g grant) bool { return goes(g.binding) })
	isThirdNamespace := !slices.Contains([]string{"", account.Namespace, served}, where)
	if isThirdNamespace {
		others = append(others, lists.Where(grantsIn(served), func(g grant) bool { return g.binding.Namespace != "" })...)
	}
	rights := slices.Concat(lists.Map(others, func(g grant) []rbacv1.PolicyRule { return g.rules })...)
	for _, g := range going {
		isUnread := g.rules == nil && !f.Rules(ctx, where).Complete
		if isUnread || !lists.All(g.rules, func(rule rbacv1.PolicyRule) bool { return cover(rights, rule) }) {
			needed = append(needed, g.binding)
		}
	}
	return needed
}

// GrantsOf names the roles and bindings of the namespace where, or the cluster-scoped ones, that an account needs for the objects
// of the namespace served. The IDs have no UID. No binding is relied on in the place of another that applies with it, since both may go.
func (f *Finder) GrantsOf(ctx context.Context, account Account, where, served string) sets.Set[apiclient.ID] {
	names := sets.New[apiclient.ID]()
	add := func(kind *apiclient.Resource, name string) { names.Insert(apiclient.Named(kind, where, name).ID) }
	if where != "" {
		isHere := func(binding *Binding) bool { return binding.Namespace == where && isMeantFor(binding, account) }
		for _, binding := range lists.Where(f.NeededBindings(ctx, account, where, served, func(*Binding) bool { return true }), isHere) {
			add(apiclient.RoleBindings, binding.Name)
			if binding.RoleRef.Kind == apiclient.Roles.Kind {
				add(apiclient.Roles, binding.RoleRef.Name)
			}
		}
		return names
	}
	// A RoleBinding in any namespace may give a ClusterRole. The caller may be able to read only those beside the objects.
	beside := lists.Map(f.Rules(ctx, served).grantsOf(account), func(g grant) *Binding { return g.binding })
	for _, binding := range slices.Concat(f.bindingsFor(ctx, account), beside) {
		if binding.RoleRef.Kind != apiclient.ClusterRoles.Kind || !isMeantFor(binding, account) {
			continue
		}
		for _, role := range f.Rules(ctx, "").withFeeders(binding.RoleRef.Name) {
			add(apiclient.ClusterRoles, role)
		}
		if binding.Namespace == "" {
			add(apiclient.ClusterRoleBindings, binding.Name)
		}
	}
	return names
}

// GivesThrough reports whether an object is a binding, is the role of that, or is aggregated into its role. Most projects
// feed the roles for people, so there only what allows the cleanup of a kind counts, unless no kind is given.
func (f *Finder) GivesThrough(ctx context.Context, object *apiclient.Object, binding *Binding, kind *apiclient.Resource) bool {
	switch {
	case object.Resource.Kind != binding.RoleRef.Kind:
		return object.UID == binding.UID
	case object.Is(apiclient.Roles):
		return object.Namespace == binding.Namespace && object.Name == binding.RoleRef.Name
	case object.Name == binding.RoleRef.Name:
		return true
	}
	rules := f.Rules(ctx, "")
	mayMatter := kind == nil || !slices.Contains(rolesForPeople, binding.RoleRef.Name) || rules.AllowCleanupBy(object, kind)
	return mayMatter && slices.Contains(rules.withFeeders(binding.RoleRef.Name), object.Name)
}

// bindingsFor returns an account's bindings, as far as the caller may list them.
func (f *Finder) bindingsFor(ctx context.Context, account Account) []*Binding {
	return f.bindings.Get(account, func() []*Binding {
		all := f.BindingsIn(ctx, "")
		if f.view.MayList(ctx, apiclient.RoleBindings, "") != nil {
			all = append(all, f.BindingsIn(ctx, account.Namespace)...)
		}
		return lists.Where(all, func(binding *Binding) bool { return isMeantFor(binding, account) })
	})
}

// isMeantFor is false for a binding that reaches an account only because it is for every user.
func isMeantFor(binding *Binding, account Account) bool {
	user := account.User()
	user.Groups = lists.Without(user.Groups, func(group string) bool { return group == everyUser })
	return Names(binding, user)
}

// withFeeders returns a ClusterRole's name, and those of all that are aggregated into it, as through edit into admin.
func (r *Rules) withFeeders(name string) []string {
	return r.feeders.Get(name, func() []string {
		names := []string{name}
		for i := 0; i < len(names); i++ {
			aggregate := r.clusterRoles[names[i]]
			if aggregate == nil || aggregate.AggregationRule == nil {
				continue
			}
			for _, role := range r.clusterRoles {
				if Feeds(role.Labels, aggregate) && !slices.Contains(names, role.Name) {
					names = append(names, role.Name)
				}
			}
		}
		return names
	})
}

// Feeds reports whether a ClusterRole with some labels gives its rules to one that has an aggregation rule.
func Feeds(roleLabels labels.Set, aggregate *rbacv1.ClusterRole) bool {
	return slices.ContainsFunc(aggregate.AggregationRule.ClusterRoleSelectors, func(given metav1.LabelSelector) bool {
		selector, err := metav1.LabelSelectorAsSelector(&given)
		return err == nil && selector.Matches(roleLabels)
	})
}

// AllowCleanupBy reports whether a ClusterRole, or that of a ClusterRoleBinding, names a kind and lets a controller clean up after it.
func (r *Rules) AllowCleanupBy(object *apiclient.Object, kind *apiclient.Resource) bool {
	role := r.clusterRoles[object.Name]
	if object.Is(apiclient.ClusterRoleBindings) {
		i := slices.IndexFunc(r.grants, func(g grant) bool { return g.binding.UID == object.UID })
		if i < 0 {
			return false
		}
		role = r.clusterRoles[r.grants[i].binding.RoleRef.Name]
	}
	return role != nil && slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
		namesItsGroup := kind.Custom() && has(rule.Resources, kind.Name)
		namesIt := namesItsGroup || slices.Contains(rule.Resources, kind.Name)
		deletesVolumes := kind.Is(apiclient.PVs) && has(rule.Verbs, "delete")
		cleansUp := writes(rule) || deletesVolumes
		return slices.Contains(rule.APIGroups, kind.Group) && namesIt && cleansUp
	})
}

// cover reports whether some rules together allow all that another does.
func cover(rules []rbacv1.PolicyRule, wanted rbacv1.PolicyRule) bool {
	for _, group := range wanted.APIGroups {
		for _, resource := range wanted.Resources {
			var verbs []string
			for _, rule := range rules {
				coversNames := len(rule.ResourceNames) == 0 || slices.Equal(rule.ResourceNames, wanted.ResourceNames)
				if coversNames && has(rule.APIGroups, group) && has(rule.Resources, resource) {
					verbs = append(verbs, rule.Verbs...)
				}
			}
			if !lists.All(wanted.Verbs, func(verb string) bool { return has(verbs, verb) }) {
				return false
			}
		}
	}
	return true
}

// BindingsIn returns the bindings of one namespace or, given none, all there are.
func (f *Finder) BindingsIn(ctx context.Context, namespace string) []*Binding {
	if namespace != "" {
		return f.bindingsOf(ctx, apiclient.RoleBindings, namespace)
	}
	return append(f.bindingsOf(ctx, apiclient.ClusterRoleBindings, ""), f.bindingsOf(ctx, apiclient.RoleBindings, "")...)
}

func (f *Finder) bindingsOf(ctx context.Context, resource *apiclient.Resource, namespace string) (all []*Binding) {
	if f.view.MayList(ctx, resource, namespace) != nil {
		return nil // the search for dependents says so
	}
	bindings, _ := cache.List[Binding](ctx, f.view, resource, apiclient.Query{Namespace: namespace}) // a failure is listed as unseen
	for i := range bindings {
		all = append(all, &bindings[i])
	}
	return all
}

// WorkloadsNamedBy returns the workloads that some bindings name by their account or its namespace, other than those to skip.
func (f *Finder) WorkloadsNamedBy(ctx context.Context, bindings []*Binding, skip func(*apiclient.Object) bool) (workloads []*Workload) {
	namespaces, subjects := sets.New[string](), sets.New(slices.Concat(lists.Map(bindings, Subjects)...)...)
	for subject := range subjects {
		if account, isAccount := accountIn(subject); isAccount {
			namespaces.Insert(account.Namespace)
		}
	}
	const few = 6
	if namespaces.Len() > few && f.view.MayList(ctx, apiclient.Deployments, "") == nil {
		namespaces = sets.New("")
	}
	for _, namespace := range sets.List(namespaces) {
		workloads = append(workloads, lists.Where(f.WorkloadsIn(ctx, namespace, skip), func(w *Workload) bool {
			return subjects.HasAny(append(w.Account().User().Groups, w.Account().User().Username)...)
		})...)
	}
	return workloads
}

// accountIn returns the account that a user's name stands for. For a group of accounts that has no
// name and, if the group is of all accounts, no namespace.
func accountIn(subject string) (Account, bool) {
	parts := append(strings.SplitN(subject, ":", 4), "", "")
	if !strings.HasPrefix(subject, "system:serviceaccount") {
		return Account{}, false
	}
	return Account{Namespace: parts[2], Name: parts[3]}, true
}
