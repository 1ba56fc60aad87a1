package faultproxy

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
)

// A Request is what a client sent, and what that means to an API server.
type Request struct {
	Time   time.Time
	Method string
	Path   string
	Query  url.Values
	Body   []byte

	// Verb is the verb that RBAC sees, such as list, watch or deletecollection.
	Verb string
	// These are empty where the path does not give them.
	Group, Resource, Subresource, Namespace, Name string
	// Discovery is set for a request that asks which groups or kinds are served.
	Discovery bool
	// DryRun is set if the server would store nothing for a write.
	DryRun bool
}

// String gives the verb, the path and the query.
func (r Request) String() string {
	return r.Verb + " " + (&url.URL{Path: r.Path, RawQuery: r.Query.Encode()}).String()
}

// readRequest describes r, and leaves its body to be read again.
func readRequest(r *http.Request) (Request, error) {
	request := Request{Time: time.Now(), Method: r.Method, Path: r.URL.Path, Query: r.URL.Query()}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return Request{}, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	request.Body = body
	request.parsePath()
	request.Verb = request.verb()
	request.DryRun = request.dryRun()
	return request, nil
}

func (r *Request) parsePath() {
	parts := strings.Split(strings.Trim(r.Path, "/"), "/")
	var prefix int // the segments up to and including the version
	switch parts[0] {
	case "api":
		prefix = 2
	case "apis":
		prefix = 3
		r.Group = segment(parts, 1)
	default:
		return
	}
	if len(parts) <= prefix {
		r.Discovery = true
		return
	}
	parts = parts[prefix:]
	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" && parts[2] != "finalize" {
		r.Namespace, parts = parts[1], parts[2:]
	}
	r.Resource, r.Name, r.Subresource = parts[0], segment(parts, 1), segment(parts, 2)
}

func segment(parts []string, i int) string {
	if i < len(parts) {
		return parts[i]
	}
	return ""
}

func (r *Request) verb() string {
	collection := r.Resource != "" && r.Name == ""
	watch, _ := strconv.ParseBool(r.Query.Get("watch"))
	switch {
	case r.Method == http.MethodGet && collection && watch:
		return "watch"
	case r.Method == http.MethodGet && collection:
		return "list"
	case r.Method == http.MethodDelete && collection:
		return "deletecollection"
	case r.Method == http.MethodPost:
		return "create"
	case r.Method == http.MethodPut:
		return "update"
	default:
		return strings.ToLower(r.Method)
	}
}

// dryRun follows the server, for which the body of a DELETE overrides its query.
func (r *Request) dryRun() bool {
	if r.Method != http.MethodDelete || len(r.Body) == 0 {
		return r.Query.Has("dryRun")
	}
	return len(r.DeleteOptions().DryRun) > 0
}

// DeleteOptions returns the options in the body of a DELETE, whether JSON or
// protobuf. They are zero for any other request.
func (r Request) DeleteOptions() metav1.DeleteOptions {
	var options metav1.DeleteOptions
	if r.Method != http.MethodDelete || json.Unmarshal(r.Body, &options) == nil {
		return options
	}
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(r.Body, nil, &options); err != nil {
		return metav1.DeleteOptions{}
	}
	return options
}
