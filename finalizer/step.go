package finalizer

import (
	"slices"
	"time"

	"github.com/kubegone/kubegone/internal/wellknown"
)

// Step tells a reconciler how to go on.
type Step struct {
	// Stop says to return without doing the reconciler's usual work, since the
	// object is being deleted, is gone, or does not have the finalizer. It is
	// always set beside an error.
	Stop bool
	// RequeueAfter is when to call again. It is positive whenever the finalizer
	// has yet to be added or its cleanup has yet to end.
	RequeueAfter time.Duration

	// State says why the cleanup is unfinished. It is empty if it has not begun
	// or has succeeded.
	State State
	// Message is what the object's record says, as is State. It changes seldom enough
	// to be copied into a status, as [Step.Condition] does. After a cleanup that has
	// succeeded, it is empty unless children were kept.
	Message string
	// Changed says that this step is the first with its State and Message, so that
	// an Event about them is recorded once, across restarts too.
	Changed bool
	// Overdue says that the cleanup is unfinished and its Limit has passed.
	Overdue bool
	// Err is this attempt's failure, for the log, with the stack of a panic. It is
	// nil for a cleanup that is only waiting. Do not return it to
	// controller-runtime, which would then ignore RequeueAfter.
	Err error
	// NotFound holds each Kubernetes not-found that ended a task in this attempt,
	// with the task's name. Such a task counts as done, although what was missing
	// may have been its credentials and not what it cleans up. Log it, or set
	// [Cleanup.RequireGone], with which it is always nil.
	NotFound error

	children *children // a pointer, so that steps stay comparable
}

// State says why a cleanup is unfinished. Later releases may add states.
type State string

const (
	// StateWaiting is a task that returned [ErrNotYet].
	StateWaiting = State(wellknown.CleanupWaiting)
	// StateFailed is an error that may pass, or an attempt that ran out of time.
	StateFailed = State(wellknown.CleanupFailed)
	// StateNamespaceTerminating is a task that tried to create something in a
	// namespace that is being deleted, which will never work.
	StateNamespaceTerminating = State(wellknown.CleanupCannotWrite)
	// StatePermanent is a task that returned a [Permanent] error.
	StatePermanent = State(wellknown.CleanupPermanent)
	// StatePanicked is a task that panicked.
	StatePanicked = State(wellknown.CleanupPanicked)
	// StateAbandoned is a cleanup whose finalizer was let go at its Limit.
	StateAbandoned = State(wellknown.CleanupAbandoned)
)

func (s State) graverThan(other State) bool {
	ascending := []State{StateWaiting, StateFailed, StateNamespaceTerminating, StatePermanent, StatePanicked, StateAbandoned}
	return slices.Index(ascending, s) > slices.Index(ascending, other)
}
