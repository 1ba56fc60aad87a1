package diagnose

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// namespace explains the finalizers in a terminating namespace's spec.
func (e *Explainer) namespace(ctx context.Context, s subject) []kubegone.Blocker {
	whole, err := cache.Whole[corev1.Namespace](ctx, e.view, s.Object)
	if err != nil {
		whole = &corev1.Namespace{Spec: corev1.NamespaceSpec{Finalizers: []corev1.FinalizerName{wellknown.NamespaceFinalizer}}}
	}
	var blockers []kubegone.Blocker
	for _, finalizer := range whole.Spec.Finalizers {
		switch name := string(finalizer); {
		case name == wellknown.NamespaceFinalizer:
			blockers = append(blockers, e.emptying(ctx, s, whole)...)
		case e.view.Catalog().Finalizer(s.Resource.GroupKind(), name).Name != "":
			blockers = append(blockers, e.misplaced(s.Object, name, "spec")) // its controller looks in the metadata
		default:
			b := e.pending(ctx, s, name)[0]
			b.Message += "; it is in spec.finalizers, where few controllers look"
			blockers = append(blockers, b)
		}
	}
	return blockers
}

// emptying explains why the namespace controller has not finished. It lists the
// real contents, since the namespace's conditions claim that all is gone while
// pods remain.
func (e *Explainer) emptying(ctx context.Context, s subject, whole *corev1.Namespace) []kubegone.Blocker {
	listing := e.view.ListAll(ctx, s.Name)
	var blockers []kubegone.Blocker
	if contents := e.present(listing.Objects); len(contents) > 0 {
		b := kubegone.Blocker{Reason: kubegone.ReasonContentRemaining, Object: refs.Of(s.Object), Finalizer: wellknown.NamespaceFinalizer, Message: "still holds " + CountByKind(contents)}
		blockers = append(blockers, e.heldBy(ctx, b, contents, s.trail))
	}
	blockers = append(blockers, e.APIBlockers(ctx, listing.ListErrors)...)
	// The controller's own report is all there is when nothing is to be seen, or
	// when what is seen should have gone long ago.
	seen := len(blockers) > 0
	overdue := e.age(s.Object) >= idleThreshold && lists.All(blockers, func(b kubegone.Blocker) bool { return Leaf(b).Reason == kubegone.ReasonControlPlanePending })
	if seen && !overdue {
		return blockers
	}
	allSeen := seen || len(listing.ListErrors) == 0
	for _, c := range whole.Status.Conditions {
		if c.Status != corev1.ConditionTrue {
			continue
		}
		reason := kubegone.ReasonContentRemaining
		if c.Type == corev1.NamespaceDeletionDiscoveryFailure {
			reason = kubegone.ReasonAPIUnavailable
		} else if allSeen && c.Type != corev1.NamespaceDeletionContentFailure {
			continue // we saw the contents for ourselves
		}
		blockers = append(blockers, kubegone.Blocker{
			Reason: reason, Object: refs.Of(s.Object), Finalizer: wellknown.NamespaceFinalizer, Outlook: kubegone.OutlookUnknown, Inferred: true,
			Message: "last reported: " + text.Clip(c.Message),
			Remedy:  remedy.Describe("The report can be out of date. Somebody who may list everything in the namespace gets a full answer from kubegone why.", refs.Of(s.Object)),
		})
	}
	if len(blockers) > 0 {
		return blockers
	}
	return []kubegone.Blocker{e.awaitsNamespaceController(ctx, s.Object)}
}

// podsFirst explains content that the namespace controller leaves alone until
// every pod is gone. It returns nil if no pod is in the way.
func (e *Explainer) podsFirst(ctx context.Context, s subject) *kubegone.Blocker {
	if s.Is(apiclient.Pods) {
		return nil
	}
	known, ok := e.podsLeft.Load(s.Namespace)
	if !ok {
		pods := e.present(e.view.ListKinds(ctx, s.Namespace, apiclient.Pods).Objects)
		if slices.ContainsFunc(pods, func(pod *apiclient.Object) bool { return slices.Contains(s.trail, pod.ID) }) {
			return nil
		}
		var link *kubegone.Blocker
		if len(pods) > 0 {
			link = ptr.To(e.heldBy(ctx, kubegone.Blocker{Reason: kubegone.ReasonContentRemaining}, pods, s.trail))
		}
		known, _ = e.podsLeft.LoadOrStore(s.Namespace, link)
	}
	link := known.(*kubegone.Blocker)
	if link == nil {
		return nil
	}
	b := *link
	b.Reason, b.Object, b.Message = kubegone.ReasonControlPlanePending, refs.Of(s.Object), "is not deleted until the namespace's pods are gone"
	return &b
}

// stranded reports whether object's namespace was forced away from under it.
func (e *Explainer) stranded(ctx context.Context, object *apiclient.Object) bool {
	if object.Namespace == "" || !e.deep(object) {
		return false
	}
	_, err := e.view.Metadata(ctx, apiclient.Namespaces, "", object.Namespace)
	return cache.Absent(err)
}

func namespaceMissing(name string) kubegone.Blocker {
	return kubegone.Blocker{
		Reason: kubegone.ReasonNamespaceMissing, Object: refs.To(apiclient.Namespaces, "", name), Outlook: kubegone.OutlookNeedsAction,
		Message: "no longer exists, so nothing cleans up the objects that were left in it, and no finalizer can be removed from them",
		Remedy: remedy.Run("Create the namespace again, let its objects finish, and then delete it properly.", "Everything that was left in it comes back, workloads included.",
			"kubectl", "create", "namespace", name),
	}
}

// instances is the rule for a terminating CRD.
func (e *Explainer) instances(ctx context.Context, s subject, finalizer string) []kubegone.Blocker {
	listing := e.view.Instances(ctx, s.Object)
	blockers := e.APIBlockers(ctx, listing.ListErrors)
	if instances := e.present(listing.Objects); len(instances) > 0 {
		b := kubegone.Blocker{Reason: kubegone.ReasonInstancesRemaining, Object: refs.Of(s.Object), Finalizer: finalizer, Message: "still has " + CountByKind(instances)}
		blockers = append(blockers, e.heldBy(ctx, b, instances, s.trail))
	}
	if len(blockers) == 0 {
		return e.pending(ctx, s, finalizer)
	}
	return blockers
}

// stuckInside explains the terminating contents of a namespace or CRD that has
// not been deleted itself, as an earlier run leaves it when it holds it back.
func (e *Explainer) stuckInside(ctx context.Context, s subject) (kubegone.Blocker, bool) {
	b := kubegone.Blocker{Reason: kubegone.ReasonContentRemaining, Object: refs.Of(s.Object)}
	var listing cache.Listing
	switch {
	case s.IsNamespace():
		listing = e.view.ListAll(ctx, s.Name)
	case s.Is(apiclient.CRDs):
		listing, b.Reason = e.view.Instances(ctx, s.Object), kubegone.ReasonInstancesRemaining
	}
	stuck := lists.Where(e.present(listing.Objects), (*apiclient.Object).Terminating)
	b.Message = "has " + CountByKind(stuck) + " being deleted"
	return e.heldBy(ctx, b, stuck, s.trail), len(stuck) > 0
}
