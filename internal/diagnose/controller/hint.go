// Package controller finds the controller behind a finalizer. Kubernetes
// records no such link, so it is pieced together from the field manager that
// added the finalizer, the finalizer's domain, RBAC, Leases, labels and the
// catalog. find.go reads these, and weigh.go judges them.
//
// A workload has to be able to update the kind, unless its name leaves no doubt, and
// a wildcard alone is not enough. Workloads that tie are all named. A live Lease that
// no workload holds shows that the controller runs outside the cluster, and so does a
// recent write to the object.
package controller

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Hint is what an object says about one finalizer's controller. Objects with
// equal hints have the same controller.
type Hint struct {
	Finalizer string
	// Manager is the field manager that added the finalizer. Clients choose
	// their own name, so it proves nothing.
	Manager   string
	Resource  *apiclient.Resource
	Namespace string
	// Driver is the object's CSI driver. Only [Finder.HintOf] sets it.
	Driver string

	// statusManager wrote the status of a custom kind, where Manager says nothing.
	statusManager string
	catalog       *wellknown.Catalog
}

// HintOf returns what object's metadata says about one of its finalizers.
func HintOf(catalog *wellknown.Catalog, object *apiclient.Object, finalizer string) Hint {
	hint := Hint{Finalizer: finalizer, Resource: object.Resource, Namespace: object.Namespace, catalog: catalog}
	// The field set's key is v: and the value as JSON.
	value, _ := json.Marshal(finalizer)
	for _, entry := range object.ManagedFields {
		added := apiclient.ManagesKey(entry, "v:"+string(value))
		if added && !hint.Named() {
			hint.Manager = entry.Manager
		}
	}
	if hint.Named() || hint.guest() {
		return hint
	}
	for _, entry := range object.ManagedFields {
		if entry.Subresource == "status" && hint.telling(entry.Manager) {
			hint.statusManager = entry.Manager
		}
	}
	return hint
}

// Foreign returns the object's finalizers that the control plane does not
// remove, and that therefore may need some workload to stay alive.
func Foreign(catalog *wellknown.Catalog, object *apiclient.Object) []string {
	return lists.Where(object.Finalizers, func(finalizer string) bool {
		return !catalog.Finalizer(object.Resource.GroupKind(), finalizer).ControlPlane
	})
}

// Hints returns the hint for each of the object's foreign finalizers.
func Hints(catalog *wellknown.Catalog, object *apiclient.Object) []Hint {
	var hints []Hint
	for _, finalizer := range Foreign(catalog, object) {
		hints = append(hints, HintOf(catalog, object, finalizer))
	}
	return hints
}

// Entry returns what the catalog says of the finalizer.
func (h Hint) Entry() wellknown.Finalizer {
	return h.catalog.Finalizer(h.Resource.GroupKind(), h.Finalizer)
}

// Named reports whether the manager's name says anything about the controller.
func (h Hint) Named() bool {
	if h.Manager == "" {
		return false
	}
	entry := h.Entry()
	telling := !entry.AddedByOthers && h.telling(h.Manager)
	return slices.Contains(entry.Workloads, h.Manager) || telling
}

func (h Hint) telling(manager string) bool {
	return h.catalog.ClientOf(manager) == "" && len(nameOf(manager).distinctive()) > 0
}

func (h Hint) isTool(manager string) bool { return h.catalog.ClientOf(manager) == wellknown.Tools }

func (h Hint) domain() string {
	domain, _, _ := strings.Cut(h.Finalizer, "/")
	return domain
}

// domainLabels leaves out a label that only repeats the kind.
func (h Hint) domainLabels() name {
	return lists.Where(labelsOf(h.domain()), func(label string) bool { return !h.isKind(label) || label == projectOf(h.domain()) })
}

// guest reports whether the finalizer comes from another project than the kind.
func (h Hint) guest() bool {
	project := projectOf(h.domain())
	ofAnotherProject := project != "" && !nameOf(h.Resource.Group).has(project)
	return !h.Resource.Custom() || ofAnotherProject
}

// usualNames returns what the catalog calls the controller.
func (h Hint) usualNames() []name {
	entry := h.Entry()
	return append(namesOf(entry.Container), namesOf(entry.Workloads...)...)
}

// knownAs reports whether a name is much like the manager's, or the catalog's.
func (h Hint) knownAs(n name) bool {
	likeness := unlike
	if h.Named() {
		likeness = n.likeness(nameOf(h.Manager))
	}
	return likeness != unlike || slices.ContainsFunc(h.usualNames(), func(usual name) bool { return n.has(usual...) })
}

// namedFor reports whether a name is that of a controller for the finalizer's
// domain, or for the kind.
func (h Hint) namedFor(n name) bool {
	forDomain := slices.ContainsFunc(h.domainLabels(), func(label string) bool { return n.has(label) })
	forKind := !h.guest() && n.has(nameOf(h.Resource.Kind).distinctive()...)
	forEither := forDomain || forKind
	return n.hasRole() && forEither
}

// resembles reports whether a name could be the controller's.
func (h Hint) resembles(n name) bool { return h.knownAs(n) || h.namedFor(n) }
