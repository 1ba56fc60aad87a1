package affected

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// ToRelease is like [ToAwait], for targets that are to lose finalizers. Approved, if it is
// set, is the result of a dry run.
func ToRelease(ctx context.Context, c *operation.Call, targets []kubegone.Target, approved *kubegone.Result) (*Set, error) {
	s, err := choose(ctx, c, targets, Intent{Approved: approved, observes: true})
	if err != nil {
		return nil, err
	}
	s.query.Absent = nil
	s.policy.Approved, err = s.approved()
	if err == nil {
		s.read(ctx)
	}
	return s, err
}

// Freed returns what goes once some terminating items lose finalizers, and what of it has to
// stay. Frees says whether an item then has none left. What a finalizer would have pruned stays.
func (s *Set) Freed(ctx context.Context, released []apiclient.ID, frees func(apiclient.ID) bool) (graph.Cascade, []kubegone.Finding) {
	freed := lists.Map(lists.Where(released, frees), s.graph.Object)
	heldUp := slices.Concat(parallel.Map(freed, func(object *apiclient.Object) []*apiclient.Object { return s.heldUpBy(ctx, object) })...)
	skipsCleanup, holds := sets.New(released...), sets.New(lists.Without(released, frees)...)
	roots := skipsCleanup.Clone().Insert(apiclient.IDs(heldUp)...)
	// Until then, their finalizers keep their dependents as a live owner would.
	g := s.inventory.Read(ctx, inventory.Query{Roots: slices.Concat(s.query.Roots, heldUp)}).With(func(object *apiclient.Object) *apiclient.Object {
		if !roots.Has(object.ID) {
			return object
		}
		return object.Undeleted()
	}).Without(func(edge graph.Edge) bool {
		isNotPruned := edge.Type == graph.Prunes && skipsCleanup.Has(edge.From)
		isNotEmptied := edge.Type == graph.Contains && roots.Has(edge.From)
		return roots.Has(edge.To) || holds.Has(edge.From) || isNotPruned || isNotEmptied
	})
	policy := s.policy.For(sets.List(roots))
	policy.IgnoreKeep, policy.Unmarked = false, roots
	if policy.Approved != nil {
		policy.Approved = policy.Approved.Clone().Insert(apiclient.IDs(heldUp)...)
	}
	cascade := g.Cascade(policy.Targets, "")
	for _, object := range lists.Without(cascade.Objects, func(object *apiclient.Object) bool { return roots.Has(object.ID) }) {
		s.call.Include(kubegone.Row{Object: refs.Of(object), Role: kubegone.RoleDependent})
	}
	// A broken API is a usual reason to release, so only a read that may yet succeed stops it.
	violations := lists.Without(policy.Check(g, policy.Targets, ""), func(v guard.Violation) bool {
		return v.Reason == guard.Unsearched && v.Gap.Cause() != graph.Slow
	})
	return cascade, guard.Findings(violations)
}

// heldUpBy returns the objects that may be waiting only for an object to go: its terminating
// namespace and CRD, the owners that are deleted in the foreground, and the terminating claims of
// a pod. Pods go first from a namespace, so one also holds up all that is still live there.
func (s *Set) heldUpBy(ctx context.Context, object *apiclient.Object) []*apiclient.Object {
	view := s.View().Thorough()
	g := inventory.Above(ctx, view, object)
	waiting := lists.Where(lists.Map(g.Parents(object.ID, graph.Contains, graph.Owns), g.Object), func(parent *apiclient.Object) bool {
		waits := parent.IsContainer() || slices.Contains(parent.Finalizers, wellknown.ForegroundFinalizer)
		return waits && parent.Terminating()
	})
	gaps := g.Gaps()
	isItsNamespace := func(other *apiclient.Object) bool { return other.IsNamespace() && other.Name == object.Namespace }
	if object.Is(apiclient.Pods) && slices.ContainsFunc(waiting, isItsNamespace) {
		listing := view.ListAll(ctx, object.Namespace)
		waiting = append(waiting, lists.Without(listing.Objects, (*apiclient.Object).Terminating)...)
		gaps = append(gaps, lists.Map(listing.ListErrors, cache.ListError.Gap)...)
	}
	if object.Is(apiclient.Pods) {
		waiting = append(waiting, lists.Map(s.graph.Children(object.ID, graph.Collects), s.graph.Object)...)
	}
	for _, gap := range gaps {
		if gap.Cause() == graph.Slow {
			s.call.Doubt(refs.Of(object), gap.Err)
		}
	}
	return waiting
}
