package plan

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

var supportKinds = slices.Concat(partKinds, []*apiclient.Resource{
	apiclient.Services, apiclient.PVCs, apiclient.PVs, apiclient.ValidatingWebhooks, apiclient.MutatingWebhooks, apiclient.APIServices,
})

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
	(*reader).readDefinitions,
	(*reader).readReferences,
	(*reader).readHolds,
	(*reader).readManagers,
	(*reader).readBackends,
	(*reader).readParameters,
	(*reader).readVolumes,
	(*reader).readPods,
	(*reader).readAggregatedRoles,
	(*reader).readGivenOrder,
	(*reader).readCallerRBAC,
}

// reader gathers the facts about a set. Its rules run at once.
type reader struct {
	*affected.Set
	view *cache.View
	// items are those that have nodes, withFinalizers those of them whose nodes have
	// HasFinalizer, and namespaces those of all nodes.
	items, withFinalizers []*affected.Item
	namespaces            sets.Set[string]
	parts                 parts

	mu    sync.Mutex
	nodes map[apiclient.ID]*Node
	links []Link
}

// Read returns a node for each item that is certain to go or that a manager may prune, and their links.
// It reads only what the set calls for: a set of plain objects costs no request.
func Read(ctx context.Context, set *affected.Set, learned Learned) Facts {
	r := &reader{Set: set, view: set.View(), namespaces: sets.New[string]()}
	r.items = lists.Where(set.Items(), func(item *affected.Item) bool { return set.IsOrdered(item.ID) })
	mayDelete := func(item *affected.Item) bool {
		return item.Certain && !learned.Undeletable.Has(item.ID) && !set.Policy().Protects(item.Object)
	}
	nodes := lists.Map(r.items, func(item *affected.Item) Node { return r.nodeOf(item, mayDelete(item)) })
	f := newFamily(set.Graph().Without(r.isNoOrder), nodes)
	r.nodes = f.nodes
	r.readRecords()
	if set.Intent().Unordered || len(nodes) < 2 {
		return Facts{f.graph, nodes, r.links}
	}
	r.withFinalizers = lists.Where(r.items, func(item *affected.Item) bool { return r.hasFinalizer(item.ID) })
	r.indexParts()
	r.namespaces.Insert(lists.Map(nodes, func(n Node) string { return n.Namespace })...).Delete("")
	for id, first := range learned.Denials {
		r.link(Denies, first, id)
	}
	parallel.Each(len(rules), rules, func(rule func(*reader, context.Context)) { rule(r, ctx) })
	r.readClaimUsers(ctx)
	for _, id := range f.beforeOwner() {
		item := set.Item(id)
		mayGoAhead := mayDelete(item) && len(set.Pruners(item)) == 0
		f.nodes[id].Deletable = f.nodes[id].Deletable || mayGoAhead
	}
	return Facts{f.graph, nodes, r.links}
}

// isNoOrder reports whether an edge says nothing about the order of the items.
func (r *reader) isNoOrder(edge graph.Edge) bool {
	if !r.IsOrdered(edge.From) || !r.IsOrdered(edge.To) {
		return true
	}
	from, to := r.Item(edge.From), r.Item(edge.To)
	switch edge.Type {
	case graph.Owns:
		// A target that everything is sent with at once waits for no owner.
		isSentAtOnce := r.Intent().Unordered && to.IsTarget()
		return r.Orphans(from) || isSentAtOnce
	case graph.Reclaims:
		return to.IsTarget() // its own DELETE follows the claim
	case graph.Prunes:
		return from.IsNamespace() // a manager there has deleted it already, and it may need what else is there
	}
	return edge.Type == graph.Binds
}

// nodeOf returns what an item's metadata alone says.
func (r *reader) nodeOf(item *affected.Item, mayDelete bool) Node {
	mayGoAhead := !item.IsTarget() && mayDelete && r.isDeletableContent(item)
	n := Node{
		ID: item.ID, Target: item.IsTarget(), Deletable: item.IsTarget() || mayGoAhead, Namespace: namespaceOf(item.Object),
		Container: item.IsContainer(), Replica: r.IsReplica(item),
	}
	// What a reclaimed volume needs is known, so nothing else is held back for it.
	n.HasFinalizer = !r.Intent().Unordered && !r.isReclaimed(item) && len(controller.Foreign(r.view.Catalog(), item.Object)) > 0
	if n.HasFinalizer {
		isPruned := !item.IsTarget() && len(r.Pruners(item)) > 0 // with a policy of the manager's choice
		n.Foreground = isPruned || r.Intent().Propagation == kubegone.PropagationForeground
	}
	if item.IsContainer() || item.Is(supportKinds...) {
		n.Rank = Support
	}
	return n
}

