package controller

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
)

// This file says which bindings a controller needs. Which of its rights a cleanup uses is not known, so all count.

// GrantKinds are the roles and their bindings.
var GrantKinds = []*apiclient.Resource{apiclient.Roles, apiclient.RoleBindings, apiclient.ClusterRoles, apiclient.ClusterRoleBindings}

// NeededBindings returns the bindings that apply in the namespace where, and that a workload cannot do
// without for the objects of the namespace served. Goes says which bindings are about to be deleted.
//
// A controller may keep its Lease or its credentials anywhere. But a right that it has beside the
// objects too is taken to be given for each namespace, and so to serve only that namespace's objects.
func (f *Finder) NeededBindings(ctx context.Context, w *Workload, where, served string, goes func(*Binding) bool) (needed []*Binding) {
	grantsIn := func(namespace string) []grant { return f.Rules(ctx, namespace).grantsOf(w.Account()) }
	going := lists.Where(grantsIn(where), func(g grant) bool { return goes(g.binding) })
	if len(going) == 0 {
		return nil
	}
	others := lists.Without(grantsIn(where), func(g grant) bool { return goes(g.binding) })
	if where != w.Namespace && where != served {
		others = append(others, lists.Where(grantsIn(served), func(g grant) bool { return g.binding.Namespace != "" })...)
	}
	rights := slices.Concat(lists.Map(others, func(g grant) []rbacv1.PolicyRule { return g.rules })...)
	for _, g := range going {
		if !lists.All(g.rules, func(rule rbacv1.PolicyRule) bool { return cover(rights, rule) }) {
			needed = append(needed, g.binding)
		}
	}
	return needed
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
