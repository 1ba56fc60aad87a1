package affected

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/parallel"
)

// VolumeWarnings says of each volume that its data goes with a claim, or that its disk stays
// although it was to be deleted. A plan lets data go only if it has such a warning.
func (s *Set) VolumeWarnings(ctx context.Context) []kubegone.Finding {
	return slices.Concat(parallel.Map(s.ItemsOf(apiclient.PVs), func(volume *Item) []kubegone.Finding { return s.warningsOf(ctx, volume) })...)
}

func (s *Set) warningsOf(ctx context.Context, volume *Item) (warnings []kubegone.Finding) {
	claims := s.Parents(volume, graph.Reclaims)
	whole, err := cache.Whole[corev1.PersistentVolume](ctx, s.View(), volume.Object)
	if err != nil {
		return nil
	}
	diskStays := func(why string) []kubegone.Finding {
		return []kubegone.Finding{{
			Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonCleanupSkipped, Object: volume.Ref(),
			Message: why + ", so its disk stays behind", Remedy: remedy.Describe("Delete the disk by hand.", volume.Ref()),
		}}
	}
	reclaimPolicy := whole.Spec.PersistentVolumeReclaimPolicy
	isToBeDeleted := reclaimPolicy == corev1.PersistentVolumeReclaimDelete && links.ReliesOnProvisioner(*whole)
	message := "takes the data of volume " + volume.Name + " with it, whose reclaim policy is " + string(reclaimPolicy)
	switch {
	case s.graph.WasDeletedTooEarly(volume.ID) && len(claims) > 0:
		return diskStays("was deleted before its claim")
	case volume.Certain && isToBeDeleted && !links.IsDeletedWithClaim(*whole):
		warnings, message = diskStays("has no claim to follow"), message+", if the two are bound in the meantime"
	}
	for _, claim := range claims {
		warnings = append(warnings, kubegone.Finding{
			Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonDataLoss, Object: claim.Ref(), Message: message, Remedy: remedy.Retain(volume.Name),
		})
	}
	return warnings
}
