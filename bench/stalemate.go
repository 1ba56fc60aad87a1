package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubegone/kubegone"
)

const (
	kindsPerGroup = 10
	fixtureLimit  = 5 * time.Minute
)

// A stalemate is a cluster of many CRDs with two things in it that never go.
type stalemate struct {
	// namespace is terminating, and full of ConfigMaps that a finalizer holds.
	namespace kubegone.Target
	// resource is a terminating custom resource in another namespace.
	resource kubegone.Target
}

// needCRDs makes the CRDs the first time, and returns their kinds.
func (l *lab) needCRDs(ctx context.Context) ([]schema.GroupVersionKind, error) {
	if l.kinds != nil {
		return l.kinds, nil
	}
	log.Printf("making %d CRDs", l.crds)
	kinds := customKinds(l.crds)
	if err := each(ctx, kinds, l.define); err != nil {
		return nil, err
	}
	l.kinds = kinds
	// Discovery lags behind, and a search would then cost less than it does in a settled cluster.
	return kinds, wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, fixtureLimit, true, func(context.Context) (bool, error) {
		_, served, err := l.typed.Discovery().ServerGroupsAndResources()
		missing := sets.New(kinds...)
		for _, list := range served {
			for _, resource := range list.APIResources {
				missing.Delete(schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind))
			}
		}
		return err == nil && missing.Len() == 0, nil
	})
}

// needStalemate makes the stalemate the first time.
func (l *lab) needStalemate(ctx context.Context) (*stalemate, error) {
	if l.stalemate != nil {
		return l.stalemate, nil
	}
	kinds, err := l.needCRDs(ctx)
	if err != nil {
		return nil, err
	}
	log.Printf("making a terminating namespace of %d objects", l.held)
	resource, err := l.newStuckResource(ctx, kinds[0])
	if err != nil {
		return nil, err
	}
	namespace, err := l.newStuckNamespace(ctx)
	if err != nil {
		return nil, err
	}
	l.stalemate = &stalemate{namespace: namespace, resource: resource}
	return l.stalemate, l.rest(ctx, l.held)
}

func customKinds(n int) []schema.GroupVersionKind {
	kinds := make([]schema.GroupVersionKind, n)
	for i := range kinds {
		kinds[i] = schema.GroupVersionKind{
			Group: fmt.Sprintf("group%d.bench.example.com", i/kindsPerGroup), Version: "v1", Kind: fmt.Sprintf("Widget%d", i),
		}
	}
	return kinds
}

func resourceOf(kind schema.GroupVersionKind) schema.GroupVersionResource {
	return kind.GroupVersion().WithResource(strings.ToLower(kind.Kind) + "s")
}

// define makes a CRD and lists it once, since the server sets up a kind's
// storage on its first use.
func (l *lab) define(ctx context.Context, kind schema.GroupVersionKind) error {
	type object = map[string]any
	resource := resourceOf(kind)
	definitions := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	_, err := l.dynamic.Resource(definitions).Create(ctx, &unstructured.Unstructured{Object: object{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": object{"name": resource.GroupResource().String()},
		"spec": object{
			"group": kind.Group, "scope": "Namespaced",
			"names": object{"kind": kind.Kind, "plural": resource.Resource},
			"versions": []any{object{
				"name": kind.Version, "served": true, "storage": true,
				"schema": object{"openAPIV3Schema": object{"type": "object"}},
			}},
		},
	}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, fixtureLimit, false, func(ctx context.Context) (bool, error) {
		_, err := l.dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) || apierrors.IsTooManyRequests(err) {
			return false, nil
		}
		return true, err
	})
}

func (l *lab) newStuckResource(ctx context.Context, kind schema.GroupVersionKind) (kubegone.Target, error) {
	namespace, err := l.newNamespace(ctx)
	if err != nil {
		return kubegone.Target{}, err
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetName("stuck")
	object.SetFinalizers([]string{finalizer})
	client := l.dynamic.Resource(resourceOf(kind)).Namespace(namespace)
	if object, err = client.Create(ctx, object, metav1.CreateOptions{}); err != nil {
		return kubegone.Target{}, err
	}
	if err := client.Delete(ctx, object.GetName(), metav1.DeleteOptions{}); err != nil {
		return kubegone.Target{}, err
	}
	return kubegone.TargetOf(object, nil)
}

// newStuckNamespace returns once the namespace controller has given its verdict.
// The controller goes on trying, as it does in any cluster.
func (l *lab) newStuckNamespace(ctx context.Context) (kubegone.Target, error) {
	b, err := l.newStuckBatch(ctx, l.held)
	if err != nil {
		return kubegone.Target{}, err
	}
	namespaces := l.typed.CoreV1().Namespaces()
	if err := namespaces.Delete(ctx, b.namespace, metav1.DeleteOptions{}); err != nil {
		return kubegone.Target{}, err
	}
	err = wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, fixtureLimit, false, func(ctx context.Context) (bool, error) {
		namespace, err := namespaces.Get(ctx, b.namespace, metav1.GetOptions{})
		return err == nil && slices.ContainsFunc(namespace.Status.Conditions, func(c corev1.NamespaceCondition) bool {
			return c.Type == corev1.NamespaceFinalizersRemaining && c.Status == corev1.ConditionTrue
		}), err
	})
	if err != nil {
		return kubegone.Target{}, fmt.Errorf("waiting for the namespace controller: %w", err)
	}
	return kubegone.Target{Version: "v1", Kind: "Namespace", Name: b.namespace}, nil
}
