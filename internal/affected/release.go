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
	// Direct has those items as its targets, and what they take along, without what merely waits for them.
	// Quick is the same, but what has a cleanup of its own still to come is not certain to go, since nothing gives that time.
	Direct, Quick *Set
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
	cascade := g.Cascade(apiclient.IDs(released), "")
	setOf := func(isCertain func(*apiclient.Object) bool) *Set {
		set := &Set{request: s.request, graph: g, cascade: cascade, byID: map[apiclient.ID]*Item{}, explainer: s.explainer}
		for _, object := range cascade.Objects {
			item := &Item{Object: object, Role: kubegone.RoleTarget, Certain: true}
			if root := cascade.Root(object.ID); root != object.ID {
				item.Role, item.Parent, item.Certain = kubegone.RoleDependent, refs.Of(g.Object(root)), cascade.IsCertain(object.ID) && isCertain(object)
			}
			set.items, set.byID[item.ID] = append(set.items, item), item
		}
		return set
	}
	freed.Direct = setOf(func(*apiclient.Object) bool { return true })
	freed.Quick = setOf(func(object *apiclient.Object) bool {
		hasCleanup := object.Is(apiclient.PVs) || len(controller.Foreign(s.View().Catalog(), object)) > 0
		return object.IsWorkload() || !hasCleanup
	})
	return freed
}
