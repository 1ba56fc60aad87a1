package plan

import (
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

var supportKinds = []*apiclient.Resource{
	apiclient.Secrets, apiclient.ConfigMaps, apiclient.Services, apiclient.ServiceAccounts, apiclient.PVCs, apiclient.PVs,
	apiclient.Roles, apiclient.RoleBindings, apiclient.ClusterRoles, apiclient.ClusterRoleBindings,
	apiclient.ValidatingWebhooks, apiclient.MutatingWebhooks, apiclient.APIServices,
}

// Learned is what a deletion has found out by trying.
type Learned struct {
	// Undeletable are the items that must get no DELETE of their own, and are left to go
	// with their container or owner.
	Undeletable sets.Set[apiclient.ID]
	// Denials holds, for each target that admission denies, what has to go first.
	Denials map[apiclient.ID][]apiclient.ID
}

// A rule reads one sort of link. To add an order, add its rule to this list.
var rules = []func(*reader, context.Context){
	(*reader).readControllers,
	(*reader).readReferences,
	(*reader).readBackends,
	(*reader).readVolumes,
	(*reader).readCSIDrivers,
	(*reader).readCatalogOrder,
	(*reader).readCallerRBAC,
}

// reader gathers the graph of a set. Its rules run at once.
type reader struct {
	*inventory.Proposal
	view *cache.View
	// withFinalizers are the items whose nodes have HasFinalizer, and namespaces are
	// those of all nodes.
	withFinalizers []*inventory.Item
	namespaces     sets.Set[string]

	mu    sync.Mutex
	nodes map[apiclient.ID]*Node
	links []Link
}

// Read returns a node for each item, in the items' order, and their links. It reads
// only what the set calls for: a set of plain objects costs no request.
func Read(ctx context.Context, proposal *inventory.Proposal, learned Learned) Graph {
	nodes := nodesOf(proposal, learned)
	if proposal.Unordered || len(nodes) < 2 {
		return Graph{Nodes: nodes}
	}
	f := newFamily(nodes)
	r := &reader{Proposal: proposal, view: proposal.Call.View, nodes: f.nodes, namespaces: sets.New[string]()}
	for i, item := range proposal.Items {
		r.namespaces.Insert(nodes[i].Namespace)
		if nodes[i].HasFinalizer {
			r.withFinalizers = append(r.withFinalizers, item)
		}
	}
	r.namespaces.Delete("")
	for id, first := range learned.Denials {
		r.link(Denies, first, id)
	}
	parallel.Each(len(rules), rules, func(rule func(*reader, context.Context)) { rule(r, ctx) })

	for _, id := range f.beforeOwner() {
		item := proposal.Item(id)
		if !learned.Undeletable.Has(id) && !proposal.MustStay(item.Object) && len(proposal.Pruners(item)) == 0 {
			f.nodes[id].Deletable = true
		}
	}
	return Graph{Nodes: nodes, Links: r.links}
}

// nodesOf returns what the items' metadata alone says.
func nodesOf(p *inventory.Proposal, learned Learned) []Node {
	nodes := make([]Node, len(p.Items))
	for i, item := range p.Items {
		n := Node{
			ID: item.ID, Target: item.Role == kubegone.RoleTarget, Namespace: item.Namespace,
			Container: item.IsContainer(), Replica: item.Is(apiclient.Pods, apiclient.ReplicaSets, apiclient.Jobs),
		}
		n.Deletable = n.Target || !learned.Undeletable.Has(n.ID) && !p.MustStay(item.Object) && deletableContent(p.Set, item)
		n.HasFinalizer = !p.Unordered && len(controller.Foreign(p.Call.View.Catalog(), item.Object)) > 0
		if item.IsNamespace() {
			n.Namespace = item.Name
		}
		if item.IsContainer() || item.Is(supportKinds...) {
			n.Rank = Support
		}
		// A target that everything is sent with at once waits for no owner.
		ownersCount := p.Propagation != kubegone.PropagationOrphan && (!p.Unordered || !n.Target)
		for _, reference := range item.OwnerReferences {
			if owner := p.Owner(reference); owner != nil && ownersCount {
				n.Owners = append(n.Owners, owner.ID)
			}
		}
		for _, container := range p.Containers(item.Object) {
			n.Containers = append(n.Containers, container.ID)
		}
		n.Managers = slices.DeleteFunc(slices.Clone(p.Managers(item)), func(id apiclient.ID) bool { return p.Item(id) == nil })
		nodes[i] = n
	}
	return nodes
}

// deletableContent reports whether a content may be deleted ahead of its container.
// An instance that was not asked for is left to its CRD's deletion, since some
// controllers spare user data when they see that. And a manager may yet decide not to
// prune a namespace.
func deletableContent(set *inventory.Set, item *inventory.Item) bool {
	return item.Role == kubegone.RoleContent && !set.OnlyByCRD(item) && slices.ContainsFunc(set.Containers(item.Object), func(container *inventory.Item) bool {
		return container.Role == kubegone.RoleTarget || len(set.Pruners(container)) == 0
	})
}

func (r *reader) link(linkType LinkType, first []apiclient.ID, then ...apiclient.ID) {
	if len(first) == 0 || len(then) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.links = append(r.links, Link{Type: linkType, First: first, Then: then})
}

// edit changes a node.
func (r *reader) edit(id apiclient.ID, change func(*Node)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(r.nodes[id])
}

// needs records that an item's cleanup may need some namespaces.
func (r *reader) needs(item *inventory.Item, namespaces ...string) {
	r.edit(item.ID, func(n *Node) { n.Needs = append(n.Needs, namespaces...) })
}

// needsOthers reports whether there is a namespace that an object with a finalizer
// would hold back only if it is linked to it.
func (r *reader) needsOthers() bool {
	return slices.ContainsFunc(r.withFinalizers, func(item *inventory.Item) bool {
		return r.namespaces.Len() > 1 || r.namespaces.Len() == 1 && !r.namespaces.Has(namespaceOf(item.Object))
	})
}

func namespaceOf(object *apiclient.Object) string {
	if object.IsNamespace() {
		return object.Name
	}
	return object.Namespace
}

func (r *reader) itemsOf(kinds ...*apiclient.Resource) []*inventory.Item {
	return lists.Where(r.Items, func(item *inventory.Item) bool { return item.Is(kinds...) })
}

func idsOf(items []*inventory.Item) []apiclient.ID {
	ids := make([]apiclient.ID, len(items))
	for i, item := range items {
		ids[i] = item.ID
	}
	return ids
}

// Workloads returns the items that run pods and are not part of another that does.
func Workloads(p *inventory.Proposal) []*inventory.Item {
	return lists.Where(p.Items, func(item *inventory.Item) bool {
		return controller.IsWorkload(item.Object) && !slices.ContainsFunc(item.OwnerReferences, func(reference metav1.OwnerReference) bool {
			owner := p.Owner(reference)
			return owner != nil && controller.IsWorkload(owner.Object)
		})
	})
}

// readCatalogOrder reads the caller's own pairs.
func (r *reader) readCatalogOrder(context.Context) {
	matching := func(pattern wellknown.Pattern) []apiclient.ID {
		return idsOf(lists.Where(r.Items, func(item *inventory.Item) bool {
			return pattern.Matches(wellknown.ObjectName{GroupKind: item.Resource.GroupKind(), Namespace: item.Namespace, Name: item.Name})
		}))
	}
	for _, pair := range r.view.Catalog().Order() {
		r.link(Ordered, matching(pair.First), matching(pair.Then)...)
	}
}
