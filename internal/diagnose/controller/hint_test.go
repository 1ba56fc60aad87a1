package controller

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/wellknown"
)

var widgets = &apiclient.Resource{Group: "shop.example.com", Version: "v1", Kind: "Widget", Name: "widgets"}

func TestHintNamesWhoAddedTheFinalizer(t *testing.T) {
	owns := func(manager, finalizer string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:metadata":{"f:finalizers":{"v:\"` + finalizer + `\"":{}}}}`)}}
	}
	object := apiclient.NewObject(widgets, metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{
		owns("kubectl", "a.io/x"), owns("stock-operator", "a.io/x"), owns("helm", "a.io/x"), owns("archivist", "a.io/xy"),
	}})
	for finalizer, want := range map[string]string{"a.io/x": "stock-operator", "a.io/xy": "archivist", "a.io/z": ""} {
		if got := HintOf(wellknown.Builtin(), object, finalizer).Manager; got != want {
			t.Errorf("%s was added by %q, want %q", finalizer, got, want)
		}
	}
}

func TestLeaseIsHeldOnlyByTheWorkloadOfItsPod(t *testing.T) {
	long := strings.Repeat("a", 60)
	for _, c := range []struct {
		kind             *apiclient.Resource
		workload, holder string
		want             bool
	}{
		{apiclient.Deployments, "shop", "shop-5d8f7c9b4d-x2x4z_1a2b", true},
		{apiclient.Deployments, "shop", "shop-5d8f7c9b4d-x2x4z-external-shop", true},
		{apiclient.Deployments, "shop", "shop-injector-5d8f7c9b4d-x2x4z_1a2b", false},
		{apiclient.Deployments, "shop", "shopper-5d8f7c9b4d-x2x4z", false},
		{apiclient.Deployments, long, long[:58] + "x2x4z_1a2b", true},
		{apiclient.StatefulSets, "shop", "shop-0_1a2b", true},
		{apiclient.StatefulSets, "shop", "shop-5d8f7c9b4d-x2x4z", false},
		{apiclient.DaemonSets, "shop", "shop-x2x4z", true},
		{apiclient.DaemonSets, "shop", "", false},
	} {
		if got := (Lease{Holder: c.holder}).heldBy(apiclient.NewObject(c.kind, metav1.ObjectMeta{Name: c.workload})); got != c.want {
			t.Errorf("%s %s holds the Lease of %q: %t, want %t", c.kind.Kind, c.workload, c.holder, got, c.want)
		}
	}
}
