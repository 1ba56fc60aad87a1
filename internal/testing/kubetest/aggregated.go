package kubetest

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AggregatedAPI serves version v1 of a group from handler, on loopback, with these
// resources. The Env must be Dedicated, and WithoutAggregatorRouting.
func (e *Env) AggregatedAPI(group string, resources []metav1.APIResource, handler http.Handler) {
	e.t.Helper()
	e.needDedicated("AggregatedAPI")
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch prefix := "/apis/" + group + "/v1"; {
		case r.URL.Path == prefix:
			_ = json.NewEncoder(w).Encode(metav1.APIResourceList{GroupVersion: group + "/v1", APIResources: resources})
		case strings.HasPrefix(r.URL.Path, prefix):
			http.StripPrefix(prefix, handler).ServeHTTP(w, r)
		default:
			http.NotFound(w, r)
		}
	}))
	e.t.Cleanup(server.Close)
	e.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {type: ExternalName, externalName: localhost}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.%[2]s}
spec:
  {group: %[2]s, version: v1, groupPriorityMinimum: 100, versionPriority: 100,
   insecureSkipTLSVerify: true, service: {namespace: $NS, name: %[1]s, port: %[3]d}}
`, "api-"+randomSuffix(), group, server.Listener.Addr().(*net.TCPAddr).Port))
	e.Await("discovery to have "+group, func() bool {
		return slices.ContainsFunc(e.discover(), func(k kind) bool { return k.Group == group })
	})
}
