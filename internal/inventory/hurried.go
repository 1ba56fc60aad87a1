package inventory

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Hurried returns the graph for terminating objects that are to lose some finalizers or their grace
// period, and the roots of what then goes: those objects, and all that waits for them. A finalizer
// that one keeps may only have waited for the one that it loses, so it is not relied on. The roots
// are live in the graph, since until then they keep their dependents as a live owner would. What
// the objects would have emptied stays, and so does what they would have pruned by those finalizers.
func (inv *Inventory) Hurried(ctx context.Context, objects []*apiclient.Object, finalizers []string) (*graph.Graph, []apiclient.ID) {
	hurried := sets.New(apiclient.IDs(objects)...)
	roots, all := hurried.Clone(), slices.Clone(objects)
	var managers found
	var pruning map[apiclient.ID][]*apiclient.Object
	if len(objects) > 0 {
		pruning = inv.pruningUnderWay(ctx, &managers, objects[0])
	}
	gaps := managers.gaps
	for read := 0; read < len(all); {
		next := all[read:]
		read = len(all)
		for _, f := range parallel.Map(next, func(object *apiclient.Object) found { return inv.heldUpBy(ctx, object, pruning[object.ID]) }) {
			all = append(all, lists.Without(f.objects, func(object *apiclient.Object) bool { return roots.Has(object.ID) })...)
			roots.Insert(apiclient.IDs(f.objects)...)
			gaps = append(gaps, f.gaps...)
		}
	}
	inv.Narrow(ctx, Query{Roots: all, asIfLive: true})
	inv.addGaps(gaps...)
	g := inv.graph()

	// Pods go first from a namespace, so one holds up all that is still live there.
	namespaces := sets.New[apiclient.ID]()
	for _, pod := range lists.Where(all, func(object *apiclient.Object) bool { return object.Is(apiclient.Pods) }) {
		namespaces.Insert(lists.Where(g.Parents(pod.ID, graph.Contains), roots.Has)...)
	}
	for namespace := range namespaces {
		roots.Insert(lists.Where(g.Children(namespace, graph.Contains), g.IsLive)...)
	}

	for _, object := range objects {
		if inv.stillPrunes(ctx, object.WithoutFinalizers(finalizers)) {
			hurried.Delete(object.ID)
		}
	}
	return g.With(undeleted(roots)).Without(func(edge graph.Edge) bool {
		isNotPruned := edge.Type == graph.Prunes && hurried.Has(edge.From)
		isNotEmptied := edge.Type == graph.Contains && roots.Has(edge.From)
		return isNotPruned || isNotEmptied || roots.Has(edge.To)
	}), sets.List(roots)
}

// stillPrunes reports whether an object may be a manager that prunes with no more finalizers than it is given with.
func (inv *Inventory) stillPrunes(ctx context.Context, object *apiclient.Object) bool {
	if len(controller.Foreign(inv.view.Catalog(), object)) == 0 {
		return false
	}
	m := inv.readManager(ctx, &found{}, object) // one that cannot be read has a gap already
	if m == nil {
		return true
	}
	manager := unstructured.Unstructured{Object: runtime.DeepCopyJSON(m.fields)}
	manager.SetFinalizers(object.Finalizers)
	return m.entry.Prunes(manager.Object)
}

// undeleted returns a function that gives some objects as they were before they were deleted, with whatever policy.
func undeleted(ids sets.Set[apiclient.ID]) func(*apiclient.Object) *apiclient.Object {
	return func(object *apiclient.Object) *apiclient.Object {
		if ids.Has(object.ID) {
			return object.Undeleted().WithoutFinalizers([]string{wellknown.OrphanFinalizer})
		}
		return object
	}
}

// pruningUnderWay returns, for each object that terminating managers prune, those managers.
func (inv *Inventory) pruningUnderWay(ctx context.Context, f *found, of *apiclient.Object) map[apiclient.ID][]*apiclient.Object {
	managers, pruning := lists.Where(inv.allManagers(ctx, f, of), (*apiclient.Object).Terminating), map[apiclient.ID][]*apiclient.Object{}
	for i, f := range parallel.Map(managers, func(manager *apiclient.Object) found { return inv.prunedByManager(ctx, manager) }) {
		for _, object := range f.objects {
			pruning[object.ID] = append(pruning[object.ID], managers[i])
		}
	}
	return pruning
}

// heldUpBy reads the terminating objects that may be waiting only for an object to go: its
// namespace and CRD, its owners and theirs, a pod's claims, the managers, and those that the search for
// dependents has met and whose cleanups say so.
func (inv *Inventory) heldUpBy(ctx context.Context, object *apiclient.Object, managers []*apiclient.Object) found {
	f, g := inv.terminatingClaims(ctx, object), Above(ctx, inv.view, object)
	f.objects = append(f.objects, managers...)
	for _, parent := range lists.Map(g.Ancestors(object.ID, graph.Contains, graph.Owns)[1:], g.Object) {
		isOrphaning := slices.Contains(parent.Finalizers, wellknown.OrphanFinalizer)
		if parent.Terminating() && !g.IsGone(parent.ID) && !isOrphaning {
			f.objects = append(f.objects, parent)
		}
	}
	name := wellknown.AwaitedObject{Group: object.Resource.Group, Kind: object.Resource.Kind, Namespace: object.Namespace, Name: object.Name}
	f.objects = append(f.objects, lists.Where(inv.terminating, func(other *apiclient.Object) bool {
		return slices.ContainsFunc(other.Finalizers, func(finalizer string) bool {
			record, _ := wellknown.ReadCleanup(other.Annotations, finalizer)
			return slices.Contains(record.Awaits, name)
		})
	})...)
	for _, gap := range g.Gaps() {
		f.gap(gap.Type, object, gap.Resource, gap.Err)
	}
	return f
}
