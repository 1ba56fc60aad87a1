package kubegone

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/lists"
)

// Remaining returns the call's targets, narrowed to the objects that are not known to be gone
// with all that they took along, to be waited for or deleted again. It is nil if there are none.
//
// A name is pinned to its UID. So is a selector's match once it has been deleted; until then the
// selector stands for it, with [Filter.UIDs]. What could not be read, what has come back and a Helm
// release remain as they were given. A target that only spared something, with a keep marker, a
// filter or an exception, remains and chooses nothing, so a retry spares all that the call did.
func (r *Result) Remaining() (targets []Target) {
	unfinished := r.unfinished()
	if len(unfinished) == 0 {
		return nil
	}
	rowsOf := map[Target][]Row{}
	for _, row := range unfinished {
		rowsOf[row.askedFor()] = append(rowsOf[row.askedFor()], row)
	}
	spares, narrow := r.sparing(), narrower()
	for _, target := range lists.Distinct(slices.Concat(r.Targets, lists.Map(unfinished, Row.askedFor))) {
		rows, isSparing := rowsOf[target], spares(target)
		switch {
		case slices.ContainsFunc(rows, Row.needsWholeTarget):
			targets = append(targets, target)
		case len(rows) > 0 && target.Name != "":
			targets = append(targets, lists.Map(rows, Row.pinned)...)
		default:
			deleted := lists.Where(rows, Row.hasBeenDeleted)
			targets = append(targets, lists.Map(deleted, Row.pinned)...)
			if len(deleted) < len(rows) || isSparing {
				targets = append(targets, narrow(target, rows))
			}
		}
	}
	return lists.Distinct(targets)
}

// unfinished returns the rows of what was asked for and is not known to be gone with all that it took
// along. If the result is unverified, any target may have left something.
func (r *Result) unfinished() []Row {
	isUnfinished := sets.New[Ref]()
	for _, row := range r.Objects {
		isInDoubt := r.Status == StatusUnverified && row.Outcome != OutcomeKept
		if isInDoubt || !row.Outcome.Succeeded() || len(row.Blockers) > 0 {
			isUnfinished.Insert(row.Object, row.Parent)
		}
	}
	// Without a target beside it, a Job is what the caller asked to wait for.
	asked := RoleJob
	if slices.ContainsFunc(r.Objects, func(row Row) bool { return row.Role == RoleTarget }) {
		asked = RoleTarget
	}
	return lists.Where(r.Objects, func(row Row) bool { return row.Role == asked && isUnfinished.Has(row.Object) })
}

// sparing returns a test for the targets that a retry needs even if their own objects have gone.
// Exceptions hold for a whole call, so of the names that share a filter the first is enough.
func (r *Result) sparing() func(Target) bool {
	kept := lists.Where(r.Objects, func(row Row) bool { return row.Outcome == OutcomeKept })
	hasKept, seen := sets.New(lists.Map(kept, Row.askedFor)...), sets.New[*Filter]()
	return func(target Target) bool {
		bringsExceptions := target.Filter != nil && len(target.Filter.Except) > 0 && !seen.Has(target.Filter)
		seen.Insert(target.Filter)
		hasUnshownMatches := target.Filter != nil || r.Status == StatusUnverified
		mayHaveMore := target.Name == "" && hasUnshownMatches
		return target.KeepMarker != "" || hasKept.Has(target) || bringsExceptions || mayHaveMore
	}
}

// narrower returns a function that makes a target choose only the objects of some rows.
// Targets that shared a filter, and choose nothing, share one again.
func narrower() func(Target, []Row) Target {
	nothing := map[*Filter]*Filter{}
	return func(target Target, rows []Row) Target {
		narrowed := ptr.To(ptr.Deref(target.Filter, Filter{}))
		narrowed.UIDs = sets.New(lists.Map(rows, func(row Row) types.UID { return row.Object.UID })...)
		if len(rows) == 0 {
			if nothing[target.Filter] == nil {
				nothing[target.Filter] = narrowed
			}
			narrowed = nothing[target.Filter]
		}
		target.Filter = narrowed
		return target
	}
}

// askedFor returns the target that a row has come of. A stored report has only its objects.
func (row Row) askedFor() Target { return ptr.Deref(row.Target, row.Object.Target()) }

// pinned returns a target for a row's very object, with what its own target said about that.
func (row Row) pinned() Target {
	asked, target := row.askedFor(), row.Object.Target()
	target.Source, target.FromManifest, target.KeepMarker, target.Filter = asked.Source, asked.FromManifest, asked.KeepMarker, asked.Filter
	return target
}

// needsWholeTarget reports whether a row's object cannot stand for what is left to do.
func (row Row) needsWholeTarget() bool {
	asked := row.askedFor()
	meansTheName := row.Outcome != OutcomeReplaced || asked.FromManifest
	cameBack := meansTheName && row.isBlockedBy(ReasonRecreated)
	return row.Object.UID == "" || asked.HelmRelease != "" || cameBack
}

// hasBeenDeleted reports whether a row's object is known to be gone or on its way.
func (row Row) hasBeenDeleted() bool {
	isLingering := row.Outcome == OutcomeStillPresent && len(row.Blockers) > 0 && !row.isBlockedBy(ReasonNotRequested)
	return row.DeleteSent || row.Outcome.Succeeded() || row.Outcome == OutcomeRequested || isLingering
}

func (row Row) isBlockedBy(reason Reason) bool {
	return slices.ContainsFunc(row.Blockers, func(b Blocker) bool { return b.Reason == reason })
}
