// Package operation is the frame around every public call: its one deadline, its
// view of the cluster, its rows and events, and the verdict that they add up to.
package operation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Options are what every call has.
type Options struct {
	Timeout time.Duration
	// Strict makes a replaced object a failure.
	Strict bool
	DryRun bool
	// Prompt says that the caller will call again, so that errors are hardly retried.
	Prompt bool
	// Concurrency is the most requests in flight; 0 means the default.
	Concurrency int
	// Logs lets explanations read and quote logs.
	Logs     bool
	Progress kubegone.Progress
}

// Call is one call in progress. It is safe for concurrent use.
type Call struct {
	Reader *apiclient.Reader
	View   *cache.View
	// Limit is how long the call had when it began.
	Limit    time.Duration
	Deadline time.Time

	events  events
	dryRun  bool
	changed atomic.Bool

	mu       sync.Mutex
	rows     []*row
	index    map[apiclient.ID]*row
	planned  bool
	gone     int
	dropped  int
	cutShort []doubt
	// lastLookErr is why the call ended before its last look, if it did.
	lastLookErr error
	findings    []kubegone.Finding
	waitsFor    diagnose.WaitsFor
	stages      []kubegone.Stage
	planFor     string
	targets     []kubegone.Target
}

// Run runs body under one deadline, and returns what it recorded. If body
// returns nil, the error is whatever the rows add up to.
func Run(ctx context.Context, client *kubegone.Client, opts Options, body func(context.Context, *Call) error) (*kubegone.Result, error) {
	switch {
	case client == nil:
		return refuse("the client is nil")
	case opts.Timeout < 0:
		return refuse("the timeout " + opts.Timeout.String() + " is negative")
	case opts.Concurrency < 0:
		return refuse(fmt.Sprint("concurrency ", opts.Concurrency, " is negative"))
	}
	ctx, cancel := context.WithTimeout(ctx, limit(ctx, opts))
	defer cancel()
	c := &Call{dryRun: opts.DryRun, index: map[apiclient.ID]*row{}}
	c.Deadline, _ = ctx.Deadline()
	c.Limit = time.Until(c.Deadline)
	c.events = events{ctx: ctx, progress: opts.Progress, stop: cancel, said: map[string]time.Time{}}
	hooks := apiclient.Hooks{Warning: c.serverWarning, Retrying: c.retrying}
	c.Reader = (*apiclient.Client)(client).OpenLimited(hooks, cmp.Or(opts.Concurrency, parallel.Default))
	if opts.Prompt {
		c.Reader = c.Reader.Prompt()
	}
	c.View = cache.New(c.Reader)
	c.View.QuotesLogs = opts.Logs

	err := body(ctx, c)
	ended := ctx.Err()
	if errors.Is(err, ErrOutOfTime) {
		err, ended = nil, context.DeadlineExceeded
	}
	cancel()
	c.View.Close()
	c.recordCutShort()

	result := c.Snapshot()
	if opts.Strict {
		blameSuccessors(result.Objects)
	}
	if c.events.panicked != nil {
		err = fmt.Errorf("the call was stopped by its Progress function: %w", c.events.panicked)
	}
	if err == nil {
		err = verdict(result, ended, c.HasChanged())
	}
	result, err = conclude(result, err)
	notifyObserver(ctx, result)
	return result, err
}

func limit(ctx context.Context, opts Options) time.Duration {
	deadline, has := ctx.Deadline()
	switch {
	case opts.Timeout > 0:
		return opts.Timeout
	case has:
		return time.Until(deadline) + time.Hour // the context's own comes first
	}
	return kubegone.DefaultTimeout
}

// StepTimeout is how long to wait for one thing before trying something else: a
// third of the call's time, and at most 30 seconds.
func (c *Call) StepTimeout() time.Duration { return min(c.Limit/3, 30*time.Second) }

// Changed notes that the call has written something, so that no later refusal
// may claim that nothing was changed.
func (c *Call) Changed() { c.changed.Store(true) }

// HasChanged reports whether the call has written anything.
func (c *Call) HasChanged() bool { return c.changed.Load() }

// RunChanging is like [Run], for a call that changes the cluster. In a dry run, the
// writer's requests are all dry runs.
func RunChanging(ctx context.Context, client *kubegone.Client, opts Options, body func(context.Context, *Call, *apiclient.Writer) error) (*kubegone.Result, error) {
	return Run(ctx, client, opts, func(ctx context.Context, c *Call) error {
		if opts.DryRun {
			return body(ctx, c, c.Reader.DryRun())
		}
		return body(ctx, c, (*apiclient.Client)(client).Writer(c.Reader)) //nolint:forbidigo // this is the one place
	})
}

// Invalid returns an error that wraps kubegone.ErrInvalidInput.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", kubegone.ErrInvalidInput, fmt.Sprintf(format, args...))
}

// refuse ends a call that cannot begin.
func refuse(why string) (*kubegone.Result, error) {
	err := Invalid("%s", why)
	return kubegone.ResultOf(err), err
}
