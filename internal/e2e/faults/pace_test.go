package faults

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
)

func tooManyRequests(retryAfter time.Duration) faultproxy.Fault {
	return faultproxy.StatusRetryAfter(http.StatusTooManyRequests, retryAfter)
}

func TestRetryAfterInsideTheDeadlineIsWaitedOut(t *testing.T) {
	t.Parallel()
	const pause = 2 * time.Second
	for _, at := range []moment{inDiscovery, atFirstRead, atDelete, inTheWait} {
		t.Run(at.name, func(t *testing.T) {
			tr := newTrial(t, at.reachedBy(held))
			var struck atomic.Pointer[faultproxy.Request]
			tr.proxy.Inject(func(request faultproxy.Request, next http.Handler) http.Handler {
				struck.Store(&request)
				return tooManyRequests(pause)(request, next)
			}, at.trigger, faultproxy.First(1))
			again := func(r faultproxy.Request) bool {
				first := struck.Load()
				return first != nil && r.Verb == first.Verb && r.Path == first.Path && r.Time.After(first.Time)
			}
			tr.delete(ample).releasing(tr.saw(again)).ends(kubegone.StatusDone)
			if gap := tr.proxy.Requests(again)[0].Time.Sub(struck.Load().Time); gap < pause {
				t.Errorf("%s came again after %s, want %s", struck.Load(), gap, pause)
			}
		})
	}
}

func TestRetryAfterBeyondTheDeadlineEndsTheCall(t *testing.T) {
	t.Parallel()
	for _, at := range []moment{inDiscovery, atFirstRead, atDelete} {
		t.Run(at.name, func(t *testing.T) {
			tr := newTrial(t, at.reachedBy(one))
			tr.proxy.Inject(tooManyRequests(time.Hour), faultproxy.From(at.trigger))
			r := tr.delete(ample).ends(kubegone.StatusUnverified).early().blames(kubegone.ReasonThrottled, "past the deadline")
			if !errors.Is(r.err, context.DeadlineExceeded) || !apierrors.IsTooManyRequests(r.result.Objects[len(r.result.Objects)-1].Err) {
				t.Errorf("the errors are %q and %q, want the deadline's and the server's", r.err, r.result.Objects[0].Err)
			}
		})
	}
}

func TestRetryAfterHoldsForEveryLoopOfAWait(t *testing.T) {
	r := runOut(t, held, func(tr *trial, timeout time.Duration) (*run, func() bool) {
		tr.proxy.Inject(tooManyRequests(time.Hour), faultproxy.From(faultproxy.Watch()))
		return tr.delete(timeout), tr.saw(faultproxy.Watch())
	}).ends(kubegone.StatusUnverified).atDeadline()
	asked := map[string]int{}
	for _, request := range r.proxy.Requests(faultproxy.From(faultproxy.Watch()), faultproxy.Resource("configmaps")) {
		// The wait and its explanation may ask at the same moment.
		if asked[request.String()]++; asked[request.String()] > 2 {
			t.Fatalf("%s keeps coming", request)
		}
	}
}

func TestRetryAfterOnWatchesDoesNotStopReads(t *testing.T) {
	tr := newTrial(t, held)
	tr.proxy.Inject(tooManyRequests(time.Hour), faultproxy.Watch())
	r := tr.delete(ample).until("a watch", tr.saw(faultproxy.Watch()))
	r.releasing(tr.saw(faultproxy.Since(time.Now()), faultproxy.Name("doomed-0"))).ends(kubegone.StatusDone)
	if r.took > ample/2 {
		t.Errorf("it took %s to notice", r.took)
	}
}

func TestTheCallersQPSIsRespected(t *testing.T) {
	const qps = 10
	tr := newTrial(t, many)
	tr.config.QPS, tr.config.Burst = qps, 1
	r := tr.delete(ample).ends(kubegone.StatusDone)
	if n := len(tr.proxy.Requests()); float64(n) > 1+qps*r.took.Seconds() {
		t.Errorf("%d requests in %s", n, r.took)
	}
}

type countingLimiter struct {
	flowcontrol.RateLimiter
	waits atomic.Int64
}

func (l *countingLimiter) Wait(ctx context.Context) error {
	l.waits.Add(1)
	return l.RateLimiter.Wait(ctx)
}

func TestTheCallersLimiterSeesEveryAttempt(t *testing.T) {
	tr := newTrial(t, manyHeld)
	limiter := &countingLimiter{RateLimiter: flowcontrol.NewFakeAlwaysRateLimiter()}
	tr.config.RateLimiter, tr.config.QPS = limiter, 0.001 // the limiter wins
	tr.proxy.Inject(faultproxy.Status(http.StatusServiceUnavailable), faultproxy.RealDelete(), faultproxy.First(3))
	tr.delete(ample).releasing(tr.watching).ends(kubegone.StatusDone)
	if waits, n := int(limiter.waits.Load()), len(tr.proxy.Requests()); waits < n {
		t.Errorf("the limiter saw %d of %d requests", waits, n)
	}
}

// At client-go's default of 5 a second, the DELETEs alone would take 38 s.
func TestNoLimitMeansNone(t *testing.T) {
	newTrial(t, configMaps("very many", 200, 0)).delete(ample).ends(kubegone.StatusDone)
}

func TestALimitThatLeavesNoTimeMatchesTheDeadline(t *testing.T) {
	tr := newTrial(t, one)
	tr.config.QPS, tr.config.Burst = 0.001, 1 // enough for the first read
	if r := tr.delete(ample).ends(kubegone.StatusUnverified).early(); !errors.Is(r.err, context.DeadlineExceeded) {
		t.Errorf("the error %q is not the deadline's", r.err)
	}
}

func TestALimitThatRunsOutInTheWaitLeavesWhatWasSeen(t *testing.T) {
	runOut(t, held, func(tr *trial, timeout time.Duration) (*run, func() bool) {
		tr.env.Delete("configmap/doomed-0")
		tr.dependents = kubegone.DependentsNone
		tr.config.QPS, tr.config.Burst = 0.001, 6 // discovery, the object, and a list, a watch and a read
		return tr.wait(timeout), tr.watching
	}).ends(kubegone.StatusStillPresent).atDeadline()
}
