package apiclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	mu                    sync.Mutex
	most, limit, inFlight int
	waiting               []chan int
	changedAt, pausedTill time.Time
	// rejection is the latest 429.
	rejection *Failure
}

func newThrottle(most int) *throttle { return &throttle{most: most, limit: most} }

// acquire waits for a request's turn. The request must then call release with its
// outcome; further calls of release do nothing.
func (t *throttle) acquire(ctx context.Context) (release func(error), err error) {
	turn := make(chan int, 1)
	t.mu.Lock()
	t.waiting = append(t.waiting, turn)
	t.admit()
	t.mu.Unlock()

	select {
	case position := <-turn:
		var once sync.Once
		release = func(outcome error) { once.Do(func() { t.release(position, outcome) }) }
		if pause := t.pause(); pause > 0 && !Sleep(ctx, pause) {
			release(nil)
			return nil, t.unsent(ctx)
		}
		return release, nil
	case <-ctx.Done():
		t.leave(turn)
		return nil, t.unsent(ctx)
	}
}

// admit tells the next requests in the queue how many are in flight with them.
func (t *throttle) admit() {
	for len(t.waiting) > 0 && t.inFlight < t.limit {
		t.inFlight++
		t.waiting[0] <- t.inFlight
		t.waiting = t.waiting[1:]
	}
}

func (t *throttle) release(position int, outcome error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inFlight--
	var failure *Failure
	switch {
	case errors.As(outcome, &failure) && failure.Kind == Throttled:
		t.limit, t.changedAt, t.rejection = max(1, min(t.limit, position-1)), time.Now(), failure
		if position == 1 {
			t.pausedTill = time.Now().Add(min(failure.retryAfter, throttleStep))
		}
	case outcome == nil && t.limit < t.most && time.Since(t.changedAt) >= throttleStep:
		t.limit, t.changedAt = min(t.most, t.limit+max(1, t.limit/2)), time.Now()
	}
	t.admit()
}

func (t *throttle) pause() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Until(t.pausedTill)
}

// leave gives up a place in the queue, or the turn that it has just been given.
func (t *throttle) leave(turn chan int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.Index(t.waiting, turn); i >= 0 {
		t.waiting = slices.Delete(t.waiting, i, i+1)
		return
	}
	t.inFlight--
	t.admit()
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
