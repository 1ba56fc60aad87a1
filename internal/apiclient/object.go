package apiclient

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/lists"
)

// Object is an object's metadata as it was once read. It is never changed once
// made, so it can be shared freely.
type Object struct {
	Resource *Resource `json:"-"`
	ID       ID        `json:"-"`
	metav1.ObjectMeta
	isFormer bool
}

// NewObject pairs metadata with its resource. It drops the last applied
// configuration, which is large and, for a Secret, holds the secret.
func NewObject(resource *Resource, metadata metav1.ObjectMeta) *Object {
	if _, applied := metadata.Annotations[corev1.LastAppliedConfigAnnotation]; applied {
		metadata = *metadata.DeepCopy()
		delete(metadata.Annotations, corev1.LastAppliedConfigAnnotation)
	}
	return &Object{Resource: resource, ID: IDOf(resource.GroupKind(), metadata.Namespace, metadata.Name, metadata.UID), ObjectMeta: metadata}
}

// ID tells one object from all others. A UID alone does not: some aggregated
// APIs give the same one to several objects.
type ID string

// IDOf returns the ID of an object.
func IDOf(kind schema.GroupKind, namespace, name string, uid types.UID) ID {
	return ID(kind.Group + "/" + kind.Kind + "/" + namespace + "/" + name + "/" + string(uid))
}

// OwnerKey matches an owner reference to its owner. It has no kind, since a
// reference may name a group that the kind has since left.
type OwnerKey struct {
	name string
	uid  types.UID
}

// OwnerKeyOf returns the key of the object that a reference names.
func OwnerKeyOf(reference metav1.OwnerReference) OwnerKey {
	return OwnerKey{reference.Name, reference.UID}
}

// AsOwner returns the key that references to the object have.
func (o *Object) AsOwner() OwnerKey { return OwnerKey{o.Name, o.UID} }

// Is reports whether the object is of any of the kinds.
func (o *Object) Is(kinds ...*Resource) bool { return o.Resource.Is(kinds...) }

// IsNamespace reports whether the object is a namespace, under any of its kinds.
func (o *Object) IsNamespace() bool {
	isOfTheKind := o.Resource.isNamespace || o.Is(Namespaces)
	return isOfTheKind && !o.isFormer
}

// IsContainer reports whether deleting the object deletes all that is inside it.
func (o *Object) IsContainer() bool {
	isCRD := o.Is(CRDs) && !o.isFormer
	return isCRD || o.IsNamespace()
}

// Terminating reports whether somebody has deleted the object.
func (o *Object) Terminating() bool { return o.DeletionTimestamp != nil }

// Undeleted returns the object as it was before it was deleted.
func (o *Object) Undeleted() *Object {
	metadata := o.ObjectMeta
	metadata.DeletionTimestamp, metadata.DeletionGracePeriodSeconds = nil, nil
	return NewObject(o.Resource, metadata)
}

// WithoutFinalizers returns the object as it is once it has lost some finalizers.
func (o *Object) WithoutFinalizers(finalizers []string) *Object {
	metadata := o.ObjectMeta
	metadata.Finalizers = lists.Without(o.Finalizers, func(name string) bool { return slices.Contains(finalizers, name) })
	return NewObject(o.Resource, metadata)
}

// DeletedAt returns when the object was deleted. That is before its
// deletionTimestamp if it has a grace period.
func (o *Object) DeletedAt() time.Time {
	if o.DeletionTimestamp == nil {
		return time.Time{}
	}
	return o.DeletionTimestamp.Add(-o.Grace())
}

// Grace returns the grace period that the object was deleted with.
func (o *Object) Grace() time.Duration {
	return time.Duration(ptr.Deref(o.DeletionGracePeriodSeconds, 0)) * time.Second
}

// Compare orders objects by kind, namespace and name.
func Compare(a, b *Object) int {
	return cmp.Or(
		cmp.Compare(a.Resource.Group, b.Resource.Group),
		cmp.Compare(a.Resource.Kind, b.Resource.Kind),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.UID, b.UID),
	)
}

// Scope is one kind in one namespace: what a list or a watch covers.
type Scope struct {
	Group, Kind, Namespace string
}

// Scope returns the object's kind and namespace.
func (o *Object) Scope() Scope { return Scope{o.Resource.Group, o.Resource.Kind, o.Namespace} }

// envelope is the part of any answer that says what it is.
type envelope struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
}

