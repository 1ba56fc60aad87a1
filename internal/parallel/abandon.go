package parallel

import (
	"context"
	"errors"
)

// ErrAbandoned says that a task was still running when its context ended.
var ErrAbandoned = errors.New("it did not return when its context ended, and was left running")

// RunOrAbandon returns what task does, or [ErrAbandoned] if ctx ends first. It is
// for code that may ignore contexts, and leaves that code running.
func RunOrAbandon[T any](ctx context.Context, task func() (T, error)) (T, error) {
	var value T
	returned := make(chan error, 1)
	go func() {
		err := errors.New("its goroutine exited") // as runtime.Goexit does
		defer func() { returned <- err }()
		value, err = task()
	}()
	select {
	case err := <-returned:
		return value, err
	case <-ctx.Done():
		var none T
		return none, ErrAbandoned
	}
}
