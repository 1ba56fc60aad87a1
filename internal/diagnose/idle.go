package diagnose

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// idle explains an object that is not terminating: either the graph says that it is to
// follow another, or nobody has asked.
func (e *Explainer) idle(ctx context.Context, s subject) []kubegone.Blocker {
	if !e.deep(s.Object) {
		return Bare(s.Object, e.now)
	}
	g := inventory.Above(ctx, e.view, s.Object).With(e.live.Latest)
	containers := lists.Map(lists.Without(g.Parents(s.ID, graph.Contains), g.IsLive), g.Object)
	if i := slices.IndexFunc(containers, (*apiclient.Object).IsNamespace); i >= 0 {
		if g.IsGone(containers[i].ID) {
			return []kubegone.Blocker{namespaceMissing(s.Namespace)}
		}
		return e.inTerminatingNamespace(ctx, s, containers[i])
	}
	if blockers := e.awaitingOwners(ctx, s, g); blockers != nil {
		return blockers
	}
	if blockers := e.awaitingReclaim(ctx, s); blockers != nil {
		return blockers
	}
	if len(containers) > 0 {
		b := controlPlanePending(s.Object, "has yet to be deleted along with its CRD")
		b.Outlook, b.Remedy = kubegone.OutlookProgressing, remedy.Wait("Wait for the API server to delete it.", b.Object)
		return []kubegone.Blocker{b}
	}
	return e.notRequested(ctx, s)
}

func (e *Explainer) inTerminatingNamespace(ctx context.Context, s subject, namespace *apiclient.Object) []kubegone.Blocker {
	// A refusal comes first: older Kubernetes does not wait for the pods.
	if refusal := e.DeletionRefused(ctx, s.Object); refusal != nil {
		return refusal
	}
	if pods := e.podsFirst(ctx, s); pods != nil {
		return []kubegone.Blocker{*pods}
	}
	b, controller := controlPlanePending(s.Object, "has yet to be deleted by the namespace controller"), e.awaitsNamespaceController(ctx, namespace)
	if controller.Outlook == kubegone.OutlookProgressing {
		b.Outlook, b.Remedy = controller.Outlook, controller.Remedy
		return []kubegone.Blocker{b}
	}
	return []kubegone.Blocker{because(b, Leaf(controller))}
}

// awaitingOwners explains a dependent that is to go with its owners. It returns nil for any
// other object.
func (e *Explainer) awaitingOwners(ctx context.Context, s subject, g *graph.Graph) []kubegone.Blocker {
	if len(s.OwnerReferences) == 0 {
		return nil
	}
	owners := g.Parents(s.ID, graph.Owns)
	unresolved := slices.Concat(lists.Map(s.OwnerReferences, func(reference metav1.OwnerReference) []kubegone.Blocker {
		return e.unresolvedOwner(ctx, s.Object, reference)
	})...)
	onlyByOwners := g.Without(func(edge graph.Edge) bool { return edge.To == s.ID && edge.Type != graph.Owns })
	wouldGo := len(unresolved) > 0 && lists.All(owners, g.IsLeaving)
	if !onlyByOwners.IsLeaving(s.ID) && !wouldGo {
		return nil
	}
	var holding []*apiclient.Object
	var since time.Time
	for _, owner := range lists.Map(lists.Without(owners, g.IsGone), g.Object) {
		if owner.Terminating() && slices.Contains(owner.Finalizers, wellknown.ForegroundFinalizer) {
			since = owner.DeletedAt()
		} else {
			holding = append(holding, owner)
		}
	}
	switch {
	case len(holding) > 0:
		b := kubegone.Blocker{Reason: kubegone.ReasonOwnerRemaining, Object: refs.Of(s.Object), Message: "is not deleted until its owner is gone"}
		return []kubegone.Blocker{e.heldBy(ctx, b, holding, s.trail)}
	case len(unresolved) > 0:
		return unresolved
	}
	if refusal := e.DeletionRefused(ctx, s.Object); refusal != nil {
		return refusal
	}
	return []kubegone.Blocker{e.awaitsControllerManager(ctx, controlPlanePending(s.Object, "has yet to be deleted by the garbage collector"), s.Object, since)}
}

// unresolvedOwner explains a reference that the garbage collector cannot look up. It then
// never deletes the dependent.
func (e *Explainer) unresolvedOwner(ctx context.Context, object *apiclient.Object, reference metav1.OwnerReference) []kubegone.Blocker {
	named := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind)
	kinds, err := e.view.Kinds(ctx)
	if err != nil || kinds.Down(named.Group) != nil {
		return nil
	}
	if served := kinds.At(named); served != nil && served.Version == named.Version {
		return nil
	}
	return []kubegone.Blocker{{
		Reason: kubegone.ReasonKindNotServed, Object: refs.Of(object), Outlook: kubegone.OutlookNeedsAction,
		Message: "names its owner as a " + reference.Kind + " of " + reference.APIVersion + ", which is not served, so the garbage collector never deletes it",
		Remedy:  remedy.Delete("Delete it yourself.", refs.Of(object), goneForGood),
	}}
}

const goneForGood = "It is gone for good, with all that it owns or stands for."

func (e *Explainer) notRequested(ctx context.Context, s subject) []kubegone.Blocker {
	ref := refs.Of(s.Object)
	b := kubegone.Blocker{
		Reason: kubegone.ReasonNotRequested, Object: ref, Message: "has not been deleted",
		// A caller may be waiting for somebody else's delete to arrive.
		Outlook: kubegone.OutlookUnknown,
		Remedy:  remedy.Delete("Delete it, if it is meant to go.", ref, goneForGood),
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
