package finalizer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

const (
	defaultAttemptTimeout = 30 * time.Second
	// lastWord is how long a callback has, once its context has ended, to return
	// an error of its own, which says more than ours can.
	lastWord = 250 * time.Millisecond
)

// taskFailure is why an attempt did not finish.
type taskFailure struct {
	state State
	err   error
	// unfinished names the task that stopped the attempt, and those after it.
	unfinished []string
}

// attempt runs the tasks in order until one is not done. It returns nil if all are.
func (c Cleanup) attempt(ctx context.Context, tasks []Task, log *childLog) *taskFailure {
	limited, cancel := c.limitAttempt(log.observe(ctx))
	defer cancel()
	for i, task := range tasks {
		err := contain(ctx, limited, task.Run)
		state := stateOf(err, nil)
		if state == StateFailed && apierrors.IsNotFound(err) {
			err = fmt.Errorf("%w (if that is what it removes, the task has to return nil or finalizer.ErrGone)", err)
		}
		if state != "" {
			return &taskFailure{state, fmt.Errorf("%s: %w", task.Name, err), lists.Map(tasks[i:], func(t Task) string { return t.Name })}
		}
		log.taskDone()
	}
	return nil
}

// limitAttempt leaves a part of ctx's time for recording what happened.
func (c Cleanup) limitAttempt(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := cmp.Or(c.AttemptTimeout, defaultAttemptTimeout)
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/4*3)
	}
	return context.WithTimeout(ctx, limit)
}

// contain calls the caller's code with limited, which is from limitAttempt, and
// returns in time even if that code panics or never does.
func contain(ctx, limited context.Context, callback func(context.Context) error) error {
	if err := limited.Err(); err != nil {
		return fmt.Errorf("no time was left to start it: %w", err)
	}
	deadline, _ := limited.Deadline()
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(lastWord))
	defer cancel()
	_, err := parallel.RunOrAbandon(ctx, func() (_ struct{}, err error) {
		defer func() {
			if value := recover(); value != nil {
				err = &panicError{value: value, stack: debug.Stack()}
			}
		}()
		return struct{}{}, callback(limited)
	})
	if err == parallel.ErrAbandoned { //nolint:errorlint // a callback's own error may wrap it
		return fmt.Errorf("%w: %w", cmp.Or(limited.Err(), ctx.Err()), err)
	}
	return err
}

// panicError does not unwrap, so that a panic is never taken for ErrGone.
type panicError struct {
	value any
	stack []byte
}

func (e *panicError) Error() string { return fmt.Sprint("panic: ", e.value) }

// forLog returns the failure as an error: nil if it is only a wait, and with
// the stack if it is a panic.
func (s *taskFailure) forLog() error {
	var panicked *panicError
	if errors.As(s.err, &panicked) {
		return fmt.Errorf("%w\n\n%s", s.err, panicked.stack)
	}
	if s.state == StateWaiting {
		return nil
	}
	return s.err
}
