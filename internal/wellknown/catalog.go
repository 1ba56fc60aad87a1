// Package wellknown knows the finalizers that are common in the field: who
// removes each one, what it waits for, and what forcing it costs.
package wellknown

import (
	"slices"
	"strings"
)

// The finalizers that other packages have rules for.
const (
	NamespaceFinalizer      = "kubernetes" // in a namespace's spec, not its metadata
	CRDCleanupFinalizer     = "customresourcecleanup.apiextensions.k8s.io"
	ForegroundFinalizer     = "foregroundDeletion"
	OrphanFinalizer         = "orphan"
	PVCProtectionFinalizer  = "kubernetes.io/pvc-protection"
	PVProtectionFinalizer   = "kubernetes.io/pv-protection"
	PVControllerFinalizer   = "kubernetes.io/pv-controller"
	VACProtectionFinalizer  = "kubernetes.io/vac-protection"
	JobTrackingFinalizer    = "batch.kubernetes.io/job-tracking"
	LoadBalancerFinalizer   = "service.kubernetes.io/load-balancer-cleanup"
	SnapshotSourceFinalizer = "snapshot.storage.kubernetes.io/pvc-as-source-protection"
	ProvisionerFinalizer    = "external-provisioner.volume.kubernetes.io/finalizer"
	AttacherFinalizer       = "external-attacher/" // followed by the CSI driver's name
	ResourceClaimFinalizer  = "resource.kubernetes.io/delete-protection"
)

// Finalizer is what is known about one finalizer.
type Finalizer struct {
	Name string
	// Prefix says that the entry covers every finalizer that starts with Name.
	Prefix bool
	// Remover is a noun phrase, such as "the PVC protection controller".
	Remover string
	// WaitsFor is a noun phrase that follows "it waits for".
	WaitsFor string
	// IfForced is a sentence on what removing the finalizer by hand costs.
	IfForced string
	// ControlPlane says that kube-apiserver, kube-controller-manager or the cloud
	// controller manager removes it, so no user's workload has to outlive it.
	ControlPlane bool
	// Workloads are the usual names of the controller's Deployment, StatefulSet
	// or field manager. An installation may use others.
	Workloads []string
	// Unconfirmed says that WaitsFor or IfForced is deduced from the finalizer's
	// purpose, and was not checked against its controller.
	Unconfirmed bool
}

// LookupFinalizer returns the entry that covers finalizer.
func LookupFinalizer(finalizer string) (Finalizer, bool) {
	for _, entry := range known {
		if finalizer == entry.Name || entry.Prefix && strings.HasPrefix(finalizer, entry.Name) {
			return entry.clone(), true
		}
	}
	return Finalizer{}, false
}

// Finalizers returns every entry, Kubernetes' own first.
func Finalizers() []Finalizer {
	entries := make([]Finalizer, len(known))
	for i, entry := range known {
		entries[i] = entry.clone()
	}
	return entries
}

// ControlPlane reports whether the control plane is known to remove finalizer.
func ControlPlane(finalizer string) bool {
	entry, _ := LookupFinalizer(finalizer)
	return entry.ControlPlane
}

// IfForced returns a sentence on what removing finalizer by hand costs, whether
// or not it is known.
func IfForced(finalizer string) string {
	if entry, ok := LookupFinalizer(finalizer); ok {
		return entry.IfForced
	}
	return "Its controller's cleanup is skipped, so whatever the object stands for, in the cluster or outside it, may be left behind."
}

func (e Finalizer) clone() Finalizer {
	e.Workloads = slices.Clone(e.Workloads)
	return e
}
