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
