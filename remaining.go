package kubegone

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/lists"
)

// Remaining returns the call's targets, to be waited for or deleted again, narrowed to the objects
// that are not known to be gone with all that they took along. It is nil if the result is done.
//
// A name is pinned to its UID, and left out once it is finished. A selector or a Helm release
// always remains, with [Filter.UIDs]. What could not be read, or has come back, remains as it was
// given. A name that only spared something, with a keep marker, a filter or an exception, remains
// and chooses nothing, so a retry spares all that the call did.
//
// A report that was read from JSON has no targets, and does not say what they spared. Its
// objects that had not been deleted come with a keep marker, so they can only be waited for.
func (r *Result) Remaining() (targets []Target) {
	if r.Done() {
		return nil
	}
	if len(r.Objects) == 0 {
		return r.Targets
	}
	unfinished := r.unfinished()
	rowsOf := map[Target][]Row{}
	for _, row := range unfinished {
		rowsOf[row.askedFor()] = append(rowsOf[row.askedFor()], row)
	}
	left := lists.Map(append(lists.Without(r.Objects, Row.isFinished), unfinished...), func(row Row) types.UID { return row.Object.UID })
	toLeft, toNothing, spares := narrowingTo(left...), narrowingTo(), r.sparing()
	for _, target := range lists.Distinct(slices.Concat(r.Targets, lists.Map(unfinished, Row.askedFor))) {
		switch rows := rowsOf[target]; {
		case slices.ContainsFunc(rows, Row.needsWholeTarget):
			targets = append(targets, target)
		case target.HelmRelease != "":
			targets = append(targets, toLeft(target))
		case target.Name == "":
			// A match may lose its labels, and its dependents may have none.
			targets = append(targets, lists.Map(lists.Where(rows, Row.hasBeenDeleted), Row.pinned)...)
			targets = append(targets, toLeft(target))
		case len(rows) > 0:
			targets = append(targets, lists.Map(rows, Row.pinned)...)
		case spares(target):
			targets = append(targets, toNothing(target))
		}
	}
	return lists.Distinct(targets)
}

// unfinished returns the rows of what was asked for and is not known to be gone with all that it took
// along. Unless the call has seen all that remains, and whose that is, any of them may have left something.
func (r *Result) unfinished() []Row {
	// Without a target beside it, a Job is what the caller asked to wait for.
	asked := lists.Where(r.Objects, func(row Row) bool { return row.Role == RoleTarget })
	if len(asked) == 0 && len(r.Targets) == 0 {
		asked = lists.Where(r.Objects, func(row Row) bool { return row.Role == RoleJob })
	}
	blamed := sets.New[Ref]()
	for _, row := range lists.Without(r.Objects, Row.isFinished) {
		if row.Role == RoleContent || row.Role == RoleDependent {
			blamed.Insert(row.Parent)
		} else {
			blamed.Insert(row.Object)
		}
	}
	wasCutShort := slices.ContainsFunc(r.Unseen, func(u Unseen) bool { return u.Reason == ReasonDeadlineTooShort })
	hasLooked := slices.Contains([]Status{StatusStillPresent, StatusPending}, r.Status) && !wasCutShort
	isAccountedFor := blamed.Len() > 0 && sets.New(lists.Map(asked, func(row Row) Ref { return row.Object })...).IsSuperset(blamed)
	return lists.Where(asked, func(row Row) bool {
		isInDoubt := !hasLooked || !isAccountedFor
		isOver := row.Outcome == OutcomeKept || row.Outcome == OutcomeCompleted
		return blamed.Has(row.Object) || isInDoubt && !isOver
	})
}

// sparing returns a test for the names that a retry needs although they are finished.
// Exceptions hold for a whole call, so of the names that share a filter the first is enough.
func (r *Result) sparing() func(Target) bool {
	kept := lists.Where(r.Objects, func(row Row) bool { return row.Outcome == OutcomeKept })
	isKept, seen := sets.New(lists.Map(kept, Row.askedFor)...), sets.New[*Filter]()
	return func(target Target) bool {
		bringsExceptions := target.Filter != nil && len(target.Filter.Except) > 0 && !seen.Has(target.Filter)
		seen.Insert(target.Filter)
		return target.KeepMarker != "" || isKept.Has(target) || bringsExceptions
	}
}

// narrowingTo returns a function that makes a target choose only some of its objects.
// Targets that shared a filter share one again.
func narrowingTo(uids ...types.UID) func(Target) Target {
	narrowed := map[*Filter]*Filter{}
	return func(target Target) Target {
		if narrowed[target.Filter] == nil {
			filter := ptr.Deref(target.Filter, Filter{})
			filter.UIDs = sets.New(lists.Where(uids, func(uid types.UID) bool { return filter.UIDs == nil || filter.UIDs.Has(uid) })...)
			narrowed[target.Filter] = &filter
		}
		target.Filter = narrowed[target.Filter]
		return target
	}
}

func (row Row) isFinished() bool { return row.Outcome.Succeeded() && len(row.Blockers) == 0 }

// askedFor returns the target that a row has come of.
func (row Row) askedFor() Target {
	target := row.Object.Target()
	if row.Role == RoleTarget && !row.hasBeenDeleted() {
		target.KeepMarker = "a stored report does not say what its call spared"
	}
	return ptr.Deref(row.Target, target)
}

// pinned returns a target for a row's very object, with what its own target said about that.
func (row Row) pinned() Target {
	asked, target := row.askedFor(), row.Object.Target()
	target.Source, target.FromManifest, target.KeepMarker, target.Filter = asked.Source, asked.FromManifest, asked.KeepMarker, asked.Filter
	return target
}

// needsWholeTarget reports whether a row's object cannot stand for what is left to do.
func (row Row) needsWholeTarget() bool {
	meansTheName := row.Outcome != OutcomeReplaced || row.askedFor().FromManifest
	cameBack := meansTheName && row.isBlockedBy(ReasonRecreated)
	return row.Object.UID == "" || cameBack
}

// hasBeenDeleted reports whether a row's object is known to be gone or on its way.
func (row Row) hasBeenDeleted() bool {
	isLingering := row.Outcome == OutcomeStillPresent && len(row.Blockers) > 0 && !row.isBlockedBy(ReasonNotRequested)
	hasGone := row.Outcome.Succeeded() && row.Outcome != OutcomeKept
	return row.DeleteSent || hasGone || row.Outcome == OutcomeRequested || isLingering
}

func (row Row) isBlockedBy(reason Reason) bool {
	return slices.ContainsFunc(row.Blockers, func(b Blocker) bool { return b.Reason == reason })
}
