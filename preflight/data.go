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
	return each(set.Items, ofKind(apiclient.PVCs), func(m *inventory.Item) []kubegone.Finding {
		claim, err := cache.Whole[corev1.PersistentVolumeClaim](ctx, set.Call.View, m.Object)
		if err != nil || claim.Spec.VolumeName == "" {
			return nil
		}
		volume, err := cache.Get[corev1.PersistentVolume](ctx, set.Call.View, apiclient.PVs, "", claim.Spec.VolumeName)
		if err != nil || volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
			return nil
		}
		return []kubegone.Finding{warning(kubegone.Blocker{
			Reason: kubegone.ReasonDataLoss, Object: m.Ref(),
			Message: "takes the data of volume " + volume.Name + " with it, whose reclaim policy is " + string(volume.Spec.PersistentVolumeReclaimPolicy),
			Remedy: kubegone.Remedy{
				Text:    "To keep the data, have the volume retained first.",
				Command: remedy.On("kubectl patch", refs.To(apiclient.PVs, "", volume.Name), `--patch={"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`),
				Risk:    "The disk stays, and is paid for, until somebody deletes it.",
			},
		})}
	})
}
