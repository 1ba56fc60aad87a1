package wellknown

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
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
	SnapshotSourceFinalizer = "snapshot.storage.kubernetes.io/pvc-as-source-protection"
	ProvisionerFinalizer    = "external-provisioner.volume.kubernetes.io/finalizer"
	AttacherFinalizer       = "external-attacher/" // followed by the CSI driver's name
	ResourceClaimFinalizer  = "resource.kubernetes.io/delete-protection"
)

// Finalizer is what is known about one finalizer. Only Name is required.
type Finalizer struct {
	Name string `yaml:"name"`
	// Prefix says that the entry covers every finalizer that starts with Name.
	Prefix bool `yaml:"prefix"`
	// On narrows the entry to the objects of one group, or of one kind.
	On Kind `yaml:",inline"`

	// Remover is a noun phrase, such as "the PVC protection controller".
	Remover string `yaml:"remover"`
	// WaitsFor is a noun phrase that follows "it waits for".
	WaitsFor string `yaml:"waitsFor"`
	// IfForced is a sentence on what removing the finalizer by hand costs.
	IfForced string `yaml:"ifForced"`
	// Unconfirmed says that WaitsFor and IfForced are deduced from the finalizer's
	// purpose, and were not checked against its controller. They are shown as guesses.
	Unconfirmed bool `yaml:"unconfirmed"`
	// InUse says that it waits for the objects that refer to its object.
	InUse bool `yaml:"inUse"`

	// ControlPlane says that kube-apiserver or kube-controller-manager removes it,
	// so no workload has to outlive it.
	ControlPlane bool `yaml:"controlPlane"`
	// Hosted says that its controller often runs outside the cluster. It is then guessed to be
	// missing only once it has not answered a delete, or has left an expired Lease.
	Hosted bool `yaml:"hosted"`
	// Workloads are the usual names of the controller's workload. An installation
	// may use others, or a prefix such as a Helm release's name.
	Workloads []string `yaml:"workloads"`
	// Container is the name or image of the sidecar that removes it, in whichever
	// workload that runs.
	Container string `yaml:"container"`
	// DriverPaths lead to the name of the CSI driver, which tells apart the
	// workloads that have the Container.
	DriverPaths []Path `yaml:"driverPaths"`
	// AddedByOthers says that whoever adds it does not remove it. It needs Workloads or Container.
	AddedByOthers bool `yaml:"addedByOthers"`
	// DeletesCRDsWith is the controller's flag with which the cleanup deletes the CRDs that
	// are labelled with the object's UID.
	DeletesCRDsWith string `yaml:"deletesCRDsWith"`
}

// Finalizer returns the entry for a finalizer on an object of a kind. It is zero
// if there is none.
func (c *Catalog) Finalizer(kind schema.GroupKind, name string) Finalizer {
	entry := first(c.entries.Finalizers, func(entry *Finalizer) bool {
		hasPrefix := entry.Prefix && strings.HasPrefix(name, entry.Name)
		named := name == entry.Name || hasPrefix
		return named && entry.On.covers(kind)
	})
	if entry == nil {
		return Finalizer{}
	}
	return *entry
}

// Finalizers returns every entry.
func (c *Catalog) Finalizers() []*Finalizer { return c.entries.Finalizers }

// Description returns a clause on who removes the finalizer and when, or "".
func (f Finalizer) Description() string {
	waits := "waits for "
	if f.Unconfirmed {
		waits = "probably waits for "
	}
	switch {
	case f.WaitsFor != "":
		return cmp.Or(f.Remover, "its controller") + " removes it, and " + waits + f.WaitsFor
	case f.Remover != "":
		return f.Remover + " removes it"
	}
	return ""
}

// Risk returns what removing the finalizer by hand costs, whether or not it is known.
func (f Finalizer) Risk() string {
	switch {
	case f.IfForced == "":
		return "Its controller's cleanup is skipped, so whatever the object stands for, in the cluster or outside it, may be left behind."
	case f.Unconfirmed:
		return f.IfForced + " That is a guess from the finalizer's purpose."
	}
	return f.IfForced
}

func (f *Finalizer) validate() error {
	sample := f.Name
	if f.Prefix {
		sample += "x"
	}
	namesWorkload := len(f.Workloads) > 0 || f.Container != ""
	switch {
	case f.Name == "":
		return errors.New("name is missing")
	case len(validation.IsQualifiedName(sample)) > 0:
		return fmt.Errorf("%q is not a finalizer's name", f.Name)
	case f.ControlPlane && namesWorkload, f.ControlPlane && f.Hosted:
		return errors.New("controlPlane cannot go with workloads, container or hosted")
	case f.AddedByOthers && !namesWorkload:
		return errors.New("addedByOthers needs workloads or container")
	}
	return cmp.Or(f.On.validateSpelling(), validateAll(f.DriverPaths))
}

// narrowerFirst orders one file's entries so that none hides another.
func narrowerFirst(a, b *Finalizer) int {
	breadth := func(f *Finalizer) int {
		if f.Prefix {
			return 1
		}
		return 0
	}
	return cmp.Or(len(b.Name)-len(a.Name), breadth(a)-breadth(b), len(b.On.Kind)-len(a.On.Kind), len(b.On.Group)-len(a.On.Group))
}

// FieldManagers are names in managedFields that do not tell who a controller is.
type FieldManagers struct {
	Names []string `yaml:"names"`
	Are   Client   `yaml:"are"`
}

// Client is a sort of program that writes to the API.
type Client string

const (
	// Tools apply manifests, finalizers included, and remove none of them.
	Tools Client = "tools"
	// Libraries give their name to any controller that chooses none.
	Libraries Client = "libraries"
)

// ClientOf returns what a field manager is, or "" if it is not listed.
func (c *Catalog) ClientOf(manager string) Client {
	entry := first(c.entries.FieldManagers, func(entry *FieldManagers) bool {
		return slices.ContainsFunc(entry.Names, func(pattern string) bool { return matches(strings.ToLower(pattern), strings.ToLower(manager)) })
	})
	if entry == nil {
		return ""
	}
	return entry.Are
}

func (m *FieldManagers) validate() error {
	switch {
	case len(m.Names) == 0:
		return errors.New("names is missing")
	case m.Are != Tools && m.Are != Libraries:
		return fmt.Errorf("are must be %s or %s", Tools, Libraries)
	}
	return nil
}

// matches compares text with a pattern, in which one * stands for anything.
func matches(pattern, text string) bool {
	prefix, suffix, wild := strings.Cut(pattern, "*")
	if !wild {
		return text == pattern
	}
	rest, begins := strings.CutPrefix(text, prefix)
	return begins && strings.HasSuffix(rest, suffix)
}
