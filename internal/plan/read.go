package plan

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/cause"
	"github.com/kubegone/kubegone/internal/controllers"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/rbac"
	"github.com/kubegone/kubegone/internal/survey"
	"github.com/kubegone/kubegone/internal/view"
)

var supportKinds = []*kube.Resource{
	kube.Secrets, kube.ConfigMaps, kube.Services, kube.ServiceAccounts, kube.Claims, kube.Volumes,
	kube.Roles, kube.RoleBindings, kube.ClusterRoles, kube.ClusterRoleBindings,
	kube.ValidatingWebhooks, kube.MutatingWebhooks, kube.APIServices, kube.CRDs, kube.Namespaces,
}

// reader fills in the nodes of a set. Each of its steps writes different fields.
type reader struct {
	*survey.Set
	view  *view.View
	nodes map[types.UID]*Node
}

// Read returns a node for each member, in the members' order, and marks the
// members that are endangered. It reads only what the set calls for: a set of
// plain objects costs no request.
func Read(ctx context.Context, set *survey.Set) []Node {
	nodes := nodesOf(set)
	g := newGraph(nodes)
	r := reader{set, set.Call.View, g.nodes}
	if !set.Unordered && len(nodes) > 1 {
		parallel.Do(
			func() { r.readControllers(ctx) },
			func() { r.readBackends(ctx); r.readVolumes(ctx) },
			func() { r.readOwnRights(ctx) },
		)
	}
	for _, uid := range g.endangered() {
		member := set.Member(uid)
		member.Endangered = true
		g.nodes[uid].Deletable = member.Deletable()
	}
	return nodes
}

// nodesOf returns what the members' metadata alone says.
func nodesOf(set *survey.Set) []Node {
	nodes := make([]Node, len(set.Members))
	for i, m := range set.Members {
		n := Node{
			UID: m.UID, Target: m.Role == kubegone.RoleTarget, Deletable: m.Deletable(),
			Holds:     !set.Unordered && len(controllers.Foreign(m.Object)) > 0,
			Container: m.IsContainer(), Replica: m.Is(kube.Pods, kube.ReplicaSets, kube.Jobs), Volume: m.Is(kube.Volumes),
		}
		if m.Is(supportKinds...) {
			n.Rank = Support
		}
		for _, owner := range m.OwnerReferences {
			if set.Member(owner.UID) != nil && set.Propagation != kubegone.PropagationOrphan {
				n.Owners = append(n.Owners, owner.UID)
			}
		}
		for _, container := range set.Containers(m.Object) {
			n.Containers = append(n.Containers, container.UID)
		}
		nodes[i] = n
	}
	return nodes
}

// Workloads returns the members that run pods and are not part of another that does.
func Workloads(set *survey.Set) []*survey.Member {
	return slices.DeleteFunc(slices.Clone(set.Members), func(m *survey.Member) bool {
		return !controllers.IsWorkload(m.Object) || slices.ContainsFunc(m.OwnerReferences, func(reference metav1.OwnerReference) bool {
			owner := set.Member(reference.UID)
			return owner != nil && controllers.IsWorkload(owner.Object)
		})
	})
}

