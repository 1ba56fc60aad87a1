package finalizer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Cleanup is a finalizer and the rules for running it. Client and Finalizer are
// required. It holds no state, so one value serves any number of objects and
// goroutines, and a restart loses nothing.
type Cleanup struct {
	Client *kubegone.Client
	// Finalizer is the finalizer's name, such as "example.com/dns".
	Finalizer string
	// Scheme knows the kind of a typed object; nil stands for the client's.
	Scheme *runtime.Scheme

	// Timeout bounds each of the few exchanges with the API server before and after
	// an attempt. The default is 10 seconds.
	Timeout time.Duration
	// AttemptTimeout bounds one run through the tasks. The default is 30 seconds.
	// A task that ignores its context is left running, and may overlap with the
	// next attempt.
	AttemptTimeout time.Duration
	// MaxRequeueAfter is the longest pause between attempts, which starts at one
	// second and grows with the age of the deletion. The default is 30 seconds.
	MaxRequeueAfter time.Duration

	// Limit, if set, is how long after the deletionTimestamp an unfinished cleanup
	// is overdue. It is then marked so, and goes on unless LetGo is set.
	Limit time.Duration
	// LetGo, if set, gives up on a cleanup that is overdue and has had one more
	// attempt. It must record the leak somewhere that outlives the object; the
	// finalizer is removed once it returns nil. Like a task, it is bounded by
	// AttemptTimeout and may be called again. It needs a Limit.
	LetGo func(ctx context.Context, object Object, leak Leak) error
}

// Leak is what an abandoned cleanup may leave behind.
type Leak struct {
	// Tasks names the task that did not finish, and those that come after it.
	Tasks []string
	// Err is what the first of them last returned.
	Err error
}

// String returns the leak as a sentence.
func (l Leak) String() string {
	return fmt.Sprintf("may have leaked %s (%v)", strings.Join(l.Tasks, ", "), l.Err)
}

// Reconcile handles the finalizer's whole life. Call it before any other work on
// the object, and return if the step says Stop.
//
// It gives a live object the finalizer, once it holds all that the tasks need. If they
// need nothing, a copy that shows the finalizer already costs no request. For an object that
// is being deleted it runs the tasks, in order, until one is not done. If all are, it removes
// the finalizer and lets go of what they needed. Otherwise it records why on the object, for
// `kubegone why` to quote, and asks for a requeue. Tasks never see an outdated copy: that
// only gets a requeue, so read the object again for each call.
//
// A failure that is recorded is in the step and is not returned, since
// controller-runtime answers an error with a backoff of its own that grows to a
// quarter of an hour. The error is for bad input, an ended context, and an
// object that could not be read or written.
func (c Cleanup) Reconcile(ctx context.Context, object Object, tasks ...Task) (Step, error) {
	// The requeue is the retry, so a server that fails does not hold the worker.
	s, err := newSubject(c.Client, object, c.Finalizer, Options{Scheme: c.Scheme, Timeout: c.Timeout, prompt: true})
	err = cmp.Or(err, c.check(tasks))
	if err != nil {
		return Step{Stop: true}, err
	}
	terminating := object.GetDeletionTimestamp() != nil
	held, holdsNeeds := slices.Contains(object.GetFinalizers(), c.Finalizer), slices.Contains(object.GetFinalizers(), c.Finalizer+needsSuffix)
	switch {
	case holdsNeeds:
	case terminating && !held:
		return Step{Stop: true}, nil
	case !terminating && held && len(needsOf(tasks)) == 0:
		return Step{}, nil
	}
	step, err := c.advance(ctx, s, object, tasks)
	switch {
	case errors.Is(err, ErrGone), errors.Is(err, ErrTerminating):
		return Step{Stop: true}, nil
	case errors.Is(err, errNeedMissing):
		return Step{Stop: true, RequeueAfter: needRequeue, Message: err.Error(), Err: err}, nil
	case err != nil:
		step.Stop, step.RequeueAfter = true, max(step.RequeueAfter, leastRequeue)
	}
	return step, err
}

func (c Cleanup) check(tasks []Task) error {
	switch {
	case min(c.AttemptTimeout, c.MaxRequeueAfter, c.Limit) < 0:
		return fmt.Errorf("%w: the cleanup has a negative duration", kubegone.ErrInvalidInput)
	case c.LetGo != nil && c.Limit == 0:
		return fmt.Errorf("%w: LetGo needs a Limit", kubegone.ErrInvalidInput)
	case slices.ContainsFunc(tasks, func(task Task) bool { return task.Name == "" || task.Run == nil }):
		return fmt.Errorf("%w: a task needs a Name and a Run", kubegone.ErrInvalidInput)
	case len(needsOf(tasks)) > 0:
		return checkFinalizerName(c.Finalizer + inUseSuffix)
	}
	return nil
}

