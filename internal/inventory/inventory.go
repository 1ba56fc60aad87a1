// Package inventory reads a [graph.Graph] from a cluster: some objects, and all that
// deleting them may take along. It judges nothing.
package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
)

// Query says what a graph has to cover.
type Query struct {
	// Roots are followed down to all that they take along.
	Roots  []*apiclient.Object
	Policy kubegone.Propagation
	// Absent are roots that do not exist, and may have left something behind.
	Absent []Absent
	// Leaving are roots that somebody has deleted, and that are only waited for.
	Leaving []*apiclient.Object
	// Others are followed up to their owners.
	Others []*apiclient.Object
	// asIfLive follows the roots as if nobody had deleted them, and so below one that is orphaning.
	asIfLive bool
}

// Inventory remembers what one call has read, so that asking twice costs nothing. Once
// the call has waited, it reads all of it again. It is not safe for concurrent use.
type Inventory struct {
	view *cache.View
	// dependents says in which kinds to look for them.
	dependents kubegone.Dependents

	objects map[apiclient.ID]*apiclient.Object
	order   []apiclient.ID
	gone    sets.Set[apiclient.ID]
	// vanished are those that went at a moment which the call did not choose. They may have gained dependents
	// since the last search, and lost some in between, so they count as absent targets do.
	vanished sets.Set[apiclient.ID]
	// leftToProvisioner are the volumes for which [Inventory.IsLeftToProvisioner] last held.
	leftToProvisioner sets.Set[apiclient.ID]
	// markers are those in the Helm releases of the managers that were followed.
	markers graph.Markers
	// edges are filed under the object that they were read from.
	edges map[apiclient.ID][]graph.Edge

	waits int64
	snapshot
}

// snapshot is what holds only until the call waits.
type snapshot struct {
	// followed are the objects whose edges have been read, and ownersRead those whose owners have.
	followed, ownersRead sets.Set[apiclient.ID]
	// unconfirmed were last seen before the wait.
	unconfirmed sets.Set[apiclient.ID]
	// emptied are the namespaces whose contents have been listed, or have gone.
	emptied  sets.Set[string]
	searches map[schema.GroupResource]*kindSearch
	// applying are the managers that may not have listed all that they have installed.
	applying Managers
	// byOwner, terminating and marked are what the searches found.
	byOwner             map[apiclient.OwnerKey][]*apiclient.Object
	terminating, marked []*apiclient.Object
	gaps                map[gapKey]graph.Gap
}

type gapKey struct {
	edgeType            graph.EdgeType
	of                  apiclient.ID
	namespace, resource string
}

func newSnapshot() snapshot {
	return snapshot{
		followed: sets.New[apiclient.ID](), ownersRead: sets.New[apiclient.ID](), unconfirmed: sets.New[apiclient.ID](),
		emptied: sets.New[string](), searches: map[schema.GroupResource]*kindSearch{},
		byOwner: map[apiclient.OwnerKey][]*apiclient.Object{}, gaps: map[gapKey]graph.Gap{},
	}
}

// New returns an inventory that has read nothing.
func New(view *cache.View, dependents kubegone.Dependents) *Inventory {
	return &Inventory{
		view: view.Thorough(), dependents: dependents, snapshot: newSnapshot(),
		objects: map[apiclient.ID]*apiclient.Object{}, edges: map[apiclient.ID][]graph.Edge{}, markers: graph.Markers{},
		gone: sets.New[apiclient.ID](), vanished: sets.New[apiclient.ID](), leftToProvisioner: sets.New[apiclient.ID](),
	}
}

// Read returns the graph. What it could not read is among the graph's gaps.
func (inv *Inventory) Read(ctx context.Context, q Query) *graph.Graph {
	inv.see(slices.Concat(q.Roots, q.Leaving, q.Others)...)
	for _, absent := range q.Absent {
		inv.addGone(absent.StandIn)
	}
	if inv.waits != inv.view.Waits() {
		inv.forget(ctx)
	}
	inv.readOwners(ctx, q.Others)
	g := inv.expand(ctx, q)
	if inv.unconfirmed.Len() > 0 {
		inv.confirm(ctx, func(*apiclient.Object) bool { return true })
		g = inv.expand(ctx, q)
	}
	return g
}

