package affected

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/resolve"
)

// Violations returns the refusals that no choice of checks turns off.
func (s *Set) Violations(ctx context.Context) []kubegone.Finding {
	violations := s.Deleter(nil, 0).Check(ctx, s.graph, s.intent.Batch(s.query.Roots...))
	// A search that may yet succeed leaves its target unverified, and refuses nothing.
	violations = lists.Without(violations, func(v guard.Violation) bool { return v.Reason == guard.Unsearched && v.Gap.Cause() == graph.Slow })
	for i, v := range violations {
		if v.Reason == guard.Unsearched {
			violations[i].Causes = s.explainer.APIBlockers(ctx, []cache.ListError{{Resource: v.Gap.Resource, Err: v.Gap.Err}})
		}
	}
	return slices.Concat(s.forbidden, guard.Findings(violations))
}

// Unreadable returns the error for the targets that the caller may not read, if there are any.
func (s *Set) Unreadable() error { return s.Judge(s.forbidden, false) }

// clearedByHooks are the refusals that a pre-delete hook may be there to clear.
var clearedByHooks = []kubegone.Reason{
	kubegone.ReasonWebhookUnavailable, kubegone.ReasonAdmissionDenied, kubegone.ReasonAPIUnavailable, kubegone.ReasonConversionFailing,
	kubegone.ReasonControllerInUse,
}

// BeforeHooks returns findings with only a warning for what pre-delete hooks may clear. The
// deletion looks again once they have run.
func (s *Set) BeforeHooks(findings []kubegone.Finding) []kubegone.Finding {
	if lists.None(s.uninstalls, func(u *Uninstall) bool { return len(u.PreDelete) > 0 }) {
		return findings
	}
	return lists.Map(findings, func(f kubegone.Finding) kubegone.Finding {
		aboutTheSet := s.Item(refs.ID(f.Object)) != nil || f.Reason == kubegone.ReasonAPIUnavailable
		if f.Severity == kubegone.SeverityBlocking && aboutTheSet && slices.Contains(clearedByHooks, f.Reason) {
			f.Severity, f.Message = kubegone.SeverityWarning, f.Message+"; that refuses the deletion unless a pre-delete hook clears it"
		}
		return f
	})
}

// Judge records findings. If they, or earlier ones, refuse the deletion, it stops every target
// that has not been deleted, and returns the error.
func (s *Set) Judge(findings []kubegone.Finding, strict bool) error {
	s.call.Report(findings...)
	refusals := operation.Refusals(s.call.Findings(), strict)
	mayGoOn := s.intent.Unordered && s.unsearched == nil
	allHeldBack := s.call.Unverified() && !mayGoOn
	if len(refusals) == 0 || allHeldBack {
		return nil // what could not be read says more, and holds everything back too
	}
	// Each target gets the refusals that are about it or about what it takes along. The
	// others get the first, since nothing is deleted unless all of it can be.
	own := map[kubegone.Ref][]kubegone.Finding{}
	for _, refusal := range operation.Refusals(findings, strict) {
		if item := s.Item(refs.ID(refusal.Object)); item != nil {
			target := cmp.Or(item.Parent, item.Ref())
			own[target] = append(own[target], refusal)
		}
	}
	for _, item := range s.asked() {
		blamed := own[item.Ref()]
		if len(blamed) == 0 {
			blamed = refusals[:1]
		}
		s.refuse(item, blamed)
	}
	return &kubegone.RefusedError{Findings: refusals}
}

// asked returns the items that have a target's row: the targets, and the kept ones that
// would go all the same.
func (s *Set) asked() []*Item {
	return slices.Concat(s.Targets(), s.itemsWith(lists.Map(s.kept, func(match resolve.Match) apiclient.ID { return match.Object.ID })))
}

// refuse stops an item that nothing has been done about.
func (s *Set) refuse(item *Item, refusals []kubegone.Finding) {
	const most = 10
	outcome := kubegone.OutcomeRefused
	if s.call.HasChanged() {
		outcome = kubegone.OutcomeHeldBack
	}
	s.call.HoldBack(item.ID, outcome, s.dryRuns.errs[item.ID], lists.Map(refusals[:min(most, len(refusals))], operation.Blocker)...)
}

// SetAside refuses only what is linked to some refusals, for a call that keeps going, and
// returns those items. It returns nothing if a refusal is linked to no target, such as a check
// that failed, since that refuses them all.
func (s *Set) SetAside(refusals []kubegone.Finding) (aside []*Item, ok bool) {
	for _, refusal := range refusals {
		if refusal.Reason == kubegone.ReasonControllerInUse {
			s.atWork = append(s.atWork, refusal.Object)
		}
	}
	groups := s.linked()
	byGroup := map[apiclient.ID][]kubegone.Finding{}
	for _, refusal := range refusals {
		group, known := groups[refs.ID(refusal.Object)]
		// An instance that cannot be read may have a finalizer, and need any of the rest.
		isLinkedToNothing := slices.Contains(s.forbidden, refusal) && apiclient.BuiltinGroup(refusal.Object.Group)
		if !known && !isLinkedToNothing {
			return nil, false
		}
		byGroup[group] = append(byGroup[group], refusal)
	}
	asked := sets.New(s.asked()...)
	for _, item := range s.items {
		refusals := byGroup[groups[item.ID]]
		switch {
		case len(refusals) == 0:
			continue
		case asked.Has(item):
			s.refuse(item, refusals)
		case !s.graph.IsLeaving(item.ID):
			s.call.Drop(item.ID) // so that no plan shows it as destroyed
		}
		aside = append(aside, item)
	}
	return aside, true
}

// LinkedTo returns the items that are linked to any of some objects.
func (s *Set) LinkedTo(ids sets.Set[apiclient.ID]) []*Item {
	groups, chosen := s.linked(), sets.New[apiclient.ID]()
	for id := range ids {
		chosen.Insert(groups[id])
	}
	return lists.Where(s.items, func(item *Item) bool { return chosen.Has(groups[item.ID]) })
}

// linked gives one ID to the items that go with each other by any path, or that have to go
// together: those of a Helm release, an object with the one that it has its label from, and what a
// cleanup outside the set still needs with every target but a whole namespace, since it may need any.
func (s *Set) linked() map[apiclient.ID]apiclient.ID {
	groups := map[apiclient.ID]apiclient.ID{}
	var find func(apiclient.ID) apiclient.ID
	find = func(id apiclient.ID) apiclient.ID {
		if cmp.Or(groups[id], id) != id {
			groups[id] = find(groups[id])
		}
		groups[id] = cmp.Or(groups[id], id)
		return groups[id]
	}
	join := func(a apiclient.ID, others ...apiclient.ID) {
		for _, b := range append(others, a) {
			groups[find(b)] = find(a)
		}
	}
	for _, item := range s.items {
		join(item.ID, IDs(s.Parents(item, graph.Destroying...))...)
	}
	for _, match := range s.targets {
		join(match.Object.ID, apiclient.IDs(match.LabelFrom)...)
	}
	for _, u := range s.uninstalls {
		join(u.Latest().ID, lists.Map(u.Matches, func(match resolve.Match) apiclient.ID { return refs.ID(match.Ref) })...)
	}
	if len(s.atWork) > 0 {
		join(refs.ID(s.atWork[0]), lists.Map(s.atWork, refs.ID)...)
		join(refs.ID(s.atWork[0]), IDs(lists.Without(s.Targets(), (*Item).IsNamespace))...)
	}
	for id := range groups {
		find(id)
	}
	return groups
}
