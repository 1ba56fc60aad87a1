// Package refs turns what the API layer reads into the public vocabulary.
package refs

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Of returns the identity of an object that was read.
func Of(object *apiclient.Object) kubegone.Ref {
	ref := To(object.Resource, object.Namespace, object.Name)
	ref.UID = object.UID
	return ref
}

// To returns the identity of an object that is known only by name.
func To(resource *apiclient.Resource, namespace, name string) kubegone.Ref {
	return kubegone.Ref{Group: resource.Group, Version: resource.Version, Kind: resource.Kind, Namespace: namespace, Name: name}
}

// OwnerKind returns the kind that an owner reference names.
func OwnerKind(owner metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
}

// Is reports whether ref is of the resource's kind.
func Is(ref kubegone.Ref, resource *apiclient.Resource) bool {
	return ref.Kind == resource.Kind && ref.Group == resource.Group
}

// Reason returns the public reason for a request's failure.
func Reason(err error) kubegone.Reason {
	switch apiclient.KindOf(err) {
	case apiclient.Forbidden:
		return kubegone.ReasonForbidden
	case apiclient.AccessLost:
		return kubegone.ReasonAccessLost
	case apiclient.Unauthorized, apiclient.Credentials:
		return kubegone.ReasonUnauthorized
	case apiclient.Denied, apiclient.Invalid, apiclient.Unsupported:
		return kubegone.ReasonAdmissionDenied
	case apiclient.WebhookDown:
		return kubegone.ReasonWebhookUnavailable
	case apiclient.Conversion:
		return kubegone.ReasonConversionFailing
	case apiclient.Unreadable:
		return kubegone.ReasonUnreadable
	case apiclient.NamespaceMissing:
		return kubegone.ReasonNamespaceMissing
	case apiclient.NamespaceTerminating:
		return kubegone.ReasonNamespaceTerminating
	case apiclient.Unavailable:
		return kubegone.ReasonAPIUnavailable
	case apiclient.NotServed:
		return kubegone.ReasonKindNotServed
	case apiclient.Throttled:
		return kubegone.ReasonThrottled
	case apiclient.Unsent:
		return kubegone.ReasonDeadlineTooShort
	default:
		return kubegone.ReasonServerUnreachable
	}
}

// ID returns the ID of the object that ref names.
func ID(ref kubegone.Ref) apiclient.ID {
	return apiclient.IDOf(schema.GroupKind{Group: ref.Group, Kind: ref.Kind}, ref.Namespace, ref.Name, ref.UID)
}

// IsNamespace reports whether ref is a namespace, under any of its kinds.
func IsNamespace(catalog *wellknown.Catalog, ref kubegone.Ref) bool {
	return catalog.IsNamespace(schema.GroupKind{Group: ref.Group, Kind: ref.Kind})
}

var choosesNothing = &kubegone.Filter{UIDs: sets.New[types.UID]()}

// OnlyMarkers returns a target that chooses nothing for each name that has a keep marker. That
// then protects its object from going with another.
func OnlyMarkers(targets []kubegone.Target) (markers []kubegone.Target) {
	for _, target := range targets {
		if target.KeepMarker != "" {
			target.UID, target.Filter = "", choosesNothing
			markers = append(markers, target)
		}
	}
	return markers
}

// ChoosesNothing reports whether a target is there only to protect, or is a link.
func ChoosesNothing(target kubegone.Target) bool {
	return target.Filter != nil && target.Filter.UIDs != nil && len(target.Filter.UIDs) == 0
}

// Link returns a target that chooses and spares nothing. Once its object has been deleted, that is
// waited for, with what it leaves.
func Link(ref kubegone.Ref) kubegone.Target {
	target := ref.Target()
	target.Filter = choosesNothing
	return target
}

// IsLink reports whether a target is such a one.
func IsLink(target kubegone.Target) bool { return target.UID != "" && ChoosesNothing(target) }
