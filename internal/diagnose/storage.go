package diagnose

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// claimInUse is the rule for a claim that pods still use.
func (e *Explainer) claimInUse(ctx context.Context, s subject, finalizer string) []kubegone.Blocker {
	var users []survivor
	if e.deep(s.Object) {
		for _, user := range e.ClaimUsers(ctx, s.Object) {
			users = append(users, survivor{user.Blocker.Object, []kubegone.Blocker{e.unlessGoing(ctx, user.Blocker, user.Object, s.trail)}})
		}
	}
	if len(users) == 0 {
		return e.pending(ctx, s, finalizer)
	}
	return []kubegone.Blocker{gather(waitsFor(s.Object, finalizer, e.now), users)}
}

// User is an object that uses another, with the blocker that says so.
type User struct {
	Object  *apiclient.Object
	Blocker kubegone.Blocker
}

// ClaimUsers returns the pods that keep a claim from going: every scheduled pod
// that names it, whether or not it has finished.
func (e *Explainer) ClaimUsers(ctx context.Context, claim *apiclient.Object) []User {
	pods, _ := cache.List[corev1.Pod](ctx, e.view, apiclient.Pods, apiclient.Query{Namespace: claim.Namespace})
	var users []User
	for i := range pods {
		pod := &pods[i]
		if pod.Spec.NodeName == "" || !Mounts(pod.Name, &pod.Spec, claim.Name) {
			continue
		}
		object := e.live.Latest(apiclient.NewObject(apiclient.Pods, pod.ObjectMeta))
		if object == nil {
			continue
		}
		b := kubegone.Blocker{
			Reason: kubegone.ReasonVolumeInUse, Object: refs.Of(object), Message: "uses the claim", Outlook: kubegone.OutlookNeedsAction,
			Remedy: remedy.Delete("Delete the pod.", refs.Of(object), "Its containers are stopped."),
		}
		if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			b.Message, b.Remedy.Risk = "has finished, but counts as using the claim until it is deleted", "Its logs go with it."
		} else if owner := metav1.GetControllerOf(pod); owner != nil {
			b.Remedy.Text = "Delete the pod, after you have stopped " + strings.ToLower(owner.Kind) + "/" + owner.Name + " from replacing it."
		}
		users = append(users, User{object, b})
	}
	return users
}

// Mounts reports whether the pod of this name and spec uses the claim.
func Mounts(pod string, spec *corev1.PodSpec, claim string) bool {
	return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim || v.Ephemeral != nil && pod+"-"+v.Name == claim
	})
}

// unlessGoing returns b, which asks for object to be deleted. If it is on its
// way out already, the question is what holds it in turn.
func (e *Explainer) unlessGoing(ctx context.Context, b kubegone.Blocker, object *apiclient.Object, from trail) kubegone.Blocker {
	if chain := e.explain(ctx, object, from); chain[0].Reason != kubegone.ReasonNotRequested {
		return because(b, chain...)
	}
	return b
}

// volume is the rule for the finalizers of volumes and their attachments.
func (e *Explainer) volume(ctx context.Context, s subject, finalizer string) []kubegone.Blocker {
	var causes []kubegone.Blocker
	if s.Is(apiclient.PVs) {
		bound, isBound := e.Bound(ctx, s.Object)
		switch {
		case isBound && finalizer == wellknown.PVProtectionFinalizer:
			causes = append(causes, e.unlessGoing(ctx, bound.Blocker, bound.Object, s.trail))
		case isBound && slices.Contains(s.Finalizers, wellknown.PVProtectionFinalizer):
			return nil // the protection finalizer's chain says it
		case finalizer != wellknown.PVProtectionFinalizer:
			causes = e.attachments(ctx, s)
		}
	}
	if len(causes) > 0 {
		return []kubegone.Blocker{because(waitsFor(s.Object, finalizer, e.now), causes...)}
	}
	blockers := e.pending(ctx, s, finalizer)
	if s.Is(apiclient.VolumeAttachments) {
		if attachment, err := cache.Whole[storagev1.VolumeAttachment](ctx, e.view, s.Object); err == nil {
			blockers[0] = because(blockers[0], append(e.cannotDetach(ctx, attachment), blockers[0].Causes...)...)
		}
	}
	return blockers
}

