package inventory

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
)

// ReclaimedWith returns the PersistentVolume that loses its data when a claim goes, or
// nil. One that cannot be read is returned beside the error, with only its name.
func (p *Proposal) ReclaimedWith(ctx context.Context, object *apiclient.Object) (*corev1.PersistentVolume, error) {
	claim, err := cache.Whole[corev1.PersistentVolumeClaim](ctx, p.Call.View, object)
	if err != nil || claim.Spec.VolumeName == "" {
		return nil, err
	}
	volume, err := cache.Get[corev1.PersistentVolume](ctx, p.Call.View, apiclient.PVs, "", claim.Spec.VolumeName)
	if err != nil {
		return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName}}, err
	}
	bound := volume.Spec.ClaimRef
	boundToAnother := bound != nil && (bound.Namespace != claim.Namespace || bound.Name != claim.Name)
	if boundToAnother || volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
		return nil, nil
	}
	return volume, nil
}

// KeptVolume returns the PersistentVolume that has to stay, and that would be reclaimed
// with an object. It returns nil if there is none, and an error if a read that may
// succeed later has failed.
func (p *Proposal) KeptVolume(ctx context.Context, object *apiclient.Object) (*apiclient.Object, error) {
	if !object.Is(apiclient.PVCs) || object.Terminating() {
		return nil, nil
	}
	reclaimed, err := p.ReclaimedWith(ctx, object)
	if unread(err) {
		return nil, err
	}
	if reclaimed == nil {
		return nil, nil
	}
	volume := apiclient.NewObject(apiclient.PVs, reclaimed.ObjectMeta)
	if !p.MustStay(volume) {
		return nil, nil
	}
	return volume, nil
}