func (r reader) readControllers(ctx context.Context) {
	holders := slices.DeleteFunc(slices.Clone(r.Members), func(m *survey.Member) bool { return !r.nodes[m.UID].Holds })
	if len(holders) == 0 {
		return
	}
	workloads := Workloads(r.Set)
	if len(workloads) == 0 {
		return
	}
	type found struct{ likely, possible []types.UID }
	var byClue parallel.Memo[controllers.Clue, found]
	finder := r.Explainer.Finder()
	parallel.Each(parallel.Default, holders, func(holder *survey.Member) {
		n := r.nodes[holder.UID]
		for _, clue := range controllers.Clues(holder.Object) {
			f := byClue.Get(clue, func() (f found) {
				for i, may := range parallel.Map(workloads, func(w *survey.Member) bool { return finder.MayBe(ctx, w.Object, clue) }) {
					if may {
						f.possible = append(f.possible, workloads[i].UID)
					}
				}
				for _, w := range finder.Find(ctx, clue).Found {
					f.likely = append(f.likely, w.UID)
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
	parts := slices.DeleteFunc(slices.Clone(targets), func(m *survey.Member) bool {
		return !m.Is(kube.Namespaces, kube.Services, kube.ServiceAccounts, kube.Secrets) && !controllers.IsWorkload(m.Object)
	})
	if len(parts) == 0 {
		return
	}
	registrations := slices.DeleteFunc(slices.Clone(targets), func(m *survey.Member) bool {
		return !m.Is(kube.ValidatingWebhooks, kube.MutatingWebhooks, kube.APIServices, kube.CRDs)
	})
	for i, services := range parallel.Map(registrations, func(m *survey.Member) []service { return backendsOf(ctx, r.view, m.Object) }) {
		for _, part := range parts {
			if slices.ContainsFunc(services, func(s service) bool {
				return part.Namespace == s.namespace || part.Is(kube.Namespaces) && part.Name == s.namespace
			}) {
				r.nodes[part.UID].After = append(r.nodes[part.UID].After, registrations[i].UID)
			}
		}
	}
}

// readVolumes puts each claim before its volume, which otherwise can go without
// its disk being deleted. A claim that has to go early takes its users along.
func (r reader) readVolumes(ctx context.Context) {
	claims := slices.DeleteFunc(slices.Clone(r.Members), func(m *survey.Member) bool { return !m.Is(kube.Claims) })
	volumes := slices.DeleteFunc(slices.Clone(r.Members), func(m *survey.Member) bool { return !m.Is(kube.Volumes) || len(claims) == 0 })
	parallel.Each(parallel.Default, volumes, func(volume *survey.Member) {
		whole, err := view.Whole[corev1.PersistentVolume](ctx, r.view, volume.Object)
		for _, claim := range claims {
			if err != nil || whole.Spec.ClaimRef != nil && whole.Spec.ClaimRef.Namespace == claim.Namespace && whole.Spec.ClaimRef.Name == claim.Name {
				r.nodes[volume.UID].After = append(r.nodes[volume.UID].After, claim.UID)
			}
		}
	})
	early := map[types.UID]bool{}
	for _, volume := range volumes {
		for _, claim := range r.nodes[volume.UID].After {
			early[claim] = early[claim] || r.nodes[volume.UID].Holds
		}
	}
	parallel.Each(parallel.Default, claims, func(claim *survey.Member) {
		if n := r.nodes[claim.UID]; n.Holds || early[claim.UID] {
			n.Users = usersOf(ctx, r.Set, claim)
		}
	})
}

// usersOf returns the members that are pods and mount a claim.
func usersOf(ctx context.Context, set *survey.Set, claim *survey.Member) []types.UID {
	pods, _ := view.List[corev1.Pod](ctx, set.Call.View, kube.Pods, kube.Query{Namespace: claim.Namespace})
	var users []types.UID
	for i := range pods {
		if set.Member(pods[i].UID) != nil && cause.Mounts(pods[i].Name, &pods[i].Spec, claim.Name) {
			users = append(users, pods[i].UID)
		}
	}
	return users
}

// readOwnRights ranks last the caller's account, its bindings, their roles, and
// the namespaces that hold any of them.
func (r reader) readOwnRights(ctx context.Context) {
	candidates := slices.DeleteFunc(slices.Clone(r.Members), func(m *survey.Member) bool {
		return !m.Is(kube.ServiceAccounts, kube.Roles, kube.RoleBindings, kube.ClusterRoles, kube.ClusterRoleBindings)
	})
	if len(candidates) == 0 || len(r.Targets()) < 2 {
		return
	}
	caller, err := r.view.Caller(ctx)
	if err == nil && slices.Contains(caller.Groups, "system:masters") {
		return // its rights come from nothing that can be deleted
	}
	for i, own := range parallel.Map(candidates, func(m *survey.Member) bool {
		switch {
		case err != nil:
			return m.Role == kubegone.RoleTarget
		case m.Is(kube.ServiceAccounts):
			return rbac.Account{Namespace: m.Namespace, Name: m.Name}.User().Username == caller.Username
		case m.Is(kube.Roles, kube.ClusterRoles):
			return r.Explainer.Finder().Rules(ctx, m.Namespace).MayBind(caller, m.Object)
		}
		binding, err := view.Whole[rbac.Binding](ctx, r.view, m.Object)
		return err != nil || rbac.Names(binding, caller)
	}) {
		if n := r.nodes[candidates[i].UID]; own {
			for _, uid := range append([]types.UID{n.UID}, n.Containers...) {
				r.nodes[uid].Rank = OwnRights
			}
		}
	}
}
