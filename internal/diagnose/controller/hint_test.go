package controller

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
)

var widgets = &apiclient.Resource{Group: "shop.example.com", Version: "v1", Kind: "Widget", Name: "widgets"}

func TestLikeness(t *testing.T) {
	const own = "shop.example.com/cleanup"
	for _, c := range []struct {
		finalizer, manager, workload string
		want                         likeness
	}{
		{own, "stock-operator", "stock-operator", same},
		{own, "stock-operator", "prod-stock-operator-v2", same},
		{own, "acme-stock-operator", "stock-operator", same},
		{own, "stock-operator", "stock-controller-manager", similar},
		{own, "stock-operator", "stock-database", unlike},
		{own, "stock-operator", "restock-operator", unlike},
		{own, "stock-operator", "operator", unlike},
		{own, "manager", "shop-controller-manager", akin},
		{own, "manager", "widgets-operator", akin},
		{own, "manager", "cert-manager", unlike},
		{own, "manager", "shop-frontend", unlike},
		{own, "manager", "example-operator", unlike},
		{own, "kubectl-edit", "kubectl-edit", unlike},
		{own, "helm", "helm-controller", unlike},
		{own, "Go-http-client", "go-http-client", unlike},
		{own, "", "", unlike},
		{"ingress.k8s.aws/resources", "controller", "aws-load-balancer-controller", similar},
		{"finalizers.fluxcd.io", "helm-controller", "helm-controller", same},
	} {
		hint := Hint{Finalizer: c.finalizer, Manager: c.manager, Resource: widgets}
		if got := hint.likeness(c.workload); got != c.want {
			t.Errorf("%s added by %q: %q has likeness %d, want %d", c.finalizer, c.manager, c.workload, got, c.want)
		}
	}
}

func TestClueNamesWhoAddedTheFinalizer(t *testing.T) {
	owns := func(manager, finalizer string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:metadata":{"f:finalizers":{"v:\"` + finalizer + `\"":{}}}}`)}}
	}
	object := apiclient.NewObject(widgets, metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{
		owns("kubectl", "a.io/x"), owns("stock-operator", "a.io/x"), owns("helm", "a.io/x"), owns("archivist", "a.io/xy"),
	}})
	for finalizer, want := range map[string]string{"a.io/x": "stock-operator", "a.io/xy": "archivist", "a.io/z": ""} {
		if got := HintOf(object, finalizer).Manager; got != want {
			t.Errorf("%s was added by %q, want %q", finalizer, got, want)
		}
	}
}

func TestLeaseInTheFinalizersDomain(t *testing.T) {
	hint := Hint{Finalizer: "shop.example.com/cleanup"}
	for lease, want := range map[string]bool{"1a2b.shop.example.com": true, "shop.example.com": true, "1a2b.workshop.example.com": false} {
		if got := hint.inDomain(lease); got != want {
			t.Errorf("inDomain(%q) = %t", lease, got)
		}
	}
}
