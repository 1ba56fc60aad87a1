package affected

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/links"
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
	roots := sets.New(released...).Insert(apiclient.IDs(heldUp)...)
	holds := sets.New(lists.Without(released, frees)...)
	// Until then, their finalizers keep their dependents as a live owner would.
	g := s.inventory.Read(ctx, inventory.Query{Roots: slices.Concat(s.query.Roots, heldUp)}).With(func(object *apiclient.Object) *apiclient.Object {
		if !roots.Has(object.ID) {
			return object
		}
		return object.Undeleted()
	}).Without(func(edge graph.Edge) bool {
		follows := !holds.Has(edge.From) && edge.Type != graph.Contains && edge.Type != graph.Prunes
		isCut := roots.Has(edge.From) && !follows
		return roots.Has(edge.To) || isCut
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
	violations := lists.Without(policy.Check(g, policy.Targets, ""), func(v guard.Violation) bool { return v.Reason == guard.Unsearched })
	return cascade, guard.Findings(violations)
}

// heldUpBy returns the objects that may be waiting only for an object to go: its terminating
// namespace and CRD, the owners that are deleted in the foreground, and claims. A pod holds up its
// own and, since pods go first, all those of a terminating namespace.
func (s *Set) heldUpBy(ctx context.Context, object *apiclient.Object) (waiting []*apiclient.Object) {
	view := s.View().Thorough()
	add := func(other *apiclient.Object, err error) {
		if err == nil && other.Terminating() {
			waiting = append(waiting, other)
		}
	}
	if object.Namespace != "" {
		add(view.Metadata(ctx, apiclient.Namespaces, "", object.Namespace))
	}
	if object.Resource.Custom() {
		add(view.Metadata(ctx, apiclient.CRDs, "", object.Resource.String()))
	}
	for _, reference := range object.OwnerReferences {
		owner, err := view.Owner(ctx, object, reference)
		if err == nil && slices.Contains(owner.Finalizers, wellknown.ForegroundFinalizer) {
			add(owner, nil)
		}
	}
	if !object.Is(apiclient.Pods) {
		return waiting
	}
	if slices.ContainsFunc(waiting, func(other *apiclient.Object) bool { return other.IsNamespace() && other.Name == object.Namespace }) {
		claims, err := view.ListMetadata(ctx, apiclient.PVCs, apiclient.Query{Namespace: object.Namespace})
		if err == nil {
			return append(waiting, claims...)
		}
	}
	pod, err := cache.Whole[corev1.Pod](ctx, view, object)
	if err == nil {
		_, claims := links.Volumes(pod)
		for _, name := range claims {
			add(view.Metadata(ctx, apiclient.PVCs, object.Namespace, name))
		}
	}
	return waiting
}
