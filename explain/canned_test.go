package explain_test

import (
	"cmp"
	"io"
	"log"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
)

// connect gives the examples a cluster that needs no server, in which a pod is
// terminating on a dead node.
func connect() *kubegone.Client {
	client, err := kubegone.New(&rest.Config{Host: "http://cluster.invalid", Transport: canned{
		"/api":  `{"kind": "APIVersions", "versions": ["v1"]}`,
		"/apis": `{"kind": "APIGroupList", "groups": []}`,
		"/api/v1": `{"kind": "APIResourceList", "groupVersion": "v1", "resources": [
			{"name": "pods", "singularName": "pod", "kind": "Pod", "namespaced": true, "verbs": ["get", "list", "delete"]}]}`,
		"/api/v1/namespaces/edge/pods/relay": `{"kind": "Pod", "apiVersion": "v1", "spec": {"nodeName": "edge-1"}, "metadata": {
			"name": "relay", "namespace": "edge", "uid": "1", "deletionTimestamp": "2020-01-01T00:00:00Z", "deletionGracePeriodSeconds": 30}}`,
		"/api/v1/nodes/edge-1": `{"kind": "Node", "apiVersion": "v1", "metadata": {"name": "edge-1", "uid": "2"},
			"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`,
	}})
	if err != nil {
		log.Fatal(err)
	}
	return client
}

// canned answers requests by their path.
type canned map[string]string

func (c canned) RoundTrip(request *http.Request) (*http.Response, error) {
	body, found := c[request.URL.Path]
	response := &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(strings.NewReader(cmp.Or(body, "{}"))), Request: request,
	}
	if !found {
		response.StatusCode = http.StatusNotFound
	}
	return response, nil
}
