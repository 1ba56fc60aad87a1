package plan

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/parallel"
)

var supportKinds = []*apiclient.Resource{
	apiclient.Secrets, apiclient.ConfigMaps, apiclient.Services, apiclient.ServiceAccounts, apiclient.PVCs, apiclient.PVs,
	apiclient.Roles, apiclient.RoleBindings, apiclient.ClusterRoles, apiclient.ClusterRoleBindings,
	apiclient.ValidatingWebhooks, apiclient.MutatingWebhooks, apiclient.APIServices,
}

// reader fills in the nodes of a set. Each of its steps writes different fields.
type reader struct {
	*inventory.Proposal
	view  *cache.View
	nodes map[apiclient.ID]*Node
}

// Read returns a node for each member, in the members' order, and marks the
// members that are endangered. It reads only what the set calls for: a set of
// plain objects costs no request.
func Read(ctx context.Context, set *inventory.Proposal) []Node {
	nodes := nodesOf(set)
	g := newGraph(nodes)
	r := reader{set, set.Call.View, g.nodes}
	if !set.Unordered && len(nodes) > 1 {
		parallel.Do(
			func() { r.readControllers(ctx) },
			func() { r.readBackends(ctx); r.readVolumes(ctx) },
			func() { r.readCallerRBAC(ctx) },
		)
	}
	for _, id := range g.beforeOwner() {
		item := set.Item(id)
		item.DeleteBeforeOwner = true
		g.nodes[id].Deletable = item.Deletable()
	}
	return nodes
}

// nodesOf returns what the members' metadata alone says.
func nodesOf(set *inventory.Proposal) []Node {
	nodes := make([]Node, len(set.Items))
	for i, m := range set.Items {
		n := Node{
			ID: m.ID, Target: m.Role == kubegone.RoleTarget, Deletable: m.Deletable(),
			Holds:     !set.Unordered && len(controller.Foreign(set.Call.View.Catalog(), m.Object)) > 0,
			Container: m.IsContainer(), Replica: m.Is(apiclient.Pods, apiclient.ReplicaSets, apiclient.Jobs), Volume: m.Is(apiclient.PVs),
		}
		if m.IsContainer() || m.Is(supportKinds...) {
			n.Rank = Support
		}
		for _, reference := range m.OwnerReferences {
			if owner := set.Owner(reference); owner != nil && set.Propagation != kubegone.PropagationOrphan {
				n.Owners = append(n.Owners, owner.ID)
			}
		}
		for _, container := range set.Containers(m.Object) {
			n.Containers = append(n.Containers, container.ID)
		}
		nodes[i] = n
	}
	return nodes
}

// Workloads returns the members that run pods and are not part of another that does.
func Workloads(set *inventory.Proposal) []*inventory.Item {
	return slices.DeleteFunc(slices.Clone(set.Items), func(m *inventory.Item) bool {
		return !controller.IsWorkload(m.Object) || slices.ContainsFunc(m.OwnerReferences, func(reference metav1.OwnerReference) bool {
			owner := set.Owner(reference)
			return owner != nil && controller.IsWorkload(owner.Object)
		})
	})
}

func (r reader) readControllers(ctx context.Context) {
	holders := slices.DeleteFunc(slices.Clone(r.Items), func(m *inventory.Item) bool { return !r.nodes[m.ID].Holds })
	if len(holders) == 0 {
		return
	}
	workloads := Workloads(r.Proposal)
	if len(workloads) == 0 {
		return
	}
	type found struct{ likely, possible []apiclient.ID }
	var byHint parallel.Memo[controller.Hint, found]
	finder := r.Explainer.Finder()
	parallel.Each(parallel.Default, holders, func(holder *inventory.Item) {
		n := r.nodes[holder.ID]
		for _, hint := range controller.Hints(r.view.Catalog(), holder.Object) {
			f := byHint.Get(hint, func() (f found) {
				for i, may := range parallel.Map(workloads, func(w *inventory.Item) bool { return finder.MayBe(ctx, w.Object, hint) }) {
					if may {
						f.possible = append(f.possible, workloads[i].ID)
					}
				}
				for _, w := range finder.Find(ctx, hint).Found {
					f.likely = append(f.likely, w.ID)
				}
				return f
			})
			n.Controllers, n.Suspects = append(n.Controllers, f.likely...), append(n.Suspects, f.possible...)
		}
	})
}

