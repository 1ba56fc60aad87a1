package plan

import (
	"context"
	"maps"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// readControllers puts each object with a finalizer before the workloads that may
// remove it, and has it need their namespaces.
func (r *reader) readControllers(ctx context.Context) {
	workloads := Workloads(r.Proposal)
	if len(workloads) == 0 && !r.needsOthers() {
		return
	}
	byHint := map[controller.Hint][]*inventory.Item{}
	for _, item := range r.withFinalizers {
		for _, finalizer := range controller.Foreign(r.view.Catalog(), item.Object) {
			hint := r.Explainer.Finder().HintOf(ctx, item.Object, finalizer)
			byHint[hint] = append(byHint[hint], item)
		}
	}
	partlySeen := r.partlySeen()

	parallel.Each(parallel.Default, slices.Collect(maps.Keys(byHint)), func(hint controller.Hint) {
		search := r.Explainer.Finder().Find(ctx, hint)
		var likely []apiclient.ID
		namespaces := sets.New[string]()
		for _, w := range search.Found {
			likely = append(likely, w.ID)
			namespaces.Insert(w.Namespace)
		}
		if len(search.Found) == 0 && !search.Complete {
			namespaces.Insert(partlySeen...)
		}
		possible := mayControl(ctx, r.Proposal, workloads, hint)
		controllers := slices.Clone(search.Found)
		for _, item := range possible {
			namespaces.Insert(item.Namespace)
			w, err := controller.ReadWorkload(ctx, r.view, item.Object)
			if err == nil {
				controllers = append(controllers, w)
			}
		}

		items := byHint[hint]
		r.link(ControlledBy, idsOf(items), likely...)
		r.link(MayBeControlledBy, idsOf(items), idsOf(possible)...)
		r.link(MayNeed, idsOf(items), r.rbacOf(ctx, controllers)...)
		for _, item := range items {
			r.needs(item, namespaces.UnsortedList()...)
			r.edit(item.ID, func(n *Node) { n.Controllers = append(n.Controllers, likely...) })
		}
	})
}

// rbacOf returns the targets that give some controllers permissions in one namespace.
// That need not be their own: many keep their leader election in kube-system.
func (r *reader) rbacOf(ctx context.Context, controllers []*controller.Workload) (ids []apiclient.ID) {
	targets := r.Targets()
	roles := lists.Where(targets, func(target *inventory.Item) bool { return target.Is(apiclient.Roles) })
	for _, target := range targets {
		if !target.Is(apiclient.RoleBindings) || len(controllers) == 0 {
			continue
		}
		binding, err := cache.Whole[controller.Binding](ctx, r.view, target.Object)
		if err == nil && !slices.ContainsFunc(controllers, func(w *controller.Workload) bool { return controller.Names(binding, w.Account().User()) }) {
			continue
		}
		ids = append(ids, target.ID)
		ids = append(ids, idsOf(lists.Where(roles, func(role *inventory.Item) bool {
			return role.Namespace == target.Namespace && (err != nil || role.Name == binding.RoleRef.Name)
		}))...)
	}
	return ids
}

// partlySeen returns the namespaces that may have workloads which are not among the items.
func (r *reader) partlySeen() []string {
	namespaces := r.namespaces.Clone()
	for _, item := range r.Items {
		unlisted := slices.ContainsFunc(r.ListErrors[item.ID], func(failed cache.ListError) bool { return failed.Resource.Group == apiclient.Deployments.Group })
		if item.IsNamespace() && !unlisted {
			namespaces.Delete(item.Name)
		}
	}
	return namespaces.UnsortedList()
}

// mayControl returns the workloads that could be a hint's controller.
func mayControl(ctx context.Context, p *inventory.Proposal, workloads []*inventory.Item, hint controller.Hint) (possible []*inventory.Item) {
	finder := p.Explainer.Finder()
	everywhere := hint
	everywhere.Namespace = ""
	for i, may := range parallel.Map(workloads, func(item *inventory.Item) bool {
		if item.Namespace == hint.Namespace {
			return finder.MayBe(ctx, item.Object, hint)
		}
		// A review for each pair of workload and namespace would be too many.
		w, err := controller.ReadWorkload(ctx, p.Call.View, item.Object)
		boundHere := err == nil && finder.Rules(ctx, hint.Namespace).Allow(w.Account(), hint.Resource, "update", "patch")
		return boundHere || finder.MayBe(ctx, item.Object, everywhere)
	}) {
		if may {
			possible = append(possible, workloads[i])
		}
	}
	return possible
}

// readCallerRBAC ranks last the caller's ServiceAccount, its bindings, their roles, and
// the namespaces that hold any of them.
func (r *reader) readCallerRBAC(ctx context.Context) {
	candidates := r.itemsOf(apiclient.ServiceAccounts, apiclient.Roles, apiclient.RoleBindings, apiclient.ClusterRoles, apiclient.ClusterRoleBindings)
	if len(candidates) == 0 || len(r.Targets()) < 2 {
		return
	}
	caller, err := r.view.Caller(ctx)
	if err == nil && slices.Contains(caller.Groups, "system:masters") {
		return // its permissions come from nothing that can be deleted
	}
	parallel.Each(parallel.Default, candidates, func(item *inventory.Item) {
		isCallers := item.Role == kubegone.RoleTarget
		if err == nil {
			isCallers = r.grantsTo(ctx, item, caller)
		}
		if !isCallers {
			return
		}
		for _, needed := range append(r.Containers(item.Object), item) {
			// A RoleBinding in one namespace gives nothing that another's deletion needs.
			if needed == item || item.Is(apiclient.ServiceAccounts) || r.hasOtherTargetsIn(needed) {
				r.edit(needed.ID, func(n *Node) { n.Rank = CallerRBAC })
			}
		}
	})
}

func (r *reader) hasOtherTargetsIn(namespace *inventory.Item) bool {
	return slices.ContainsFunc(r.Targets(), func(target *inventory.Item) bool { return target.Namespace == namespace.Name })
}

func (r *reader) grantsTo(ctx context.Context, item *inventory.Item, caller authenticationv1.UserInfo) bool {
	switch {
	case item.Is(apiclient.ServiceAccounts):
		return controller.Account{Namespace: item.Namespace, Name: item.Name}.User().Username == caller.Username
	case item.Is(apiclient.Roles, apiclient.ClusterRoles):
		return r.Explainer.Finder().Rules(ctx, item.Namespace).MayBind(caller, item.Object)
	}
	binding, err := cache.Whole[controller.Binding](ctx, r.view, item.Object)
	return err != nil || controller.Names(binding, caller)
}
