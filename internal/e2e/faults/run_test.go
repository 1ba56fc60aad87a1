package faults

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http/httptrace"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
)

// A run is one call, made in the background so that the test can act meanwhile.
type run struct {
	*trial
	client *kubegone.Client
	cancel context.CancelFunc
	// label is the profiler label of every goroutine that the call starts.
	label   string
	began   time.Time
	timeout time.Duration

	returned     atomic.Bool
	lateRequests atomic.Int64

	// Set before returned is.
	result *kubegone.Result
	err    error
	took   time.Duration
}

func (tr *trial) start(timeout time.Duration, call func(context.Context, *kubegone.Client) (*kubegone.Result, error)) *run {
	tr.Helper()
	r := &run{trial: tr, client: expect.Client(tr, tr.config), label: rand.Text(), began: time.Now(), timeout: timeout}
	ctx, cancel := context.WithCancel(tr.Context())
	r.cancel = cancel
	// The proxy cannot tell a late request from one that was already on its way.
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) {
		if r.returned.Load() {
			r.lateRequests.Add(1)
		}
	}})
	go pprof.Do(ctx, pprof.Labels("run", r.label), func(ctx context.Context) {
		r.result, r.err = call(ctx, r.client)
		r.took = time.Since(r.began)
		r.returned.Store(true)
	})
	return r
}

// runOut starts a call that is meant to meet its deadline in some situation. If a
// busy machine has used up much of the time before the situation is reached, it
// starts afresh with twice the time.
func runOut(t *testing.T, s subject, begin func(tr *trial, timeout time.Duration) (r *run, reached func() bool)) *run {
	t.Helper()
	for timeout := brief; timeout < 2*ample; timeout *= 2 {
		r, reached := begin(newTrial(t, s), timeout)
		late := func() bool { return time.Since(r.began) > timeout/3 }
		r.env.Await("the situation", func() bool { return reached() || late() })
		if !late() {
			return r
		}
		t.Logf("%s was too short on this machine", timeout)
		r.cancel()
		r.keepsPromises()
	}
	t.Fatal("the call never reached the situation")
	return nil
}

// until waits for something to happen while the call is still running.
func (r *run) until(what string, condition func() bool) *run {
	r.Helper()
	r.env.Await(what, func() bool {
		returned := r.returned.Load()
		if condition() {
			return true
		}
		if returned {
			r.Fatalf("the call returned before %s: %v\n%s", what, r.err, expect.Text(r.result))
		}
		return false
	})
	return r
}

// releasing removes finalizers whenever the condition holds, until the call returns.
func (r *run) releasing(when func() bool) *run {
	r.Helper()
	r.env.Await("the call to return", func() bool {
		if !r.returned.Load() && when() {
			r.release()
		}
		return r.returned.Load()
	})
	return r
}

// ends waits for the call, holds it to its promises, and checks its status.
func (r *run) ends(want kubegone.Status) *run {
	r.Helper()
	r.keepsPromises()
	expect.Status(r, r.result, r.err, want)
	return r
}

// atDeadline checks that the call used all of its time, and says so.
func (r *run) atDeadline() *run {
	r.Helper()
	if r.took < r.timeout || !errors.Is(r.err, context.DeadlineExceeded) {
		r.Errorf("after %s of %s the error is %q, want the deadline's", r.took, r.timeout, r.err)
	}
	return r
}

// early checks that the call did not wait for its deadline.
func (r *run) early() *run {
	r.Helper()
	if r.took >= r.timeout {
		r.Errorf("the call took all of its %s: %v", r.timeout, r.err)
	}
	return r
}

// blames checks that each unverified row has the real error, and that the call's
// own error names it too.
func (r *run) blames(reason kubegone.Reason, words string) *run {
	r.Helper()
	for _, row := range expect.Error[*kubegone.UnverifiedError](r, r.err).Objects {
		if row.Err == nil || !strings.Contains(row.Err.Error(), words) || row.Blockers[0].Reason != reason {
			r.Errorf("%s has the reason %s and the error %q, want %s and %q", row.Object, row.Blockers[0].Reason, row.Err, reason, words)
		}
	}
	if !strings.Contains(r.err.Error(), words) {
		r.Errorf("the error %q lacks %q", r.err, words)
	}
	return r
}
