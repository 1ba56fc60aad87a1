package faultproxy

import (
	"errors"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
)

// Refuse drops every client connection and refuses new ones, as a server that
// is down does, until Resume.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		_ = p.listener.Close() // fails only if it is closed already
		p.listener = nil
	}
	p.clients.shut()
}

// Resume accepts connections again, at the same address.
func (p *Proxy) Resume() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return errors.New("the proxy is closed")
	}
	if p.listener != nil {
		return nil
	}
	listener, err := net.Listen("tcp", p.address)
	if err != nil {
		return err
	}
	if p.anchor == nil {
		if p.anchor, err = connectTo(listener); err != nil {
			return errors.Join(err, listener.Close())
		}
	}
	p.listener, p.address = listener, listener.Addr().String()
	p.clients.reopen()
	p.running.Go(func() {
		_ = p.server.ServeTLS(trackingListener{listener, &p.clients}, "", "") // ends when Refuse closes the listener
	})
	return nil
}

// connectTo returns both ends of a new connection to listener.
func connectTo(listener net.Listener) ([]net.Conn, error) {
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return nil, err
	}
	far, err := listener.Accept()
	if err != nil {
		return nil, errors.Join(err, near.Close())
	}
	return []net.Conn{near, far}, nil
}

// BlackHole makes the client connections that exist now lose all data, in both
// directions, without closing them. New connections work. That is how a
// connection looks after a NAT or a load balancer has forgotten it.
func (p *Proxy) BlackHole() {
	for _, c := range p.clients.all() {
		c.dead.Store(true)
	}
}

// countConnection lets Close wait for each connection's goroutine. A connection
// is new only within an accept loop, which is counted itself.
func (p *Proxy) countConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		p.running.Add(1)
	case http.StateClosed, http.StateHijacked:
		p.running.Done()
	}
}

// connections is a set of open connections. Its zero value is ready for use.
type connections struct {
	mu     sync.Mutex
	open   map[*connection]bool
	isShut bool
}

func (s *connections) track(conn net.Conn) net.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isShut {
		_ = conn.Close() // its user finds out at the first read or write
		return conn
	}
	if s.open == nil {
		s.open = map[*connection]bool{}
	}
	c := &connection{Conn: conn, set: s}
	s.open[c] = true
	return c
}

func (s *connections) all() []*connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.open))
}

// shut closes the connections, and any that arrives before reopen.
func (s *connections) shut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isShut = true
	for c := range s.open {
		_ = c.Conn.Close()
	}
	clear(s.open)
}

func (s *connections) reopen() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isShut = false
}

type connection struct {
	net.Conn

	set  *connections
	dead atomic.Bool
}

func (c *connection) Read(buffer []byte) (int, error) {
	for {
		n, err := c.Conn.Read(buffer)
		if !c.dead.Load() {
			return n, err
		}
		if err != nil {
			return 0, err
		}
	}
}

func (c *connection) Write(data []byte) (int, error) {
	if c.dead.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func (c *connection) Close() error {
	c.set.mu.Lock()
	delete(c.set.open, c)
	c.set.mu.Unlock()
	return c.Conn.Close()
}

type trackingListener struct {
	net.Listener

	set *connections
}

func (l trackingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.set.track(conn), nil
}
