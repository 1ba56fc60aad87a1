// Package credplugin runs kubeconfig credential plugins under a context.
//
// It speaks the same protocol as client-go, which runs a plugin with no context
// and hands it the process's own standard error: there, a hung plugin outlives
// any deadline and holds open the pipes of whoever reads our output.
package credplugin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"
)

// A failure answers for this long, so that a queue of requests does not run a
// broken plugin once each.
const failureLifetime = time.Second

// Plugin runs one kubeconfig's exec credential plugin and caches its answer. It
// is safe for concurrent use.
type Plugin struct {
	config   *api.ExecConfig
	protocol *protocol
	now      func() time.Time

	mu     sync.Mutex
	latest *run // nil when the next caller has to run the plugin
}

// run is one execution. Its other fields may be read once done is closed.
type run struct {
	done       chan struct{}
	credential *Credential
	err        error
	expiry     time.Time // zero for never
	// abandoned says that its caller's context ended, which is no answer for others.
	abandoned bool
}

// Credential is what a plugin answered. Either part may be missing.
type Credential struct {
	Token       string
	Certificate *tls.Certificate
}

// String keeps the credential out of formatted text.
func (Credential) String() string { return "a plugin's credential" }

// GoString does the same for %#v.
func (c Credential) GoString() string { return c.String() }

// New returns the plugin of config.ExecProvider without running it.
func New(config *rest.Config) (*Plugin, error) {
	if config.ExecProvider == nil || config.ExecProvider.Command == "" {
		return nil, errors.New("the credential plugin has no command")
	}
	p := &Plugin{config: config.ExecProvider.DeepCopy(), now: time.Now}
	var err error
	if p.protocol, err = newProtocol(config); err != nil {
		return nil, p.blame(err)
	}
	if err := validate(p.config); err != nil {
		return nil, p.blame(err)
	}
	return p, nil
}

// Credential returns the cached credential, or runs the plugin. Callers that come
// during a run share its outcome.
//
// It returns as soon as ctx ends, with an error that wraps the context's. If this
// call was running the plugin, the plugin is killed, and a caller that still has
// time starts it again.
func (p *Plugin) Credential(ctx context.Context) (*Credential, error) {
	for ctx.Err() == nil {
		r, ours := p.join()
		if ours {
			p.perform(ctx, r)
		}
		select {
		case <-r.done:
			if !r.abandoned {
				return r.credential, r.err
			}
		case <-ctx.Done():
		}
	}
	return nil, p.blame(unansweredError{ctx.Err()})
}

// Reject drops credential from the cache, after the server refused it. A newer
// credential stays.
func (p *Plugin) Reject(credential *Credential) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.latest; r != nil && r.finished() && r.credential == credential {
		p.latest = nil
	}
}

// join returns the run that answers for now, and whether the caller must perform it.
func (p *Plugin) join() (r *run, ours bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest != nil && !p.latest.stale(p.now()) {
		return p.latest, false
	}
	p.latest = &run{done: make(chan struct{})}
	return p.latest, true
}

func (p *Plugin) perform(ctx context.Context, r *run) {
	defer close(r.done)
	var err error
	if r.credential, r.expiry, err = p.ask(ctx); err != nil {
		r.err, r.expiry, r.abandoned = p.blame(err), p.now().Add(failureLifetime), ctx.Err() != nil
	}
}

func (p *Plugin) ask(ctx context.Context) (*Credential, time.Time, error) {
	cmd, err := p.command()
	if err != nil {
		return nil, time.Time{}, err
	}
	answer, err := execute(ctx, cmd)
	if err != nil {
		return nil, time.Time{}, err
	}
	return p.protocol.decode(answer)
}

// blame makes a sentence of a predicate, which is what every error here starts as.
func (p *Plugin) blame(predicate error) error {
	return fmt.Errorf("the credential plugin %q %w", filepath.Base(p.config.Command), predicate)
}

func (r *run) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *run) stale(now time.Time) bool {
	return r.finished() && (r.abandoned || !r.expiry.IsZero() && now.After(r.expiry))
}

// unansweredError words a context's error.
type unansweredError struct{ cause error }

func (e unansweredError) Unwrap() error { return e.cause }

func (e unansweredError) Error() string {
	if errors.Is(e.cause, context.Canceled) {
		return "had not answered when the call was cancelled"
	}
	return "did not answer in time"
}
