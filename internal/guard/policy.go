// Package guard says what has to stay, and sends the only real DELETE.
package guard

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Policy is what a call may destroy. It is not changed once it is in use.
type Policy struct {
	Catalog *wellknown.Catalog
	// IgnoreKeep and DeleteInstances are the caller's options. AcceptGaps lets a deletion go
	// ahead although a broken kind may hide something that has to stay.
	IgnoreKeep, DeleteInstances, AcceptGaps bool

	// Targets are all that the call was asked to delete, and Named are those of them that did
	// not come as part of a Helm release.
	Targets []apiclient.ID
	Named   sets.Set[apiclient.ID]
	// Releases are the Helm releases that it was asked to uninstall.
	Releases sets.Set[helm.ID]
	// LeftOut are the objects that its targets stood for, and that are to stay after all.
	LeftOut sets.Set[apiclient.ID]
	// Approved, unless it is nil, is all that it was shown to destroy.
	Approved sets.Set[apiclient.ID]
	// Warned are the findings that came with it. They show whose data goes, and what goes in another cluster.
	Warned []kubegone.Finding

	// Staying are the managers that the call leaves alone. What their marks are on is excepted, even if it is new.
	Staying inventory.Managers

	// Unmarked are the objects whose keep markers do not count.
	Unmarked sets.Set[apiclient.ID]
	// Spares, if set, returns why any other object is excepted, or "".
	Spares func(*apiclient.Object) string
	// Markers are those of the targets' manifests and releases.
	Markers graph.Markers
	// exceptions say why objects stay. An object may be served under several kinds, and one
	// that may not be read is known only by name.
	exceptions map[objectKey]string
}

type objectKey struct {
	kind            schema.GroupKind
	namespace, name string
	uid             types.UID
}

func byUID(object *apiclient.Object) objectKey {
	return objectKey{name: object.Name, uid: object.UID}
}

func byName(object *apiclient.Object) objectKey {
	return objectKey{kind: object.Resource.GroupKind(), namespace: object.Namespace, name: object.Name}
}

// Except makes an object stay, whatever the options. Why continues a sentence about it.
func (p *Policy) Except(object *apiclient.Object, why string) {
	if p.exceptions == nil {
		p.exceptions = map[objectKey]string{}
	}
	p.exceptions[byName(object)] = why
	if object.UID != "" {
		p.exceptions[byUID(object)] = why
	}
}

// withMarkersOf returns a policy that also knows the markers which were read with a graph.
func (p *Policy) withMarkersOf(g *graph.Graph) *Policy {
	other := *p
	other.Markers = graph.Markers{}
	maps.Copy(other.Markers, g.Markers())
	maps.Copy(other.Markers, p.Markers)
	return &other
}

// For returns the same protections for a deletion of other targets.
func (p *Policy) For(targets []apiclient.ID) *Policy {
	other := *p
	other.Targets, other.Named, other.exceptions = targets, nil, maps.Clone(p.exceptions)
	return &other
}

// Exception returns why an object is excepted, or "".
func (p *Policy) Exception(object *apiclient.Object) string {
	if p.Spares != nil && p.Spares(object) != "" {
		return p.Spares(object)
	}
	manager := p.Staying.Of(object)
	if manager != nil && !object.Terminating() {
		return InstalledBy(manager)
	}
	if len(p.exceptions) == 0 {
		return ""
	}
	inAnyNamespace := objectKey{kind: object.Resource.GroupKind(), name: object.Name}
	return cmp.Or(p.exceptions[byUID(object)], p.exceptions[byName(object)], p.exceptions[inAnyNamespace])
}

// InstalledBy returns why the objects of a manager that stays are excepted.
func InstalledBy(manager *apiclient.Object) string {
	return "was installed by " + refs.Of(manager).String() + ", and that stays"
}

// KeepMarker returns the marker that asks for an object to be kept, or "". It is too late
// to keep an object that is terminating.
func (p *Policy) KeepMarker(object *apiclient.Object) string {
	if p.IgnoreKeep || object.Terminating() || p.Unmarked.Has(object.ID) {
		return ""
	}
	for _, mark := range p.Catalog.KeepMarkers(object) {
		if !copiedFromOwner(object, mark) {
			return mark.String()
		}
	}
	return p.Markers[apiclient.IDOf(object.Resource.GroupKind(), object.Namespace, object.Name, "")]
}

// Protects reports whether an object has to stay for its own sake.
func (p *Policy) Protects(object *apiclient.Object) bool {
	return p.Exception(object) != "" || p.KeepMarker(object) != ""
}

// copiedFromOwner reports whether Kubernetes put a mark there. It copies a workload's
// annotations to its ReplicaSets and ControllerRevisions, and never removes them, so such a
// copy protects nothing.
func copiedFromOwner(object *apiclient.Object, mark wellknown.Mark) bool {
	if !object.Is(apiclient.ReplicaSets, apiclient.ControllerRevisions) || metav1.GetControllerOfNoCopy(object) == nil {
		return false
	}
	setByHand := slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return apiclient.ManagesKey(entry, "f:"+mark.Key) && !apiclient.ManagesKey(entry, "f:ownerReferences")
	})
	return !setByHand
}
