package kubetest_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestWithoutAggregatorRouting(t *testing.T) {
	env := kubetest.Dedicated(t, kubetest.WithoutAggregatorRouting)

	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: guarded}}`)
	env.DeadWebhook("secret", "DELETE")
	err := env.Clientset.CoreV1().Secrets(env.Namespace).Delete(t.Context(), "guarded", metav1.DeleteOptions{})
	if !strings.Contains(fmt.Sprint(err), "code 503") {
		t.Errorf("a call to a cluster IP ended in %v, want the proxy's refusal", err)
	}

	backend := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"served":"locally"}`)
	}))
	t.Cleanup(backend.Close)
	env.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: local}
spec: {type: ExternalName, externalName: localhost}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.$GROUP}
spec:
  {group: $GROUP, version: v1, groupPriorityMinimum: 100, versionPriority: 100,
   insecureSkipTLSVerify: true, service: {namespace: $NS, name: local, port: %d}}
`, backend.Listener.Addr().(*net.TCPAddr).Port))
	env.Await("the aggregated API to answer", func() bool {
		body, _ := env.Clientset.Discovery().RESTClient().Get().AbsPath("/apis", env.Group, "v1/things").DoRaw(t.Context())
		return strings.Contains(string(body), "locally")
	})
}
