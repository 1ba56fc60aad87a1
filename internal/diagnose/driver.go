package diagnose

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
)

// driverMissing explains a CSI driver that a terminating pod needs in order to
// unmount a volume, and that is not on the pod's node. Within the grace period that
// is a guess, since the volume may never have been mounted or the driver may be
// restarting.
func (e *Explainer) driverMissing(ctx context.Context, pod *corev1.Pod) (kubegone.Blocker, bool) {
	overdue := pod.DeletionTimestamp != nil && e.now.After(pod.DeletionTimestamp.Add(killTime))
	for _, driver := range e.driversOf(ctx, pod) {
		b := kubegone.Blocker{
			Reason: kubegone.ReasonControllerMissing, Object: refs.To(apiclient.CSIDrivers, "", driver), Outlook: kubegone.OutlookNeedsAction, Inferred: !overdue,
			Message: "is not registered on node " + pod.Spec.NodeName + ", so its volumes cannot be unmounted there",
			Remedy: remedy.Look("Install the CSI driver again, or get its pod on that node running, and keep it until the pods that use it are gone.",
				"kubectl", "get", "daemonsets", "--all-namespaces"),
		}
		node, err := cache.Get[storagev1.CSINode](ctx, e.view, apiclient.CSINodes, "", pod.Spec.NodeName)
		if err == nil && lists.None(node.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == driver }) {
			return b, true
		}
		if err == nil || !overdue {
			continue
		}
		// A driver need not have a CSIDriver object, so its absence is only a sign.
		_, err = e.view.Metadata(ctx, apiclient.CSIDrivers, "", driver)
		if cache.Absent(err) {
			b.Message, b.Inferred = "does not exist, so the driver may have been uninstalled", true
			return b, true
		}
	}
	return kubegone.Blocker{}, false
}

// driversOf returns the CSI drivers of a pod's volumes.
func (e *Explainer) driversOf(ctx context.Context, pod *corev1.Pod) []string {
	drivers, claims := links.Volumes(pod)
	for _, claim := range claims {
		drivers = append(drivers, e.driverOfClaim(ctx, pod.Namespace, claim))
	}
	return lists.Where(drivers, func(driver string) bool { return driver != "" })
}

// driverOfClaim returns the CSI driver of a PersistentVolumeClaim's volume, or "".
func (e *Explainer) driverOfClaim(ctx context.Context, namespace, name string) string {
	const mostClaims = 10
	if !e.view.Admit("claims of stopping pods", namespace+"/"+name, mostClaims) {
		return ""
	}
	claim, err := cache.Get[corev1.PersistentVolumeClaim](ctx, e.view, apiclient.PVCs, namespace, name)
	if err != nil || claim.Spec.VolumeName == "" {
		return ""
	}
	volume, err := cache.Get[corev1.PersistentVolume](ctx, e.view, apiclient.PVs, "", claim.Spec.VolumeName)
	if err != nil || volume.Spec.CSI == nil {
		return ""
	}
	return volume.Spec.CSI.Driver
}
