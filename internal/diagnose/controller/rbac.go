package controller

import (
	"context"
	"errors"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// This file works out from roles and bindings who may do what. The server's
// reviews answer for one user at a time; this answers "which accounts?".

// The groups that every account is in.
const (
	everyUser    = "system:authenticated"
	everyAccount = "system:serviceaccounts"
)

// rolesForPeople are the ClusterRoles that Kubernetes provides for a namespace's users.
var rolesForPeople = []string{"admin", "edit", "view"}

// Account is a ServiceAccount.
type Account struct{ Namespace, Name string }

// User returns the identity that the account's tokens authenticate as.
func (a Account) User() authenticationv1.UserInfo {
	return authenticationv1.UserInfo{
		Username: "system:serviceaccount:" + a.Namespace + ":" + a.Name,
		Groups:   []string{everyAccount, everyAccount + ":" + a.Namespace, everyUser},
	}
}

// Binding is a RoleBinding or a ClusterRoleBinding, which have the same fields.
type Binding = rbacv1.RoleBinding

// Subjects returns the names of the users and groups that a binding is for.
func Subjects(binding *Binding) []string {
	return lists.Map(binding.Subjects, func(subject rbacv1.Subject) string {
		if subject.Kind == rbacv1.ServiceAccountKind {
			return accountOf(binding, subject).User().Username
		}
		return subject.Name
	})
}

// Names reports whether a binding is for user.
func Names(binding *Binding, user authenticationv1.UserInfo) bool {
	return slices.ContainsFunc(Subjects(binding), func(name string) bool { return name == user.Username || slices.Contains(user.Groups, name) })
}

func accountOf(binding *Binding, subject rbacv1.Subject) Account {
	if subject.Namespace == "" {
		return Account{binding.Namespace, subject.Name}
	}
	return Account{subject.Namespace, subject.Name}
}

// Rules are the grants that apply in one namespace, or across the cluster.
type Rules struct {
	grants       []grant
	clusterRoles map[string]*rbacv1.ClusterRole
	byAccount    parallel.Memo[Account, []grant]
	feeders      parallel.Memo[string, []string]
	// Complete says that every role and binding could be read.
	Complete bool
}

type grant struct {
	binding *Binding
	rules   []rbacv1.PolicyRule
}

// readRules returns the rules that apply in namespace, as far as they can be read.
func readRules(ctx context.Context, v *cache.View, namespace string) *Rules {
	var (
		clusterRoles              []rbacv1.ClusterRole
		roles                     []rbacv1.Role
		clusterBindings, bindings []Binding
		errs                      [4]error
	)
	tasks := []func(){
		func() {
			clusterRoles, errs[0] = cache.List[rbacv1.ClusterRole](ctx, v, apiclient.ClusterRoles, apiclient.Query{})
		},
		func() {
			clusterBindings, errs[1] = cache.List[Binding](ctx, v, apiclient.ClusterRoleBindings, apiclient.Query{})
		},
	}
	if namespace != "" {
		tasks = append(tasks,
			func() { roles, errs[2] = cache.ListIn[rbacv1.Role](ctx, v, apiclient.Roles, namespace) },
			func() { bindings, errs[3] = cache.ListIn[Binding](ctx, v, apiclient.RoleBindings, namespace) })
	}
	parallel.Do(tasks...)

	type roleKey struct{ kind, name string }
	rulesOf := map[roleKey][]rbacv1.PolicyRule{}
	all := &Rules{clusterRoles: map[string]*rbacv1.ClusterRole{}, Complete: errors.Join(errs[:]...) == nil}
	for i, role := range clusterRoles {
		all.clusterRoles[role.Name], rulesOf[roleKey{apiclient.ClusterRoles.Kind, role.Name}] = &clusterRoles[i], role.Rules
	}
	for _, role := range roles {
		rulesOf[roleKey{apiclient.Roles.Kind, role.Name}] = role.Rules
	}
	for _, list := range [][]Binding{clusterBindings, bindings} {
		for i := range list {
			role := list[i].RoleRef
			all.grants = append(all.grants, grant{&list[i], rulesOf[roleKey{role.Kind, role.Name}]})
		}
	}
	return all
}

// Allow reports whether account has any of the verbs on resource.
func (r *Rules) Allow(account Account, resource *apiclient.Resource, verbs ...string) bool {
	return slices.ContainsFunc(r.grantsOf(account), func(g grant) bool {
		return slices.ContainsFunc(g.rules, func(rule rbacv1.PolicyRule) bool {
			return has(rule.APIGroups, resource.Group) && has(rule.Resources, resource.Name) && has(rule.Verbs, verbs...)
		})
	})
}

// MayBind reports whether a role is bound to user, or could be by a binding that
// was not read.
func (r *Rules) MayBind(user authenticationv1.UserInfo, role *apiclient.Object) bool {
	return !r.Complete || slices.ContainsFunc(r.grants, func(g grant) bool {
		return g.binding.RoleRef.Kind == role.Resource.Kind && g.binding.RoleRef.Name == role.Name && Names(g.binding, user)
	})
}

// access is what RBAC says about an account and a kind.
type access struct {
	// updates says that it may update the kind.
	updates bool
	// namesGroup and namesResource say that it may by a rule that spells them out.
	// One of the roles meant for people says nothing about what an account is for.
	namesGroup, namesResource bool
	// status and finalizers say that such a rule lets it write those subresources.
	status, finalizers bool
	// reads says that such a rule lets it watch the kind, and writes that one lets
	// it write some kind in every namespace.
	reads, writes bool
	// groups are the custom API groups in which such rules let it write anything.
	groups []string
}

func (r *Rules) access(account Account, resource *apiclient.Resource) access {
	var a access
	for _, g := range r.grantsOf(account) {
		role := g.binding.RoleRef
		forPeople := role.Kind == apiclient.ClusterRoles.Kind && slices.Contains(rolesForPeople, role.Name)
		reads := !forPeople && slices.ContainsFunc(g.rules, func(rule rbacv1.PolicyRule) bool {
			return has(rule.Verbs, "watch") && slices.Contains(rule.APIGroups, resource.Group) && has(rule.Resources, resource.Name)
		})
		a.reads = a.reads || reads
		for _, rule := range lists.Where(g.rules, writes) {
			a.updates = a.updates || updates(rule, resource)
			if forPeople {
				continue
			}
			a.writes = a.writes || g.binding.Namespace == ""
			a.groups = append(a.groups, lists.Where(rule.APIGroups, func(group string) bool { return !apiclient.BuiltinGroup(group) })...)
			if !slices.Contains(rule.APIGroups, resource.Group) {
				continue
			}
			a.namesGroup = a.namesGroup || updates(rule, resource)
			a.namesResource = a.namesResource || slices.Contains(rule.Resources, resource.Name)
			a.status = a.status || has(rule.Resources, resource.Name+"/status", "*/status")
			a.finalizers = a.finalizers || has(rule.Resources, resource.Name+"/finalizers", "*/finalizers")
		}
	}
	return a
}

func writes(rule rbacv1.PolicyRule) bool { return has(rule.Verbs, "update", "patch") }

// updates leaves out a rule for named objects, which is not how a controller gets its kind.
func updates(rule rbacv1.PolicyRule, resource *apiclient.Resource) bool {
	return writes(rule) && has(rule.APIGroups, resource.Group) && has(rule.Resources, resource.Name) && len(rule.ResourceNames) == 0
}

func (r *Rules) grantsOf(account Account) []grant {
	return r.byAccount.Get(account, func() []grant {
		user := account.User()
		return lists.Where(r.grants, func(g grant) bool { return Names(g.binding, user) })
	})
}

// accounts returns the accounts that a binding names, and lets update a kind.
func (r *Rules) accounts(resource *apiclient.Resource) []Account {
	var accounts []Account
	for _, g := range r.grants {
		if lists.None(g.rules, func(rule rbacv1.PolicyRule) bool { return updates(rule, resource) }) {
			continue
		}
		for _, subject := range g.binding.Subjects {
			account := accountOf(g.binding, subject)
			if subject.Kind == rbacv1.ServiceAccountKind && !slices.Contains(accounts, account) {
				accounts = append(accounts, account)
			}
		}
	}
	return accounts
}

func has(granted []string, wanted ...string) bool {
	return slices.ContainsFunc(granted, func(g string) bool { return g == "*" || slices.Contains(wanted, g) })
}
