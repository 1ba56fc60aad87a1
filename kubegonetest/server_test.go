package kubegonetest

// The tests that need controller-runtime's fake are in examples/operator.

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone/internal/apiclient"
)

func builtinServer() *server {
	return &server{catalog: newCatalog(builtin.Scheme, meta.NewDefaultRESTMapper(nil), nil)}
}

func TestDiscoveryKnowsTheBuiltInKinds(t *testing.T) {
	client, err := apiclient.New(&rest.Config{Host: "http://127.0.0.1", Transport: builtinServer()})
	if err != nil {
		t.Fatal(err)
	}
	kinds, err := client.Open(apiclient.Hooks{}).FreshKinds(t.Context(), "apps", "unknown.example.com")
	if err != nil || len(kinds.DownVersions()) > 0 {
		t.Fatalf("discovery gave %v, %v", kinds, err)
	}
	for _, want := range []*apiclient.Resource{apiclient.Pods, apiclient.Namespaces, apiclient.PVs, apiclient.Deployments, apiclient.Roles, apiclient.ClusterRoles, apiclient.Policies} {
		got := kinds.Find(want.GroupKind())
		if got == nil || got.Name != want.Name || got.Version != want.Version || got.Namespaced != want.Namespaced {
			t.Errorf("found %#v, want %#v", got, want)
		}
	}
	for _, kind := range []schema.GroupKind{{Kind: "PodList"}, {Group: "apps", Kind: "Scale"}, {Group: "extensions", Kind: "Deployment"}} {
		if kinds.Find(kind) != nil {
			t.Errorf("%s is served", kind)
		}
	}
}

func TestOtherRequestsAreForbidden(t *testing.T) {
	for _, request := range [][2]string{
		{http.MethodPost, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"},
		{http.MethodPut, "/api/v1/namespaces/shop/finalize"},
		{http.MethodGet, "/api/v1/pods?watch=true"},
		{http.MethodGet, "/api/v1/namespaces/shop/pods/cart/log"},
		{http.MethodDelete, "/api/v1/namespaces/shop/pods"},
	} {
		resp, err := builtinServer().RoundTrip(httptest.NewRequestWithContext(t.Context(), request[0], "http://127.0.0.1"+request[1], nil))
		if err != nil {
			t.Fatal(err)
		}
		if err := resp.Body.Close(); err != nil || resp.StatusCode != http.StatusForbidden {
			t.Errorf("%s gave %d, %v", request, resp.StatusCode, err)
		}
	}
}
