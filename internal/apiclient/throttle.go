package apiclient

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// throttleStep is how long a lowered limit stays before it is raised, and how
// long the whole call pauses when even a lone request is rejected.
const throttleStep = time.Second

// throttle is the one limit on a call's requests in flight. A 429 lowers it to
// what the server took without complaint, and it climbs back while none come.
//
// Resending a whole burst would make things worse: API Priority and Fairness
// raises its Retry-After for as long as it has to reject many requests.
type throttle struct {
	// queue is held by the next request, which waits on freed for one in flight to end.
	queue lock
	freed chan struct{}

	mu                    sync.Mutex
	most, limit, inFlight int
	changedAt             time.Time
	// rejection is the latest 429.
	rejection *Failure
}

func newThrottle(most int) *throttle {
	return &throttle{queue: newLock(), freed: make(chan struct{}, 1), most: most, limit: most}
}

// acquire waits for a request's turn. The request must then call release with its
// outcome; further calls of release do nothing.
func (t *throttle) acquire(ctx context.Context) (release func(error), err error) {
	if t.queue.lock(ctx) != nil {
		return nil, t.unsent(ctx)
	}
	defer t.queue.unlock()
	for ctx.Err() == nil {
		position, admitted := t.admit()
		if admitted {
			var once sync.Once
			return func(outcome error) { once.Do(func() { t.release(position, outcome) }) }, nil
		}
		select {
		case <-t.freed:
		case <-ctx.Done():
		}
	}
	return nil, t.unsent(ctx)
}

// admit counts a request in if there is room, and says how many are then in flight.
func (t *throttle) admit() (position int, admitted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.inFlight >= t.limit {
		return 0, false
	}
	t.inFlight++
	return t.inFlight, true
}

func (t *throttle) release(position int, outcome error) {
	failure := failureOf(outcome)
	t.mu.Lock()
	switch {
	case failure.Kind == Throttled:
		t.limit, t.changedAt, t.rejection = max(1, min(t.limit, position-1)), time.Now(), failure
	case outcome == nil && t.limit < t.most && time.Since(t.changedAt) >= throttleStep:
		t.limit, t.changedAt = min(t.most, t.limit+max(1, t.limit/2)), time.Now()
	}
	t.mu.Unlock()
	if failure.Kind == Throttled && position == 1 {
		// The limit is now one, so keeping this place pauses the whole call.
		time.AfterFunc(min(failure.retryAfter, throttleStep), t.free)
		return
	}
	t.free()
}

func (t *throttle) free() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inFlight--
	select {
	case t.freed <- struct{}{}:
	default:
	}
}

// unsent is the failure of a request whose turn never came.
func (t *throttle) unsent(ctx context.Context) *Failure {
	t.mu.Lock()
	defer t.mu.Unlock()
	isLowered := t.limit < t.most || t.most == 1
	if t.rejection != nil && isLowered {
		return &Failure{Kind: Throttled, Err: t.rejection.Err}
	}
	return &Failure{Kind: Unsent, Err: fmt.Errorf("the request was not sent: %w", ctx.Err())}
}
