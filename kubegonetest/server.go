package kubegonetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
)

// server answers the API's requests in memory.
type server struct {
	// mu takes requests one at a time: a write is several calls to the store, and
	// any of them may change the scheme.
	mu      sync.Mutex
	store   store
	catalog catalog
	// kinds are the catalog's, which are slow to read, as of the last one that was new.
	kinds []*apiclient.Resource
}

var errNoRoute = &apierrors.StatusError{ErrStatus: metav1.Status{
	Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound,
	Message: "the server could not find the requested resource",
}}

// RoundTrip implements [http.RoundTripper].
func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		var err error
		body, err = io.ReadAll(req.Body)
		if err = errors.Join(err, req.Body.Close()); err != nil {
			return nil, err
		}
	}
	code := http.StatusOK
	answer, err := s.serve(req, body)
	if err != nil {
		status := statusOf(err)
		answer, code = status, int(status.Code)
	}
	data, err := json.Marshal(answer)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: code,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(bytes.NewReader(data)),
		Request:    req,
	}, nil
}

func statusOf(err error) metav1.Status {
	var failure *apierrors.StatusError
	ok := errors.As(err, &failure)
	if !ok || failure.ErrStatus.Code == 0 {
		failure = apierrors.NewBadRequest(err.Error())
	}
	status := failure.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return status
}

func (s *server) serve(req *http.Request, body []byte) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	if path := req.URL.Path; path == "/api" || path == "/apis" {
		return s.catalog.discovery(path == "/api"), nil
	}
	unsupported := apierrors.NewForbidden(schema.GroupResource{Resource: req.URL.Path}, "",
		errors.New("kubegonetest serves only get, list, delete and patch, and no subresources"))
	if req.Method == http.MethodPost || req.Method == http.MethodPut || req.URL.Query().Has("watch") {
		return nil, unsupported
	}
	at, err := s.locate(req.URL.Path)
	switch ctx := req.Context(); {
	case err != nil:
		return nil, err
	case at.subresource:
	case req.Method == http.MethodGet && at.name == "":
		return s.list(ctx, at, req.URL.Query())
	case req.Method == http.MethodGet:
		return s.get(ctx, at)
	case req.Method == http.MethodDelete && at.name != "": //nolint:forbidigo // it answers one, and sends none
		return s.delete(ctx, at, body)
	case req.Method == http.MethodPatch && at.name != "":
		return s.patch(ctx, at, req.Header.Get("Content-Type"), body, req.URL.Query().Has("dryRun"))
	}
	return nil, unsupported
}

// address is what a request's path names.
type address struct {
	resource        *apiclient.Resource
	namespace, name string
	subresource     bool
}

func (a address) kind() schema.GroupVersionKind {
	return a.resource.GroupKind().WithVersion(a.resource.Version)
}

// locate reads /apis/GROUP/VERSION[/namespaces/NAMESPACE]/RESOURCE[/NAME[/…]].
// The documents of single groups are not found, which adds nothing to, and takes
// nothing from, the aggregated ones.
func (s *server) locate(path string) (address, error) {
	if core, ok := strings.CutPrefix(path, "/api/"); ok {
		path = "/apis//" + core
	}
	parts := strings.Split(strings.TrimPrefix(path, "/apis/"), "/")
	if len(parts) < 3 {
		return address{}, errNoRoute
	}
	var at address
	group, version, parts := parts[0], parts[1], parts[2:]
	if parts[0] == "namespaces" && len(parts) > 2 {
		at.namespace, parts = parts[1], parts[2:]
	}
	isAddressed := func(r *apiclient.Resource) bool {
		return r.Group == group && r.Version == version && r.Name == parts[0]
	}
	if lists.None(s.kinds, isAddressed) {
		s.kinds = s.catalog.kinds()
	}
	i := slices.IndexFunc(s.kinds, isAddressed)
	if i < 0 {
		return address{}, errNoRoute
	}
	at.resource, at.subresource = s.kinds[i], len(parts) > 2
	if len(parts) > 1 {
		at.name = parts[1]
	}
	return at, nil
}
