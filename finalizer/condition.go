package finalizer

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
)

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
	}
	if s.Overdue && condition.Status == metav1.ConditionTrue {
		condition.Message = "overdue: " + condition.Message
	}
	return condition
}

// Blockers returns what holds the children that the unfinished task awaits, as its
// calls of delete.Request found them. A child that is only held back for another has
// none here.
func (s Step) Blockers() []kubegone.Blocker {
	if s.children == nil {
		return nil
	}
	return s.children.blockers
}

// Kept returns the children that the tasks left in place for their keep markers. They
// do not hold the finalizer, so they outlive the object. Message names them too.
func (s Step) Kept() []kubegone.Ref {
	if s.children == nil {
		return nil
	}
	return s.children.kept
}
