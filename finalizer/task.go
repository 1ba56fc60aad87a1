package finalizer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/text"
)

// Task is one part of a cleanup.
type Task struct {
	// Name says what the task cleans up, such as "DNS record". People read it.
	Name string
	// Run does the work. It is called on every attempt, also after it has
	// succeeded, so it must be safe to repeat. It returns:
	//
	//   - nil, when it is done;
	//   - [ErrGone], which is done as well;
	//   - a Kubernetes not-found, which is done unless [Cleanup.RequireGone] is set;
	//   - [ErrNotYet], when it has to be called again and nothing is wrong;
	//   - a [Permanent] error, when a person has to act;
	//   - any other error, when it may pass.
	//
	// A not-found ends the task, so give each thing to clean up a task of its own.
	Run func(ctx context.Context) error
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

// UntilGone turns what delete.Request returns into what a [Task] returns: nil
// once every object is gone, and [ErrNotYet], naming them, while some remain.
// A child with a keep marker counts as done, and is in [Step.Kept].
func UntilGone(result *kubegone.Result, err error) error {
	switch {
	case errors.Is(err, kubegone.ErrInvalidInput):
		return Permanent(err)
	case err != nil:
		return err
	case result.Done():
		return nil
	}
	var remaining, heldBack []string
	for _, row := range result.Objects {
		name := row.Object.String()
		if row.Object.Namespace != "" {
			name += " in " + row.Object.Namespace
		}
		switch {
		case row.Outcome.Succeeded():
		case row.Outcome == kubegone.OutcomeHeldBack:
			heldBack = append(heldBack, name)
		default:
			remaining = append(remaining, name)
		}
	}
	if len(remaining) == 0 {
		remaining, heldBack = heldBack, nil
	}
	slices.Sort(heldBack)
	later := ""
	if len(heldBack) > 0 {
		later = "; held back until then: " + text.Some(heldBack)
	}
	slices.Sort(remaining)
	return &awaitingError{fmt.Errorf("%w gone: %s%s", ErrNotYet, text.Some(remaining), later), awaitedIn(result)}
}

// judge returns what a task's error means; nothing if the task is done. NotFound
// says that it is done only because a Kubernetes not-found counts as gone.
func (c Cleanup) judge(err error) (state State, notFound bool) {
	state = stateOf(err, c.IsGone)
	if state == "" || c.RequireGone {
		return state, false
	}
	state = stateOf(err, func(err error) bool { return objectNotFound(err) || c.IsGone != nil && c.IsGone(err) })
	return state, state == ""
}

// stateOf returns the state for an error; none for nil, [ErrGone] or what isGone accepts.
func stateOf(err error, isGone func(error) bool) State {
	if err == nil {
		return ""
	}
	if errors.As(err, new(*panicError)) {
		return StatePanicked
	}
	if errors.As(err, new(*permanentError)) {
		return StatePermanent
	}
	// One not-found in a list of errors says nothing about the others.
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

// listedErrors returns the members of the errors.Join or the aggregate that err
// is or wraps.
func listedErrors(err error) []error {
	for ; err != nil; err = errors.Unwrap(err) {
		switch list := err.(type) { //nolint:errorlint // the loop unwraps
		case interface{ Errors() []error }:
			return list.Errors()
		case interface{ Unwrap() []error }:
			parts := list.Unwrap()
			if joined := errors.Join(parts...); joined != nil && joined.Error() == err.Error() {
				return parts
			}
			// It is a sentence with several %w: one error, unless a part is a list.
			if slices.ContainsFunc(parts, func(part error) bool { return len(listedErrors(part)) > 0 }) {
				return parts
			}
		}
	}
	return nil
}

// objectNotFound reports whether the API server said that an object does not
// exist. A proxy's 404 and a webhook's denial satisfy IsNotFound too.
func objectNotFound(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && !strings.Contains(err.Error(), "denied the request")
}