func (c Cleanup) advance(ctx context.Context, s *subject, object Object, tasks []Task) (step Step, err error) {
	err = s.within(ctx, s.read)
	holdNeeds := func(ctx context.Context) error { return s.holdNeeds(ctx, needsOf(tasks)) }
	if err != nil {
		return step, err
	}
	isOutdated := object.GetResourceVersion() != "" && !s.isCurrent()
	switch {
	case !s.live.Terminating():
		// The needs come first, so that an object whose needs never existed has nothing to clean up.
		return step, s.within(ctx, holdNeeds, s.add)
	case object.GetDeletionTimestamp() == nil, isOutdated && s.has(c.Finalizer):
		// The copy may lack the record of something that the tasks have to remove.
		return Step{Stop: true, RequeueAfter: leastRequeue}, nil
	}

	step.Stop = true
	if s.has(c.Finalizer) {
		if s.has(c.Finalizer + needsSuffix) {
			_ = s.within(ctx, holdNeeds) // a task that lacks one says so itself
		}
		var log childLog
		stopped := c.attempt(ctx, tasks, &log)
		s.children = log.children()
		step, err = c.conclude(ctx, s, object, stopped)
		step.children = s.children
	}
	if err == nil && !s.has(c.Finalizer) {
		err = s.within(ctx, func(ctx context.Context) error { return s.dropNeeds(ctx, nil) })
	}
	return step, err
}

// conclude removes the finalizer after an attempt, or records why it stays.
func (c Cleanup) conclude(ctx context.Context, s *subject, object Object, stopped *taskFailure) (Step, error) {
	if stopped == nil {
		err := finish(ctx, s, nil)
		if err == nil {
			kept := s.children.withKept("")
			return Step{Stop: true, Message: kept, Changed: kept != ""}, nil
		}
		return c.hold(ctx, s, &taskFailure{state: StateFailed, err: fmt.Errorf("cleanup is done, but not the removal of %w", err)})
	}
	if errors.Is(stopped.err, parallel.ErrAbandoned) {
		s.local = nil // the task may still be reading it
	}
	if c.LetGo != nil && c.paceOf(s).overdue() && ctx.Err() == nil {
		return c.abandon(ctx, s, object, stopped)
	}
	return c.hold(ctx, s, stopped)
}

func (c Cleanup) paceOf(s *subject) pace {
	return c.paceAt(s.reader.Now().Sub(s.live.DeletionTimestamp.Time))
}

// hold keeps the finalizer, and says why on the object.
func (c Cleanup) hold(ctx context.Context, s *subject, stopped *taskFailure) (Step, error) {
	pace := c.paceOf(s)
	step := Step{Stop: true, RequeueAfter: pace.requeueAfter(stopped.state), State: stopped.state, Overdue: pace.overdue(), Err: stopped.forLog()}
	if ctx.Err() != nil {
		return step, ctx.Err() // a shutdown is no news about the cleanup
	}
	record := newRecord(s, stopped.state, stopped.err.Error(), step.Overdue)
	record.Awaits = s.children.awaited()
	stored, recorded := wellknown.ReadCleanup(s.live.Annotations, s.finalizer)
	if recorded && !pace.worthWriting(stored, record) {
		step.State, step.Message = State(stored.State), stored.Message
		return step, nil
	}
	record.Flapping = recorded && pace.flaps(stored, record)
	err := s.within(ctx, func(ctx context.Context) error { return s.annotate(ctx, s.finalizer, &record) })
	step.Message = record.Message
	step.Changed = err == nil && !saysTheSame(stored, record)
	return step, err
}

// abandon lets the finalizer go, if the leak can be recorded first.
func (c Cleanup) abandon(ctx context.Context, s *subject, object Object, stopped *taskFailure) (Step, error) {
	leak := Leak{Tasks: stopped.unfinished, Err: stopped.err}
	record := newRecord(s, StateAbandoned, leak.String(), true)
	limited, cancel := c.limitAttempt(ctx)
	defer cancel()
	err := contain(ctx, limited, func(ctx context.Context) error { return c.LetGo(ctx, object, leak) })
	switch {
	case err == nil:
		err = finish(ctx, s, &record)
	case errors.Is(err, parallel.ErrAbandoned):
		s.local = nil
	}
	if err != nil {
		return c.hold(ctx, s, &taskFailure{state: StateFailed, err: fmt.Errorf("%w; and letting go failed: %w", stopped.err, err)})
	}
	return Step{Stop: true, State: StateAbandoned, Message: record.Message, Changed: true, Overdue: true, Err: errors.New(leak.String())}, nil
}

// finish removes the finalizer. If others keep the object, it then leaves record
// there in place of the last one, or none if that is nil.
func finish(ctx context.Context, s *subject, record *wellknown.CleanupRecord) error {
	err := s.within(ctx, s.remove)
	if errors.Is(err, ErrGone) {
		return nil
	}
	_, stored := wellknown.ReadCleanup(s.live.Annotations, s.finalizer)
	recordChanges := stored || record != nil
	if err == nil && len(s.live.Finalizers) > 0 && recordChanges {
		// Nothing waits for this, and the object may go at any moment.
		_ = s.within(ctx, func(ctx context.Context) error { return s.annotate(ctx, s.finalizer, record) })
	}
	return err
}

func newRecord(s *subject, state State, message string, overdue bool) wellknown.CleanupRecord {
	return wellknown.CleanupRecord{
		Finalizer: s.finalizer,
		State:     wellknown.CleanupState(state),
		// JSON would replace bad bytes, and the message would never match again.
		Message: text.Clip(strings.ToValidUTF8(s.children.withKept(message), "?")),
		Since:   metav1.NewTime(s.reader.Now()),
		Overdue: overdue,
	}
}
