package kubegone

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/lists"
)

// Remaining returns the targets with which to go on waiting or deleting, or nil if the result is
// done. They are all of [Result.Targets], since one that has gone may have left something, and one
// that was kept may protect something. [Result.Objects] shows what is left.
//
// Each is held to what the call found. A name is pinned to its UID, a selector or a Helm release
// gets [Filter.UIDs], and a name that was kept chooses nothing. A name that was absent or has come
// back, and whatever could not be read, stays as it was given. A manifest's object that comes back
// only later fails each retry. To delete that, or to go on with a plan, repeat the first call.
//
// A report that was read from JSON has no targets, and does not say what they spared. It gives the
// objects that it shows to remain, each with a keep marker, so they can only be waited for. If it
// does not show them all, it gives a target that every call rejects.
func (r *Result) Remaining() (targets []Target) {
	switch {
	case r.Done():
		return nil
	case len(r.Targets) == 0:
		return r.unfinishedObjects()
	case len(r.Objects) == 0:
		return r.Targets
	}
	asked := lists.Where(r.Objects, func(row Row) bool { return row.Role == RoleTarget })
	rowsOf := map[Target][]Row{}
	for _, row := range asked {
		rowsOf[row.askedFor()] = append(rowsOf[row.askedFor()], row)
	}
	found := lists.Map(lists.Without(r.Objects, Row.isKept), func(row Row) types.UID { return row.Object.UID })
	toFound, toNothing := narrowingTo(found...), narrowingTo()

	for _, target := range lists.Distinct(slices.Concat(r.Targets, lists.Map(asked, Row.askedFor))) {
		rows := rowsOf[target]
		isPinnedWithoutRow := len(rows) == 0 && target.UID != ""
		switch {
		case slices.ContainsFunc(rows, Row.wasNotRead), isPinnedWithoutRow:
			targets = append(targets, target)
		case target.Name == "":
			targets = append(targets, toFound(target))
		case lists.All(rows, Row.isKept):
			target.UID = "" // or its object would not count as left out
			targets = append(targets, toNothing(target))
		case slices.ContainsFunc(rows, Row.standsForItsName):
			targets = append(targets, target)
		case target.Filter != nil:
			targets = append(targets, lists.Map(lists.Map(rows, Row.pinned), toFound)...)
		default:
			targets = append(targets, lists.Map(rows, Row.pinned)...)
		}
	}
	return lists.Distinct(targets)
}

// unfinishedObjects is what remains of a result without targets.
func (r *Result) unfinishedObjects() []Target {
	rows := lists.Where(r.Objects, func(row Row) bool { return !row.Outcome.Succeeded() || len(row.Blockers) > 0 })
	isKnown := func(row Row) bool { return row.Object.UID != "" || row.Target != nil }
	wasCutShort := slices.ContainsFunc(r.Unseen, func(u Unseen) bool { return u.Reason == ReasonDeadlineTooShort })
	if len(rows) == 0 || wasCutShort || !lists.All(rows, isKnown) {
		return []Target{{Source: "a result that does not show all that remains (make its call again)"}}
	}
	isWaitForJob := lists.All(r.Objects, func(row Row) bool { return row.Role == RoleJob })
	return lists.Map(rows, func(row Row) Target {
		target := row.askedFor()
		if row.Target == nil && !isWaitForJob {
			target.KeepMarker = "its report does not say what the call spared"
		}
		return target
	})
}

// narrowingTo returns a function that makes a target choose only some objects. Targets that shared a
// filter share one again, and one that is narrow enough stays as it is.
func narrowingTo(uids ...types.UID) func(Target) Target {
	narrowed := map[*Filter]*Filter{}
	return func(target Target) Target {
		f := ptr.Deref(target.Filter, Filter{})
		if f.UIDs != nil && (len(uids) > 0 || len(f.UIDs) == 0) {
			return target
		}
		if narrowed[target.Filter] == nil {
			f.UIDs, narrowed[target.Filter] = sets.New(uids...), &f
			if match := f.Match; match != nil { // the deletion itself may have changed what it goes by
				f.Match = func(object *metav1.PartialObjectMetadata) bool {
					return object.DeletionTimestamp != nil || match(object)
				}
			}
		}
		target.Filter = narrowed[target.Filter]
		return target
	}
}

// askedFor returns the target that a row has come of.
func (row Row) askedFor() Target { return ptr.Deref(row.Target, row.Object.Target()) }

// pinned returns a target for a row's very object, with what its own target said about that.
func (row Row) pinned() Target {
	asked, target := row.askedFor(), row.Object.Target()
	target.Source, target.FromManifest, target.KeepMarker, target.Filter = asked.Source, asked.FromManifest, asked.KeepMarker, asked.Filter
	return target
}

func (row Row) wasNotRead() bool { return row.Object.UID == "" && !row.Outcome.Succeeded() }

// standsForItsName reports whether a row is about whichever object has the name.
func (row Row) standsForItsName() bool {
	meansTheName := row.Outcome != OutcomeReplaced || row.askedFor().FromManifest
	cameBack := meansTheName && slices.ContainsFunc(row.Blockers, func(b Blocker) bool { return b.Reason == ReasonRecreated })
	return row.Object.UID == "" || cameBack
}

func (row Row) isKept() bool { return row.Outcome == OutcomeKept }
