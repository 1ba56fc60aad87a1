package parallel

import (
	"context"
	"errors"
	"io"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestRunOrAbandon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		value, err := RunOrAbandon(ctx, func() (int, error) { return 7, io.EOF })
		if value != 7 || !errors.Is(err, io.EOF) {
			t.Errorf("a task that returns gave %d, %v", value, err)
		}

		_, err = RunOrAbandon(ctx, func() (int, error) { runtime.Goexit(); return 0, nil })
		if err == nil || errors.Is(err, ErrAbandoned) {
			t.Errorf("a task whose goroutine exits gave %v", err)
		}

		release := make(chan int)
		defer close(release)
		_, err = RunOrAbandon(ctx, func() (int, error) { return <-release, nil })
		deadline, _ := ctx.Deadline()
		if !errors.Is(err, ErrAbandoned) || !time.Now().Equal(deadline) {
			t.Errorf("a hung task gave %v, %s after the deadline", err, time.Since(deadline))
		}
	})
}
