package testcluster

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// auditPolicy logs each request once: a watch when it opens, any other when it
// has been answered. The shared administrator's lists are many, and no test reads them.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, users: ["system:apiserver", "` + controllersUser + `", "` + kubeletUser + `"]}
- {level: None, users: ["` + AdminUser + `"], verbs: [list]}
- {level: Metadata, verbs: [watch], omitStages: [ResponseComplete]}
- {level: Request, verbs: [delete, deletecollection, patch, update]}
- {level: Request, resources: [{group: authorization.k8s.io}]}
- {level: Metadata}
`

// An AuditEntry is one request as the API server recorded it.
type AuditEntry struct {
	Received metav1.MicroTime `json:"requestReceivedTimestamp"`
	// Verb is the verb that RBAC sees, such as list, watch or deletecollection.
	Verb             string                    `json:"verb"`
	User             authenticationv1.UserInfo `json:"user"`
	ImpersonatedUser authenticationv1.UserInfo `json:"impersonatedUser"`
	UserAgent        string                    `json:"userAgent"`
	RequestURI       string                    `json:"requestURI"`
	// ObjectRef is zero for discovery and other requests outside a resource.
	ObjectRef AuditObject `json:"objectRef"`
	// RequestBody is kept for deletions, patches, updates and access reviews.
	RequestBody    json.RawMessage `json:"requestObject"`
	ResponseStatus metav1.Status   `json:"responseStatus"`
}

// An AuditObject is what a request addressed.
type AuditObject struct {
	APIGroup    string `json:"apiGroup"`
	APIVersion  string `json:"apiVersion"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource"`
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
}

// String gives the verb and the URI.
func (e AuditEntry) String() string { return e.Verb + " " + e.RequestURI }

// DeleteOptions returns the options in the body of a deletion. They are zero
// for any other request.
func (e AuditEntry) DeleteOptions() metav1.DeleteOptions {
	var options metav1.DeleteOptions
	if !e.isDeletion() || json.Unmarshal(e.RequestBody, &options) != nil {
		return metav1.DeleteOptions{}
	}
	return options
}

// IsDryRun reports whether the server treated the request as a dry run. As on
// the server, the body of a deletion overrides its query.
func (e AuditEntry) IsDryRun() bool {
	if e.isDeletion() && len(e.RequestBody) > 0 {
		return len(e.DeleteOptions().DryRun) > 0
	}
	uri, err := url.ParseRequestURI(e.RequestURI)
	return err == nil && uri.Query().Has("dryRun")
}

// IsReview reports whether the request asked about access or identity, which
// is done by a POST that stores nothing.
func (e AuditEntry) IsReview() bool {
	group := e.ObjectRef.APIGroup
	return group == "authorization.k8s.io" || group == authenticationv1.GroupName
}

// IsWrite reports whether the request tried to change what is stored. Dry runs
// and reviews do not.
func (e AuditEntry) IsWrite() bool {
	mutates := e.isDeletion() || e.Verb == "create" || e.Verb == "update" || e.Verb == "patch"
	return mutates && !e.IsDryRun() && !e.IsReview()
}

func (e AuditEntry) isDeletion() bool { return strings.HasPrefix(e.Verb, "delete") }

// Audit returns the requests answered so far, in the order of their answers.
// The server writes an entry before it ends the response. Its own traffic and
// that of the controllers and the simulated kubelet is left out.
func (c *Cluster) Audit() ([]AuditEntry, error) {
	if c.options.NoAudit {
		return nil, errors.New("the cluster was started with NoAudit")
	}
	return c.audit.read(c.path(auditLogFile))
}

// An auditReader parses each line of a growing log only once.
type auditReader struct {
	mu      sync.Mutex
	offset  int64
	entries []AuditEntry
}

func (r *auditReader) read(path string) ([]AuditEntry, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(r.offset, io.SeekStart); err != nil {
		return nil, err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) { // a line without its end is still being written
			return slices.Clone(r.entries), nil
		}
		if err != nil {
			return nil, err
		}
		var entry AuditEntry
		if err := json.Unmarshal(line, &entry); err != nil {
			return nil, err
		}
		r.entries = append(r.entries, entry)
		r.offset += int64(len(line))
	}
}
