// Package fakeapi is an API server in memory, for unit tests under
// testing/synctest, where a socket would stop the clock. It holds metadata only,
// serves discovery, get, list, watch and delete, and forbids the rest. It has no controllers.
package fakeapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
)

// Widgets is the custom kind that the server has.
var Widgets = &apiclient.Resource{Group: "example.com", Version: "v1", Kind: "Widget", Name: "widgets", Namespaced: true}

var served = []*apiclient.Resource{
	apiclient.Namespaces, apiclient.ConfigMaps, apiclient.Secrets, apiclient.Pods, apiclient.PVCs,
	apiclient.Deployments, apiclient.ReplicaSets, apiclient.CRDs, Widgets,
}

// Server is an [http.RoundTripper] that is safe for concurrent use.
type Server struct {
	// Client reaches the server.
	Client *kubegone.Client

	mu       sync.Mutex
	objects  []*apiclient.Object
	history  []change
	changed  chan struct{}
	faults   []Fault
	requests []request
	deleted  []string
}

// New returns a server with no objects. Call it inside the bubble.
func New(t *testing.T) *Server {
	t.Helper()
	s := &Server{changed: make(chan struct{})}
	var err error
	s.Client, err = kubegone.New(&rest.Config{Host: "http://fakeapi.invalid", Transport: s})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// A Fault spoils the requests that have one of its Verbs for its Resource. With
// no Verbs or no Resource, it spoils those of all. Discovery is never spoiled.
type Fault struct {
	Verbs    []string
	Resource *apiclient.Resource
	// Delay is how long the answer takes.
	Delay time.Duration
	// Err, if set, is the answer.
	Err *apierrors.StatusError
}

// Forbidden is the answer of RBAC.
var Forbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role allows it"))

// SetFaults replaces the faults. Watches that are open stay so.
func (s *Server) SetFaults(faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = faults
}

// Requests counts the requests so far for a resource, or for all if it is nil,
// that have one of the verbs, or any if none is given.
func (s *Server) Requests(resource *apiclient.Resource, verbs ...string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		if r.is(resource, verbs) {
			n++
		}
	}
	return n
}

type request struct {
	verb            string
	resource        *apiclient.Resource
	namespace, name string
}

func (r request) is(resource *apiclient.Resource, verbs []string) bool {
	return (resource == nil || r.resource.Is(resource)) && (len(verbs) == 0 || slices.Contains(verbs, r.verb))
}

func (r request) covers(object *apiclient.Object) bool {
	return object.Is(r.resource) && (r.namespace == "" || r.namespace == object.Namespace) && (r.name == "" || r.name == object.Name)
}

// parse reads a request. Its resource is nil if the server does not have it.
func parse(req *http.Request) request {
	r := request{verb: "list"}
	_, path, _ := strings.Cut(req.URL.Path, "/v1/")
	parts := strings.Split(path, "/")
	if len(parts) > 2 {
		r.namespace, parts = parts[1], parts[2:]
	}
	for _, resource := range served {
		if resource.Name == parts[0] {
			r.resource = resource
		}
	}
	name, byName := strings.CutPrefix(req.URL.Query().Get("fieldSelector"), "metadata.name=")
	if byName {
		r.name = name
	}
	if len(parts) > 1 {
		r.verb, r.name = "get", parts[1]
	}
	switch {
	case req.URL.Query().Has("watch"):
		r.verb = "watch"
	case req.Method == http.MethodDelete:
		r.verb = "delete"
	}
	return r
}

// RoundTrip implements [http.RoundTripper].
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	r := parse(req)
	switch path := req.URL.Path; {
	case path == "/api", path == "/apis", path == "/readyz":
		return answer(req, http.StatusOK, discovery(path == "/api"))
	case !strings.Contains(path, "/v1/"):
		return answer(req, http.StatusNotFound, nil)
	case req.Method != http.MethodGet && req.Method != http.MethodDelete, r.resource == nil:
		return refuse(req, Forbidden)
	}
	fault := s.receive(r)
	switch {
	case !apiclient.Sleep(req.Context(), fault.Delay):
		return nil, req.Context().Err()
	case fault.Err != nil:
		return refuse(req, fault.Err)
	case r.verb == "delete":
		return s.delete(req, r)
	case r.verb == "watch":
		return respond(req, http.StatusOK, s.watch(req.Context(), r, req.URL.Query().Get("resourceVersion"))), nil
	}
	list := s.list(r)
	switch {
	case r.verb == "list":
		return answer(req, http.StatusOK, list)
	case len(list.Items) == 0:
		return refuse(req, apierrors.NewNotFound(r.resource.GroupResource(), r.name))
	}
	return answer(req, http.StatusOK, list.Items[0])
}

// receive records a request, and returns its fault, which may be zero.
func (s *Server) receive(r request) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	for _, fault := range s.faults {
		if r.is(fault.Resource, fault.Verbs) {
			return fault
		}
	}
	return Fault{}
}

func discovery(core bool) discoveryv2.APIGroupDiscoveryList {
	list := discoveryv2.APIGroupDiscoveryList{TypeMeta: metav1.TypeMeta{Kind: "APIGroupDiscoveryList"}}
	for _, r := range served {
		if core != (r.Group == "") {
			continue
		}
		resource := discoveryv2.APIResourceDiscovery{
			Resource: r.Name, ResponseKind: &metav1.GroupVersionKind{Kind: r.Kind}, Scope: discoveryv2.ScopeCluster, Verbs: apiclient.CRDVerbs,
		}
		if r.Namespaced {
			resource.Scope = discoveryv2.ScopeNamespace
		}
		list.Items = append(list.Items, discoveryv2.APIGroupDiscovery{
			ObjectMeta: metav1.ObjectMeta{Name: r.Group},
			Versions:   []discoveryv2.APIVersionDiscovery{{Version: r.Version, Resources: []discoveryv2.APIResourceDiscovery{resource}}},
		})
	}
	return list
}

func refuse(req *http.Request, err *apierrors.StatusError) (*http.Response, error) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return answer(req, int(status.Code), status)
}

func answer(req *http.Request, code int, document any) (*http.Response, error) {
	data, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	return respond(req, code, io.NopCloser(bytes.NewReader(data))), nil
}

func respond(req *http.Request, code int, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: body, Request: req}
}
