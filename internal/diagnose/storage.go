package diagnose

import (
	"context"
	"slices"
	"strings"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// volume is the rule for the finalizers that wait for a disk to be detached or deleted.
func (e *Explainer) volume(ctx context.Context, s subject, finalizer string) []kubegone.Blocker {
	b := waitsFor(s.Object, finalizer, e.now)
	if s.Is(apiclient.PVs) {
		claims, _ := e.Users(ctx, s.Object, wellknown.PVProtectionFinalizer)
		if len(claims) > 0 && slices.Contains(s.Finalizers, wellknown.PVProtectionFinalizer) {
			return nil // the protection finalizer's chain says it
		}
		if attachments := e.attachments(ctx, s); len(attachments) > 0 {
			return []kubegone.Blocker{because(b, attachments...)}
		}
		if !strings.HasPrefix(finalizer, wellknown.AttacherFinalizer) {
			if reclaim := e.awaitingReclaim(ctx, s); reclaim != nil {
				return []kubegone.Blocker{because(b, reclaim...)}
			}
		}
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
