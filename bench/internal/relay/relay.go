// Package relay makes a server on loopback seem distant. It delays TCP bytes
// without reading them, so it costs little and treats every client alike.
package relay

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	chunkSize = 64 << 10
	// chunksInFlight is ample, so that the delay does not limit throughput.
	chunksInFlight = 4096
)

// A Relay passes connections on to one server.
type Relay struct {
	listener  net.Listener
	upstream  string
	roundTrip time.Duration
	received  atomic.Int64
	cancel    context.CancelFunc
	running   sync.WaitGroup
}

// Start listens on loopback, and adds half of roundTrip in each direction.
func Start(upstream string, roundTrip time.Duration) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &Relay{listener: listener, upstream: upstream, roundTrip: roundTrip, cancel: cancel}
	r.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.running.Go(func() { r.serve(ctx, client) })
		}
	})
	return r, nil
}

// Address returns the host and port to connect to.
func (r *Relay) Address() string { return r.listener.Addr().String() }

// Received returns how many bytes clients have been sent.
func (r *Relay) Received() int64 { return r.received.Load() }

// Close cuts every connection and stops listening.
func (r *Relay) Close() {
	_ = r.listener.Close()
	r.cancel()
	r.running.Wait()
}

// serve ends both directions when either ends, as HTTP has no use for a half.
func (r *Relay) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	time.Sleep(r.roundTrip) // TCP's own handshake
	server, err := new(net.Dialer).DialContext(ctx, "tcp", r.upstream)
	if err != nil {
		return
	}
	defer server.Close()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.running.Go(func() { defer cancel(); r.carry(ctx, server, client, new(atomic.Int64)) })
	r.running.Go(func() { defer cancel(); r.carry(ctx, client, server, &r.received) })
	<-ctx.Done()
}

type chunk struct {
	data []byte
	due  time.Time
}

// carry goes on reading while earlier chunks wait, so that delays overlap.
func (r *Relay) carry(ctx context.Context, to, from net.Conn, count *atomic.Int64) {
	inFlight := make(chan chunk, chunksInFlight)
	r.running.Go(func() {
		defer close(inFlight)
		buffer := make([]byte, chunkSize)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			select {
			case inFlight <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(r.roundTrip / 2)}:
			case <-ctx.Done():
				return
			}
		}
	})
	for c := range inFlight {
		time.Sleep(time.Until(c.due))
		count.Add(int64(len(c.data)))
		if _, err := to.Write(c.data); err != nil {
			return
		}
	}
}