func decodeObject(resource *Resource, name string, data []byte) (*Object, error) {
	var answer envelope
	err := json.Unmarshal(data, &answer)
	// An aggregated API may answer under the name that it stores the object by.
	renamed := resource.MayBeAggregated() && answer.Metadata.Name != "" && answer.Metadata.UID != ""
	isAnother := answer.Metadata.Name != name && !renamed
	if err != nil || isAnother {
		return nil, notTheAPI("the object")
	}
	return NewObject(resource, answer.Metadata), nil
}

// ByOwner returns, for each owner, those of the objects that it owns.
func ByOwner(objects []*Object) map[OwnerKey][]*Object {
	owned := map[OwnerKey][]*Object{}
	for _, object := range objects {
		for _, reference := range object.OwnerReferences {
			key := OwnerKeyOf(reference)
			owned[key] = append(owned[key], object)
		}
	}
	return owned
}

// ManagesKey reports whether a field manager's entry has a key, such as "f:status", at
// any depth.
func ManagesKey(entry metav1.ManagedFieldsEntry, key string) bool {
	if entry.FieldsV1 == nil {
		return false
	}
	fields, _ := entry.FieldsV1.MarshalJSON()
	quoted, _ := json.Marshal(key)
	return bytes.Contains(fields, quoted)
}

// ManagesLabel reports whether a field manager's entry has one of the object's own labels.
func ManagesLabel(entry metav1.ManagedFieldsEntry, key string) bool {
	if entry.FieldsV1 == nil {
		return false
	}
	var managed struct {
		Metadata struct {
			Labels map[string]struct{} `json:"f:labels"`
		} `json:"f:metadata"`
	}
	fields, _ := entry.FieldsV1.MarshalJSON()
	_ = json.Unmarshal(fields, &managed) // the server has written it
	_, has := managed.Metadata.Labels["f:"+key]
	return has
}

// Partial returns a copy of the object's kind and metadata, for a caller's own code.
func (o *Object) Partial() *metav1.PartialObjectMetadata {
	partial := &metav1.PartialObjectMetadata{ObjectMeta: *o.DeepCopy()}
	partial.SetGroupVersionKind(o.Resource.GroupKind().WithVersion(o.Resource.Version))
	return partial
}

// IDs returns the objects' IDs.
func IDs(objects []*Object) []ID {
	return lists.Map(objects, func(object *Object) ID { return object.ID })
}

// Named returns an object of which only the name is known.
func Named(resource *Resource, namespace, name string) *Object {
	if !resource.Namespaced {
		namespace = ""
	}
	return NewObject(resource, metav1.ObjectMeta{Namespace: namespace, Name: name})
}

// Former returns an owner that has gone, from a reference in some namespace. It is no namespace and no
// container, since what is in one of that name is in its successor.
func Former(resource *Resource, namespace string, reference metav1.OwnerReference) *Object {
	metadata := Named(resource, namespace, reference.Name).ObjectMeta
	metadata.UID = reference.UID
	former := NewObject(resource, metadata)
	former.isFormer = true
	return former
}

// Unserved returns a resource for naming objects of a kind that the server does not have.
func Unserved(kind schema.GroupKind) *Resource {
	return &Resource{Group: kind.Group, Kind: kind.Kind, Namespaced: true}
}

// MadeByKubernetes reports whether the control plane puts the object in every namespace.
func (o *Object) MadeByKubernetes() bool {
	if o.Is(ServiceAccounts) {
		return o.Name == "default"
	}
	return o.Is(ConfigMaps) && o.Name == "kube-root-ca.crt"
}

// IsWorkload reports whether the object runs pods, or is one.
func (o *Object) IsWorkload() bool {
	return o.Is(Deployments, StatefulSets, DaemonSets, ReplicaSets, ReplicationControllers, Jobs, CronJobs, Pods)
}

// IsLaterThan reports whether o is known to be a later state of an object than other is.
func (o *Object) IsLaterThan(other *Object) bool {
	order, err := resourceversion.CompareResourceVersion(o.ResourceVersion, other.ResourceVersion)
	deletedSince := o.Terminating() && !other.Terminating()
	hasLaterVersion := err == nil && order > 0
	return deletedSince || hasLaterVersion
}

// HasLabelValue reports whether any of the object's labels has the value.
func (o *Object) HasLabelValue(value string) bool {
	return slices.Contains(slices.Collect(maps.Values(o.Labels)), value)
}
