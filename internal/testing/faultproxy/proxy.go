// Package faultproxy stands between a client and a real API server, and breaks
// what passes through on demand:
//
//	proxy, err := faultproxy.Start(config)
//	...
//	defer proxy.Close()
//	proxy.Inject(faultproxy.LoseReply(), faultproxy.RealDelete(), faultproxy.First(1))
//	// Use proxy.Config(), then look at proxy.Requests().
//
// A [Fault] strikes single requests, chosen by [Matcher]s. What strikes whole
// connections or open watches is a method of [Proxy]. The proxy speaks TLS and
// HTTP/2 on loopback, and streams watches unbuffered.
package faultproxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

const loopback = "127.0.0.1"

// A Proxy forwards requests to one API server. It is safe for concurrent use.
type Proxy struct {
	config  *rest.Config
	server  *http.Server
	forward http.Handler

	clients, upstream connections
	running           sync.WaitGroup // accept loops, connections and handlers

	mu       sync.Mutex
	address  string
	listener net.Listener // nil while refusing
	closed   bool
	rules    []*rule
	requests []Request
	accepted []Request
	// anchor is both ends of a connection that keeps the port from being given to
	// another listener while this one refuses.
	anchor  []net.Conn
	watches map[*watchStream]bool
}

type rule struct {
	fault Fault
	when  Matcher
}

// Start runs a proxy for the server of upstream until Close. It has no
// credentials of its own: it passes on the caller's headers, so tokens and
// impersonation work through it and client certificates do not.
func Start(upstream *rest.Config) (*Proxy, error) {
	identity, err := servingIdentity()
	if err != nil {
		return nil, err
	}
	p := &Proxy{address: net.JoinHostPort(loopback, "0"), watches: map[*watchStream]bool{}}
	if p.forward, err = p.forwarder(upstream); err != nil {
		return nil, err
	}
	p.server = &http.Server{
		Handler:   http.HandlerFunc(p.serve),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{identity.pair}, MinVersion: tls.VersionTLS12},
		ErrorLog:  discardLog,
		ConnState: p.countConnection,
	}
	if err := p.Resume(); err != nil {
		return nil, err
	}
	p.config = rest.CopyConfig(upstream)
	p.config.Host = "https://" + p.address
	p.config.TLSClientConfig = rest.TLSClientConfig{CAData: identity.chain}
	return p, nil
}

// discardLog takes net/http's complaints about connections broken on purpose.
var discardLog = log.New(io.Discard, "", 0)

type identity struct {
	chain []byte
	pair  tls.Certificate
}

var servingIdentity = sync.OnceValues(func() (identity, error) {
	chain, key, err := cert.GenerateSelfSignedCertKey(loopback, nil, nil)
	if err != nil {
		return identity{}, err
	}
	pair, err := tls.X509KeyPair(chain, key)
	return identity{chain: chain, pair: pair}, err
})

func (p *Proxy) forwarder(upstream *rest.Config) (http.Handler, error) {
	target, _, err := rest.DefaultServerUrlFor(upstream)
	if err != nil {
		return nil, err
	}
	tlsConfig, err := rest.TLSConfigFor(rest.AnonymousClientConfig(upstream))
	if err != nil {
		return nil, err
	}
	return &httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(target) },
		FlushInterval:  -1,
		ErrorLog:       discardLog,
		ModifyResponse: p.noteAnswer,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, fmt.Sprintf("faultproxy: %v", err), http.StatusBadGateway)
		},
		Transport: &http.Transport{
			TLSClientConfig:    tlsConfig,
			ForceAttemptHTTP2:  true,
			DisableCompression: true,
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, address)
				if err != nil {
					return nil, err
				}
				return p.upstream.track(conn), nil
			},
		},
	}, nil
}

// Config returns a copy of the upstream configuration that leads through the proxy.
func (p *Proxy) Config() *rest.Config { return rest.CopyConfig(p.config) }

// Inject makes a fault strike each later request that satisfies all the
// matchers, until remove is called. Faults that strike the same request nest,
// with the one injected first nearest to the client.
func (p *Proxy) Inject(fault Fault, matchers ...Matcher) (remove func()) {
	added := &rule{fault: fault, when: All(matchers...)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, added)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.rules = slices.DeleteFunc(p.rules, func(r *rule) bool { return r == added })
	}
}

// Requests returns the requests received so far that satisfy all the matchers,
// in order of arrival, whether or not they were forwarded.
func (p *Proxy) Requests(matchers ...Matcher) []Request {
	p.mu.Lock()
	requests := slices.Clone(p.requests)
	p.mu.Unlock()
	return slices.DeleteFunc(requests, Not(All(matchers...)))
}

// Accepted is like Requests, for those that the server itself answered with
// success, whether or not the answer reached the client.
func (p *Proxy) Accepted(matchers ...Matcher) []Request {
	p.mu.Lock()
	requests := slices.Clone(p.accepted)
	p.mu.Unlock()
	return slices.DeleteFunc(requests, Not(All(matchers...)))
}

type requestKey struct{}

func (p *Proxy) noteAnswer(answer *http.Response) error {
	if request, ok := answer.Request.Context().Value(requestKey{}).(Request); ok && answer.StatusCode/100 == 2 {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.accepted = append(p.accepted, request)
	}
	return nil
}

// Close drops every connection and waits for the proxy's goroutines, among them
// any that is running a hook.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.closed = true
	for _, end := range p.anchor {
		_ = end.Close() // nothing was written to it
	}
	p.mu.Unlock()
	p.Refuse()
	p.upstream.shut()
	p.running.Wait()
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	request, err := readRequest(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	rules, ok := p.admit(request)
	if !ok {
		panic(http.ErrAbortHandler)
	}
	defer p.running.Done()

	var faults []Fault
	for _, rule := range rules {
		if rule.when(request) {
			faults = append(faults, rule.fault)
		}
	}
	handler := p.forward
	if request.Verb == "watch" {
		handler = http.HandlerFunc(p.forwardWatch)
	}
	for _, fault := range slices.Backward(faults) {
		handler = fault(request, handler)
	}
	handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, request)))
}

// admit records a request and counts its handler as running, unless the proxy
// is closed.
func (p *Proxy) admit(request Request) (rules []*rule, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, false
	}
	p.running.Add(1)
	p.requests = append(p.requests, request)
	return slices.Clone(p.rules), true
}
