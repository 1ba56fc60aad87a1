package finalizer

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubegone/kubegone"
)

// Task is one part of a cleanup.
type Task struct {
	// Name says what the task cleans up, such as "DNS record". People read it.
	Name string
	// Run does the work. It is called on every attempt, also after it has
	// succeeded, so it must be safe to repeat. It returns:
	//
	//   - nil or [ErrGone], when it is done;
	//   - [ErrNotYet], when it has to be called again and nothing is wrong;
	//   - a [Permanent] error, when a person has to act;
	//   - any other error, a Kubernetes not-found included, when it may pass.
	//
	// An error that wraps several counts as the gravest of them. A panic, a permanent error and a
	// create that a terminating namespace refuses are retried at the slowest pace, and the rest with backoff.
	//
	// [Removal] makes one for something outside the cluster, and [UntilGone] helps
	// with one for children.
	Run func(ctx context.Context) error
	// Needs names the objects that Run cannot do without, such as a Secret with
	// credentials, each by group, kind, namespace and name. [Cleanup.Reconcile] holds
	// them with a finalizer until the cleanup has ended, so that a namespace's deletion
	// cannot take them first. That takes permission to get and patch them. No task may
	// wait for one of them to be gone. A held object can be updated, but not deleted and created again.
	//
	// Each reconcile reads the object and its needs, so a hold that was removed is put back, and a restart or a
	// changed reference leaves none behind. The users are listed in an annotation, which has room for about 2,000. A Secret that
	// more share belongs in the operator's own namespace, and needs no hold.
	Needs []kubegone.Ref
}

// Removal returns a [Task]'s Run for something outside the cluster. Connect reads the
// credentials and logs in, and none of its errors means that the thing is gone. Remove
// makes the one request, and isGone recognizes the answer that there is no such thing.
func Removal[C any](connect func(context.Context) (C, error), remove func(context.Context, C) error, isGone func(error) bool) func(context.Context) error {
	return func(ctx context.Context) error {
		connection, err := connect(ctx)
		switch {
		case err == nil:
		case stateOf(err, apierrors.IsNotFound) == "":
			return errors.New("cannot connect: " + err.Error()) // not wrapped, or it would say "gone"
		default:
			return fmt.Errorf("cannot connect: %w", err)
		}
		err = remove(ctx, connection)
		if stateOf(err, isGone) == "" {
			return nil
		}
		return err
	}
}

var (
	// ErrGone says that something does not exist. From a [Task], it means that
	// there is nothing left to clean up.
	ErrGone = errors.New("already gone")
	// ErrNotYet says that a [Task]'s work is under way. Wrap it to say what is
	// awaited.
	ErrNotYet = errors.New("not yet")
)

// Permanent marks a task's error as one that needs someone to act. The finalizer
// stays, and the task is retried at the slowest pace in case somebody has acted.
// Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{err}
}

type permanentError struct{ error }

func (e *permanentError) Unwrap() error { return e.error }

// stateOf returns the state for an error; none for nil, [ErrGone] or what isGone accepts.
func stateOf(err error, isGone func(error) bool) State {
	switch {
	case err == nil:
		return ""
	case errors.As(err, new(*panicError)):
		return StatePanicked
	case errors.As(err, new(*permanentError)):
		return StatePermanent
	}
	// That one thing is gone says nothing about the other errors of a list.
	if list := listedErrors(err); len(list) > 0 {
		var gravest State
		for _, err := range list {
			if state := stateOf(err, isGone); state.graverThan(gravest) {
				gravest = state
			}
		}
		return gravest
	}
	switch {
	case errors.Is(err, ErrNotYet):
		return StateWaiting
	case errors.Is(err, ErrGone), isGone != nil && isGone(err):
		return ""
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return StateNamespaceTerminating
	}
	return StateFailed
}

// listedErrors returns the members of the list of errors that err is or wraps.
func listedErrors(err error) []error {
	for ; err != nil; err = errors.Unwrap(err) {
		switch list := err.(type) { //nolint:errorlint // the loop unwraps
		case interface{ Errors() []error }:
			return list.Errors()
		case interface{ WrappedErrors() []error }:
			return list.WrappedErrors()
		case interface{ Unwrap() []error }:
			return list.Unwrap()
		}
	}
	return nil
}
