package preflight

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/inventory"
)

func data(ctx context.Context, set *inventory.Proposal) []kubegone.Finding {
	return each(set.Items, ofKind(apiclient.PVCs), func(claim *inventory.Item) []kubegone.Finding {
		volume := reclaimedWith(ctx, set.Call.View, claim.Object)
		if volume == nil {
			return nil
		}
		return []kubegone.Finding{warning(kubegone.Blocker{
			Reason: kubegone.ReasonDataLoss, Object: claim.Ref(), Remedy: retain(volume),
			Message: "takes the data of volume " + volume.Name + " with it, whose reclaim policy is " + string(volume.Spec.PersistentVolumeReclaimPolicy),
		})}
	})
}

// reclaimedWith returns the volume that loses its data when a claim goes, or nil if
// none is seen to.
func reclaimedWith(ctx context.Context, view *cache.View, object *apiclient.Object) *corev1.PersistentVolume {
	claim, err := cache.Whole[corev1.PersistentVolumeClaim](ctx, view, object)
	if err != nil || claim.Spec.VolumeName == "" {
		return nil
	}
	volume, err := cache.Get[corev1.PersistentVolume](ctx, view, apiclient.PVs, "", claim.Spec.VolumeName)
	if err != nil || volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
		return nil
	}
	bound := volume.Spec.ClaimRef
	if bound != nil && (bound.Namespace != claim.Namespace || bound.Name != claim.Name) {
		return nil
	}
	return volume
}

func retain(volume *corev1.PersistentVolume) kubegone.Remedy {
	return kubegone.Remedy{
		Text:    "To keep the data, have the volume retained first.",
		Command: remedy.On("kubectl patch", refs.To(apiclient.PVs, "", volume.Name), `--patch={"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`),
		Risk:    "The disk stays, and is paid for, until somebody deletes it.",
	}
}
