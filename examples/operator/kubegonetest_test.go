package main

// Package kubegonetest is tested here, since its own module does not depend on
// controller-runtime.

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/kubegonetest"
)

func custom(kind, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(schema.GroupVersionKind{Group: "geo.example.org", Version: "v1", Kind: kind})
	object.SetName(name)
	return object
}

func TestFakeDeletesEveryScopeAndKind(t *testing.T) {
	declared, mapped := custom("Region", "north"), custom("Planet", "earth")
	children := []client.Object{
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "login"}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "scratch"}},
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "reader", UID: "set-by-the-test"}},
		&Site{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "www"}},
		declared, mapped,
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(mapped.GroupVersionKind(), meta.RESTScopeRoot)
	cluster := fake.NewClientBuilder().WithScheme(newScheme()).WithRESTMapper(mapper).Build()
	gone := kubegonetest.NewClient(cluster, declared)
	var targets []kubegone.Target
	for _, child := range children {
		must(t, cluster.Create(t.Context(), child))
		target, err := kubegone.TargetOf(child, cluster.Scheme())
		must(t, err)
		targets = append(targets, target)
	}

	for _, dryRun := range []kdelete.DryRun{kdelete.DryRunServer, kdelete.DryRunNone} {
		_, err := kdelete.Request(t.Context(), gone, targets, kdelete.Options{DryRun: dryRun})
		must(t, err)
		for _, child := range children {
			if got := exists(t, cluster, child); got != (dryRun != kdelete.DryRunNone) {
				t.Errorf("with dry run %q, %s exists: %t", dryRun, child.GetName(), got)
			}
		}
	}
	must(t, finalizer.UntilGone(kdelete.Request(t.Context(), gone, targets, kdelete.Options{})))
}

func TestFakeHonoursSelectorsAndUIDs(t *testing.T) {
	secret := func(namespace, name, app string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": app}}}
	}
	chosen, other, elsewhere := secret("shop", "a", "cart"), secret("shop", "b", "till"), secret("depot", "c", "cart")
	cluster := fake.NewClientBuilder().WithObjects(chosen, other, elsewhere).Build()
	must(t, finalizer.UntilGone(kdelete.Request(t.Context(), kubegonetest.NewClient(cluster), []kubegone.Target{
		{Type: "secrets", Namespace: "shop", LabelSelector: "app=cart"},
		{Kind: "Secret", Namespace: "shop", Name: "b", UID: "a-predecessor"},
	}, kdelete.Options{})))
	if exists(t, cluster, chosen) || !exists(t, cluster, other) || !exists(t, cluster, elsewhere) {
		t.Error("the chosen secret, and only that, should be gone")
	}
}

func TestFakeStoresNoMadeUpUID(t *testing.T) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "login"}}
	cluster := fake.NewClientBuilder().WithObjects(secret).Build()
	gone := kubegonetest.NewClient(cluster)
	must(t, finalizer.Add(t.Context(), gone, secret, siteFinalizer, finalizer.Options{}))
	if !exists(t, cluster, secret) || len(secret.Finalizers) != 1 || secret.UID != "" {
		t.Errorf("after Add: %+v", secret.ObjectMeta)
	}
	must(t, finalizer.Remove(t.Context(), gone, secret, siteFinalizer, finalizer.Options{}))
	if !exists(t, cluster, secret) || len(secret.Finalizers) != 0 {
		t.Errorf("after Remove: %+v", secret.ObjectMeta)
	}
}

func TestFakePassesOnAnInterceptorsError(t *testing.T) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "login"}}
	cluster := fake.NewClientBuilder().WithObjects(secret).WithInterceptorFuncs(interceptor.Funcs{
		Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
			return errors.New("injected")
		},
	}).Build()
	err := finalizer.Add(t.Context(), kubegonetest.NewClient(cluster), secret, siteFinalizer, finalizer.Options{})
	if err == nil || !strings.Contains(err.Error(), "injected") || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the injected error at once", err)
	}
}

func TestInterceptorsGetTypedObjectsAndTheDeleteOptions(t *testing.T) {
	site := &Site{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "www", UID: "u-1"}, Spec: SiteSpec{Login: "dns"}}
	seen := map[string]bool{}
	var options client.DeleteOptions
	cluster := fake.NewClientBuilder().WithScheme(newScheme()).WithObjects(site).WithInterceptorFuncs(interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
			seen[fmt.Sprintf("get %T", object)] = true
			return c.Get(ctx, key, object, opts...)
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			seen[fmt.Sprintf("list %T", list)] = true
			return c.List(ctx, list, opts...)
		},
		Patch: func(ctx context.Context, c client.WithWatch, object client.Object, patch client.Patch, opts ...client.PatchOption) error {
			seen[fmt.Sprintf("patch %T %v", object, object.GetFinalizers())] = true
			return c.Patch(ctx, object, patch, opts...)
		},
		Delete: func(ctx context.Context, c client.WithWatch, object client.Object, opts ...client.DeleteOption) error {
			seen["delete "+object.(*Site).Spec.Login] = true
			options.ApplyOptions(opts)
			return c.Delete(ctx, object, opts...)
		},
	}).Build()
	gone := kubegonetest.NewClient(cluster)

	must(t, finalizer.Add(t.Context(), gone, site, siteFinalizer, finalizer.Options{}))
	_, err := kdelete.Request(t.Context(), gone, gone.Targets(site), kdelete.Options{Propagation: kubegone.PropagationForeground, GracePeriod: ptr.To(time.Minute)})
	must(t, err)

	for _, call := range []string{"get *main.Site", "list *v1.SecretList", "patch *main.Site [" + siteFinalizer + "]", "delete dns"} {
		if !seen[call] {
			t.Errorf("no interceptor saw %q", call)
		}
	}
	if *options.PropagationPolicy != metav1.DeletePropagationForeground || *options.GracePeriodSeconds != 60 || *options.Preconditions.UID != site.UID {
		t.Errorf("the options are %+v", options)
	}
}