// readBackends puts each webhook, APIService and converted CRD before the
// targets that its server is made of.
func (r reader) readBackends(ctx context.Context) {
	targets := r.Targets()
	parts := slices.DeleteFunc(slices.Clone(targets), func(m *inventory.Item) bool {
		return !m.IsNamespace() && !m.Is(apiclient.Services, apiclient.ServiceAccounts, apiclient.Secrets) && !controller.IsWorkload(m.Object)
	})
	if len(parts) == 0 {
		return
	}
	registrations := slices.DeleteFunc(slices.Clone(targets), func(m *inventory.Item) bool {
		return !m.Is(apiclient.ValidatingWebhooks, apiclient.MutatingWebhooks, apiclient.APIServices, apiclient.CRDs)
	})
	for i, services := range parallel.Map(registrations, func(m *inventory.Item) []service { return backendsOf(ctx, r.view, m.Object) }) {
		for _, part := range parts {
			if slices.ContainsFunc(services, func(s service) bool {
				return part.Namespace == s.namespace || part.IsNamespace() && part.Name == s.namespace
			}) {
				r.nodes[part.ID].After = append(r.nodes[part.ID].After, registrations[i].ID)
			}
		}
	}
}

// readVolumes puts each claim before its volume, which otherwise can go without
// its disk being deleted. A claim that has to go early takes its users along.
func (r reader) readVolumes(ctx context.Context) {
	claims := slices.DeleteFunc(slices.Clone(r.Items), func(m *inventory.Item) bool { return !m.Is(apiclient.PVCs) })
	volumes := slices.DeleteFunc(slices.Clone(r.Items), func(m *inventory.Item) bool { return !m.Is(apiclient.PVs) || len(claims) == 0 })
	parallel.Each(parallel.Default, volumes, func(volume *inventory.Item) {
		whole, err := cache.Whole[corev1.PersistentVolume](ctx, r.view, volume.Object)
		for _, claim := range claims {
			if err != nil || whole.Spec.ClaimRef != nil && whole.Spec.ClaimRef.Namespace == claim.Namespace && whole.Spec.ClaimRef.Name == claim.Name {
				r.nodes[volume.ID].After = append(r.nodes[volume.ID].After, claim.ID)
			}
		}
	})
	early := map[apiclient.ID]bool{}
	for _, volume := range volumes {
		for _, claim := range r.nodes[volume.ID].After {
			early[claim] = early[claim] || r.nodes[volume.ID].Holds
		}
	}
	parallel.Each(parallel.Default, claims, func(claim *inventory.Item) {
		if n := r.nodes[claim.ID]; n.Holds || early[claim.ID] {
			n.Users = usersOf(ctx, r.Proposal, claim)
		}
	})
}

// usersOf returns the members that are pods and mount a claim.
func usersOf(ctx context.Context, set *inventory.Proposal, claim *inventory.Item) []apiclient.ID {
	pods, _ := cache.List[corev1.Pod](ctx, set.Call.View, apiclient.Pods, apiclient.Query{Namespace: claim.Namespace})
	var users []apiclient.ID
	for i := range pods {
		id := apiclient.NewObject(apiclient.Pods, pods[i].ObjectMeta).ID
		if set.Item(id) != nil && diagnose.Mounts(pods[i].Name, &pods[i].Spec, claim.Name) {
			users = append(users, id)
		}
	}
	return users
}

// readCallerRBAC ranks last the caller's account, its bindings, their roles, and
// the namespaces that hold any of them.
func (r reader) readCallerRBAC(ctx context.Context) {
	candidates := slices.DeleteFunc(slices.Clone(r.Items), func(m *inventory.Item) bool {
		return !m.Is(apiclient.ServiceAccounts, apiclient.Roles, apiclient.RoleBindings, apiclient.ClusterRoles, apiclient.ClusterRoleBindings)
	})
	if len(candidates) == 0 || len(r.Targets()) < 2 {
		return
	}
	caller, err := r.view.Caller(ctx)
	if err == nil && slices.Contains(caller.Groups, "system:masters") {
		return // its rights come from nothing that can be deleted
	}
	for i, own := range parallel.Map(candidates, func(m *inventory.Item) bool {
		switch {
		case err != nil:
			return m.Role == kubegone.RoleTarget
		case m.Is(apiclient.ServiceAccounts):
			return controller.Account{Namespace: m.Namespace, Name: m.Name}.User().Username == caller.Username
		case m.Is(apiclient.Roles, apiclient.ClusterRoles):
			return r.Explainer.Finder().Rules(ctx, m.Namespace).MayBind(caller, m.Object)
		}
		binding, err := cache.Whole[controller.Binding](ctx, r.view, m.Object)
		return err != nil || controller.Names(binding, caller)
	}) {
		if n := r.nodes[candidates[i].ID]; own {
			for _, id := range append([]apiclient.ID{n.ID}, n.Containers...) {
				r.nodes[id].Rank = CallerRBAC
			}
		}
	}
}
