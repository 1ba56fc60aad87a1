package diagnose

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file explains work that kube-controller-manager has yet to do.

const (
	controllerManager = "kube-controller-manager"
	// namespaceDelay is how long the namespace controller may take. It starts 5s after a change.
	namespaceDelay = 9 * time.Second
	// discoveryDelay is how long the garbage collector may take for a kind that is new to it.
	discoveryDelay = 40 * time.Second
)

// awaitsControllerManager completes b, which is about an object that only waits for
// kube-controller-manager, and has since a time that may be unknown.
func (e *Explainer) awaitsControllerManager(ctx context.Context, b kubegone.Blocker, object *apiclient.Object, since time.Time) kubegone.Blocker {
	if missing := e.controllerManagerMissing(ctx); missing != nil {
		return because(b, missing...)
	}
	allowed, waited := reactionTime, e.live.Idle()
	custom := func(owner metav1.OwnerReference) bool { return !apiclient.BuiltinGroup(refs.OwnerKind(owner).Group) }
	switch {
	case object.IsNamespace():
		allowed = namespaceDelay
	case object.Resource.Custom(), slices.ContainsFunc(object.OwnerReferences, custom):
		allowed = discoveryDelay
	}
	// What a waiting call has seen go since then may be what the object waited for.
	if !since.IsZero() {
		waited = min(e.now.Sub(since), cmp.Or(waited, e.now.Sub(since)))
	}
	b.Outlook, b.Remedy = kubegone.OutlookProgressing, remedy.Wait("Wait. If it stays longer than "+text.Duration(allowed)+", check that "+controllerManager+" runs.", b.Object)
	if waited >= allowed {
		b.Message += "; nothing was seen to hold it, and " + controllerManager + " has not acted for " + text.Duration(waited) + ", so it may have stopped"
		b.Outlook, b.Inferred, b.Remedy = kubegone.OutlookUnknown, true, checkControllerManager("Check that "+controllerManager+" runs, and read its log.")
	}
	return b
}

// controllerManagerMissing explains a controller manager that has stopped renewing its
// Lease, or that has left neither a Lease nor the ConfigMap that it publishes at its start.
func (e *Explainer) controllerManagerMissing(ctx context.Context) []kubegone.Blocker {
	if e.view.MayList(ctx, apiclient.Leases, metav1.NamespaceSystem) != nil {
		return nil
	}
	leases, err := e.finder.Leases(ctx, apiclient.ByName(metav1.NamespaceSystem, controllerManager))
	b := kubegone.Blocker{
		Reason: kubegone.ReasonControllerMissing, Outlook: kubegone.OutlookNeedsAction,
		Remedy: checkControllerManager("Start " + controllerManager + ". In a test on a control plane without one, clean up with package kubegonetest."),
	}
	switch {
	case err != nil:
		return nil
	case len(leases) > 0 && !leases[0].Live:
		b.Inferred = true // it may have been started again without leader election
		b.Message = controllerManager + " seems to have stopped, since its Lease was last renewed " + text.Duration(e.now.Sub(leases[0].Renewed)) + " ago"
	case len(leases) == 0 && e.lacksRootCA(ctx):
		b.Message = controllerManager + " has never run in this cluster, so nothing empties namespaces, collects dependents or frees claims"
	default:
		return nil
	}
	return []kubegone.Blocker{b}
}

func (e *Explainer) lacksRootCA(ctx context.Context) bool {
	if e.view.MayList(ctx, apiclient.ConfigMaps, metav1.NamespaceSystem) != nil {
		return false
	}
	found, err := e.view.ListMetadata(ctx, apiclient.ConfigMaps, apiclient.ByName(metav1.NamespaceSystem, "kube-root-ca.crt"))
	return err == nil && len(found) == 0
}

func checkControllerManager(advice string) kubegone.Remedy {
	return remedy.Look(advice, "kubectl", "get", "leases,pods", "-n", metav1.NamespaceSystem)
}

// awaitsNamespaceController explains a terminating namespace in which nothing holds its controller up.
func (e *Explainer) awaitsNamespaceController(ctx context.Context, namespace *apiclient.Object) kubegone.Blocker {
	b := controlPlanePending(namespace, "waits for the namespace controller")
	b.Finalizer = wellknown.NamespaceFinalizer
	// Its conditions show that the controller has been at work on the namespace.
	var acted time.Time
	if whole, err := cache.Whole[corev1.Namespace](ctx, e.view, namespace); err == nil && len(whole.Status.Conditions) > 0 {
		acted = slices.MaxFunc(lists.Map(whole.Status.Conditions, func(c corev1.NamespaceCondition) time.Time { return c.LastTransitionTime.Time }), time.Time.Compare)
	}
	if acted.IsZero() {
		return e.awaitsControllerManager(ctx, b, namespace, namespace.DeletedAt())
	}
	if nudgedAt(namespace).After(acted) {
		return e.awaitsControllerManager(ctx, b, namespace, nudgedAt(namespace))
	}
	b = e.awaitsControllerManager(ctx, b, namespace, acted)
	if b.Outlook == kubegone.OutlookUnknown {
		b.Message = "waits for the namespace controller of " + controllerManager + ", which has not acted for " + text.Duration(e.now.Sub(acted)) +
			"; after it has seen a pod, it sleeps for half that pod's grace period"
		b.Remedy = remedy.Nudge("Wake it by changing the namespace.", b.Object, e.now)
	}
	return b
}

// nudgedAt returns when an object was last nudged, or the zero time.
func nudgedAt(object *apiclient.Object) time.Time {
	at, _ := time.Parse(time.RFC3339, object.Annotations[wellknown.NudgeAnnotation])
	return at
}

func controlPlanePending(object *apiclient.Object, message string) kubegone.Blocker {
	return kubegone.Blocker{Reason: kubegone.ReasonControlPlanePending, Object: refs.Of(object), Message: message}
}
