package affected

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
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
	s.read(ctx)
	return s, nil
}

// Freed is what goes once some terminating items lose finalizers.
type Freed struct {
	graph.Cascade
	// Refusals name what of it has to stay.
	Refusals []kubegone.Finding
	// Direct has those items as its targets, without those finalizers, and what they take along. It lacks what merely waits for them.
	// Quick is the same, but what has a cleanup of its own still to come is not certain to go, since nothing gives that time.
	Direct, Quick *Set
}

// Free works out what follows from taking some finalizers off some items, and gives that rows.
func (s *Set) Free(ctx context.Context, released []*apiclient.Object, finalizers []string) Freed {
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
	setOf := func(isCertain func(*Item) bool) *Set {
		set := &Set{request: s.request, graph: g, cascade: cascade, byID: map[apiclient.ID]*Item{}, explainer: s.explainer}
		for _, object := range cascade.Objects {
			item := &Item{Object: object, Role: kubegone.RoleDependent, Parent: refs.Of(g.Object(cascade.Root(object.ID)))}
			if cascade.Root(object.ID) == object.ID {
				metadata := object.ObjectMeta
				metadata.Finalizers = lists.Without(metadata.Finalizers, sets.New(finalizers...).Has)
				item = &Item{Object: apiclient.NewObject(object.Resource, metadata), Role: kubegone.RoleTarget}
			}
			item.Certain = cascade.IsCertain(item.ID) && isCertain(item)
			set.items, set.byID[item.ID] = append(set.items, item), item
		}
		return set
	}
	freed.Direct = setOf(func(*Item) bool { return true })
	freed.Quick = setOf(func(item *Item) bool {
		isReclaimed := item.Is(apiclient.PVs) && !item.IsTarget()
		hasCleanup := isReclaimed || len(controller.Foreign(s.View().Catalog(), item.Object)) > 0
		return item.IsWorkload() || !hasCleanup
	})
	return freed
}
