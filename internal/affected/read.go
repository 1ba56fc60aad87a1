package affected

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/resolve"
)

// ToDelete finds what deleting some targets would destroy, and gives every object a row.
// The only error is bad input.
func ToDelete(ctx context.Context, c *operation.Call, targets []kubegone.Target, intent Intent) (*Set, error) {
	s, err := choose(ctx, c, targets, intent)
	if err != nil {
		return nil, err
	}
	if intent.Dependents == kubegone.DependentsNone {
		s.inventory = inventory.New(c.View, kubegone.DependentsAll) // not to wait for them does not spare them
	}
	s.read(ctx)
	s.chooseHooks()
	return s, nil
}

// ToAwait is like [ToDelete], for targets that somebody else deletes.
func ToAwait(ctx context.Context, c *operation.Call, targets []kubegone.Target, dependents kubegone.Dependents) (*Set, error) {
	s, err := choose(ctx, c, targets, Intent{Dependents: dependents, observes: true})
	if err == nil {
		s.read(ctx)
	}
	return s, err
}

// ReleasesNow returns what a new wait for the Helm releases among the targets would find.
func (s *Set) ReleasesNow(ctx context.Context) (*Set, error) {
	intent := s.intent
	intent.repeats = true
	known := s.call.Findings()
	defer s.call.Withdraw(func(f kubegone.Finding) bool { return !slices.Contains(known, f) }) // such as that there is no record
	next, err := choose(ctx, s.call, lists.Where(s.selection.Given, func(target kubegone.Target) bool { return target.HelmRelease != "" }), intent)
	if err == nil {
		next.read(ctx)
	}
	return next, err
}

// ToExplain returns the targets that exist, and what the others have left behind. The chain
// of a target that exists covers what it holds.
func ToExplain(ctx context.Context, c *operation.Call, targets []kubegone.Target, dependents kubegone.Dependents) (*Set, error) {
	s, err := choose(ctx, c, targets, Intent{Dependents: dependents, observes: true})
	if err != nil {
		return nil, err
	}
	s.query.Others, s.query.Roots = append(s.query.Others, s.query.Roots...), nil
	s.graph = s.inventory.Read(ctx, s.query)
	s.addLeaving(ctx)
	s.collect()
	s.settleVanished()
	return s, nil
}

// read reads the graph, and settles which targets are to go.
func (s *Set) read(ctx context.Context) {
	if s.intent.Resumes {
		s.View().Resume(s.query.AllRoots())
	}
	s.graph = s.inventory.Read(ctx, s.query)
	// Whatever is left out may be a manager, whose objects then have to stay in turn.
	for done, hasNewExceptions := sets.New[apiclient.ID](), true; hasNewExceptions; {
		targets := len(s.targets)
		s.keepWhatTakesAnException()
		s.keepWhatInheritsItsLabel()
		hasNewExceptions = s.exceptWhatManagersInstalled(ctx, done)
		if hasNewExceptions || len(s.targets) < targets {
			s.graph = s.inventory.Narrow(ctx, s.query)
		}
	}
	s.policy.Targets, s.policy.LeftOut = s.query.RootIDs(), sets.New[apiclient.ID]()
	for _, match := range slices.Concat(s.kept, s.selection.Unchosen) {
		s.policy.LeftOut.Insert(match.Object.ID)
	}
	s.addLeaving(ctx)
	s.collect()
	s.settleVanished()
	s.addUnchosen()
	s.warnOfKeptInVain()
}

// addLeaving follows the terminating objects that an earlier call found, and that the targets no longer
// lead to. Each is reported as a target, and is otherwise treated as a dependent.
func (s *Set) addLeaving(ctx context.Context) {
	if len(s.selection.Linked) == 0 {
		return
	}
	going := s.graph.Cascade(s.query.RootIDs(), s.intent.Propagation)
	s.leaving = lists.Where(s.selection.Linked, func(link resolve.Match) bool { return link.Object.Terminating() && !going.IsCertain(link.Object.ID) })
	for _, link := range s.leaving {
		s.query.Leaving = append(s.query.Leaving, link.Object)
		s.call.Include(rowOf(link, ""))
	}
	s.graph = s.inventory.Read(ctx, s.query)
}

// settleVanished ends the rows of the targets that went while the graph was first read. They
// never become items, so nothing else would.
func (s *Set) settleVanished() {
	for _, match := range slices.Concat(s.targets, s.leaving) {
		if s.graph.IsGone(match.Object.ID) {
			s.call.Settle(match.Object.ID, kubegone.OutcomeAbsent)
		}
	}
}

// Outdated reports whether the call has waited since the set was read.
func (s *Set) Outdated() bool { return s.waits != s.View().Waits() }

// Reread returns the set as it is now: targets may have new finalizers, containers new
// contents and owners new children. Targets stay pinned to their UIDs. Gone says which
// items are known to be gone already.
func (s *Set) Reread(ctx context.Context, gone func(apiclient.ID) bool) *Set {
	for _, id := range lists.Where(IDs(s.items), gone) {
		s.inventory.SeeGone(id)
	}
	s.View().Waited()
	// What had left nothing behind has left nothing since.
	s.query.Absent = lists.Where(s.query.Absent, func(absent inventory.Absent) bool {
		return len(s.graph.Children(absent.StandIn.ID, graph.Destroying...)) > 0
	})
	next := &Set{request: s.request, graph: s.inventory.Read(ctx, s.query)}
	next.collect()
	next.reportLostKept(s)
	return next
}

