package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/manifest"
)

func read(text string) (manifest.Manifest, error) {
	return manifest.Read(strings.NewReader(text), "install.yaml", manifest.Options{})
}

// eventually tries until attempt succeeds.
func eventually(ctx context.Context, attempt func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, ample, true, func(ctx context.Context) (bool, error) {
		last = attempt(ctx)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("arranging the scene: %w", errors.Join(last, err))
	}
	return nil
}

// each does something to every object of a manifest, in order, until it works:
// a new kind takes a moment to be served.
func (s *stage) each(ctx context.Context, text string, do func(context.Context, dynamic.ResourceInterface, *unstructured.Unstructured) error) error {
	documents, err := read(text)
	if err != nil {
		return err
	}
	for _, document := range documents {
		object := &unstructured.Unstructured{}
		if err := document.Decode(object); err != nil {
			return err
		}
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		client := s.dynamic.Resource(resource).Namespace(object.GetNamespace())
		if err := eventually(ctx, func(ctx context.Context) error { return do(ctx, client, object) }); err != nil {
			return err
		}
	}
	return nil
}

// create creates a manifest's objects on behalf of a field manager.
func (s *stage) create(ctx context.Context, manager, text string) error {
	return s.each(ctx, text, func(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
		_, err := client.Create(ctx, object, metav1.CreateOptions{FieldManager: manager})
		return err
	})
}

// deleteBlindly sends a plain DELETE for each of a manifest's objects, as kubectl does.
func (s *stage) deleteBlindly(ctx context.Context, text string) error {
	return s.each(ctx, text, func(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
		return client.Delete(ctx, object.GetName(), metav1.DeleteOptions{})
	})
}

// awaitTerminating waits until each of a manifest's objects is being deleted.
func (s *stage) awaitTerminating(ctx context.Context, text string) error {
	return s.each(ctx, text, func(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
		stored, err := client.Get(ctx, object.GetName(), metav1.GetOptions{})
		if err == nil && stored.GetDeletionTimestamp() == nil {
			return fmt.Errorf("%s is not being deleted", object.GetName())
		}
		return err
	})
}

// awaitPods waits until a namespace has count pods, all of them serving.
func (s *stage) awaitPods(ctx context.Context, namespace string, count int) error {
	return eventually(ctx, func(ctx context.Context) error {
		pods, err := s.clientset.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		if all := len(pods.Items); all != count || len(slices.DeleteFunc(pods.Items, simulate.Serving)) > 0 {
			return fmt.Errorf("namespace %s does not have exactly %d running pods", namespace, count)
		}
		return nil
	})
}

// start runs a simulated operator for the rest of the demo, and installs it.
func (s *stage) start(ctx context.Context, operator simulate.Operator, namespace, name string) error {
	stop, err := operator.Start(s.config)
	if err != nil {
		return err
	}
	s.operators = append(s.operators, stop)
	return s.install(ctx, operator, namespace, name)
}

// install creates an operator's manifest and one instance, and waits until the
// operator has put its finalizer on that.
func (s *stage) install(ctx context.Context, operator simulate.Operator, namespace, name string) error {
	text := fmt.Sprintf("%s---\n{apiVersion: %s/v1, kind: %s, metadata: {namespace: %s, name: %s}, spec: {size: 3}}",
		operator.Manifest(), operator.Group, operator.Kind, namespace, name)
	if err := s.create(ctx, "kubectl", text); err != nil {
		return err
	}
	return eventually(ctx, func(ctx context.Context) error {
		instance, err := s.dynamic.Resource(operator.Resource()).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil && len(instance.GetFinalizers()) == 0 {
			return fmt.Errorf("%s has not added its finalizer", operator.Name)
		}
		return err
	})
}
