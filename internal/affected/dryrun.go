package affected

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Refusal is the server's answer to a dry-run DELETE that did not pass.
type Refusal struct {
	*Item
	Err error
}

// DryRunResults are the dry runs that did not pass.
type DryRunResults struct {
	Refused []Refusal
	// Untried could not be had, which says nothing about the real DELETE.
	Untried []Refusal
	errs    map[apiclient.ID]error
}

// DryRunDeletes sends the targets' DELETEs as dry runs, once however often it is called. A
// target that got no answer is left unverified.
//
// Where no webhook or policy can apply and the caller may delete every object of
// the kind, one target of each kind and namespace speaks for all.
func (s *Set) DryRunDeletes(ctx context.Context) DryRunResults {
	s.dryRunOnce.Do(func() {
		const few = 3
		targets := lists.Without(s.Targets(), func(m *Item) bool { return m.Terminating() || m.DeleteOnly })
		s.dryRuns.errs = map[apiclient.ID]error{}
		switch {
		case s.intent.DryRuns == DryRunNone:
		case s.intent.DryRuns == DryRunAll, s.intent.NoPredictions, len(targets) <= few:
			s.dryRun(ctx, targets)
		default:
			var first, others []*Item
			for _, alike := range lists.GroupBy(targets, (*Item).Scope) {
				first, others = append(first, alike[0]), append(others, alike[1:]...)
			}
			parallel.Do(func() { s.dryRun(ctx, first) }, func() { others = s.doubtful(ctx, others) })
			s.dryRun(ctx, others)
		}
	})
	return s.dryRuns
}

// doubtful returns the targets that another of their kind cannot speak for.
func (s *Set) doubtful(ctx context.Context, targets []*Item) []*Item {
	if len(targets) == 0 {
		return nil
	}
	view := s.View()
	admitters, err := view.Admitters(ctx)
	return slices.Concat(parallel.Map(lists.GroupBy(targets, (*Item).Scope), func(alike []*Item) []*Item {
		mayDeleteAny := slices.ContainsFunc(slices.Compact([]string{"", alike[0].Namespace}), func(namespace string) bool {
			allowed, _ := view.CallerMay(ctx, cache.Access{Verb: "delete", Resource: alike[0].Resource, Namespace: namespace})
			return allowed
		})
		if err != nil || !mayDeleteAny || alike[0].IsContainer() {
			return alike
		}
		return lists.Where(alike, func(item *Item) bool { return view.MayJudgeDeletion(ctx, admitters, item.Object) })
	})...)
}

func (s *Set) dryRun(ctx context.Context, targets []*Item) {
	how := s.intent.Batch().Deletion()
	for i, err := range parallel.Map(targets, func(target *Item) error { return s.call.Reader.DryRunDelete(ctx, target.Object, how) }) {
		switch kind := apiclient.KindOf(err); {
		case kind == apiclient.OK, kind == apiclient.NotServed:
		case kind == apiclient.NoDryRun:
			s.dryRuns.Untried = append(s.dryRuns.Untried, Refusal{targets[i], err})
		case kind.Refusal():
			s.dryRuns.Refused, s.dryRuns.errs[targets[i].ID] = append(s.dryRuns.Refused, Refusal{targets[i], err}), err
		default:
			s.call.Doubt(targets[i].Ref(), err)
		}
	}
}
