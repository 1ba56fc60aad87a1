package diagnose

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

const (
	// scanReads is about how many reads a scan spends on single objects and namespaces.
	scanReads = 450
	// scanWorkers is few, so that the work under way does not overrun that by much.
	scanWorkers = 8
)

// A Scanner explains any number of objects in a bounded number of requests. It first
// asks what they share, which is their controller, and then reads about those that
// this leaves open, for as long as its allowance lasts.
type Scanner struct {
	// shared reads nothing about a single object or namespace.
	shared, close *Explainer
	limit         int
	settled       map[apiclient.ID]bool
}

// NewScanner returns a scanner for a view that has been scanned.
func NewScanner(v *cache.View) *Scanner {
	s := &Scanner{shared: New(v, nil), close: New(v, nil), settled: map[apiclient.ID]bool{}}
	s.shared.depth = func(*apiclient.Object) bool { return false }
	s.close.depth = func(object *apiclient.Object) bool { return !s.settled[object.ID] && !s.spent() }
	s.close.finder = s.shared.finder
	return s
}

func (s *Scanner) spent() bool { return s.close.view.Reads() > s.limit }

// Explain returns the blockers of each terminating object, in order, and those
// objects that it had no time or allowance to read about.
func (s *Scanner) Explain(ctx context.Context, objects []*apiclient.Object) (chains [][]kubegone.Blocker, skimmed []*apiclient.Object) {
	chains = parallel.Map(objects, func(object *apiclient.Object) []kubegone.Blocker {
		if !s.heldOnlyByControllers(object) {
			return Bare(object, s.shared.now)
		}
		return s.shared.explain(ctx, object, nil)
	})
	for i, object := range objects {
		s.settled[object.ID] = lists.All(chains[i], controllerIsDown)
	}
	open := lists.Without(indexesOf(objects), func(i int) bool { return s.settled[objects[i].ID] })
	s.limit = s.close.view.Reads() + scanReads

	var mu sync.Mutex
	kindOf := func(i int) string { return objects[i].Resource.String() }
	parallel.Each(scanWorkers, inTurns(open, kindOf), func(i int) {
		if !s.spent() && ctx.Err() == nil {
			chains[i] = s.close.explain(ctx, objects[i], nil)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		skimmed = append(skimmed, objects[i])
	})
	return chains, skimmed
}

func (s *Scanner) heldOnlyByControllers(object *apiclient.Object) bool {
	foreign := len(controller.Foreign(s.shared.view.Catalog(), object))
	return foreign > 0 && foreign == len(object.Finalizers) && !object.Is(apiclient.Pods, apiclient.PVs, apiclient.PVCs) && !object.IsNamespace()
}

// controllerIsDown reports whether a finalizer is certain to wait for a controller
// that does not run, which is then so in every namespace.
func controllerIsDown(finalizer kubegone.Blocker) bool {
	return slices.ContainsFunc(finalizer.Causes, func(b kubegone.Blocker) bool {
		return b.Reason == kubegone.ReasonControllerNotReady && NeedsAction([]kubegone.Blocker{b})
	})
}

// ControllerTroubles returns, for each live object, why a finalizer of its would not
// be removed. Of the guesses it keeps only that a controller is missing and, in a scan
// of one namespace, those about a workload in it: its tenant cannot read the RBAC that
// would confirm them.
func (s *Scanner) ControllerTroubles(ctx context.Context, objects []*apiclient.Object, oneNamespace bool) [][]kubegone.Blocker {
	s.limit = s.close.view.Reads() + scanReads/2
	troubles := make([][]kubegone.Blocker, len(objects))
	parallel.Each(scanWorkers, inTurns(indexesOf(objects), func(i int) string { return objects[i].Resource.String() }), func(i int) {
		found := s.shared.FinalizerBlockers(ctx, objects[i], false)
		// A controller that serves one namespace may have its permissions only there, and
		// so may a caller who asks about one.
		confirmable := !s.spent()
		suspect := len(found) > 0 || oneNamespace
		if suspect && confirmable {
			found = s.close.FinalizerBlockers(ctx, objects[i], false)
		}
		troubles[i] = slices.DeleteFunc(found, func(b kubegone.Blocker) bool {
			unconfirmed := b.Reason == kubegone.ReasonControllerForbidden && !confirmable
			nearby := oneNamespace && b.Object.Namespace == objects[i].Namespace
			idleGuess := b.Inferred && !nearby && b.Reason != kubegone.ReasonControllerMissing
			return unconfirmed || idleGuess || b.Outlook != kubegone.OutlookNeedsAction
		})
	})
	return troubles
}

// inTurns orders items so that each class has had its first turn before any has its second.
func inTurns[T comparable](items []T, classOf func(T) string) []T {
	turn, taken := make(map[T]int, len(items)), map[string]int{}
	for _, item := range items {
		class := classOf(item)
		turn[item] = taken[class]
		taken[class]++
	}
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(turn[a], turn[b]) })
}

func indexesOf(objects []*apiclient.Object) []int {
	indexes := make([]int, len(objects))
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}
