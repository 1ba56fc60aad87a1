package affected

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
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
func (s *Set) Freed(released []apiclient.ID, frees func(apiclient.ID) bool) (graph.Cascade, []kubegone.Finding) {
	ids := sets.New(released...)
	// Until then, their finalizers keep their dependents as a live owner would.
	g := s.graph.With(func(object *apiclient.Object) *apiclient.Object {
		if !ids.Has(object.ID) {
			return object
		}
		return object.Undeleted()
	}).Without(func(edge graph.Edge) bool {
		byKubernetes := edge.Type == graph.Owns || edge.Type == graph.Reclaims
		follows := frees(edge.From) && byKubernetes
		isCut := ids.Has(edge.From) && !follows
		return ids.Has(edge.To) || isCut
	})
	policy := s.policy.For(released)
	policy.IgnoreKeep, policy.Unmarked = false, ids
	violations := lists.Without(policy.Check(g, released, ""), func(v guard.Violation) bool { return v.Reason == guard.Unsearched })
	return g.Cascade(released, ""), guard.Findings(violations)
}