// Narrow is [Inventory.Read] for a query that has lost roots. Less is read about what is inside a
// namespace that goes whole, so every object is followed again.
func (inv *Inventory) Narrow(ctx context.Context, q Query) *graph.Graph {
	inv.followed.Clear()
	inv.emptied.Clear()
	return inv.Read(ctx, q)
}

// TerminatingNear returns what is being deleted wherever some objects could have dependents, whoever owns it. The
// error is that of a list which may yet succeed.
func (inv *Inventory) TerminatingNear(ctx context.Context, standIns []*apiclient.Object) ([]*apiclient.Object, error) {
	inv.search(ctx, standIns, asAbsent(standIns), nil)
	for _, gap := range inv.gaps {
		if gap.Cause() == graph.Slow {
			return nil, gap.Err
		}
	}
	return inv.terminating, nil
}

// AllRoots returns the roots, and the stand-ins of those that are absent.
func (q Query) AllRoots() []*apiclient.Object {
	return slices.Concat(q.Roots, q.Leaving, lists.Map(q.Absent, func(absent Absent) *apiclient.Object { return absent.StandIn }))
}

// RootIDs returns the IDs to give to [graph.Graph.Cascade].
func (q Query) RootIDs() []apiclient.ID { return apiclient.IDs(q.AllRoots()) }

// see records objects, unless a later state of them is known.
func (inv *Inventory) see(objects ...*apiclient.Object) {
	for _, object := range objects {
		known := inv.objects[object.ID]
		if known == nil {
			inv.order = append(inv.order, object.ID)
		}
		if known == nil || !known.IsLaterThan(object) {
			inv.objects[object.ID] = object
		}
	}
}

// SeeGone records that a known object no longer exists.
func (inv *Inventory) SeeGone(id apiclient.ID) {
	if !inv.gone.Has(id) {
		inv.vanished.Insert(id)
	}
	inv.gone.Insert(id)
	inv.unconfirmed.Delete(id)
}

// SeeDeleted records the answer to the call's own DELETE.
func (inv *Inventory) SeeDeleted(id apiclient.ID, answer apiclient.DeleteResult) {
	switch {
	case answer.Gone && answer.Sent:
		inv.gone.Insert(id)
	case answer.Gone:
		inv.SeeGone(id)
	case answer.Object != nil:
		inv.see(answer.Object)
	}
}

// addGone records an object that no longer exists. One that is known stays as it was last seen, with its owners.
func (inv *Inventory) addGone(object *apiclient.Object) {
	if inv.objects[object.ID] != nil {
		inv.SeeGone(object.ID)
		return
	}
	inv.see(object)
	inv.gone.Insert(object.ID)
}

// add records objects that have just been read.
func (inv *Inventory) add(objects ...*apiclient.Object) {
	inv.see(objects...)
	inv.unconfirmed.Delete(apiclient.IDs(objects)...)
}

func (inv *Inventory) addGaps(gaps ...graph.Gap) {
	for _, gap := range gaps {
		inv.gaps[gapKey{gap.Type, gap.Of, gap.Namespace, gap.Resource.String()}] = gap
	}
}

func (inv *Inventory) graph() *graph.Graph {
	facts := graph.Facts{
		Gone: inv.gone.Clone(), LeftToProvisioner: inv.leftToProvisioner.Clone(), Markers: maps.Clone(inv.markers),
		Objects: make([]*apiclient.Object, len(inv.order)),
	}
	for i, id := range inv.order {
		facts.Objects[i], facts.Edges = inv.objects[id], append(facts.Edges, inv.edges[id]...)
	}
	facts.Gaps = slices.SortedFunc(maps.Values(inv.gaps), func(a, b graph.Gap) int {
		return cmp.Or(cmp.Compare(a.Resource.String(), b.Resource.String()), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Of, b.Of))
	})
	return graph.New(facts)
}

