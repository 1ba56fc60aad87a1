package preflight

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/links"
)

func data(ctx context.Context, set *affected.Set) []kubegone.Finding {
	return each(set.ItemsOf(apiclient.PVs), func(*affected.Item) bool { return true }, func(volume *affected.Item) []kubegone.Finding {
		claims, reliesOnProvisioner := set.Parents(volume, graph.Reclaims), links.ReliesOnProvisioner(volume.Object)
		if len(claims) == 0 && !reliesOnProvisioner {
			return nil
		}
		whole, err := cache.Get[corev1.PersistentVolume](ctx, set.View(), apiclient.PVs, "", volume.Name)
		if err != nil {
			return nil
		}
		diskStays := func(why string) []kubegone.Finding {
			return []kubegone.Finding{warning(kubegone.Blocker{
				Reason: kubegone.ReasonCleanupSkipped, Object: volume.Ref(), Message: why + ", so its disk stays behind",
				Remedy: remedy.Describe("Delete the disk by hand.", volume.Ref()),
			})}
		}
		isToBeDeleted := whole.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete && reliesOnProvisioner
		switch {
		case set.Graph().WasDeletedTooEarly(volume.ID) && len(claims) > 0:
			return diskStays("was deleted before its claim")
		case volume.Certain && isToBeDeleted && !links.IsDeletedWithClaim(*whole):
			return diskStays("has no claim to follow")
		case len(claims) == 0:
			return nil
		}
		return []kubegone.Finding{warning(kubegone.Blocker{
			Reason: kubegone.ReasonDataLoss, Object: claims[0].Ref(), Remedy: remedy.Retain(volume.Name),
			Message: "takes the data of volume " + volume.Name + " with it, whose reclaim policy is " + string(whole.Spec.PersistentVolumeReclaimPolicy),
		})}
	})
}
