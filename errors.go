package kubegone

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// ErrInvalidInput is a bad target, option or manifest. Nothing was changed.
var ErrInvalidInput = errors.New("invalid input")

// The errors below read as one line that names an object, its namespace and the root cause.
// They unwrap to context.DeadlineExceeded or context.Canceled
// where that ended the call, and never to an API status, which a caller's
// IgnoreNotFound could swallow. The server's own error is in Row.Err.

// RefusedError says that preflight, RBAC or admission said no. Nothing was
// changed.
type RefusedError struct {
	// Findings are the refusals.
	Findings []Finding
}

func (e *RefusedError) Error() string {
	if len(e.Findings) == 0 {
		return "refused"
	}
	return "refused: " + inNamespace(e.Findings[0].Object, e.Findings[0].Message) + andMore(len(e.Findings)-1, "finding")
}

// RootCauses returns the refusals.
func (e *RefusedError) RootCauses() []Cause {
	return lists.Map(e.Findings, func(f Finding) Cause {
		return Cause{Blocker{Reason: f.Reason, Object: f.Object, Message: f.Message, Remedy: f.Remedy, Outlook: OutlookNeedsAction}, []Ref{f.Object}}
	})
}

// StillPresentError says that objects were seen to remain.
type StillPresentError struct {
	// Objects are the survivors, each with its chain of causes.
	Objects []Row
	// Err is the context's error, or nil if the call ended before its deadline.
	Err error
}

func (e *StillPresentError) Error() string {
	return summary(e.Objects, e.Err, "is still present", "are still present")
}

// Unwrap returns Err.
func (e *StillPresentError) Unwrap() error { return e.Err }

// RootCauses returns the leaves of the survivors' chains, each cause once.
func (e *StillPresentError) RootCauses() []Cause { return rootCauses(e.Objects) }

// UnverifiedError says that the cluster could not be reached or read, so that
// objects may or may not remain. It outranks [StillPresentError].
type UnverifiedError struct {
	// Objects are those that could not be read.
	Objects []Row
	// Err is the context's error, or nil if the call ended before its deadline.
	Err error
}

func (e *UnverifiedError) Error() string {
	return summary(e.Objects, e.Err, "could not be verified", "could not be verified")
}

// Unwrap returns Err.
func (e *UnverifiedError) Unwrap() error { return e.Err }

// RootCauses returns what stood in the way of reading, each cause once.
func (e *UnverifiedError) RootCauses() []Cause { return rootCauses(e.Objects) }

// JobFailedError says that a Job failed, cannot start, vanished or did not
// finish in time.
type JobFailedError struct {
	// Job is the Job, with its chain of causes.
	Job Row
	// Err is the context's error, or nil if the call ended before its deadline.
	Err error
}

func (e *JobFailedError) Error() string { return summary([]Row{e.Job}, e.Err, "did not complete", "") }

// Unwrap returns Err.
func (e *JobFailedError) Unwrap() error { return e.Err }

// RootCauses returns the leaves of the Job's chain.
func (e *JobFailedError) RootCauses() []Cause { return rootCauses([]Row{e.Job}) }

// RootCauses returns what has to change for a call's error to go away, whichever of the
// errors above it is or wraps. Any other error has none.
func RootCauses(err error) []Cause {
	var explained explainedError
	if !errors.As(err, &explained) {
		return nil
	}
	return explained.RootCauses()
}

type explainedError interface {
	error
	RootCauses() []Cause
}

// outages are the reasons that often pass with nobody's help, as when a server restarts.
var outages = []Reason{ReasonServerUnreachable, ReasonThrottled, ReasonAPIUnavailable, ReasonWebhookUnavailable, ReasonConversionFailing, ReasonCheckFailed}

// Retriable reports whether making the same call again can help, with nothing else
// changed. It cannot for bad input, or if any root cause is known to need somebody to act.
func Retriable(err error) bool {
	mayPass := func(c Cause) bool {
		return c.Outlook != OutlookNeedsAction || c.Inferred || slices.Contains(outages, c.Reason)
	}
	return is[explainedError](err) && lists.All(RootCauses(err), mayPass)
}

// StatusOf returns the status that goes with a call's error: [StatusDone] for
// nil, and [StatusFailed] for an error that is not one of this package's.
func StatusOf(err error) Status {
	switch {
	case err == nil:
		return StatusDone
	case errors.Is(err, ErrInvalidInput):
		return StatusInvalid
	case is[*RefusedError](err):
		return StatusRefused
	case is[*UnverifiedError](err):
		return StatusUnverified
	case is[*StillPresentError](err):
		return StatusStillPresent
	case is[*JobFailedError](err):
		return StatusJobFailed
	}
	return StatusFailed
}

// ResultOf returns a result that has nothing but err's status and text. It lets
// a failure that came before any call, such as a bad manifest, be reported like
// any other.
func ResultOf(err error) *Result {
	result := &Result{SchemaVersion: SchemaVersion, Status: StatusOf(err)}
	if err != nil {
		result.Error = err.Error()
	}
	return result
}

// ExitCode returns the command's exit code for the status: 0 for Done and
// Pending, 2 to 6 for Invalid, Refused, StillPresent, Unverified and
// JobFailed, and otherwise 1.
func (s Status) ExitCode() int {
	switch s {
	case StatusDone, StatusPending:
		return 0
	case StatusInvalid:
		return 2
	case StatusRefused:
		return 3
	case StatusStillPresent:
		return 4
	case StatusUnverified:
		return 5
	case StatusJobFailed:
		return 6
	default:
		return 1
	}
}

func is[E error](err error) bool {
	return errors.As(err, new(E))
}

// summary names the cause most worth acting on, and an object that it holds. Ended is the
// context's error.
func summary(rows []Row, ended error, one, many string) string {
	if len(rows) == 0 {
		return "objects " + many
	}
	row, causes, why := rows[0], rootCauses(rows), ""
	if len(causes) > 0 {
		cause := causes[0] // for an unverified row, that is what stood in the way of reading
		if row.Outcome != OutcomeUnverified {
			cause = causes[max(0, slices.IndexFunc(causes, func(c Cause) bool { return c.Outlook == OutlookNeedsAction }))]
		}
		row = rows[max(0, slices.IndexFunc(rows, func(row Row) bool { return slices.Contains(cause.Affected, row.Object) }))]
		why = ": " + cause.String()
		if cause.Object.Namespace != row.Object.Namespace {
			why = ": " + inNamespace(cause.Object, cause.Message)
		}
		why += andMore(len(causes)-1, "cause")
	}
	subject := cmp.Or(inNamespace(row.Object, ""), "the request")
	if row.Object == (Ref{}) && row.Parent.Name != "" {
		subject = "what " + inNamespace(row.Parent, "owned or held")
	}
	if len(rows) > 1 {
		subject += " and " + text.Count(len(rows)-1, "other object")
	}
	if errors.Is(ended, context.Canceled) {
		subject = "canceled: " + subject
	}
	return subject + " " + text.Agree(len(rows), one, many) + why
}

// inNamespace returns a sentence whose subject comes with its namespace.
func inNamespace(subject Ref, predicate string) string {
	if subject.Namespace != "" {
		predicate = "in namespace " + subject.Namespace + " " + predicate
	}
	return sentence(subject, predicate)
}

func andMore(n int, noun string) string {
	if n == 0 {
		return ""
	}
	return " (and " + text.Count(n, "more "+noun) + ")"
}
