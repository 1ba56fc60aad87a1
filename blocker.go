package kubegone

import (
	"strings"

	"github.com/kubegone/kubegone/internal/text"
)

// Blocker is one link in the chain of causes that keeps an object present. A
// blocker without Causes is a leaf: the thing that has to change.
type Blocker struct {
	Reason Reason `json:"reason"`
	// Object is what the blocker is about. It is zero when there is nothing to
	// point at, such as a controller that was not found.
	Object Ref `json:"object"`
	// Finalizer is the finalizer concerned, if any.
	Finalizer string `json:"finalizer"`
	// Controller is the workload that removes Finalizer. It is zero if none was
	// found, or if several fit equally well and the blocker is about none of them.
	Controller Ref `json:"controller,omitzero"`
	// Message continues a sentence that begins with Object, and has the
	// controller's own words where there are any. It is not API, and it may hold
	// any text: String is the form that is safe to print.
	Message string `json:"message"`
	// Remedy is set on every leaf.
	Remedy  Remedy  `json:"remedy"`
	Outlook Outlook `json:"outlook"`
	// Inferred marks a guess, or evidence that is older than the delete.
	Inferred bool `json:"inferred"`
	// Causes are acyclic and capped; Omitted counts those left out.
	Causes  []Blocker `json:"causes"`
	Omitted int       `json:"omitted"`
}

// String returns the blocker as one sentence that is safe to print.
func (b Blocker) String() string { return sentence(b.Object, b.Message) }

func sentence(subject Ref, predicate string) string {
	return strings.TrimSpace(subject.String() + " " + text.Printable(predicate))
}

// Outlook says whether waiting can help.
type Outlook string

const (
	// OutlookProgressing is expected to pass by itself.
	OutlookProgressing Outlook = "Progressing"
	// OutlookNeedsAction will not pass until somebody acts.
	OutlookNeedsAction Outlook = "NeedsAction"
	// OutlookUnknown may or may not pass.
	OutlookUnknown Outlook = "Unknown"
)

// Remedy is the safe thing to do about a cause.
type Remedy struct {
	Text string `json:"text"`
	// Command is one kubectl or kubegone command, quoted for a POSIX shell.
	Command string `json:"command"`
	// Risk is what running Command can cost.
	Risk string `json:"risk"`
	// LastResort is the forceful way out, where there is one.
	LastResort *Remedy `json:"lastResort,omitempty"`
}

// Cause is a leaf blocker, stated once for all the objects that it holds.
type Cause struct {
	Blocker
	// Affected are the rows' objects whose chains end here.
	Affected []Ref
}

// rootCauses gathers the leaves under rows. Leaves are one cause when they are
// about the same object, or say the same thing about each object that they
// hold, as one error does for all the instances of a kind.
func rootCauses(rows []Row) []Cause {
	type key struct {
		reason             Reason
		object             Ref
		finalizer, message string
	}
	var causes []Cause
	index := map[key]int{}
	var walk func(affected, parent Ref, blockers []Blocker)
	walk = func(affected, parent Ref, blockers []Blocker) {
		for _, b := range blockers {
			if len(b.Causes) > 0 {
				walk(affected, b.Object, b.Causes)
				continue
			}
			k := key{b.Reason, b.Object, b.Finalizer, text.Timeless(b.Message)}
			if b.Object == parent || b.Reason == ReasonFinalizerPending {
				k.object = Ref{Group: b.Object.Group, Kind: b.Object.Kind}
			}
			i, known := index[k]
			if !known {
				i, index[k] = len(causes), len(causes)
				causes = append(causes, Cause{Blocker: b})
			}
			if held := causes[i].Affected; len(held) == 0 || held[len(held)-1] != affected {
				causes[i].Affected = append(causes[i].Affected, affected)
			}
		}
	}
	for _, row := range rows {
		walk(row.Object, row.Object, row.Blockers)
	}
	return causes
}
