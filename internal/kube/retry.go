package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const (
	// A silent attempt is abandoned after a third of the time left, within
	// these bounds, so that one swallowed request does not cost the whole call.
	// The next is given twice as long, since the server may just be slow.
	leastSilence = time.Second
	mostSilence  = 15 * time.Second
	// Credentials may be in the middle of a rotation, or the server of a restart.
	unauthorizedPatience = time.Second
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

// RetryAfter returns how long the server asked to be left alone.
func RetryAfter(err error) time.Duration {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.retryAfter
	}
	return 0
}

// retry repeats attempt while its failure may pass. It returns the last real
// error, not the context's: that is why it drives the backoff itself rather
// than through backoff.Retry.
func (c *Conn) retry(ctx context.Context, attempt func(silence time.Duration) error) error {
	began, silence := time.Now(), c.firstSilence(ctx)
	var pauses backoff.BackOff
	var last error
	for {
		err := attempt(silence)
		kind := KindOf(err)
		cutShort := kind == Unsent || ctx.Err() != nil && errors.Is(err, errSilence)
		switch {
		case cutShort && last != nil:
			return last
		case cutShort, !kind.Passing() && kind != Unauthorized:
			return err
		case kind == Unauthorized && time.Since(began) > unauthorizedPatience:
			return err
		}
		last = err
		if errors.Is(err, errSilence) && c.client.timeout == 0 {
			silence *= 2
		}
		if pauses == nil {
			pauses = Backoff()
		}
		pause, asked := pauses.NextBackOff(), RetryAfter(err)
		if deadline, ok := ctx.Deadline(); ok {
			left := time.Until(deadline)
			if asked > 0 && asked > left {
				return fmt.Errorf("%w (the server asks for a pause of %s, which is past the deadline)", err, asked)
			}
			// A long pause must not swallow the last chance to succeed.
			pause = min(pause, max(left/2, 50*time.Millisecond))
		}
		pause = max(pause, asked)
		if c.patience > 0 && time.Since(began)+pause > c.patience {
			return err
		}
		if c.hooks.Retrying != nil && time.Since(began)+pause > quietRetries {
			c.hooks.Retrying(err)
		}
		if !Sleep(ctx, pause) {
			return last
		}
	}
}

func (c *Conn) firstSilence(ctx context.Context) time.Duration {
	silence := mostSilence
	if deadline, ok := ctx.Deadline(); ok {
		silence = min(max(time.Until(deadline)/3, leastSilence), mostSilence)
	}
	for _, limit := range []time.Duration{c.patience, c.client.timeout} {
		if limit > 0 {
			silence = min(silence, limit)
		}
	}
	return silence
}

// Unanswered reports whether err is only that the server had not answered
// yet, as opposed to anything that it or the network said.
func Unanswered(err error) bool { return errors.Is(err, errSilence) || KindOf(err) == Unsent }
