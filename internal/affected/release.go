package affected

import (
	"context"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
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

// Freed is what goes once some terminating items lose finalizers.
type Freed struct {
	graph.Cascade
	// Refusals name what of it has to stay.
	Refusals []kubegone.Finding
	// Direct holds those items and what they take along, without what merely waits for them. What has a
	// cleanup of its own still to come is not certain to go, since nothing gives that time.
	Direct *Set
}

// Free works out what follows from releasing some items, and gives that rows.
func (s *Set) Free(ctx context.Context, released []*apiclient.Object) Freed {
	policy := *s.policy
	policy.IgnoreKeep = false
	g, roots := s.inventory.Hurried(ctx, released)
	freed := Freed{Cascade: g.Cascade(roots, ""), Refusals: guard.Findings(policy.CheckHurried(g, roots, released))}
	for _, object := range freed.Objects {
		if freed.Root(object.ID) != object.ID {
			s.call.Include(kubegone.Row{Object: refs.Of(object), Role: kubegone.RoleDependent})
		}
	}
	direct := &Set{request: s.request, graph: g, cascade: g.Cascade(apiclient.IDs(released), ""), byID: map[apiclient.ID]*Item{}, explainer: s.explainer}
	for _, object := range direct.cascade.Objects {
		hasCleanup := object.Is(apiclient.PVs) || len(controller.Foreign(s.View().Catalog(), object)) > 0
		needsNoTime := direct.cascade.Root(object.ID) == object.ID || object.IsWorkload() || !hasCleanup
		item := &Item{Object: object, Role: kubegone.RoleDependent, Certain: needsNoTime && direct.cascade.IsCertain(object.ID)}
		direct.items, direct.byID[item.ID] = append(direct.items, item), item
	}
	freed.Direct = direct
	return freed
}
