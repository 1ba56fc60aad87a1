// Package affected joins a call's targets with the graph: it says which of them are to go,
// and all that goes with them. Preflight judges that set, the plan orders it, and the
// waiter follows it.
package affected

import (
	"slices"
	"sort"
	"sync"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/resolve"
)

// Item is an object that is to go.
type Item struct {
	*apiclient.Object
	Role kubegone.Role
	// Parent is the target that takes it along.
	Parent kubegone.Ref
	// Certain is false for an object that is at risk, and may well remain.
	Certain bool
	// DeleteOnly says that the caller may delete it but not read it.
	DeleteOnly bool
}

// Ref returns the item's identity.
func (m *Item) Ref() kubegone.Ref { return refs.Of(m.Object) }

// IsTarget reports whether the item was asked for.
func (m *Item) IsTarget() bool { return m.Role == kubegone.RoleTarget }

// Objects returns the items' objects.
func Objects(items []*Item) []*apiclient.Object {
	return lists.Map(items, func(item *Item) *apiclient.Object { return item.Object })
}

// IDs returns the items' IDs.
func IDs(items []*Item) []apiclient.ID { return apiclient.IDs(Objects(items)) }

// Set is what a call is about at one moment. [Set.Reread] gives a later one. Its fields are
// unexported, since preflight.Set shares them.
type Set struct {
	*request
	graph     *graph.Graph
	cascade   graph.Cascade
	items     []*Item
	byID      map[apiclient.ID]*Item
	explainer *diagnose.Explainer
	// unsearched is why the search for what the targets take along did not end, or nil.
	unsearched error
	// waits is how often the call had waited when the set was read.
	waits int64

	dryRunOnce sync.Once
	dryRuns    DryRunResults
}

// request is what stays the same from one set of a call to the next.
type request struct {
	call      *operation.Call
	intent    Intent
	selection *resolve.Selection
	policy    *guard.Policy
	inventory *inventory.Inventory
	query     inventory.Query
	// standIns and leaving are the matches that the query has as absent, and as leaving.
	standIns, leaving []resolve.Match

	// targets are the matches that are to go, and kept those that are left out to protect them.
	targets, kept []resolve.Match
	uninstalls    []*Uninstall
	// forbidden are the refusals of targets that the caller may not even read.
	forbidden []kubegone.Finding
	// atWork are the items that were refused since cleanups outside the set need them.
	atWork []kubegone.Ref
}

// Call returns the call, through which more can be read.
func (s *Set) Call() *operation.Call { return s.call }

// View returns the call's view.
func (s *Set) View() *cache.View { return s.call.View }

// Intent returns how the set is to be deleted.
func (s *Set) Intent() Intent { return s.intent }

// Selection returns what the targets stood for when the call began.
func (s *Set) Selection() *resolve.Selection { return s.selection }

// Policy returns what the call may destroy.
func (s *Set) Policy() *guard.Policy { return s.policy }

// Graph returns the graph that the set was taken from.
func (s *Set) Graph() *graph.Graph { return s.graph }

// Gaps returns where more may go than is known.
func (s *Set) Gaps() []graph.Gap { return s.cascade.Gaps }

// GapsOfLive returns those below the targets that have not been deleted yet.
func (s *Set) GapsOfLive() []graph.Gap {
	if len(s.cascade.Gaps) == 0 {
		return nil
	}
	return s.graph.Cascade(lists.Where(s.query.RootIDs(), s.graph.IsLive), s.intent.Propagation).Gaps
}

// Explainer shares its findings about controllers between the checks and the plan.
func (s *Set) Explainer() *diagnose.Explainer { return s.explainer }

// Unsearched returns why it is not known what the targets take along, or nil.
func (s *Set) Unsearched() error { return s.unsearched }

// Deleter returns the gate through which the set's objects are deleted.
func (s *Set) Deleter(writer *apiclient.Writer, concurrency int) *guard.Deleter {
	return &guard.Deleter{Writer: writer, Inventory: s.inventory, Policy: s.policy, Concurrency: concurrency}
}

