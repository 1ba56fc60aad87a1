package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kubegone/kubegone/kubegonetest"
)

func TestASitesWholeLifeOnTheFakeClient(t *testing.T) {
	ctx, zone := t.Context(), t.TempDir()
	site := &Site{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "www"}, Spec: SiteSpec{Login: "dns"}}
	login := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "dns"}, Data: map[string][]byte{"token": []byte("any")}}
	route := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: gatewayNamespace, Name: "www.shop"}}
	class := &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: "www.shop"}}

	cluster := fake.NewClientBuilder().WithScheme(newScheme()).WithObjects(site, login).WithStatusSubresource(site).Build()
	reconciler := newReconciler(cluster, kubegonetest.NewClient(cluster), &events.FakeRecorder{}, folderProvider(zone))

	reconcile := func() ctrl.Result {
		t.Helper()
		result, err := reconciler.Reconcile(ctx, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(site)})
		must(t, err)
		return result
	}

	reconcile()
	if !exists(t, cluster, site) || !site.Status.Published || len(site.Finalizers) == 0 || !exists(t, cluster, route) || !exists(t, cluster, class) {
		t.Fatalf("not published: %+v", site)
	}

	// The gateway holds on to the route for a while.
	route.Finalizers = []string{"web.example.org/drain"}
	must(t, cluster.Update(ctx, route))
	must(t, cluster.Delete(ctx, login))
	must(t, cluster.Delete(ctx, site))
	if result := reconcile(); result.RequeueAfter <= 0 || !exists(t, cluster, site) || !exists(t, cluster, route) {
		t.Fatalf("did not wait for the route: %+v", result)
	}
	if record := site.Annotations["cleanup.kubegone/web.example.org_unpublish"]; !strings.Contains(record, "not yet gone: configmap/www.shop") {
		t.Errorf("the record is %q", record)
	}

	route.Finalizers = nil
	must(t, cluster.Update(ctx, route))
	if result := reconcile(); !result.IsZero() || exists(t, cluster, site) || exists(t, cluster, class) || exists(t, cluster, login) {
		t.Errorf("did not finish: %+v", result)
	}
	if _, err := os.Stat(filepath.Join(zone, "www.shop")); !os.IsNotExist(err) {
		t.Errorf("the DNS record remains: %v", err)
	}
}

// exists reads the object afresh, if it is there.
func exists(t *testing.T, cluster client.Client, object client.Object) bool {
	t.Helper()
	err := cluster.Get(t.Context(), client.ObjectKeyFromObject(object), object)
	must(t, client.IgnoreNotFound(err))
	return !apierrors.IsNotFound(err)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