func (r *reader) isReclaimed(item *affected.Item) bool {
	return !item.IsTarget() && len(r.Graph().Parents(item.ID, graph.Reclaims)) > 0
}

// isDeletableContent reports whether a content may be deleted ahead of its container. A
// manager may yet decide not to prune a namespace. An instance is left to its CRD's deletion,
// since some controllers spare user data when they see that, unless it is to go anyway.
func (r *reader) isDeletableContent(item *affected.Item) bool {
	containers := lists.Where(r.Parents(item, graph.Contains), func(container *affected.Item) bool {
		return container.IsTarget() || len(r.Pruners(container)) == 0
	})
	if slices.ContainsFunc(containers, (*affected.Item).IsNamespace) {
		return true
	}
	return len(containers) > 0 && slices.ContainsFunc(r.Graph().Ancestors(item.ID, graph.Owns), func(id apiclient.ID) bool {
		owner := r.Item(id)
		return owner != nil && owner.IsTarget() && !owner.Is(apiclient.CRDs)
	})
}

// link records a link, as far as it is between nodes.
func (r *reader) link(linkType LinkType, first []apiclient.ID, then ...apiclient.ID) {
	isNode := func(id apiclient.ID) bool { return r.nodes[id] != nil }
	first, then = lists.Where(first, isNode), lists.Where(then, isNode)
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
	if r.nodes[id] != nil {
		change(r.nodes[id])
	}
}

// needs records that an item's cleanup may need some namespaces.
func (r *reader) needs(item *affected.Item, namespaces ...string) {
	r.edit(item.ID, func(n *Node) { n.Needs = append(n.Needs, namespaces...) })
}

// needsOthers reports whether there is a namespace that an object with a finalizer
// would hold back only if it is linked to it.
func (r *reader) needsOthers() bool {
	return slices.ContainsFunc(r.withFinalizers, func(item *affected.Item) bool {
		isInAnother := r.namespaces.Len() == 1 && !r.namespaces.Has(namespaceOf(item.Object))
		return r.namespaces.Len() > 1 || isInAnother
	})
}

// isOneDelete reports whether there is at most one DELETE to send, and so no order. What is left
// of a target that has gone may still need the one that has not.
func (r *reader) isOneDelete() bool {
	targets := r.Targets()
	isOfTheTarget := func(item *affected.Item) bool { return item.IsTarget() || item.Parent == targets[0].Ref() }
	if len(targets) > 1 || slices.ContainsFunc(r.items, (*affected.Item).IsContainer) {
		return false
	}
	return len(targets) == 0 || lists.All(r.items, isOfTheTarget)
}

// finalizersHoldTheRest reports whether every finalizer is a target's, and keeps what goes with that.
func (r *reader) finalizersHoldTheRest() bool {
	return lists.All(r.withFinalizers, func(item *affected.Item) bool { return item.IsTarget() && !r.nodes[item.ID].Foreground })
}

func namespaceOf(object *apiclient.Object) string {
	if object.IsNamespace() {
		return object.Name
	}
	return object.Namespace
}

// readGivenOrder reads the pairs in the caller's catalog, and the order in annotations.
func (r *reader) readGivenOrder(context.Context) {
	matching := func(pattern wellknown.Pattern) []apiclient.ID {
		return affected.IDs(lists.Where(r.items, func(item *affected.Item) bool {
			return pattern.Matches(wellknown.ObjectName{GroupKind: item.Resource.GroupKind(), Namespace: item.Namespace, Name: item.Name})
		}))
	}
	for _, pair := range r.view.Catalog().Order() {
		r.link(Ordered, matching(pair.First), matching(pair.Then)...)
	}
	declared, _ := r.DeclaredOrder() // preflight warns of the rest
	for _, d := range declared {
		r.link(Declared, apiclient.IDs(d.First), apiclient.IDs(d.Then)...)
	}
}

// readRecords puts a Helm release before its records, and so before the namespace that holds
// them. The latest goes last, so that what is left of a release is never an older revision.
func (r *reader) readRecords() {
	for _, u := range r.Uninstalls() {
		records := apiclient.IDs(u.Records)
		r.link(Recorded, affected.IDs(r.Members(u)), records...)
		r.link(Recorded, records[:len(records)-1], u.Latest().ID)
	}
}
