package affected

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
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
	// Refusals name what of it has to stay.
	Refusals []kubegone.Finding
	// Set is all of it. Its targets are those items, without those finalizers, and what waits for them.
	Set *Set
	// Quick is the same set, but what has a cleanup of its own still to come is not certain to go, since
	// nothing gives that time.
	Quick *Set
}

// Free works out what follows from taking some finalizers off some items, and gives that rows.
func (s *Set) Free(ctx context.Context, released []*apiclient.Object, finalizers []string) Freed {
	policy := *s.policy
	policy.IgnoreKeep = false
	g, roots := s.inventory.Hurried(ctx, released, finalizers)
	cascade, isReleased := g.Cascade(roots, ""), sets.New(apiclient.IDs(released)...).Has
	for _, object := range cascade.Objects {
		if cascade.Root(object.ID) != object.ID {
			s.call.Include(kubegone.Row{Object: refs.Of(object), Role: kubegone.RoleDependent})
		}
	}
	setOf := func(isCertain func(*Item) bool) *Set {
		set := &Set{request: s.request, graph: g, cascade: cascade, byID: map[apiclient.ID]*Item{}, explainer: s.explainer}
		for _, object := range cascade.Objects {
			item := &Item{Object: object, Role: kubegone.RoleTarget}
			if root := cascade.Root(object.ID); root != object.ID {
				item.Role, item.Parent = kubegone.RoleDependent, refs.Of(g.Object(root))
			}
			if isReleased(object.ID) {
				item.Object = object.WithoutFinalizers(finalizers)
			}
			item.Certain = cascade.IsCertain(item.ID) && isCertain(item)
			set.items, set.byID[item.ID] = append(set.items, item), item
		}
		return set
	}
	isQuick := func(item *Item) bool {
		isReclaimed := item.Is(apiclient.PVs) && !isReleased(item.ID)
		hasCleanup := isReclaimed || len(controller.Foreign(s.View().Catalog(), item.Object)) > 0
		return item.IsWorkload() || !hasCleanup
	}
	return Freed{Refusals: guard.Findings(policy.CheckHurried(g, roots, released)), Set: setOf(func(*Item) bool { return true }), Quick: setOf(isQuick)}
}

// Has reports whether an object is among what goes.
func (f Freed) Has(id apiclient.ID) bool { return f.Set.Item(id) != nil }
