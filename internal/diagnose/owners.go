package diagnose

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// childQuery is a kind in a namespace; a nil resource means every kind.
type childQuery struct {
	resource  *apiclient.Resource
	namespace string
}

// owned returns owner's direct dependents of one kind, or of all kinds given nil.
func (e *Explainer) owned(ctx context.Context, owner *apiclient.Object, resource *apiclient.Resource) []*apiclient.Object {
	index := e.children.Get(childQuery{resource, owner.Namespace}, func() map[apiclient.OwnerKey][]*apiclient.Object {
		var objects []*apiclient.Object
		if resource == nil {
			objects = e.view.PossibleDependents(ctx, owner.Namespace)
		} else {
			objects, _ = e.view.ListMetadata(ctx, resource, apiclient.Query{Namespace: owner.Namespace})
		}
		return apiclient.ByOwner(e.present(objects))
	})
	return slices.Clone(index[owner.AsOwner()])
}

// dependents looks among an owner's usual children first, and everywhere if
// none of them matters.
func (e *Explainer) dependents(ctx context.Context, owner *apiclient.Object, matters func(*apiclient.Object) bool) []*apiclient.Object {
	if !e.deep(owner) {
		return nil
	}
	var found []*apiclient.Object
	for _, resource := range cache.ChildKinds(owner.Resource.GroupKind()) {
		found = append(found, lists.Where(e.owned(ctx, owner, resource), matters)...)
	}
	if len(found) == 0 {
		found = lists.Where(e.owned(ctx, owner, nil), matters)
	}
	return found
}

// foreground is the rule for an owner that waits for its blocking dependents.
func (e *Explainer) foreground(ctx context.Context, s subject, finalizer string) []kubegone.Blocker {
	blocking := e.dependents(ctx, s.Object, func(object *apiclient.Object) bool {
		return slices.ContainsFunc(object.OwnerReferences, func(r metav1.OwnerReference) bool {
			return r.UID == s.UID && r.BlockOwnerDeletion != nil && *r.BlockOwnerDeletion
		})
	})
	if len(blocking) == 0 {
		return e.pending(ctx, s, finalizer)
	}
	b := kubegone.Blocker{
		Reason: kubegone.ReasonDependentsRemaining, Object: refs.Of(s.Object), Finalizer: finalizer,
		Message: "waits for its dependents to go first: " + CountByKind(blocking),
	}
	// A child may be created just as its owner is deleted. One that is a second
	// younger than that was made by a controller that had time to know.
	rebuilt := func(child *apiclient.Object) bool {
		return child.CreationTimestamp.After(s.DeletedAt().Add(time.Second))
	}
	// A rebuilt child has a chain worth telling only if something holds it too.
	fleeting := func(child *apiclient.Object) bool {
		return rebuilt(child) && len(controller.Foreign(e.view.Catalog(), child)) == 0 && !child.Terminating()
	}
	b = e.heldBy(ctx, b, lists.Without(blocking, fleeting), s.trail)
	if i := slices.IndexFunc(blocking, rebuilt); i >= 0 {
		b = because(b, append([]kubegone.Blocker{rebuiltChild(s.Object, blocking[i])}, b.Causes...)...)
	}
	return []kubegone.Blocker{b}
}

func rebuiltChild(owner, child *apiclient.Object) kubegone.Blocker {
	message := "was created after its owner was deleted"
	if creator := controller.Creator(child); creator != "" {
		message += ", by " + creator
	}
	return kubegone.Blocker{
		Reason: kubegone.ReasonRecreated, Object: refs.Of(child), Outlook: kubegone.OutlookNeedsAction, Inferred: true,
		Message: message + "; a foreground deletion never ends while its children are rebuilt",
		Remedy: remedy.On("Switch the owner to background deletion, so that it goes first and its controller stops rebuilding.", "The owner goes before its dependents, which follow shortly.",
			"kubectl delete", refs.Of(owner), "--cascade=background", "--wait=false"),
	}
}

// orphan is the rule for an owner that waits to be struck from its dependents.
func (e *Explainer) orphan(ctx context.Context, s subject, finalizer string) []kubegone.Blocker {
	dependents := e.dependents(ctx, s.Object, func(*apiclient.Object) bool { return true })
	if len(dependents) == 0 {
		return e.pending(ctx, s, finalizer)
	}
	b := controlPlanePending(s.Object, "waits for the garbage collector to remove it as the owner of "+CountByKind(dependents)+
		", pending for "+text.Duration(e.age(s.Object)))
	b.Reason, b.Finalizer = kubegone.ReasonDependentsRemaining, finalizer
	var refused []survivor
	for _, dependent := range dependents {
		if refusal := e.refusal(ctx, cache.Disowning(s.UID), dependent, update+" that removes the owner reference"); refusal != nil {
			refused = append(refused, survivor{refs.Of(dependent), refusal})
		}
	}
	if len(refused) == 0 {
		b = e.awaitsControllerManager(ctx, b, s.Object, s.DeletedAt())
	}
	return []kubegone.Blocker{gather(b, refused)}
}

func cycle(object *apiclient.Object) kubegone.Blocker {
	return kubegone.Blocker{
		Reason: kubegone.ReasonDependentsRemaining, Object: refs.Of(object), Outlook: kubegone.OutlookUnknown,
		Message: "closes a cycle of objects that wait for each other",
		Remedy: remedy.On("The garbage collector usually breaks such a cycle. If it does not, switch one of them to background deletion.", "It goes before its dependents.",
			"kubectl delete", refs.Of(object), "--cascade=background", "--wait=false"),
	}
}