// Items returns the objects that exist and are to go, the targets first.
func (s *Set) Items() []*Item { return s.items }

// Item returns the item with an ID, or nil.
func (s *Set) Item(id apiclient.ID) *Item { return s.byID[id] }

// Has reports whether an object is one of the items.
func (s *Set) Has(object *apiclient.Object) bool { return s.byID[object.ID] != nil }

// Targets returns the items that were asked for.
func (s *Set) Targets() []*Item {
	n := sort.Search(len(s.items), func(i int) bool { return !s.items[i].IsTarget() })
	return s.items[:n:n]
}

// ItemsOf returns the items of some kinds.
func (s *Set) ItemsOf(kinds ...*apiclient.Resource) []*Item {
	return lists.Where(s.items, func(item *Item) bool { return item.Is(kinds...) })
}

// Awaits reports whether the call's success depends on an item's going.
func (s *Set) Awaits(item *Item) bool {
	isWanted := item.Role != kubegone.RoleDependent || s.intent.Dependents != kubegone.DependentsNone
	return item.Certain && isWanted
}

// Awaited returns the items for which that holds.
func (s *Set) Awaited() []*Item { return lists.Where(s.items, s.Awaits) }

// Decider returns the manager that may or may not prune an item, or nil. Once that has gone, it is known which.
func (s *Set) Decider(item *Item) (manager *Item) {
	if item.Certain {
		return nil
	}
	for _, edge := range lists.Where(s.cascade.Path(item.ID), func(edge graph.Edge) bool { return edge.Uncertain }) {
		manager = s.Item(edge.From)
		if edge.Type != graph.Prunes {
			return nil
		}
	}
	if manager == nil || !manager.Certain {
		return nil
	}
	return manager
}

// IsOrdered reports whether an object is an item for which the plan holds back what it needs.
func (s *Set) IsOrdered(id apiclient.ID) bool {
	item := s.Item(id)
	if item == nil {
		return false
	}
	return item.Certain || s.Decider(item) != nil
}

// Orphans reports whether an item goes without its dependents.
func (s *Set) Orphans(item *Item) bool { return s.cascade.Orphans(item.ID) }

// Parents returns the items from which an edge of one of the types leads to an item.
func (s *Set) Parents(item *Item, types ...graph.EdgeType) []*Item {
	return s.itemsWith(s.graph.Parents(item.ID, types...))
}

// Ancestors returns an item, and the items whose deletion may take it along.
func (s *Set) Ancestors(item *Item) []*Item {
	return s.itemsWith(s.graph.Ancestors(item.ID, graph.Destroying...))
}

// Pruners returns the managers that prune an item, or anything above it.
func (s *Set) Pruners(item *Item) (managers []*Item) {
	for _, ancestor := range s.Ancestors(item) {
		managers = append(managers, s.Parents(ancestor, graph.Prunes)...)
	}
	return managers
}

func (s *Set) itemsWith(ids []apiclient.ID) []*Item {
	return lists.Where(lists.Map(ids, s.Item), func(item *Item) bool { return item != nil })
}

// InDeletedNamespace reports whether an item's namespace is an item too.
func (s *Set) InDeletedNamespace(item *Item) bool {
	return slices.ContainsFunc(s.Parents(item, graph.Contains), (*Item).IsNamespace)
}

// Workloads returns the items that run pods, and are not part of another that does.
func (s *Set) Workloads() []*Item {
	return lists.Where(s.items, func(item *Item) bool { return item.IsWorkload() && !s.IsReplica(item) })
}

// IsReplica reports whether an item is what a workload makes in order to run, such as a ReplicaSet or a pod.
// An operator's Deployment may own another Deployment, which is a workload in its own right.
func (s *Set) IsReplica(item *Item) bool {
	mayBeOne := item.IsWorkload() && !item.Is(apiclient.Deployments, apiclient.StatefulSets, apiclient.DaemonSets)
	return mayBeOne && slices.ContainsFunc(s.Parents(item, graph.Owns), (*Item).IsWorkload)
}
