// Package apiclient is the only code that talks to the API server. It exists
// because client-go's clients hide what a deletion has to know: they drop the
// reply to a DELETE, take any 404 for a missing object, and can outlive a
// context in discovery and in credential plugins.
//
// Every request here ends with its context, retries what is transient, and
// fails with a [*Failure] that says what kind of failure it was.
package apiclient

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/kubegone/kubegone/internal/parallel"
)

// Client holds what outlasts a call: connections, the rate limiter, and the
// last discovery. Its fields stay unexported, since kubegone.Client shares them.
type Client struct {
	server    *url.URL
	transport *transport
	limiter   flowcontrol.RateLimiter // nil for none
	timeout   time.Duration           // the caller's limit for one attempt; 0 for none
	kinds     atomic.Pointer[Kinds]
	skew      atomic.Int64 // the server's clock minus ours, in nanoseconds
}

// New returns a client for config, without contacting the server.
func New(config *rest.Config) (*Client, error) {
	if config == nil || config.Host == "" {
		return nil, errors.New("the REST config names no server")
	}
	config = rest.CopyConfig(config)
	if config.UserAgent == "" {
		// It begins with the program's name, which the server then records as the
		// manager of the finalizers that the program adds.
		config.UserAgent = rest.DefaultKubernetesUserAgent() + " kubegone"
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("the server's address: %w", err)
	}
	transport, err := newTransport(config)
	if err != nil {
		return nil, fmt.Errorf("the REST config: %w", err)
	}
	client := &Client{server: server, transport: transport, limiter: config.RateLimiter, timeout: config.Timeout}
	if client.limiter == nil && config.QPS > 0 {
		burst := config.Burst
		if burst <= 0 {
			burst = rest.DefaultBurst
		}
		client.limiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, burst)
	}
	return client, nil
}

// Close drops idle connections.
func (c *Client) Close() { c.transport.closeIdle() }

// Hooks tell a call what happens to its requests. Either may be nil.
type Hooks struct {
	// Warning receives the text of the server's Warning headers.
	Warning func(text string)
	// Retrying receives the error of a request that keeps failing.
	Retrying func(err error)
}

// Conn is one call's use of a client. It is safe for concurrent use.
type Session struct {
	client      *Client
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
func (c *Client) Open(hooks Hooks) *Session { return c.OpenLimited(hooks, parallel.Default) }

// OpenLimited begins a call that has at most so many requests in flight.
func (c *Client) OpenLimited(hooks Hooks, inFlight int) *Session {
	return &Session{
		client: c, hooks: hooks, retryAfters: &retryAfters{}, throttle: newThrottle(inFlight),
		discovery: &discovery{turn: newLock()}, dryRuns: &dryRunSupport{turn: newLock(), local: map[string]bool{}},
	}
}

// Within returns a Session whose requests give up once they have failed, or gone
// unanswered, for retryBudget. It is for reads that the call can do without.
// Being throttled is no failure, and uses up none of the budget.
func (c *Session) Within(retryBudget time.Duration) *Session {
	limited := *c
	limited.retryBudget = retryBudget
	return &limited
}

// UnlessBroken is like Within, but waits until the deadline for a server that is
// only slow.
func (c *Session) UnlessBroken(retryBudget time.Duration) *Session {
	limited := c.Within(retryBudget)
	limited.awaitsSlow = true
	return limited
}

// Quiet returns a Conn that drops the server's warnings. It is for reads of
// kinds that the caller never mentioned, whose deprecation is not their concern.
func (c *Session) Quiet() *Session {
	quiet := *c
	quiet.hooks.Warning = nil
	return &quiet
}

// Server returns the server's host and port, without any credentials.
func (c *Session) Server() string { return c.client.server.Host }

// Now returns the time on the server's clock, which wrote the timestamps that
// it is compared with.
func (c *Session) Now() time.Time { return time.Now().Add(time.Duration(c.client.skew.Load())) }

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
