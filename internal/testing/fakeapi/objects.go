package fakeapi

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// Namespace is where the namespaced objects are.
const Namespace = "shop"

// A change is a step in the server's history. Its position, from 1, is the
// resourceVersion that it made.
type change struct {
	object *apiclient.Object
	// event is empty for a change that watches miss.
	event watch.EventType
}

// An Edit changes an object's metadata.
type Edit func(*metav1.ObjectMeta)

// Stuck makes an object terminating, with a finalizer.
func Stuck(m *metav1.ObjectMeta) {
	m.DeletionTimestamp, m.Finalizers = ptr.To(metav1.Now()), []string{"example.com/cleanup"}
}

// Finalized gives an object a finalizer.
func Finalized(m *metav1.ObjectMeta) { m.Finalizers = []string{"example.com/cleanup"} }

// OwnedBy replaces an object's owners.
func OwnedBy(owners ...*apiclient.Object) Edit {
	return func(m *metav1.ObjectMeta) {
		m.OwnerReferences = nil
		for _, owner := range owners {
			apiVersion, kind := owner.Resource.GroupKind().WithVersion(owner.Resource.Version).ToAPIVersionAndKind()
			m.OwnerReferences = append(m.OwnerReferences, metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: owner.Name, UID: owner.UID})
		}
	}
}

// Annotated gives an object one annotation.
func Annotated(key, value string) Edit {
	return func(m *metav1.ObjectMeta) { metav1.SetMetaDataAnnotation(m, key, value) }
}

// Create adds an object with a new UID. One of the same name goes, unseen by watches.
func (s *Server) Create(resource *apiclient.Resource, name string, edits ...Edit) *apiclient.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	metadata := metav1.ObjectMeta{Name: name, UID: types.UID("uid-" + strconv.Itoa(len(s.history))), CreationTimestamp: metav1.Now()}
	if resource.Namespaced {
		metadata.Namespace = Namespace
	}
	return s.store(apiclient.NewObject(resource, metadata), watch.Added, edits...)
}

// Update stores an edited copy of object, and returns it.
func (s *Server) Update(object *apiclient.Object, edits ...Edit) *apiclient.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store(object, watch.Modified, edits...)
}

// Remove takes an object away, whatever its finalizers.
func (s *Server) Remove(object *apiclient.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store(object, watch.Deleted)
}

// RemoveSilently is like Remove, but watches miss it.
func (s *Server) RemoveSilently(object *apiclient.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store(object, "")
}

func (s *Server) store(object *apiclient.Object, event watch.EventType, edits ...Edit) *apiclient.Object {
	metadata := object.DeepCopy()
	for _, edit := range edits {
		edit(metadata)
	}
	metadata.ResourceVersion = strconv.Itoa(len(s.history) + 1)
	object = apiclient.NewObject(object.Resource, *metadata)
	s.objects = slices.DeleteFunc(s.objects, request{resource: object.Resource, namespace: object.Namespace, name: object.Name}.covers)
	if event == watch.Added || event == watch.Modified {
		s.objects = append(s.objects, object)
	}
	s.history = append(s.history, change{object, event})
	close(s.changed)
	s.changed = make(chan struct{})
	return object
}

func partial(object *apiclient.Object) metav1.PartialObjectMetadata {
	return metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}, ObjectMeta: object.ObjectMeta}
}

func (s *Server) list(r request) metav1.PartialObjectMetadataList {
	s.mu.Lock()
	defer s.mu.Unlock()
	var list metav1.PartialObjectMetadataList
	list.APIVersion, list.Kind, list.ResourceVersion = "meta.k8s.io/v1", "PartialObjectMetadataList", strconv.Itoa(len(s.history))
	for _, object := range s.objects {
		if r.covers(object) {
			list.Items = append(list.Items, partial(object))
		}
	}
	return list
}

// watch streams the changes after a version until ctx ends. From "0", it begins
// with the objects as they are.
func (s *Server) watch(ctx context.Context, r request, version string) io.ReadCloser {
	type event struct {
		Type   watch.EventType              `json:"type"`
		Object metav1.PartialObjectMetadata `json:"object"`
	}
	var present metav1.PartialObjectMetadataList
	if version == "0" {
		present = s.list(r)
		version = present.ResourceVersion
	}
	sent, _ := strconv.Atoi(version)
	stream, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		encoder := json.NewEncoder(writer) // it fails only once the watch is over
		for _, object := range present.Items {
			_ = encoder.Encode(event{watch.Added, object})
		}
		for ctx.Err() == nil {
			s.mu.Lock()
			news, changed := s.history[sent:], s.changed
			s.mu.Unlock()
			sent += len(news)
			for _, c := range news {
				if c.event != "" && r.covers(c.object) {
					_ = encoder.Encode(event{c.event, partial(c.object)})
				}
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}()
	return stream
}
