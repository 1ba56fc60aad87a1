package kubetest

import (
	"slices"

	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

// Requests are entries of the API server's audit log, in order.
type Requests []testcluster.AuditEntry

// Where returns the requests that keep accepts.
func (r Requests) Where(keep func(testcluster.AuditEntry) bool) Requests {
	return slices.DeleteFunc(slices.Clone(r), func(entry testcluster.AuditEntry) bool { return !keep(entry) })
}

// Writes returns the attempts to change something: no reads, dry runs or reviews.
func (r Requests) Writes() Requests { return r.Where(testcluster.AuditEntry.IsWrite) }

// DryRuns returns the server-side dry runs.
func (r Requests) DryRuns() Requests { return r.Where(testcluster.AuditEntry.IsDryRun) }

// Verb returns the requests with one of the given verbs, such as "delete".
func (r Requests) Verb(verbs ...string) Requests {
	return r.Where(func(entry testcluster.AuditEntry) bool { return slices.Contains(verbs, entry.Verb) })
}

// Resource returns the requests for a resource, such as "configmaps".
func (r Requests) Resource(plural string) Requests {
	return r.Where(func(entry testcluster.AuditEntry) bool { return entry.ObjectRef.Resource == plural })
}

// Audited returns the configuration of an administrator that nobody else uses,
// and a function that gives the requests made with it so far. They are told
// apart by user, so it works through a kubeconfig or a proxy as well.
func (e *Env) Audited() (*rest.Config, func() Requests) {
	e.t.Helper()
	user, config, err := e.Cluster.NewAdmin()
	e.must(err, "making a user to audit")
	e.rememberUser(config, user)
	return config, func() Requests {
		e.t.Helper()
		return e.requestsOf(user)
	}
}

// RequestsBy returns the requests made so far with a configuration from
// Account, ClusterAccount or Audited.
func (e *Env) RequestsBy(config *rest.Config) Requests {
	e.t.Helper()
	e.mu.Lock()
	user, ok := e.users[config.BearerToken]
	e.mu.Unlock()
	if !ok {
		e.t.Fatal("RequestsBy needs a configuration from this Env's Account, ClusterAccount or Audited")
	}
	return e.requestsOf(user)
}

func (e *Env) requestsOf(user string) Requests {
	e.t.Helper()
	entries, err := e.Cluster.Audit()
	e.must(err, "reading the audit log")
	return slices.DeleteFunc(entries, func(entry testcluster.AuditEntry) bool { return entry.User.Username != user })
}

func (e *Env) rememberUser(config *rest.Config, user string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.users[config.BearerToken] = user
}
