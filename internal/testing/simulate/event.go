package simulate

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
)

// An Event is what a component has to say about an object.
type Event struct {
	Component string
	// Type is Normal or Warning.
	Type    string
	Reason  string
	Message string
}

// Record stores the event for an object of the given kind. Events of
// cluster-scoped objects go to the default namespace.
func (e Event) Record(ctx context.Context, client kubernetes.Interface, kind schema.GroupVersionKind, object metav1.Object) error {
	now := metav1.Now()
	namespace := cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
	_, err := client.CoreV1().Events(namespace).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: object.GetName() + "."},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: kind.GroupVersion().String(),
			Kind:       kind.Kind,
			Namespace:  object.GetNamespace(),
			Name:       object.GetName(),
			UID:        object.GetUID(),
		},
		Source:              corev1.EventSource{Component: e.Component},
		ReportingController: e.Component,
		Type:                e.Type,
		Reason:              e.Reason,
		Message:             e.Message,
		Count:               1,
		FirstTimestamp:      now,
		LastTimestamp:       now,
	}, metav1.CreateOptions{})
	return err
}
