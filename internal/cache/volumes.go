package cache

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
)

// VolumesDeletedWithClaim lists the volumes whose disks go once their claims have. A failure is recorded as unseen.
func (v *View) VolumesDeletedWithClaim(ctx context.Context) ([]corev1.PersistentVolume, error) {
	volumes, err := List[corev1.PersistentVolume](ctx, v, apiclient.PVs, apiclient.Query{})
	return lists.Where(volumes, links.IsDeletedWithClaim), err
}

// HasProvisioner reports whether something would delete a volume's disk.
func (v *View) HasProvisioner(ctx context.Context, object *apiclient.Object) bool {
	if object.Annotations[links.ProvisionedBy] != "" {
		return true
	}
	volume, err := Whole[corev1.PersistentVolume](ctx, v, object)
	return err == nil && links.ProvisionerOf(*volume) != ""
}

// DeletionCredentials names the Secrets with which such a volume's disk is detached and deleted, and the
// StorageClass if only that leads to one. A provisioner without CSI may read any of its settings there.
func (v *View) DeletionCredentials(ctx context.Context, volume *corev1.PersistentVolume) []*apiclient.Object {
	needed := v.provisionerCredentials(ctx, volume)
	if csi := volume.Spec.CSI; csi != nil && csi.ControllerPublishSecretRef != nil {
		needed = append(needed, apiclient.Named(apiclient.Secrets, csi.ControllerPublishSecretRef.Namespace, csi.ControllerPublishSecretRef.Name))
	}
	if volume.Spec.CSI == nil && links.ProvisionerOf(*volume) != "" && volume.Spec.StorageClassName != "" {
		needed = append(needed, apiclient.Named(apiclient.StorageClasses, "", volume.Spec.StorageClassName))
	}
	return needed
}

// NeededToReclaim returns such a volume's credentials and its StorageClass, as IDs without a UID.
func (v *View) NeededToReclaim(ctx context.Context, volume *corev1.PersistentVolume) []apiclient.ID {
	return apiclient.IDs(append(v.DeletionCredentials(ctx, volume), apiclient.Named(apiclient.StorageClasses, "", volume.Spec.StorageClassName)))
}

func (v *View) provisionerCredentials(ctx context.Context, volume *corev1.PersistentVolume) []*apiclient.Object {
	named := func(secret types.NamespacedName) *apiclient.Object {
		return apiclient.Named(apiclient.Secrets, secret.Namespace, secret.Name)
	}
	secrets, isAnnotated := links.DeletionSecrets(volume)
	if isAnnotated || links.ProvisionerOf(*volume) == "" || volume.Spec.StorageClassName == "" {
		return lists.Map(secrets, named)
	}
	class, err := Get[storagev1.StorageClass](ctx, v, apiclient.StorageClasses, "", volume.Spec.StorageClassName)
	if err != nil {
		return nil // it is recorded as unseen
	}
	secrets = links.ProvisionerSecrets(class.Parameters, volume)
	if len(secrets) == 0 {
		return nil
	}
	return append(lists.Map(secrets, named), apiclient.Named(apiclient.StorageClasses, "", class.Name))
}

// MakersOf returns those of some StatefulSets that have a template for a claim, or cannot be read. The claim's name
// alone may fit several, as data-old-db-0 fits both db and old-db.
func (v *View) MakersOf(ctx context.Context, claim *apiclient.Object, sets []*apiclient.Object) []*apiclient.Object {
	return lists.Where(sets, func(set *apiclient.Object) bool {
		if !links.IsClaimOf(claim, set) {
			return false
		}
		whole, err := Whole[appsv1.StatefulSet](ctx, v, set)
		return err != nil || slices.ContainsFunc(whole.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
			return claim.Name[:strings.LastIndex(claim.Name, "-")] == template.Name+"-"+set.Name
		})
	})
}