// collect makes the items, and gives them rows.
func (s *Set) collect() {
	s.cascade = s.graph.Cascade(s.query.RootIDs(), s.intent.Propagation)
	s.waits = s.View().Waits()
	s.byID, s.explainer = make(map[apiclient.ID]*Item, len(s.cascade.Objects)), diagnose.New(s.View(), nil)
	add := func(item *Item) {
		if s.byID[item.ID] == nil && item.UID != "" && !s.graph.IsGone(item.ID) {
			s.items, s.byID[item.ID] = append(s.items, item), item
			s.call.Include(kubegone.Row{Object: item.Ref(), Role: item.Role, Parent: item.Parent})
		}
	}
	for _, match := range s.targets {
		add(&Item{Object: s.graph.Object(match.Object.ID), Role: kubegone.RoleTarget, Certain: true, DeleteOnly: match.DeleteOnly})
	}
	for _, object := range s.cascade.Objects {
		if s.byID[object.ID] == nil {
			add(&Item{Object: object, Role: s.roleOf(object), Parent: s.targetOf(object.ID), Certain: s.cascade.IsCertain(object.ID)})
		}
	}
	// One that would be destroyed all the same is an item, and is never said to be kept.
	for _, match := range s.kept {
		if s.byID[match.Object.ID] == nil {
			s.call.Keep(match.Object.ID)
		}
	}
	s.doubtSlowGaps()
}

func (s *Set) roleOf(object *apiclient.Object) kubegone.Role {
	for _, id := range s.graph.Parents(object.ID, graph.Contains) {
		if s.cascade.Has(id) && s.graph.Object(id).IsContainer() {
			return kubegone.RoleContent
		}
	}
	return kubegone.RoleDependent
}

// targetOf returns the target that takes an object along. For a selector that is the owner
// which it would have chosen, and which gets a row although it has gone.
func (s *Set) targetOf(id apiclient.ID) kubegone.Ref {
	root, path := s.graph.Object(s.cascade.Root(id)), s.cascade.Path(id)
	if root.Name != "" || len(path) == 0 {
		return refs.Of(root)
	}
	i := slices.IndexFunc(s.standIns, func(match resolve.Match) bool { return match.Ref == refs.Of(root) })
	if i < 0 || s.standIns[i].Unserved() {
		return refs.Of(root) // it has a row of its own
	}
	owner := refs.Of(s.graph.Object(path[len(path)-1].To))
	s.call.Add(rowOf(resolve.Match{Target: s.standIns[i].Target, Ref: owner, Object: root}, kubegone.OutcomeAbsent))
	return owner
}

// doubtSlowGaps marks a target as unverified if a read of what it takes along was too slow,
// or failed in the API server itself.
func (s *Set) doubtSlowGaps() {
	for _, gap := range s.cascade.Gaps {
		if gap.Cause() != graph.Slow {
			continue
		}
		s.unsearched = gap.Err
		if !s.intent.Resumes || apiclient.KindOf(gap.Err) != apiclient.Unsent {
			s.call.Doubt(s.targetOf(s.cascade.Of(gap)), gap.Err)
		}
	}
}

// Spared returns the items that are no longer sure to go, given their latest metadata: they
// have been orphaned or adopted, or what was to take them along has.
func (s *Set) Spared(latest func(*apiclient.Object) *apiclient.Object) []*Item {
	now := s.graph.With(latest)
	cascade := now.Cascade(s.query.RootIDs(), s.intent.Propagation)
	return lists.Where(s.items, func(item *Item) bool { return now.IsLive(item.ID) && !cascade.IsCertain(item.ID) })
}

// reportLostKept takes back the word that a target is kept, if something has deleted it.
func (s *Set) reportLostKept(before *Set) {
	for _, match := range s.kept {
		id := match.Object.ID
		if s.graph.IsLive(id) || !before.graph.IsLive(id) || before.Item(id) != nil {
			continue
		}
		blocker := kubegone.Blocker{
			Reason: kubegone.ReasonProtected, Object: match.Ref, Outlook: kubegone.OutlookNeedsAction,
			Message: "was to be kept, and something else has deleted it meanwhile",
			Remedy:  remedy.Events("Restore it, and find out from the audit log what deleted it.", match.Ref),
		}
		finding := operation.Finding(kubegone.SeverityWarning, blocker)
		finding.Check = "keep"
		s.call.Report(finding)
		if s.graph.IsGone(id) {
			s.call.Settle(id, kubegone.OutcomeDeleted)
		} else {
			s.call.Stop(id, kubegone.OutcomeStillPresent, nil, blocker)
		}
	}
}

// Appeared returns the matches that named no object when the set was read, and now name one that
// another call would delete.
func (s *Set) Appeared(ctx context.Context, matches []resolve.Match) []resolve.Match {
	if len(s.items) == 0 {
		matches = lists.Where(matches, func(match resolve.Match) bool { return match.Successor }) // nothing has taken any time
	}
	return lists.Without(resolve.Appeared(ctx, s.call, matches), func(match resolve.Match) bool {
		return match.Target.KeepMarker != "" || s.policy.Protects(match.Object)
	})
}

// Fail gives a match's object a row that fails the call.
func (s *Set) Fail(match resolve.Match, blocker kubegone.Blocker) {
	row := rowOf(match, kubegone.OutcomeStillPresent)
	row.Blockers = []kubegone.Blocker{blocker}
	s.call.Add(row)
}
