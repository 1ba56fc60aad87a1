package preflight

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/inventory"
)

func recreated(ctx context.Context, set *inventory.Proposal) []kubegone.Finding {
	// Content matters only if it is deleted before its container.
	deletedAlone := func(m *inventory.Item) bool {
		return diagnose.Manager(set.Call.View.Catalog(), m.Object) != "" && (m.Role == kubegone.RoleTarget || m.Deletable() && len(controller.Foreign(set.Call.View.Catalog(), m.Object)) > 0)
	}
	return each(set.Items, deletedAlone, func(m *inventory.Item) []kubegone.Finding {
		if reference := metav1.GetControllerOfNoCopy(m); reference != nil {
			// A Job or CronJob does not put back what has run.
			if set.Owner(*reference) != nil || refs.OwnerKind(*reference).Group == apiclient.Jobs.Group {
				return nil
			}
			if owner, err := set.Call.View.Owner(ctx, m.Object, *reference); cache.Absent(err) || err == nil && owner.Terminating() {
				return nil
			}
		}
		return []kubegone.Finding{warning(kubegone.Blocker{
			Reason: kubegone.ReasonRecreated, Object: m.Ref(), Message: "is likely to be put back by " + diagnose.Manager(set.Call.View.Catalog(), m.Object),
			Remedy: remedy.Describe("If it is meant to stay gone, delete or change what manages it instead.", m.Ref()),
		})}
	})
}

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
