package inventory

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Hurried returns the graph for terminating objects that are to lose finalizers or their grace
// period, and the roots of what then goes: those objects, and all that waits for the ones that
// are freed. The roots are live in it, since until then they keep their dependents as a live owner
// would. What the objects would have pruned or emptied stays.
func (inv *Inventory) Hurried(ctx context.Context, objects []*apiclient.Object, isFreed func(*apiclient.Object) bool) (*graph.Graph, []apiclient.ID) {
	hurried, going := sets.New(apiclient.IDs(objects)...), sets.New[apiclient.ID]()
	var all []*apiclient.Object
	var gaps []graph.Gap
	for next := lists.Where(objects, isFreed); len(next) > 0; {
		going.Insert(apiclient.IDs(next)...)
		all = append(all, next...)
		findings := parallel.Map(next, func(object *apiclient.Object) found { return inv.heldUpBy(ctx, object) })
		next = nil
		for _, f := range findings {
			next, gaps = append(next, lists.Without(f.objects, func(object *apiclient.Object) bool { return going.Has(object.ID) })...), append(gaps, f.gaps...)
			going.Insert(apiclient.IDs(f.objects)...)
		}
	}
	inv.Read(ctx, Query{Roots: slices.Concat(objects, all)})
	inv.addGaps(gaps...)
	g := inv.graph()

	// Pods go first from a namespace, so one holds up all that is still live there.
	namespaces := sets.New[apiclient.ID]()
	for _, pod := range lists.Where(all, func(object *apiclient.Object) bool { return object.Is(apiclient.Pods) }) {
		namespaces.Insert(lists.Where(g.Parents(pod.ID, graph.Contains), going.Has)...)
	}
	for namespace := range namespaces {
		going.Insert(lists.Where(g.Children(namespace, graph.Contains), g.IsLive)...)
	}

	roots := hurried.Union(going)
	return g.With(func(object *apiclient.Object) *apiclient.Object {
		if roots.Has(object.ID) {
			return object.Undeleted()
		}
		return object
	}).Without(func(edge graph.Edge) bool {
		isNotPruned := edge.Type == graph.Prunes && hurried.Has(edge.From)
		isCut := isNotPruned || edge.Type == graph.Contains || !going.Has(edge.From)
		isCutFromRoot := isCut && roots.Has(edge.From)
		return isCutFromRoot || roots.Has(edge.To)
	}), sets.List(roots)
}

// heldUpBy reads the terminating objects that may be waiting only for an object to go: its
// namespace and CRD, the owners that are deleted in the foreground, and a pod's claims.
func (inv *Inventory) heldUpBy(ctx context.Context, object *apiclient.Object) found {
	f, g := inv.terminatingClaims(ctx, object), Above(ctx, inv.view, object)
	for _, parent := range lists.Map(g.Parents(object.ID, graph.Contains, graph.Owns), g.Object) {
		waits := parent.IsContainer() || slices.Contains(parent.Finalizers, wellknown.ForegroundFinalizer)
		if waits && parent.Terminating() {
			f.objects = append(f.objects, parent)
		}
	}
	for _, gap := range g.Gaps() {
		f.gap(gap.Type, object, gap.Resource, gap.Err)
	}
	return f
}
