package diagnose

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// idle explains an object that is not terminating: either a controller is due
// to delete it, or nobody has asked.
func (e *Explainer) idle(ctx context.Context, s subject) []kubegone.Blocker {
	if !e.deep(s.Object) {
		return Bare(s.Object, e.now)
	}
	if s.Namespace != "" {
		namespace, err := e.view.Metadata(ctx, apiclient.Namespaces, "", s.Namespace)
		switch {
		case cache.Absent(err):
			return []kubegone.Blocker{namespaceMissing(s.Namespace)}
		case err == nil && namespace.Terminating():
			// A refusal comes first: older Kubernetes does not wait for the pods.
			due := e.due(ctx, s.Object, "the namespace controller")
			if pods := e.podsFirst(ctx, s); pods != nil && due[0].Reason == kubegone.ReasonControlPlanePending {
				return []kubegone.Blocker{*pods}
			}
			if due[0].Reason == kubegone.ReasonControlPlanePending {
				due[0].Remedy = remedy.Wait(due[0].Remedy.Text, refs.Of(namespace))
			}
			return due
		}
	}
	if blockers := e.awaitingOwners(ctx, s); blockers != nil {
		return blockers
	}
	if s.Resource.Custom() {
		if crd, err := e.view.Metadata(ctx, apiclient.CRDs, "", s.Resource.String()); err == nil && crd.Terminating() {
			return []kubegone.Blocker{controlPlanePending(s.Object, "has yet to be deleted along with its CRD")}
		}
	}
	return e.notRequested(ctx, s)
}

// awaitingOwners explains a dependent whose owners are all going or gone. It
// returns nil for any other object.
func (e *Explainer) awaitingOwners(ctx context.Context, s subject) []kubegone.Blocker {
	var holding []*apiclient.Object
	for _, reference := range s.OwnerReferences {
		owner, err := e.view.Owner(ctx, s.Object, reference)
		if err == nil {
			owner = e.live.Latest(owner)
		}
		switch {
		case err != nil && !cache.Absent(err):
			return nil
		case owner == nil, owner.Terminating() && slices.Contains(owner.Finalizers, wellknown.ForegroundFinalizer):
		case slices.Contains(owner.Finalizers, wellknown.OrphanFinalizer), slices.Contains(s.trail, owner.ID) && !owner.Terminating():
			return nil
		case !owner.Terminating() && e.explain(ctx, owner, s.trail)[0].Reason == kubegone.ReasonNotRequested:
			return nil
		default:
			holding = append(holding, owner)
		}
	}
	switch {
	case len(s.OwnerReferences) == 0:
		return nil
	case len(holding) == 0:
		return e.due(ctx, s.Object, "the garbage collector")
	}
	b := kubegone.Blocker{Reason: kubegone.ReasonOwnerRemaining, Object: refs.Of(s.Object), Message: "is not deleted until its owner is gone"}
	return []kubegone.Blocker{e.heldBy(ctx, b, holding, s.trail)}
}

// due explains an object that one of Kubernetes' controllers ought to delete.
func (e *Explainer) due(ctx context.Context, object *apiclient.Object, controller string) []kubegone.Blocker {
	if refusal := e.DeletionRefused(ctx, object); refusal != nil {
		return refusal
	}
	return []kubegone.Blocker{controlPlanePending(object, "has yet to be deleted by "+controller)}
}

func controlPlanePending(object *apiclient.Object, message string) kubegone.Blocker {
	return kubegone.Blocker{
		Reason: kubegone.ReasonControlPlanePending, Object: refs.Of(object), Message: message, Outlook: kubegone.OutlookProgressing,
		Remedy: remedy.Wait("Wait: this takes seconds, or up to a minute for a kind that is new. If it takes longer, check that kube-controller-manager is healthy.", refs.Of(object)),
	}
}

func (e *Explainer) notRequested(ctx context.Context, s subject) []kubegone.Blocker {
	ref := refs.Of(s.Object)
	b := kubegone.Blocker{
		Reason: kubegone.ReasonNotRequested, Object: ref, Message: "has not been deleted",
		// A caller may be waiting for somebody else's delete to arrive.
		Outlook: kubegone.OutlookUnknown,
		Remedy:  remedy.Delete("Delete it, if it is meant to go.", ref, "It is gone for good, with all that it owns or contains."),
	}
	blockers := []kubegone.Blocker{b}
	// The rest is for the object that was asked about, and not for an owner that
	// was merely consulted.
	if len(s.trail) > 1 {
		return blockers
	}
	if refusal := e.view.DryRun(ctx, cache.Deletion(), s.Object); refusal.Err != nil {
		refused := e.Refused(ctx, ref, s.Resource, refusal.Err, "its deletion")
		refused.Inferred = refusal.Borrowed
		blockers[0] = because(b, refused)
	} else if refusal.Unanswered {
		blockers[0] = because(b, e.hanging(ctx, cache.Deletion(), s.Object, "its deletion")...)
	}
	if inside, ok := e.stuckInside(ctx, s); ok {
		blockers = append(blockers, inside)
	}
	return blockers
}
