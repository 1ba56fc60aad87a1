package cache

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
)

// VolumesDeletedWithClaim lists the volumes whose disks go once their claims have. A failure is recorded as unseen.
func (v *View) VolumesDeletedWithClaim(ctx context.Context) ([]corev1.PersistentVolume, error) {
	volumes, err := List[corev1.PersistentVolume](ctx, v, apiclient.PVs, apiclient.Query{})
	return lists.Where(volumes, links.IsDeletedWithClaim), err
}

// DeletionCredentials names the Secret with which such a volume's disk is deleted, and the
// StorageClass if only that leads to the Secret.
func (v *View) DeletionCredentials(ctx context.Context, volume *corev1.PersistentVolume) []*apiclient.Object {
	secret, isAnnotated := links.DeletionSecret(volume)
	var through []*apiclient.Object
	if !isAnnotated && volume.Spec.CSI != nil && volume.Spec.StorageClassName != "" {
		class, err := Get[storagev1.StorageClass](ctx, v, apiclient.StorageClasses, "", volume.Spec.StorageClassName)
		if err != nil {
			return nil // it is recorded as unseen
		}
		secret = links.ProvisionerSecret(class.Parameters, volume)
		through = append(through, apiclient.Named(apiclient.StorageClasses, "", class.Name))
	}
	if secret.Name == "" {
		return nil
	}
	return append(through, apiclient.Named(apiclient.Secrets, secret.Namespace, secret.Name))
}
