// Package apiclient is the only code that talks to the API server. It uses
// client-go's requests rather than its clients, which hide what a deletion has to
// know: they drop the reply to a DELETE, and take any 404 for a missing object.
//
// Every request here ends with its context, retries what is transient, and
// fails with a [*Failure] that says what kind of failure it was.
package apiclient

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/kubegone/kubegone/internal/parallel"
)

// memorySize is how many things a client remembers between calls.
const memorySize = 4096

// Client holds what outlasts a call: connections, the rate limiter, and the
// last discovery. Its fields stay unexported, since kubegone.Client shares them.
type Client struct {
	server *url.URL
	http   *http.Client
	own    *ownTransport // nil if the connections are the caller's
	plugin *plugin       // nil for none
	// mayBlock says that the transport runs code that may ignore contexts.
	mayBlock bool
	limiter  flowcontrol.RateLimiter // nil for none
	timeout  time.Duration           // the caller's limit on a silent server; 0 for none
	// The caller's handlers of warnings. As in client-go, the second wins.
	warnings            rest.WarningHandler
	warningsWithContext rest.WarningHandlerWithContext

	memory   *utilcache.LRUExpireCache
	inFlight atomic.Int64
	kinds    atomic.Pointer[Kinds]
	skew     atomic.Int64 // the server's clock minus ours, in nanoseconds

	// A client that is derived from another has only these, and kinds.
	base *Client
	knowledge
}

// New returns a client for config, without contacting the server.
func New(config *rest.Config) (*Client, error) {
	client, err := newClient(config)
	if err != nil {
		return nil, err
	}
	err = client.connect(*config)
	if err != nil {
		return nil, fmt.Errorf("the REST config: %w", err)
	}
	return client, nil
}

// NewForConfigAndClient returns a client that sends its requests through shared.
func NewForConfigAndClient(config *rest.Config, shared *http.Client) (*Client, error) {
	if shared == nil {
		return nil, errors.New("the HTTP client is nil")
	}
	client, err := newClient(config)
	if err != nil {
		return nil, err
	}
	client.http = &http.Client{Transport: cmp.Or(shared.Transport, http.DefaultTransport), Jar: shared.Jar}
	client.mayBlock, client.timeout = true, cmp.Or(shared.Timeout, config.Timeout)
	return client, nil
}

// newClient applies the parts of config that are not about the transport.
func newClient(config *rest.Config) (*Client, error) {
	if config == nil || config.Host == "" {
		return nil, errors.New("the REST config names no server")
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil && strings.Contains(config.Host, "@") {
		return nil, errors.New("the server's address is not a URL; it is not shown, since it may hold a password")
	}
	if err != nil {
		return nil, fmt.Errorf("the server's address: %w", err)
	}
	server.User = nil // net/http would send it in place of the config's credentials
	client := &Client{
		server: server, http: &http.Client{}, memory: utilcache.NewLRUExpireCache(memorySize), limiter: config.RateLimiter, timeout: config.Timeout,
		warnings: config.WarningHandler, warningsWithContext: config.WarningHandlerWithContext,
	}
	if client.limiter == nil && config.QPS > 0 {
		client.limiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, cmp.Or(max(config.Burst, 0), rest.DefaultBurst))
	}
	return client, nil
}

// Close drops idle connections, unless they are the caller's.
func (c *Client) Close() {
	c = c.connections()
	if c.own != nil {
		c.own.close(c.inFlight.Load() == 0)
	}
}

// Hooks tell a call what happens to its requests. Either may be nil.
type Hooks struct {
	// Warning receives the text of the server's Warning headers.
	Warning func(text string)
	// Retrying receives the error of a request that keeps failing.
	Retrying func(err error)
}

// Reader is one call's use of a client. It cannot change the cluster: that takes a
// [Writer]. It is safe for concurrent use.
type Reader struct {
	client      *Client
	opener      *Client // the same as client, unless it is derived from that
	hooks       Hooks
	discovery   *discovery
	retryAfters *retryAfters
	throttle    *throttle
	dryRuns     *dryRunSupport
	// retryBudget is how long a request is tried; 0 means until the context ends.
	retryBudget time.Duration
	// awaitsSlow keeps requests that go unanswered from using up the budget.
	awaitsSlow bool
}

// Open begins a call.
func (c *Client) Open(hooks Hooks) *Reader { return c.OpenLimited(hooks, parallel.Default) }

// OpenLimited begins a call that has at most so many requests in flight.
func (c *Client) OpenLimited(hooks Hooks, inFlight int) *Reader {
	return &Reader{
		client: c.connections(), opener: c, hooks: hooks, throttle: newThrottle(inFlight), retryAfters: &retryAfters{byRoute: map[route]retryAfter{}},
		discovery: &discovery{turn: newLock()}, dryRuns: &dryRunSupport{turn: newLock(), local: map[string]bool{}},
	}
}

// Within returns a Reader whose requests give up once they have failed, or gone
// unanswered, for retryBudget. It is for reads that the call can do without.
// Being throttled is no failure, and uses up none of the budget.
func (c *Reader) Within(retryBudget time.Duration) *Reader {
	limited := *c
	limited.retryBudget = retryBudget
	return &limited
}

// UnlessBroken is like Within, but waits until the deadline for a server that is
// only slow.
func (c *Reader) UnlessBroken(retryBudget time.Duration) *Reader {
	limited := c.Within(retryBudget)
	limited.awaitsSlow = true
	return limited
}

// Prompt returns a Reader for a caller who will be called again, such as a reconciler.
// Its requests give up on a server that answers with errors after a few quick tries.
func (c *Reader) Prompt() *Reader { return c.UnlessBroken(250 * time.Millisecond) }

// ForEvidence is like Within, but a prompt Reader keeps its own budget.
func (c *Reader) ForEvidence(retryBudget time.Duration) *Reader {
	return c.Within(cmp.Or(c.retryBudget, retryBudget))
}

// Quiet returns a Reader that keeps warnings from its hook. It is for reads of
// kinds that the caller never mentioned, whose deprecation is not their concern.
func (c *Reader) Quiet() *Reader {
	quiet := *c
	quiet.hooks.Warning = nil
	return &quiet
}

// Memory returns what the client keeps between calls, to spare a reconciler the same
// requests each time. Nothing in it may decide which objects are deleted.
func (c *Reader) Memory() *utilcache.LRUExpireCache { return c.client.memory }

// Server returns the server's host and port, without any credentials.
func (c *Reader) Server() string { return c.client.server.Host }

// Now returns the time on the server's clock, which wrote the timestamps that
// it is compared with.
func (c *Reader) Now() time.Time { return time.Now().Add(time.Duration(c.client.skew.Load())) }

// noteClock records how far the server's clock is from ours. The Date header
// counts whole seconds and spends time in transit, so a small gap is no skew.
func (c *Client) noteClock(header http.Header) {
	const noise = 3 * time.Second
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return
	}
	skew := time.Until(date)
	if skew.Abs() < noise {
		skew = 0
	}
	c.skew.Store(int64(skew))
}
