// Package catalog knows the finalizers that are common in the field: who
// removes each one, what it waits for, and what forcing it costs.
package catalog

import (
	"slices"
	"strings"
)

// The finalizers that other packages have rules for.
const (
	Namespace                 = "kubernetes" // in a namespace's spec, not its metadata
	CRDCleanup                = "customresourcecleanup.apiextensions.k8s.io"
	Foreground                = "foregroundDeletion"
	Orphan                    = "orphan"
	ClaimProtection           = "kubernetes.io/pvc-protection"
	VolumeProtection          = "kubernetes.io/pv-protection"
	VolumeController          = "kubernetes.io/pv-controller"
	AttributesClassProtection = "kubernetes.io/vac-protection"
	JobTracking               = "batch.kubernetes.io/job-tracking"
	LoadBalancer              = "service.kubernetes.io/load-balancer-cleanup"
	SnapshotSource            = "snapshot.storage.kubernetes.io/pvc-as-source-protection"
	Provisioner               = "external-provisioner.volume.kubernetes.io/finalizer"
	AttacherPrefix            = "external-attacher/" // followed by the CSI driver's name
	ResourceClaimProtection   = "resource.kubernetes.io/delete-protection"
)

// Entry is what is known about one finalizer.
type Entry struct {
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

// Lookup returns the entry that covers finalizer.
func Lookup(finalizer string) (Entry, bool) {
	for _, entry := range known {
		if finalizer == entry.Name || entry.Prefix && strings.HasPrefix(finalizer, entry.Name) {
			return entry.clone(), true
		}
	}
	return Entry{}, false
}

// All returns every entry, Kubernetes' own first.
func All() []Entry {
	entries := make([]Entry, len(known))
	for i, entry := range known {
		entries[i] = entry.clone()
	}
	return entries
}

// ControlPlane reports whether the control plane is known to remove finalizer.
func ControlPlane(finalizer string) bool {
	entry, _ := Lookup(finalizer)
	return entry.ControlPlane
}

// IfForced returns a sentence on what removing finalizer by hand costs, whether
// or not it is known.
func IfForced(finalizer string) string {
	if entry, ok := Lookup(finalizer); ok {
		return entry.IfForced
	}
	return "Its controller's cleanup is skipped, so whatever the object stands for, in the cluster or outside it, may be left behind."
}

func (e Entry) clone() Entry {
	e.Workloads = slices.Clone(e.Workloads)
	return e
}
