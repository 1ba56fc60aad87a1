package cache

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// Event is something that a component reported about an object.
type Event struct {
	Warning         bool
	Reason, Message string
	// Source is the component that reported it.
	Source string
	// First and Last are when it was reported.
	First, Last time.Time
}

// Warnings returns the Warning events about an object, the latest first. They
// include any that were read earlier in the call and have since been deleted.
func (v *View) Warnings(ctx context.Context, object *apiclient.Object) []Event {
	v.ReadWarnings(ctx, object.Namespace)
	return slices.DeleteFunc(v.eventsOf(object), func(event Event) bool { return !event.Warning })
}

// Events is like Warnings, for events of any type. A pod has only its Warnings
// read, since the routine events of pods far outnumber all others.
func (v *View) Events(ctx context.Context, object *apiclient.Object) []Event {
	if object.Is(apiclient.Pods) {
		return v.Warnings(ctx, object)
	}
	v.readEvents(ctx, object.Namespace, "involvedObject.kind!=Pod")
	return v.eventsOf(object)
}

func (v *View) eventsOf(object *apiclient.Object) []Event {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.SortedFunc(maps.Values(v.events[object.UID]), func(a, b Event) int {
		return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.Message, b.Message))
	})
}

// ReadWarnings reads a namespace's Warning events and keeps them for the rest
// of the call, since a terminating namespace loses them.
func (v *View) ReadWarnings(ctx context.Context, namespace string) {
	v.readEvents(ctx, namespace, "type=Warning")
}

func (v *View) readEvents(ctx context.Context, namespace, fields string) {
	// Events about cluster-scoped objects are filed in the default namespace.
	query := apiclient.Query{Namespace: cmp.Or(namespace, metav1.NamespaceDefault), Fields: fields}
	_, _ = load(ctx, v, keyOf("list", apiclient.Events, query, "", ""), watched(apiclient.Events, query), func() (reading[struct{}], error) {
		page, err := apiclient.List[corev1.Event](ctx, v.brief, apiclient.Events, query)
		v.RecordUnseen(ctx, "list", apiclient.Events, query.Namespace, err)
		v.mu.Lock()
		defer v.mu.Unlock()
		for i := range page.Items {
			event := &page.Items[i]
			about := event.InvolvedObject.UID
			if v.events[about] == nil {
				v.events[about] = map[types.UID]Event{}
			}
			v.events[about][event.UID] = Event{
				Warning: event.Type == corev1.EventTypeWarning, First: cmp.Or(event.FirstTimestamp.Time, event.CreationTimestamp.Time), Reason: event.Reason, Message: event.Message,
				Source: cmp.Or(event.Source.Component, event.ReportingController), Last: lastSeen(event),
			}
		}
		return reading[struct{}]{version: page.Version, size: len(page.Items)}, err
	})
}

func lastSeen(event *corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
}
