package diagnose

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file explains the finalizers that stay, and cannot be released, while their objects are in use.

// User is an object that uses another, with the blocker that says so.
type User struct {
	Object  *apiclient.Object
	Blocker kubegone.Blocker
}

// Users returns those of an object for which one of Kubernetes' own finalizers waits. An
// error means that there may be more.
func (e *Explainer) Users(ctx context.Context, object *apiclient.Object, finalizer string) (users []User, err error) {
	if isMisplaced(object, finalizer) {
		return nil, nil
	}
	switch finalizer {
	case wellknown.PVCProtectionFinalizer:
		users, err = e.claimUsers(ctx, object)
	case wellknown.PVProtectionFinalizer:
		users, err = e.boundClaim(ctx, object)
	case wellknown.SnapshotSourceFinalizer:
		users, err = e.snapshots(ctx, object)
	case wellknown.VACProtectionFinalizer:
		users, err = e.classUsers(ctx, object)
	case wellknown.ResourceClaimFinalizer:
		var claim *resourcev1.ResourceClaim
		if claim, err = cache.Whole[resourcev1.ResourceClaim](ctx, e.view, object); err == nil && len(claim.Status.ReservedFor) > 0 {
			pod := claim.Status.ReservedFor[0]
			users = append(users, usedBy(apiclient.Pods, metav1.ObjectMeta{Namespace: object.Namespace, Name: pod.Name, UID: pod.UID}, "has the claim reserved"))
		}
	}
	for i := range users {
		users[i].Object = e.live.Latest(users[i].Object)
	}
	return lists.Where(users, func(user User) bool { return user.Object != nil }), err
}

// Guarded returns what a finalizer is there to protect, while there is any: the
// contents of a namespace or CRD, the users of a claim or volume, or the cleanups
// that hold an object. An error means that there may be some.
func (e *Explainer) Guarded(ctx context.Context, object *apiclient.Object, finalizer string) ([]kubegone.Blocker, error) {
	var listing cache.Listing
	b := kubegone.Blocker{Reason: kubegone.ReasonContentRemaining, Object: refs.Of(object), Outlook: kubegone.OutlookNeedsAction}
	switch {
	case finalizer == wellknown.NamespaceFinalizer && object.IsNamespace():
		listing = e.view.ListAll(ctx, object.Name)
	case finalizer == wellknown.CRDCleanupFinalizer && object.Is(apiclient.CRDs):
		listing, b.Reason = e.view.Instances(ctx, object), kubegone.ReasonInstancesRemaining
	case strings.HasSuffix(finalizer, wellknown.InUseSuffix):
		return e.holders(ctx, object, finalizer)
	}
	switch {
	case len(listing.Objects) > 0:
		b.Message = "still holds " + CountByKind(listing.Objects) + ", which would stay in storage and come back with the next one of its name"
		b.Remedy = remedy.Why("Find what holds the contents, and fix or release that; the container then goes by itself.", b.Object)
		return []kubegone.Blocker{b}, nil
	case len(listing.ListErrors) > 0:
		return nil, listing.ListErrors[0].Err
	}
	users, err := e.Users(ctx, object, finalizer)
	return lists.Map(users, func(user User) kubegone.Blocker { return user.Blocker }), err
}

// holders returns one of the objects for whose cleanup package finalizer holds an object, while any has yet to end.
func (e *Explainer) holders(ctx context.Context, object *apiclient.Object, finalizer string) ([]kubegone.Blocker, error) {
	record, _ := wellknown.ReadCleanup(object.Annotations, finalizer)
	for _, name := range record.Awaits {
		holder, err := e.view.Named(ctx, schema.GroupKind{Group: name.Group, Kind: name.Kind}, name.Namespace, name.Name)
		switch {
		case cache.Absent(err):
		case err != nil:
			return nil, err
		case slices.Contains(holder.Finalizers, strings.TrimSuffix(finalizer, wellknown.InUseSuffix)):
			return []kubegone.Blocker{{
				Reason: kubegone.ReasonInUse, Object: refs.Of(holder), Message: "needs it for its cleanup", Outlook: kubegone.OutlookNeedsAction,
				Remedy: remedy.Why("Let that cleanup end, or release that object first.", refs.Of(holder)),
			}}, nil
		}
	}
	return nil, nil
}

// inUse is the rule for such a finalizer.
func (e *Explainer) inUse(ctx context.Context, s subject, finalizer string) []kubegone.Blocker {
	var users []User
	if e.deep(s.Object) {
		users, _ = e.Users(ctx, s.Object, finalizer)
	}
	if len(users) == 0 {
		return e.pending(ctx, s, finalizer)
	}
	return []kubegone.Blocker{gather(waitsFor(s.Object, finalizer, e.now), lists.Map(users, func(user User) survivor {
		// If the user is on its way out already, the question is what holds it in turn.
		if chain := e.explain(ctx, user.Object, s.trail); chain[0].Reason != kubegone.ReasonNotRequested {
			user.Blocker = because(user.Blocker, chain...)
		}
		return survivor{user.Blocker.Object, []kubegone.Blocker{user.Blocker}}
	}))}
}

