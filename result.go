package kubegone

import (
	"time"

	"github.com/kubegone/kubegone/internal/lists"
)

// SchemaVersion is the version of a [Result]'s JSON form.
const SchemaVersion = 1

// Result is what a call found and did. It is never nil, beside an error too,
// and its JSON form is the command's report.
type Result struct {
	SchemaVersion int    `json:"schemaVersion"`
	Status        Status `json:"status"`
	// DryRun says that nothing was meant to change.
	DryRun bool `json:"dryRun"`
	// Error is the text of the call's error, if it had one.
	Error    string    `json:"error"`
	Objects  []Row     `json:"objects"`
	Findings []Finding `json:"findings"`
	Unseen   []Unseen  `json:"unseen"`
	// Stages is the order of deletion, for calls that plan one.
	Stages []Stage `json:"stages"`
	// PlanFor identifies the server and the targets of a dry run, so that its plan is not
	// taken for that of another deletion.
	PlanFor string `json:"planFor,omitempty"`
	// Targets are those that the call was given, and one for each match and dependent that it
	// found, which leads to what that object leaves. They are for [Result.Remaining].
	Targets []Target `json:"-"`
}

// Done reports whether the call succeeded and left nothing to wait for.
func (r *Result) Done() bool {
	return r.Status == StatusDone && lists.All(r.Objects, func(row Row) bool { return row.Outcome.Succeeded() })
}

// RootCauses returns the leaves of every row's chain, each cause once.
func (r *Result) RootCauses() []Cause { return rootCauses(r.Objects) }

// Status sums up a call. Later releases may add statuses.
type Status string

// The statuses. Each one but Done and Pending goes with an error, except that a request
// which has to be made again for what it held back is StillPresent without one.
const (
	StatusDone         Status = "Done"
	StatusPending      Status = "Pending"      // deletion is under way and was not waited for
	StatusInvalid      Status = "Invalid"      // ErrInvalidInput
	StatusRefused      Status = "Refused"      // *RefusedError
	StatusStillPresent Status = "StillPresent" // *StillPresentError
	StatusUnverified   Status = "Unverified"   // *UnverifiedError
	StatusJobFailed    Status = "JobFailed"    // *JobFailedError
	StatusFailed       Status = "Failed"       // any other error
)

// Row is the fate of one object.
type Row struct {
	Object Ref  `json:"object"`
	Role   Role `json:"role"`
	// Parent is the target that contains or owns the object. It is zero for a target.
	Parent  Ref     `json:"parent,omitzero"`
	Outcome Outcome `json:"outcome"`
	// DeleteSent says that this call sent a DELETE that the server accepted, or
	// may have.
	DeleteSent bool `json:"deleteSent"`
	// Stage is the number of the object's stage, from 1, or 0 if this call has
	// nothing to send for it. A planned Job runs before its stage, or first of all if it has none.
	Stage int `json:"stage,omitzero"`
	// After names the link that decides when the object gets its DELETE, as in
	// "widget/main, whose finalizer it removes". Its wording is not API.
	After string `json:"after,omitempty"`
	// Elapsed is how long the call had run when the object's outcome became a success.
	Elapsed time.Duration `json:"-"`
	// Blockers say why the outcome is no success.
	Blockers []Blocker `json:"blockers"`
	// Err is the last error that the server or the network gave for this object.
	// Its text is in Blockers.
	Err error `json:"-"`
	// Target is the one that asked for the object, if any did.
	Target *Target `json:"-"`
}

// Role says how an object came to be part of a call.
type Role string

const (
	// RoleTarget was asked for.
	RoleTarget Role = "Target"
	// RoleContent is inside a namespace, or an instance of a CRD, that was asked for.
	RoleContent Role = "Content"
	// RoleDependent is owned, or pruned, by an object that is going.
	RoleDependent Role = "Dependent"
	// RoleJob is a Job that had to finish, or an object that came with it.
	RoleJob Role = "Job"
)

// Outcome is what became of an object. Later releases may add outcomes.
type Outcome string

// The outcomes that are a success.
const (
	// OutcomeDeleted was there and is gone.
	OutcomeDeleted Outcome = "Deleted"
	// OutcomeAbsent was not there.
	OutcomeAbsent Outcome = "Absent"
	// OutcomeKept was left alone: it has a keep marker, a filter left it out, or it
	// belongs to an owner or a Helm release that stays.
	OutcomeKept Outcome = "Kept"
	// OutcomeReplaced is gone, and a new object, which was left alone, has its
	// name. A strict call fails on it.
	OutcomeReplaced Outcome = "Replaced"
	// OutcomeReleased has lost the finalizers that were named, or its contents
	// have, and is still there for another reason.
	OutcomeReleased Outcome = "Released"
	// OutcomeCompleted is a Job that finished.
	OutcomeCompleted Outcome = "Completed"
)

// The other outcomes.
const (
	// OutcomePlanned would be deleted, but for a dry run or a preflight.
	OutcomePlanned Outcome = "Planned"
	// OutcomeRequested is being deleted and was not waited for.
	OutcomeRequested Outcome = "Requested"
	// OutcomeStillPresent was seen to remain.
	OutcomeStillPresent Outcome = "StillPresent"
	// OutcomeHeldBack was not deleted, since something that may need it remains.
	// It takes another run.
	OutcomeHeldBack Outcome = "HeldBack"
	// OutcomeRefused was not deleted, since preflight or the server said no.
	OutcomeRefused Outcome = "Refused"
	// OutcomeUnverified could not be read, so it may or may not exist.
	OutcomeUnverified Outcome = "Unverified"
	// OutcomeFailed is a Job that failed, cannot start or did not finish in time.
	OutcomeFailed Outcome = "Failed"
)

// Succeeded reports whether nothing is left to do for the object.
func (o Outcome) Succeeded() bool {
	switch o {
	case OutcomeDeleted, OutcomeAbsent, OutcomeKept, OutcomeReplaced, OutcomeReleased, OutcomeCompleted:
		return true
	default:
		return false
	}
}

// Stage is one level of the order. An object waits for those of earlier stages that
// it is linked to, and for no others. The rows that carry its number are its objects.
type Stage struct {
	Number int `json:"number"`
	// Why says what puts these objects here. It is not API.
	Why string `json:"why"`
}
