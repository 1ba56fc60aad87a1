package faultproxy

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
)

// CutWatches resets the streams of the watches that are open now.
func (p *Proxy) CutWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for stream := range p.watches {
		stream.cut()
	}
}

// SilenceWatches passes on neither the events nor the end of the watches that
// are open now. Their connections stay healthy.
func (p *Proxy) SilenceWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for stream := range p.watches {
		stream.silenceAt(time.Now())
	}
}

func (p *Proxy) forwardWatch(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	stream := &watchStream{ResponseWriter: w, cut: cancel}
	p.mu.Lock()
	p.watches[stream] = true
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, stream)
	}()
	stream.serve(r.WithContext(ctx), p.forward)
}

// A watchStream is the response to a watch, which can fall silent.
type watchStream struct {
	http.ResponseWriter

	cut        context.CancelFunc
	silentFrom atomic.Pointer[time.Time]
}

func (s *watchStream) silenceAt(moment time.Time) { s.silentFrom.Store(&moment) }

func (s *watchStream) silent() bool {
	from := s.silentFrom.Load()
	return from != nil && !time.Now().Before(*from)
}

func (s *watchStream) Write(data []byte) (int, error) {
	if s.silent() {
		return len(data), nil
	}
	return s.ResponseWriter.Write(data)
}

// Unwrap lets the reverse proxy flush.
func (s *watchStream) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s *watchStream) serve(r *http.Request, next http.Handler) {
	defer func() { // also when next aborts
		if s.silent() {
			<-r.Context().Done()
		}
	}()
	serveUntilCut(s, r, next)
}

// serveUntilCut makes sure that a response cut short does not end cleanly.
func serveUntilCut(w http.ResponseWriter, r *http.Request, next http.Handler) {
	next.ServeHTTP(w, r)
	if r.Context().Err() != nil {
		panic(http.ErrAbortHandler)
	}
}
