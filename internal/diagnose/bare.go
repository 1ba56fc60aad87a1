package diagnose

import (
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Bare returns what an object's metadata alone says about why it is present.
// It is the answer when there is no time, or no wish, to read more.
func Bare(object *apiclient.Object, now time.Time) []kubegone.Blocker {
	ref := refs.Of(object)
	lookFurther := remedy.Why("Ask for the full explanation.", ref)
	var blockers []kubegone.Blocker
	if object.Terminating() {
		if object.Is(apiclient.Pods) && object.Grace() > 0 && object.DeletionTimestamp.After(now) {
			blockers = append(blockers, gracePeriod(object, now))
		}
		for _, finalizer := range object.Finalizers {
			b := waitsFor(object, finalizer, now)
			b.Remedy = lookFurther
			blockers = append(blockers, b)
		}
	}
	if len(blockers) > 0 {
		return blockers
	}
	return []kubegone.Blocker{{
		Reason: kubegone.ReasonUnknown, Object: ref, Message: "is still there, and the cause has not been looked into",
		Outlook: kubegone.OutlookUnknown, Remedy: lookFurther,
	}}
}

// waitsFor is the first link for any finalizer.
func waitsFor(object *apiclient.Object, finalizer string, now time.Time) kubegone.Blocker {
	message := "waits for finalizer " + finalizer
	manager := controller.HintOf(wellknown.Builtin(), object, finalizer).Manager
	if manager != "" {
		message += ", added by " + manager
	}
	return kubegone.Blocker{
		Reason: kubegone.ReasonFinalizerPending, Object: refs.Of(object), Finalizer: finalizer,
		Message: message + ", pending for " + text.Duration(now.Sub(object.DeletedAt())), Outlook: kubegone.OutlookUnknown,
	}
}

func unknown(object *apiclient.Object, now time.Time) kubegone.Blocker {
	return kubegone.Blocker{
		Reason: kubegone.ReasonUnknown, Object: refs.Of(object), Outlook: kubegone.OutlookUnknown,
		Message: "has been terminating for " + text.Duration(now.Sub(object.DeletedAt())) + " with no finalizer, and the cause is unknown",
		Remedy:  remedy.Describe("Look at the object, and at the logs of the API server that serves it.", refs.Of(object)),
	}
}
