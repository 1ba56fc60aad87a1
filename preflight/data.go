package preflight

import (
	"context"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/inventory"
)

func data(ctx context.Context, set *inventory.Proposal) []kubegone.Finding {
	return each(set.Items, ofKind(apiclient.PVCs), func(claim *inventory.Item) []kubegone.Finding {
		volume, err := set.ReclaimedWith(ctx, claim.Object)
		if err != nil || volume == nil {
			return nil
		}
		return []kubegone.Finding{warning(kubegone.Blocker{
			Reason: kubegone.ReasonDataLoss, Object: claim.Ref(), Remedy: retain(volume.Name),
			Message: "takes the data of volume " + volume.Name + " with it, whose reclaim policy is " + string(volume.Spec.PersistentVolumeReclaimPolicy),
		})}
	})
}

func retain(volume string) kubegone.Remedy {
	return kubegone.Remedy{
		Text:    "To keep the data, have the volume retained first.",
		Command: remedy.On("kubectl patch", refs.To(apiclient.PVs, "", volume), `--patch={"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`),
		Risk:    "The disk stays, and is paid for, until somebody deletes it.",
	}
}
