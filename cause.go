package kubegone

import (
	"slices"

	"github.com/kubegone/kubegone/internal/text"
)

// Cause is a leaf blocker, stated once for all the objects that it holds. Its
// Object and Message are those of the first. Its commands cover them all, or its
// remedy's text says that they do not.
type Cause struct {
	Blocker
	// Affected are the rows' objects whose chains end here.
	Affected []Ref
}

// reasonsOfTheHeld are those whose leaf is about the object that is held, and not
// about something else that holds it.
var reasonsOfTheHeld = []Reason{ReasonFinalizerPending, ReasonCleanupFailing, ReasonVolumeReleased, ReasonGracePeriod, ReasonKubeletFailing, ReasonNotRequested, ReasonUnknown}

// causeKey is equal for leaves that are one cause.
type causeKey struct {
	reason             Reason
	object             Ref
	finalizer, message string
}

// causeKeyOf makes leaves one cause when they say the same of the same object, or
// the same of each object that they hold, as one error does for all the instances
// of a kind.
func causeKeyOf(leaf Blocker, held Ref) causeKey {
	switch {
	case leaf.Reason == ReasonControlPlanePending && leaf.Outlook == OutlookProgressing:
		return causeKey{reason: leaf.Reason}
	case leaf.Reason == ReasonControllerNotReady:
		return causeKey{reason: leaf.Reason, object: leaf.Object}
	case leaf.Object == held, slices.Contains(reasonsOfTheHeld, leaf.Reason):
		kind := Ref{Group: leaf.Object.Group, Kind: leaf.Object.Kind}
		return causeKey{leaf.Reason, kind, leaf.Finalizer, text.WithoutIDs(text.Gist(leaf.Message, leaf.Object.Name, leaf.Object.Namespace))}
	}
	return causeKey{reason: leaf.Reason, object: leaf.Object, message: text.Gist(leaf.Message, held.Name)}
}

// rootCauses gathers the leaves under rows.
func rootCauses(rows []Row) []Cause {
	var causes []Cause
	var remedies []*remedySet
	index := map[causeKey]int{}
	// A leaf about a row's own object is one cause, in that row and in those that wait for it.
	hasOwnLeaf := map[Ref]bool{}
	for _, row := range rows {
		isLeaf := slices.ContainsFunc(row.Blockers, func(b Blocker) bool { return b.Object == row.Object && len(b.Causes) == 0 })
		hasOwnLeaf[row.Object] = hasOwnLeaf[row.Object] || isLeaf
	}
	// Capped is the nearest link above that has left out some of its causes, or nil.
	var walk func(affected, held Ref, blockers []Blocker, capped *Blocker)
	walk = func(affected, held Ref, blockers []Blocker, capped *Blocker) {
		for n, b := range blockers {
			switch {
			case b.Omitted > 0 && len(b.Causes) > 0:
				walk(affected, b.Object, b.Causes, &blockers[n])
				continue
			case len(b.Causes) > 0:
				walk(affected, b.Object, b.Causes, capped)
				continue
			}
			key := causeKeyOf(b, held)
			if hasOwnLeaf[b.Object] {
				key = causeKeyOf(b, b.Object)
			}
			i, known := index[key]
			if !known {
				i, index[key] = len(causes), len(causes)
				causes, remedies = append(causes, Cause{Blocker: b}), append(remedies, &remedySet{})
			}
			remedies[i].add(b.Remedy, capped)
			listed := causes[i].Affected
			if len(listed) == 0 || listed[len(listed)-1] != affected {
				causes[i].Affected = append(causes[i].Affected, affected)
			}
		}
	}
	for _, row := range rows {
		walk(row.Object, row.Object, row.Blockers, nil)
	}
	for i := range causes {
		causes[i].Remedy = remedies[i].forAll()
	}
	return causes
}