// cannotDetach explains an attachment's node, if that is in trouble.
func (e *Explainer) cannotDetach(ctx context.Context, attachment *storagev1.VolumeAttachment) []kubegone.Blocker {
	if node, dead := e.DeadNode(ctx, attachment.Spec.NodeName); dead && node.Outlook != kubegone.OutlookProgressing {
		node.Inferred = true // many a driver can detach without the node's help
		return []kubegone.Blocker{node}
	}
	return nil
}

// Bound returns the claim that a volume is bound to.
func (e *Explainer) Bound(ctx context.Context, volume *apiclient.Object) (User, bool) {
	whole, err := cache.Whole[corev1.PersistentVolume](ctx, e.view, volume)
	if err != nil || whole.Status.Phase != corev1.VolumeBound || whole.Spec.ClaimRef == nil {
		return User{}, false
	}
	named := whole.Spec.ClaimRef
	claim, err := e.view.Metadata(ctx, apiclient.PVCs, named.Namespace, named.Name)
	if err != nil && !cache.Absent(err) {
		claim = apiclient.NewObject(apiclient.PVCs, metav1.ObjectMeta{Namespace: named.Namespace, Name: named.Name, UID: named.UID})
	}
	if claim == nil || claim.UID != named.UID || e.live.Latest(claim) == nil {
		return User{}, false
	}
	risk := "The volume is released, and its data stays."
	if whole.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
		risk = "The volume's data is deleted for good."
	}
	return User{e.live.Latest(claim), kubegone.Blocker{
		Reason: kubegone.ReasonVolumeBound, Object: refs.Of(claim), Message: "is bound to the volume", Outlook: kubegone.OutlookNeedsAction,
		Remedy: remedy.Delete("Delete the claim.", refs.Of(claim), risk),
	}}, true
}

func (e *Explainer) attachments(ctx context.Context, volume subject) []kubegone.Blocker {
	all, _ := cache.List[storagev1.VolumeAttachment](ctx, e.view, apiclient.VolumeAttachments, apiclient.Query{})
	var blockers []kubegone.Blocker
	for _, attachment := range all {
		if name := attachment.Spec.Source.PersistentVolumeName; name == nil || *name != volume.Name {
			continue
		}
		object := apiclient.NewObject(apiclient.VolumeAttachments, attachment.ObjectMeta)
		b := kubegone.Blocker{
			Reason: kubegone.ReasonVolumeAttached, Object: refs.Of(object), Outlook: kubegone.OutlookUnknown,
			Message: "keeps the volume attached to node " + attachment.Spec.NodeName,
			Remedy:  remedy.Describe("Stop the pods that use the volume on that node, and check the CSI driver "+attachment.Spec.Attacher+".", refs.Of(object)),
		}
		if object.Terminating() {
			blockers = append(blockers, because(b, e.explain(ctx, object, volume.trail)...))
			continue
		}
		if failure := attachment.Status.DetachError; failure != nil {
			b.Message += "; detaching failed: " + text.Clip(failure.Message)
		}
		blockers = append(blockers, because(b, e.cannotDetach(ctx, &attachment)...))
	}
	return blockers
}

type snapshot struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Source struct {
			Claim string `json:"persistentVolumeClaimName"`
		} `json:"source"`
	} `json:"spec"`
	Status struct {
		ReadyToUse bool            `json:"readyToUse"`
		Error      cache.Condition `json:"error"`
	} `json:"status"`
}

// snapshots returns the unfinished snapshots of a claim.
func (e *Explainer) snapshots(ctx context.Context, claim *apiclient.Object) ([]kubegone.Blocker, error) {
	resource := e.view.Find(ctx, schema.GroupKind{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"})
	if resource == nil {
		return nil, nil
	}
	snapshots, err := cache.List[snapshot](ctx, e.view, resource, apiclient.Query{Namespace: claim.Namespace})
	var blockers []kubegone.Blocker
	for _, snap := range snapshots {
		if snap.Spec.Source.Claim != claim.Name || snap.Status.ReadyToUse {
			continue
		}
		ref := refs.Of(apiclient.NewObject(resource, snap.ObjectMeta))
		b := kubegone.Blocker{
			Reason: kubegone.ReasonVolumeInUse, Object: ref, Message: "is a snapshot of the claim that is not ready", Outlook: kubegone.OutlookProgressing,
			Remedy: remedy.Describe("Let the snapshot finish, or delete it if it is not wanted.", ref),
		}
		if failure := snap.Status.Error.Message; failure != "" {
			b.Message, b.Outlook = b.Message+": "+text.Clip(failure), kubegone.OutlookUnknown
		}
		blockers = append(blockers, b)
	}
	return blockers, err
}
