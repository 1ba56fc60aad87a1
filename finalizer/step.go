package finalizer

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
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
	// Err is for the log: this attempt's failure, with the stack of a panic, or the
	// need that a live object lacks. It is nil for a cleanup that is only waiting. Do
	// not return it to controller-runtime, which would then ignore RequeueAfter.
	Err error

	children *children // a pointer, so that steps stay comparable
}

// Condition returns the step as a status condition of object, of type "Finalizing".
// It is True while the cleanup is unfinished, with State as its reason. It is False
// if the finalizer has nothing to do or was let go, and Unknown if the cleanup is yet
// to be attempted. It has no meaning beside [kubegone.ErrInvalidInput].
func (s Step) Condition(object metav1.Object) metav1.Condition {
	condition := metav1.Condition{
		Type: "Finalizing", Status: metav1.ConditionFalse, Reason: cmp.Or(string(s.State), "NothingPending"), Message: s.Message,
		ObservedGeneration: object.GetGeneration(), LastTransitionTime: metav1.Now(),
	}
	switch {
	case s.RequeueAfter == 0:
	case s.State == "":
		condition.Status, condition.Reason = metav1.ConditionUnknown, "NotAttempted"
	default:
		condition.Status = metav1.ConditionTrue
		condition.LastTransitionTime = *cmp.Or(object.GetDeletionTimestamp(), &condition.LastTransitionTime)
		if s.Overdue {
			condition.Message = "overdue: " + condition.Message
		}
	}
	return condition
}

// Blockers returns what holds the children that the unfinished task awaits, as its
// calls of delete.Request found them. A child that is only held back for another has
// none here.
func (s Step) Blockers() (blockers []kubegone.Blocker) {
	for _, row := range ptr.Deref(s.children, nil) {
		if row.Outcome != kubegone.OutcomeHeldBack {
			blockers = append(blockers, row.Blockers...)
		}
	}
	return blockers
}

// Kept returns the children that the tasks left in place, as for their keep markers. They
// do not hold the finalizer, so they outlive the object. Message names them too.
func (s Step) Kept() []kubegone.Ref {
	return lists.Map(s.children.with(kubegone.OutcomeKept), func(row kubegone.Row) kubegone.Ref { return row.Object })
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