func usedBy(resource *apiclient.Resource, metadata metav1.ObjectMeta, message string) User {
	object := apiclient.NewObject(resource, metadata)
	return User{object, kubegone.Blocker{
		Reason: kubegone.ReasonVolumeInUse, Object: refs.Of(object), Message: message, Outlook: kubegone.OutlookNeedsAction,
		Remedy: remedy.Describe("End that use; the finalizer then goes by itself.", refs.Of(object)),
	}}
}

// claimUsers returns every scheduled pod that names a claim, whether or not it has finished.
func (e *Explainer) claimUsers(ctx context.Context, claim *apiclient.Object) (users []User, err error) {
	pods, err := cache.List[corev1.Pod](ctx, e.view, apiclient.Pods, apiclient.Query{Namespace: claim.Namespace})
	for i := range pods {
		pod := &pods[i]
		if _, claims := links.Volumes(pod); pod.Spec.NodeName == "" || !slices.Contains(claims, claim.Name) {
			continue
		}
		user := usedBy(apiclient.Pods, pod.ObjectMeta, "uses the claim")
		b := &user.Blocker
		b.Remedy = remedy.Delete("Delete the pod.", b.Object, "Its containers are stopped.")
		if hasFinished(pod) {
			b.Message, b.Remedy.Risk = "has finished, but counts as using the claim until it is deleted", "Its logs go with it."
		} else if owner := metav1.GetControllerOf(pod); owner != nil {
			b.Remedy.Text = "Delete the pod, after you have stopped " + strings.ToLower(owner.Kind) + "/" + owner.Name + " from replacing it."
		}
		users = append(users, user)
	}
	return users, err
}

// boundClaim returns the claim that a volume is bound to.
func (e *Explainer) boundClaim(ctx context.Context, volume *apiclient.Object) ([]User, error) {
	whole, err := cache.Whole[corev1.PersistentVolume](ctx, e.view, volume)
	if err != nil || whole.Status.Phase != corev1.VolumeBound || whole.Spec.ClaimRef == nil {
		return nil, err
	}
	named := whole.Spec.ClaimRef
	metadata := metav1.ObjectMeta{Namespace: named.Namespace, Name: named.Name, UID: named.UID}
	claim, err := e.view.Metadata(ctx, apiclient.PVCs, named.Namespace, named.Name)
	if err == nil {
		metadata = claim.ObjectMeta
	}
	if cache.Absent(err) || metadata.UID != named.UID {
		return nil, nil
	}
	risk := "The volume is released, and its data stays."
	switch {
	case whole.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain:
	case volume.Terminating() && links.ReliesOnProvisioner(*whole):
		risk = "The volume goes without its disk, since it was deleted first. Note the disk, and set the reclaim policy to Retain beforehand."
	default:
		risk = "The volume's data is deleted for good."
	}
	user := usedBy(apiclient.PVCs, metadata, "is bound to the volume")
	user.Blocker.Reason, user.Blocker.Remedy = kubegone.ReasonVolumeBound, remedy.Delete("Delete the claim.", user.Blocker.Object, risk)
	return []User{user}, nil
}

func (e *Explainer) classUsers(ctx context.Context, class *apiclient.Object) (users []User, err error) {
	claims, claimsErr := cache.List[corev1.PersistentVolumeClaim](ctx, e.view, apiclient.PVCs, apiclient.Query{})
	for _, claim := range claims {
		if ptr.Deref(claim.Spec.VolumeAttributesClassName, "") == class.Name || ptr.Deref(claim.Status.CurrentVolumeAttributesClassName, "") == class.Name {
			users = append(users, usedBy(apiclient.PVCs, claim.ObjectMeta, "uses the class"))
		}
	}
	volumes, err := cache.List[corev1.PersistentVolume](ctx, e.view, apiclient.PVs, apiclient.Query{})
	for _, volume := range volumes {
		if ptr.Deref(volume.Spec.VolumeAttributesClassName, "") == class.Name {
			users = append(users, usedBy(apiclient.PVs, volume.ObjectMeta, "uses the class"))
		}
	}
	return users, cmp.Or(claimsErr, err)
}

// snapshots returns the unfinished snapshots of a claim.
func (e *Explainer) snapshots(ctx context.Context, claim *apiclient.Object) (users []User, err error) {
	resource, err := e.view.Find(ctx, schema.GroupKind{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"})
	if resource == nil {
		return nil, err
	}
	snapshots, err := cache.List[cache.Untyped](ctx, e.view, resource, apiclient.Query{Namespace: claim.Namespace})
	for _, snapshot := range snapshots {
		ready, _, _ := unstructured.NestedBool(snapshot.Fields, "status", "readyToUse")
		if ready || wellknown.Path("spec.source.persistentVolumeClaimName").First(snapshot.Fields) != claim.Name {
			continue
		}
		user := usedBy(resource, snapshot.ObjectMeta, "is a snapshot of the claim that is not ready")
		b := &user.Blocker
		b.Outlook, b.Remedy.Text = kubegone.OutlookProgressing, "Let the snapshot finish, or delete it if it is not wanted."
		if failure := wellknown.Path("status.error.message").First(snapshot.Fields); failure != "" {
			b.Message, b.Outlook = join(b.Message, text.Clip(failure)), kubegone.OutlookUnknown
		}
		users = append(users, user)
	}
	return users, err
}
