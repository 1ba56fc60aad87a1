package affected

import (
	"context"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/operation"
)

// ToRelease is like [ToAwait], for targets that are to lose finalizers. Approved, if it is
// set, is the result of a dry run.
func ToRelease(ctx context.Context, c *operation.Call, targets []kubegone.Target, approved *kubegone.Result) (*Set, error) {
	s, err := choose(ctx, c, targets, Intent{Approved: approved, observes: true})
	if err != nil {
		return nil, err
	}
	s.read(ctx)
	return s, nil
}

// Freed returns what goes once some terminating items lose finalizers, and what of it has to stay.
func (s *Set) Freed(ctx context.Context, released []*apiclient.Object) (graph.Cascade, []kubegone.Finding) {
	policy := *s.policy
	policy.IgnoreKeep = false
	cascade, violations := policy.CheckHurried(ctx, s.inventory, released)
	for _, object := range cascade.Objects {
		if cascade.Root(object.ID) != object.ID {
			s.call.Include(kubegone.Row{Object: refs.Of(object), Role: kubegone.RoleDependent})
		}
	}
	return cascade, guard.Findings(violations)
}