// expand reads until the cascade has nothing new. A dependent can be a namespace or a
// manager, which takes along objects that have dependents in turn.
func (inv *Inventory) expand(ctx context.Context, q Query) *graph.Graph {
	for {
		g := inv.graph()
		if q.asIfLive {
			g = g.With(undeleted(sets.New(q.RootIDs()...)))
		}
		cascade := g.Cascade(q.RootIDs(), q.Policy)
		members := lists.Map(lists.Where(inv.order, cascade.Has), g.Object)
		absent := slices.Concat(q.Absent, asAbsent(lists.Where(members, func(member *apiclient.Object) bool { return inv.vanished.Has(member.ID) })))
		unfollowed := lists.Without(members, func(object *apiclient.Object) bool { return inv.followed.Has(object.ID) })
		if len(unfollowed) > 0 {
			inv.follow(ctx, unfollowed)
			inv.addReleasedVolumes(ctx, asAbsent(lists.Where(unfollowed, isNamedNamespace)))
			continue
		}
		before := inv.size()
		if inv.dependents != kubegone.DependentsNone {
			inv.addAllDependents(ctx, g, cascade, members, absent)
		}
		// An earlier run may have sent an instance's claim ahead of it, and left the rest for the volume's sake. Only
		// a name says so, and therefore an absent target has the first say.
		owners := lists.Where(members, func(member *apiclient.Object) bool {
			return member.Resource.Custom() && member.UID != "" && !cascade.Orphans(member.ID) && len(g.Children(member.ID, graph.Owns)) > 0
		})
		// After the search, so that a claim which it has not found is known to have gone.
		inv.addReleasedVolumes(ctx, lists.Where(slices.Concat(absent, asAbsent(owners)), Absent.mayHaveHadClaims))
		if inv.size() == before {
			return g
		}
	}
}

// addAllDependents searches for what the members of a cascade own, and for what those that are absent left behind.
func (inv *Inventory) addAllDependents(ctx context.Context, g *graph.Graph, cascade graph.Cascade, members []*apiclient.Object, absent []Absent) {
	owners := lists.Without(members, func(object *apiclient.Object) bool { return cascade.Orphans(object.ID) })
	inv.search(ctx, owners, absent, inv.pruningUnlisted(members, absent))
	inv.addUnlisted(ctx, g)
	inv.addPrunedFrom(owners)
	inv.addDependents(ctx, slices.Concat(owners, inv.addLeftBehind(ctx, absent, cascade.Policy)))
	if cascade.Policy == kubegone.PropagationOrphan { // the cascade forgets that of a root which has gone
		owners = lists.Where(owners, func(owner *apiclient.Object) bool { return cascade.Root(owner.ID) != owner.ID })
	}
	inv.addPodsByName(owners)
}

// size grows with everything that is read.
func (inv *Inventory) size() int {
	size := len(inv.order) + len(inv.gaps) + inv.ownersRead.Len()
	for _, edges := range inv.edges {
		size += len(edges)
	}
	return size
}

// forget begins a new snapshot. The contents of the containers that were listed are left to be listed again.
func (inv *Inventory) forget(ctx context.Context) {
	before, followed := inv.graph(), inv.followed
	isListedAgain := func(container apiclient.ID) bool { return followed.Has(container) && !before.IsGone(container) }
	inv.waits, inv.snapshot = inv.view.Waits(), newSnapshot()
	inv.view.ExpireListings()
	inv.unconfirmed = sets.New(inv.order...).Difference(inv.gone)
	if inv.unconfirmed.Len() > 0 {
		_, _ = inv.view.Reader().Rediscover(ctx) // if this fails, so will the lists
	}
	inv.confirm(ctx, func(object *apiclient.Object) bool {
		return object.IsContainer() || lists.None(before.Parents(object.ID, graph.Contains), isListedAgain)
	})
}

// confirm reads some of the unconfirmed objects again.
func (inv *Inventory) confirm(ctx context.Context, chosen func(*apiclient.Object) bool) {
	var objects []*apiclient.Object
	for _, id := range inv.order {
		if inv.unconfirmed.Has(id) && chosen(inv.objects[id]) {
			objects = append(objects, inv.objects[id])
		}
	}
	now := inv.view.Reader().LookupAll(ctx, objects)
	for _, object := range objects {
		inv.unconfirmed.Delete(object.ID)
		switch result := now[object.ID]; {
		case apiclient.KindOf(result.Err) == apiclient.NoRoute && inv.isUnserved(ctx, object.Resource.GroupKind()):
			inv.SeeGone(object.ID)
		case apiclient.Inconclusive(result.Err):
			inv.addGaps(graph.Gap{Of: object.ID, Resource: object.Resource, Err: result.Err})
		case result.Err != nil: // it stays as it was last seen
		case result.Object == nil || result.Object.ID != object.ID:
			inv.SeeGone(object.ID)
		default:
			inv.see(result.Object)
		}
	}
}

func (inv *Inventory) isUnserved(ctx context.Context, kind schema.GroupKind) bool {
	resource, err := inv.view.Find(ctx, kind)
	return resource == nil && err == nil
}
