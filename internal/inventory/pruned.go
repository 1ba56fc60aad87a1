package inventory

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file reads what goes with a manager.

// Pruned returns what a manager lists and deletes along with itself, as far as it can be read.
func Pruned(ctx context.Context, view *cache.View, manager *apiclient.Object) []*apiclient.Object {
	inv := &Inventory{view: view}
	return lists.Without(slices.Concat(inv.prunedByManager(ctx, manager).objects, inv.prunedByApplySet(ctx, manager).objects), isStandIn)
}

// prunedByManager reads what goes with a manager that the catalog knows.
func (inv *Inventory) prunedByManager(ctx context.Context, object *apiclient.Object) (f found) {
	m := inv.readManager(ctx, &f, object)
	switch {
	case m == nil:
	case m.entry.Prunes(m.fields):
		in := inv.installedBy(ctx, m)
		f = in.found
		if in.mayLag(m) {
			f.applying = m
		}
	case m.Terminating(): // it may have pruned, and dropped that finalizer since
		f.pruned = inv.installedBy(ctx, m).pruned
	}
	return f
}

// pruningUnlisted returns the managers whose lists do not show all that they prune. They may still be
// applying, or have vanished along with their lists.
func (inv *Inventory) pruningUnlisted(members []*apiclient.Object, absent []Absent) []*apiclient.Object {
	gone := lists.Where(Query{Absent: absent}.AllRoots(), func(object *apiclient.Object) bool {
		return inv.view.Catalog().IsManager(object.Resource.GroupKind(), object.Resource.Categories)
	})
	return append(gone, lists.Where(members, inv.applying.Has)...)
}

// addUnlisted links the managers that may still be applying to what the searches found with their marks. Such
// a manager lists those objects before it prunes, unless the marks are old, or an owner has copied them.
func (inv *Inventory) addUnlisted(ctx context.Context, g *graph.Graph) {
	for _, object := range slices.SortedFunc(slices.Values(inv.marked), apiclient.Compare) {
		linked := sets.New(g.Parents(object.ID, graph.Prunes)...)
		for _, m := range inv.applying.namedBy(object) {
			if linked.Has(m.ID) || inv.fate(ctx, m, object) == wellknown.Spared {
				continue
			}
			fate := wellknown.PerhapsPruned
			if m.Terminating() && object.Terminating() {
				fate = wellknown.Pruned
			}
			inv.add(object)
			inv.addEdge(m.edgeTo(object, fate))
		}
	}
}

// isMarked reports whether an object may be one that a manager has yet to list.
func (inv *Inventory) isMarked(object *apiclient.Object) bool {
	return metav1.GetControllerOfNoCopy(object) == nil && len(inv.applying.namedBy(object)) > 0
}

// definedCRDs reads the CRDs that a definition's controller deletes with it. The catalog
// says which of the controller's flags makes it do so.
func (inv *Inventory) definedCRDs(ctx context.Context, definition *apiclient.Object) (f found) {
	for _, finalizer := range definition.Finalizers {
		flag := inv.view.Catalog().Finalizer(definition.Resource.GroupKind(), finalizer).DeletesCRDsWith
		if flag == "" {
			continue
		}
		controllers := controller.NewFinder(inv.view).Find(ctx, controller.HintOf(inv.view.Catalog(), definition, finalizer)).Found
		deletes := slices.ContainsFunc(controllers, func(w *controller.Workload) bool { return w.HasFlag(flag) })
		if len(controllers) > 0 && !deletes {
			continue
		}
		crds, err := inv.view.ListMetadata(ctx, apiclient.CRDs, apiclient.Query{})
		f.gap(graph.Prunes, definition, apiclient.CRDs, err)
		for _, crd := range crds {
			if crd.HasLabelValue(string(definition.UID)) {
				f.edge(graph.Edge{From: definition.ID, Type: graph.Prunes, Uncertain: !deletes}, crd)
			}
		}
	}
	return f
}
