package apiclient

import (
	"context"
	"fmt"
)

// lock is a mutex that honours a context, for holding across a request.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

func (l lock) lock(ctx context.Context) error {
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return &Failure{Kind: Unreachable, Err: fmt.Errorf("timeout: %w to an earlier request", errNoAnswer)}
	}
}

func (l lock) unlock() { <-l }
