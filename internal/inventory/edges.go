package inventory

import (
	"context"
	"maps"
	"slices"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// found is what was read about one object.
type found struct {
	objects []*apiclient.Object
	edges   []graph.Edge
	gaps    []graph.Gap
	// absent are the stand-ins of what a manager lists, and has gone. They are pruned too if it is terminating.
	absent, pruned []*apiclient.Object
	// applying is the object, if it is a manager that may not have listed all that it has installed.
	applying *manager
	// leftToProvisioner holds the object, if it is such a volume.
	leftToProvisioner []apiclient.ID
	// revisions are those of the Helm release that it would uninstall, the latest first.
	revisions []*helm.Revision
}

// An edgeReader reads the edges of one sort that an object's metadata does not show.
type edgeReader func(*Inventory, context.Context, *apiclient.Object) found

// edgeReaders are all the ways in which an object that exists takes others along, other
// than by owning them. To add one, add its reader to this list.
var edgeReaders = []edgeReader{
	(*Inventory).volumeOfClaim,
	(*Inventory).claimOfVolume,
	(*Inventory).claimsHeldByPod,
	(*Inventory).prunedByManager,
	(*Inventory).prunedByApplySet,
	(*Inventory).tokensOfAccount,
	(*Inventory).endpointsOfService,
	(*Inventory).podsOfNode,
	(*Inventory).definedCRDs,
}

// follow reads the contents and the edges of some objects.
func (inv *Inventory) follow(ctx context.Context, objects []*apiclient.Object) {
	inv.followed.Insert(apiclient.IDs(objects)...)
	inv.addContents(ctx, lists.Where(objects, (*apiclient.Object).IsContainer))
	for i, findings := range parallel.Map(objects, func(object *apiclient.Object) []found {
		if inv.gone.Has(object.ID) {
			return nil
		}
		return lists.Map(edgeReaders, func(read edgeReader) found { return read(inv, ctx, object) })
	}) {
		id := objects[i].ID
		edges := lists.Where(lists.Map(inv.edges[id], inv.withHindsight), inv.outlastsItsSource)
		inv.leftToProvisioner.Delete(id)
		for _, f := range findings {
			inv.leftToProvisioner.Insert(f.leftToProvisioner...)
			if len(f.revisions) > 0 {
				maps.Copy(inv.markers, ManifestMarkers(ctx, inv.view, f.revisions))
			}
			inv.add(f.objects...)
			inv.addGaps(f.gaps...)
			if f.applying != nil && inv.applying.add(f.applying) {
				clear(inv.searches) // they did not look for its marks
			}
			for _, standIn := range f.pruned {
				inv.addGone(standIn)
				inv.vanished.Insert(standIn.ID)
				f.edges = append(f.edges, graph.Edge{From: id, To: standIn.ID, Type: graph.Prunes})
			}
			edges = append(edges, lists.Without(f.edges, func(edge graph.Edge) bool { return slices.Contains(edges, edge) })...)
		}
		inv.edges[id] = edges
	}
}

// withHindsight makes an edge certain once a manager has gone, and what it might have pruned has been deleted.
func (inv *Inventory) withHindsight(edge graph.Edge) graph.Edge {
	if edge.Type == graph.Prunes && inv.gone.Has(edge.From) && inv.wasDeleted(edge.To) {
		edge.Uncertain = false
	}
	return edge
}

// outlastsItsSource reports whether an edge that was read before a wait still holds,
// although it can no longer be read. A manager may go before what it has pruned does, or after.
func (inv *Inventory) outlastsItsSource(edge graph.Edge) bool {
	bothDeleted := inv.wasDeleted(edge.From) && inv.wasDeleted(edge.To)
	begun := inv.gone.Has(edge.From) || bothDeleted
	return begun && !edge.Uncertain && edge.Type != graph.Binds
}

func (inv *Inventory) wasDeleted(id apiclient.ID) bool {
	return inv.gone.Has(id) || inv.objects[id].Terminating()
}

// edge adds an object, and the edge that leads to it.
func (f *found) edge(edge graph.Edge, to *apiclient.Object) {
	edge.To = to.ID
	f.objects, f.edges = append(f.objects, to), append(f.edges, edge)
}

// gap notes a read that failed, unless the answer was that there is no such object.
func (f *found) gap(edgeType graph.EdgeType, of *apiclient.Object, resource *apiclient.Resource, err error) {
	if err != nil && !cache.Absent(err) {
		f.gaps = append(f.gaps, graph.Gap{Type: edgeType, Of: of.ID, Resource: resource, Err: err})
	}
}

// addContents lists the containers that exist. A namespace that never was seen is listed
// too, since one that was forced away leaves its contents in storage. After a wait its name may be another's.
func (inv *Inventory) addContents(ctx context.Context, containers []*apiclient.Object) {
	for _, container := range containers {
		if isNamedNamespace(container) {
			inv.emptied.Insert(container.Name)
		}
	}
	containers = lists.Where(containers, func(container *apiclient.Object) bool {
		mayHaveBeenForced := container.IsNamespace() && isStandIn(container) && inv.view.Waits() == 0
		return !inv.gone.Has(container.ID) || mayHaveBeenForced
	})
	for i, listing := range parallel.Map(containers, func(container *apiclient.Object) (listing cache.Listing) {
		if container.Is(apiclient.CRDs) {
			return inv.view.Instances(ctx, container)
		}
		parallel.Do(
			func() { listing = inv.view.ListAll(ctx, container.Name) },
			func() { inv.view.ReadWarnings(ctx, container.Name) }, // before they go with it
		)
		return listing
	}) {
		container := containers[i]
		inv.add(listing.Objects...)
		for _, failed := range listing.ListErrors {
			inv.addGaps(graph.Gap{Type: graph.Contains, Of: container.ID, Resource: failed.Resource, Err: failed.Err})
		}
	}
}

// isNamedNamespace is false for the stand-in of a selector.
func isNamedNamespace(object *apiclient.Object) bool {
	return object.IsNamespace() && object.Name != ""
}

func (inv *Inventory) addEdge(edge graph.Edge) {
	if !slices.Contains(inv.edges[edge.From], edge) {
		inv.edges[edge.From] = append(inv.edges[edge.From], edge)
	}
}
