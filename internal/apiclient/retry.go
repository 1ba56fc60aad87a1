package apiclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// A silent attempt is abandoned after a third of the time left, within
	// these bounds, so that one swallowed request does not cost the whole call.
	// The next is given twice as long, since the server may just be slow.
	minIdleTimeout      = time.Second
	maxFirstIdleTimeout = 15 * time.Second
	// The server itself gives up on a request after a minute.
	maxIdleTimeout = 70 * time.Second
	// Credentials may be in the middle of a rotation, or the server of a restart.
	unauthorizedRetryBudget = time.Second
	// A failure that passes sooner than this is not worth a word.
	quietRetries = time.Second
)

// Backoff returns the pauses between attempts at anything that has just failed.
func Backoff() backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond),
		backoff.WithMultiplier(1.8),
		backoff.WithMaxInterval(2*time.Second),
		backoff.WithMaxElapsedTime(0),
	)
}

// Sleep pauses for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// retry repeats attempt while its failure may pass. It returns the last real
// error, not the context's: that is why it drives the backoff itself rather
// than through backoff.Retry.
func (c *Reader) retry(ctx context.Context, attempt func(idleTimeout time.Duration) error) error {
	began, idleTimeout := time.Now(), firstIdleTimeout(ctx)
	pauses := Backoff()
	var last error
	var rejectedSince time.Time
	for {
		err := attempt(c.bounded(idleTimeout, time.Since(began)))
		kind := KindOf(err)
		interrupted := ctx.Err() != nil && errors.Is(err, errNoAnswer)
		cutShort := kind == Unsent || interrupted
		if kind == Unauthorized && KindOf(last) != Unauthorized {
			rejectedSince = time.Now()
		}
		switch {
		case cutShort && last != nil && ctx.Err() == nil:
			return tooLate{last, "the client's rate limit allows no other attempt in time"}
		case cutShort && last != nil:
			return last
		case cutShort, !kind.Retriable() && kind != Unauthorized:
			return err
		case kind == Unauthorized && time.Since(rejectedSince) > unauthorizedRetryBudget:
			return err
		}
		last = err
		if errors.Is(err, errNoAnswer) {
			idleTimeout = min(2*idleTimeout, maxIdleTimeout)
		}
		asked := failureOf(err).retryAfter
		if deadline, ok := ctx.Deadline(); ok && asked > 0 && asked > time.Until(deadline) {
			return tooLate{err, fmt.Sprintf("the server asks for a pause of %s, which is past the deadline", max(asked.Round(time.Second), time.Second))}
		}
		pause := max(nextPause(ctx, pauses), asked)
		began = began.Add(failureOf(err).queued)
		worthAwaiting := c.awaitsSlow && Slow(err)
		counts := c.retryBudget > 0 && kind != Throttled && !worthAwaiting
		if counts && time.Since(began)+pause > c.retryBudget {
			return err
		}
		if !counts && c.hooks.Retrying != nil && time.Since(began)+pause > quietRetries {
			c.hooks.Retrying(err)
		}
		if !Sleep(ctx, pause) {
			return last
		}
		if c.retryBudget > 0 && !counts {
			began = time.Now()
		}
	}
}

// Slow reports whether err says only that the server was too busy or too slow.
func Slow(err error) bool {
	kind := KindOf(err)
	return kind == Throttled || kind == Unreachable || kind == Unsent || apierrors.IsTimeout(err)
}

// tooLate is a failure whose next attempt would come after the deadline. It is
// the deadline that ends the request, if ahead of time, so it matches that too.
type tooLate struct {
	last error
	why  string
}

func (e tooLate) Error() string   { return e.last.Error() + " (" + e.why + ")" }
func (e tooLate) Unwrap() []error { return []error{e.last, context.DeadlineExceeded} }

// nextPause keeps a long pause from swallowing the last chance to succeed.
func nextPause(ctx context.Context, pauses backoff.BackOff) time.Duration {
	pause := pauses.NextBackOff()
	if deadline, ok := ctx.Deadline(); ok {
		return min(pause, max(time.Until(deadline)/2, 50*time.Millisecond))
	}
	return pause
}

func firstIdleTimeout(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(max(time.Until(deadline)/3, minIdleTimeout), maxFirstIdleTimeout)
	}
	return maxFirstIdleTimeout
}

// bounded fits idleTimeout into the caller's limit for one attempt, and into the
// budget that is left for a request that has already taken spent.
func (c *Reader) bounded(idleTimeout, spent time.Duration) time.Duration {
	if c.retryBudget > 0 && !c.awaitsSlow {
		idleTimeout = min(idleTimeout, max(c.retryBudget-spent, c.retryBudget/4))
	}
	if c.client.timeout > 0 {
		idleTimeout = min(idleTimeout, c.client.timeout)
	}
	return idleTimeout
}

// Unanswered reports whether err is only that the server had not answered
// yet, as opposed to anything that it or the network said.
func Unanswered(err error) bool { return errors.Is(err, errNoAnswer) || KindOf(err) == Unsent }
