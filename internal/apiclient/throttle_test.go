package apiclient

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// busyServer takes a few requests at once, and rejects the rest.
type busyServer struct {
	mu                              sync.Mutex
	seats, inFlight, most, rejected int
}

func (s *busyServer) serve() error {
	s.mu.Lock()
	if s.inFlight == s.seats {
		defer s.mu.Unlock()
		s.rejected++
		return &Failure{Kind: Throttled, Err: errors.New("too many requests"), retryAfter: time.Second}
	}
	s.inFlight++
	s.most = max(s.most, s.inFlight)
	s.mu.Unlock()
	time.Sleep(20 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
	return nil
}

// flood makes n requests at once, and returns their errors.
func flood(ctx context.Context, limit *throttle, server *busyServer, n int) []error {
	errs := make([]error, n)
	var requests sync.WaitGroup
	for i := range n {
		requests.Go(func() {
			errs[i] = (&Reader{client: &Client{}, retryBudget: time.Second}).retry(ctx, func(time.Duration) error {
				release, err := limit.acquire(ctx)
				if err == nil {
					time.Sleep(time.Millisecond)
					err = server.serve()
					release(err)
				}
				return err
			})
		})
	}
	requests.Wait()
	return errs
}

func TestTheLimitAdaptsTo429s(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, server := newThrottle(50), &busyServer{seats: 3}
		if err := errors.Join(flood(t.Context(), limit, server, 500)...); err != nil {
			t.Fatalf("throttling used up a retry budget: %v", err)
		}
		if server.rejected > 100 {
			t.Errorf("%d requests were rejected, want little more than the first burst", server.rejected)
		}

		server = &busyServer{seats: 1000}
		flood(t.Context(), limit, server, 20_000)
		if server.most != 50 {
			t.Errorf("once the server was idle, %d requests were in flight, want the whole limit", server.most)
		}
	})
}

func TestARequestThatNeverGetsItsTurnSaysThrottled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		server := &busyServer{}
		for _, err := range flood(ctx, newThrottle(5), server, 100) {
			if KindOf(err) != Throttled {
				t.Fatalf("got %v, want the server's 429", err)
			}
		}
		if server.rejected > 20 {
			t.Errorf("%d requests in 10s went to a server that rejects them all", server.rejected)
		}
	})
}
