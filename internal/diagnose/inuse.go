package diagnose

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Guarded returns what a finalizer is there to protect, while there is any: the
// contents of a namespace or CRD, or the users of a claim or volume. An error
// means that there may be some.
func (e *Explainer) Guarded(ctx context.Context, object *apiclient.Object, finalizer string) ([]kubegone.Blocker, error) {
	switch {
	case finalizer == wellknown.NamespaceFinalizer && object.IsNamespace():
		return inside(object, kubegone.ReasonContentRemaining, e.view.ListAll(ctx, object.Name))
	case finalizer == wellknown.CRDCleanupFinalizer && object.Is(apiclient.CRDs):
		return inside(object, kubegone.ReasonInstancesRemaining, e.view.Instances(ctx, object))
	case finalizer == wellknown.PVCProtectionFinalizer:
		_, err := cache.List[corev1.Pod](ctx, e.view, apiclient.Pods, apiclient.Query{Namespace: object.Namespace})
		var users []kubegone.Blocker
		for _, user := range e.ClaimUsers(ctx, object) {
			users = append(users, user.Blocker)
		}
		return users, err
	case finalizer == wellknown.PVProtectionFinalizer:
		_, err := cache.Whole[corev1.PersistentVolume](ctx, e.view, object)
		if claim, bound := e.Bound(ctx, object); bound {
			return []kubegone.Blocker{claim.Blocker}, nil
		}
		return nil, err
	case finalizer == wellknown.SnapshotSourceFinalizer:
		return e.snapshots(ctx, object)
	case finalizer == wellknown.VACProtectionFinalizer:
		return e.classUsers(ctx, object)
	case finalizer == wellknown.ResourceClaimFinalizer:
		claim, err := cache.Whole[resourcev1.ResourceClaim](ctx, e.view, object)
		if err != nil || len(claim.Status.ReservedFor) == 0 {
			return nil, err
		}
		return []kubegone.Blocker{usedBy(refs.To(apiclient.Pods, object.Namespace, claim.Status.ReservedFor[0].Name), "has the claim reserved")}, nil
	}
	return nil, nil
}

// inUse is the rule for a finalizer that stays, and cannot be released, while its
// object has users.
func (e *Explainer) inUse(ctx context.Context, s subject, finalizer string) []kubegone.Blocker {
	var users []survivor
	if e.deep(s.Object) {
		guarded, _ := e.Guarded(ctx, s.Object, finalizer)
		for _, user := range guarded {
			users = append(users, survivor{user.Object, []kubegone.Blocker{user}})
		}
	}
	if len(users) == 0 {
		return e.pending(ctx, s, finalizer)
	}
	return []kubegone.Blocker{gather(waitsFor(s.Object, finalizer, e.now), users)}
}

func inside(container *apiclient.Object, reason kubegone.Reason, listing cache.Listing) ([]kubegone.Blocker, error) {
	if len(listing.Objects) == 0 && len(listing.ListErrors) > 0 {
		return nil, listing.ListErrors[0].Err
	}
	if len(listing.Objects) == 0 {
		return nil, nil
	}
	return []kubegone.Blocker{{
		Reason: reason, Object: refs.Of(container), Outlook: kubegone.OutlookNeedsAction,
		Message: "still holds " + CountByKind(listing.Objects) + ", which would stay in storage and come back with the next one of its name",
		Remedy:  remedy.Why("Find what holds the contents, and fix or release that; the container then goes by itself.", refs.Of(container)),
	}}, nil
}

func (e *Explainer) classUsers(ctx context.Context, class *apiclient.Object) ([]kubegone.Blocker, error) {
	claims, err := cache.List[corev1.PersistentVolumeClaim](ctx, e.view, apiclient.PVCs, apiclient.Query{})
	if err != nil {
		return nil, err
	}
	var users []kubegone.Blocker
	for _, claim := range claims {
		if ptr.Deref(claim.Spec.VolumeAttributesClassName, "") == class.Name || ptr.Deref(claim.Status.CurrentVolumeAttributesClassName, "") == class.Name {
			users = append(users, usedBy(refs.To(apiclient.PVCs, claim.Namespace, claim.Name), "uses the class"))
		}
	}
	volumes, err := cache.List[corev1.PersistentVolume](ctx, e.view, apiclient.PVs, apiclient.Query{})
	for _, volume := range volumes {
		if ptr.Deref(volume.Spec.VolumeAttributesClassName, "") == class.Name {
			users = append(users, usedBy(refs.To(apiclient.PVs, "", volume.Name), "uses the class"))
		}
	}
	return users, err
}

func usedBy(user kubegone.Ref, message string) kubegone.Blocker {
	return kubegone.Blocker{
		Reason: kubegone.ReasonVolumeInUse, Object: user, Message: message, Outlook: kubegone.OutlookNeedsAction,
		Remedy: remedy.Describe("End that use; the finalizer then goes by itself.", user),
	}
}
