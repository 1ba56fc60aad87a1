package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/parallel"
)

// finalizer is one that nobody removes.
const finalizer = "bench.example.com/hold"

// A batch is ConfigMaps in one namespace.
type batch struct {
	namespace string
	names     []string
	// manifest is the file that lists them. Without one, they go by name.
	manifest string
}

func (b batch) targets() []kubegone.Target {
	targets := make([]kubegone.Target, len(b.names))
	for i, name := range b.names {
		targets[i] = kubegone.Target{Version: "v1", Kind: "ConfigMap", Namespace: b.namespace, Name: name}
	}
	return targets
}

// arguments name the batch to kubectl and to kubegone alike.
func (b batch) arguments() []string {
	if b.manifest != "" {
		return []string{"-f", b.manifest}
	}
	return append([]string{"-n", b.namespace, "configmap"}, b.names...)
}

func (l *lab) newNamespace(ctx context.Context) (string, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: l.uniqueName("bench")}}
	_, err := l.typed.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	return namespace.Name, err
}

// newBatch makes n ConfigMaps. They bear Helm's marks whoever deletes them, so
// that every way gets the same objects.
func (l *lab) newBatch(ctx context.Context, namespace string, n int, finalizers ...string) (batch, error) {
	b := batch{namespace: namespace, names: numbered(l.uniqueName("item"), n)}
	return b, each(ctx, b.names, func(ctx context.Context, name string) error {
		return l.typed.CoreV1().RESTClient().Post().Namespace(namespace).Resource("configmaps").Body(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Finalizers: finalizers,
				Labels:      map[string]string{"app.kubernetes.io/managed-by": "Helm"},
				Annotations: map[string]string{"meta.helm.sh/release-name": helmRelease, "meta.helm.sh/release-namespace": namespace},
			},
			Data: map[string]string{"key": "value"},
		}).Do(ctx).Error()
	})
}

// newManifestBatch makes n ConfigMaps in a new namespace, and their manifest.
func (l *lab) newManifestBatch(ctx context.Context, n int) (batch, error) {
	namespace, err := l.newNamespace(ctx)
	if err != nil {
		return batch{}, err
	}
	b, err := l.newBatch(ctx, namespace, n)
	if err != nil {
		return batch{}, err
	}
	var text strings.Builder
	for _, name := range b.names {
		fmt.Fprintf(&text, "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  namespace: %s\ndata:\n  key: value\n", name, namespace)
	}
	b.manifest = filepath.Join(l.dir, namespace+".yaml")
	return b, os.WriteFile(b.manifest, []byte(text.String()), 0o600)
}

// newStuckBatch makes n terminating ConfigMaps in a new namespace.
func (l *lab) newStuckBatch(ctx context.Context, n int) (batch, error) {
	namespace, err := l.newNamespace(ctx)
	if err != nil {
		return batch{}, err
	}
	b, err := l.newBatch(ctx, namespace, n, finalizer)
	if err != nil {
		return batch{}, err
	}
	return b, each(ctx, b.names, func(ctx context.Context, name string) error {
		return l.typed.CoreV1().ConfigMaps(namespace).Delete(ctx, name, metav1.DeleteOptions{})
	})
}

// checkGone fails if any of the batch exists.
func (l *lab) checkGone(ctx context.Context, b batch) error {
	configMaps := l.typed.CoreV1().ConfigMaps(b.namespace)
	suspects := b.names
	if b.manifest != "" { // the namespace is the batch's own, so a list is quicker
		list, err := configMaps.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name!=kube-root-ca.crt", Limit: 1})
		if err != nil {
			return err
		}
		suspects = nil
		for _, item := range list.Items {
			suspects = append(suspects, item.Name)
		}
	}
	return each(ctx, suspects, func(ctx context.Context, name string) error {
		_, err := configMaps.Get(ctx, name, metav1.GetOptions{})
		switch {
		case err == nil:
			return fmt.Errorf("configmap/%s is still there", name)
		case apierrors.IsNotFound(err):
			return nil
		default:
			return err
		}
	})
}

// rest lets the server and its controllers digest n new objects.
func (l *lab) rest(ctx context.Context, n int) error {
	return sleep(ctx, min(l.settle, 50*time.Millisecond+time.Duration(n)*time.Millisecond))
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%05d", prefix, i)
	}
	return names
}

// each does the items with kubegone's concurrency, up to the first error.
func each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	parallel.Each(parallel.Default, items, func(item T) {
		if ctx.Err() != nil {
			return
		}
		if err := do(ctx, item); err != nil {
			cancel(err)
		}
	})
	return context.Cause(ctx)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
