package faults

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
)

// An outage makes the server useless to every request.
type outage struct {
	name string
	// fault is nil for refused connections.
	fault faultproxy.Fault
	// words are in the error that it leaves on a row.
	words string
}

var (
	silence   = outage{"silence", faultproxy.Hang(), "timeout: no answer"}
	plain404  = outage{"plain 404", faultproxy.PlainNotFound(), "404"}
	loginPage = outage{"HTML", faultproxy.HTML(), "is a proxy in the way?"}

	outages = []outage{
		silence, plain404, loginPage,
		{"refused", nil, "refused"},
		{"500", faultproxy.Status(http.StatusInternalServerError), "Internal Server Error"},
		{"503", faultproxy.Status(http.StatusServiceUnavailable), "Service Unavailable"},
		{"429", faultproxy.Status(http.StatusTooManyRequests), "Too Many Requests"},
		{"foreign JSON", faultproxy.Reply(faultproxy.Response{Code: http.StatusOK, ContentType: "application/json", Body: `{"kind":"APIError"}`}), "is a proxy in the way?"},
	}
)

func (o outage) reason() kubegone.Reason {
	if o.name == "429" {
		return kubegone.ReasonThrottled
	}
	return kubegone.ReasonServerUnreachable
}

// A moment is the request that an outage begins with.
type moment struct {
	name    string
	trigger faultproxy.Matcher
}

var (
	inDiscovery = moment{"in discovery", faultproxy.Discovery()}
	atFirstRead = moment{"at the first read", faultproxy.Verb("get", "list")}.past(faultproxy.Discovery())
	inPreflight = moment{"in preflight", faultproxy.DryRun()}
	atDelete    = moment{"at the DELETE", faultproxy.RealDelete()}
	inTheWait   = moment{"in the wait", faultproxy.Watch()}
)

func (m moment) past(earlier faultproxy.Matcher) moment {
	return moment{m.name, faultproxy.All(m.trigger, faultproxy.Not(earlier))}
}

// reachedBy returns s, with what it takes for a call to come to the moment.
// Everyday kinds take no discovery.
func (m moment) reachedBy(s subject) subject {
	if m.name == inDiscovery.name {
		return s.plus(uncommon)
	}
	return s
}

const forGood = time.Hour

// suffer arranges an outage, and returns the condition that it has begun.
func (tr *trial) suffer(o outage, at moment, length time.Duration) (begun func() bool) {
	if o.fault != nil {
		tr.proxy.Inject(o.fault, faultproxy.From(at.trigger), faultproxy.For(length))
		return tr.saw(at.trigger)
	}
	var resuming sync.WaitGroup
	tr.Cleanup(resuming.Wait)
	tr.proxy.Inject(faultproxy.Before(func(faultproxy.Request) {
		resuming.Go(func() {
			tr.proxy.Refuse()
			select {
			case <-time.After(length):
				if err := tr.proxy.Resume(); err != nil {
					tr.Error(err)
				}
			case <-tr.Context().Done():
			}
		})
	}), at.trigger, faultproxy.First(1))
	tr.proxy.Inject(faultproxy.Hang(), at.trigger, faultproxy.First(1)) // until its connection is dropped
	return tr.saw(at.trigger)
}

type occasion struct {
	moment
	subject subject
}

func eachOutage(t *testing.T, occasions []occasion, test func(*testing.T, outage, occasion)) {
	t.Helper()
	for _, o := range outages {
		for _, when := range occasions {
			t.Run(o.name+"/"+when.name+"/"+when.subject.name, func(t *testing.T) { test(t, o, when) })
		}
	}
}

// runOutIn starts a call that is meant to meet its deadline in an outage that lasts.
func runOutIn(t *testing.T, o outage, when occasion, call func(*trial, time.Duration) *run) *run {
	t.Helper()
	return runOut(t, when.subject, func(tr *trial, timeout time.Duration) (*run, func() bool) {
		begun := tr.suffer(o, when.moment, forGood)
		return call(tr, timeout), begun
	})
}

// Finalizers are removed during the outage, so the call cannot see them go.
func TestAnOutageThatPassesDoesNotFailTheCall(t *testing.T) {
	t.Parallel()
	eachOutage(t, []occasion{
		{inDiscovery, uncommon}, {atFirstRead, many}, {inPreflight, held}, {atDelete, manyHeld}, {inTheWait, deployment},
	}, func(t *testing.T, o outage, when occasion) {
		tr := newTrial(t, when.subject)
		tr.config.Timeout = 2 * time.Second // to give up on a silent request sooner
		begun := tr.suffer(o, when.moment, 700*time.Millisecond)
		tr.delete(ample).until("the outage", begun).releasing(always).ends(kubegone.StatusDone).early()
	})
}

func TestAnOutageThatLastsIsUnverifiedAtTheDeadline(t *testing.T) {
	t.Parallel()
	eachOutage(t, []occasion{
		{inDiscovery, uncommon}, {atFirstRead, many}, {atDelete, one}, {inTheWait, deployment},
	}, func(t *testing.T, o outage, when occasion) {
		r := runOutIn(t, o, when, (*trial).delete)
		r.ends(kubegone.StatusUnverified).atDeadline().blames(o.reason(), o.words)
		const spinning = 300 // each of a call's few loops takes about 15 requests to back off
		if n := len(r.proxy.Requests()); n > spinning {
			t.Errorf("%d requests in %s", n, r.took)
		}
	})
}

func TestWhatWentUnseenIsNotCalledGone(t *testing.T) {
	t.Parallel()
	for _, o := range []outage{silence, plain404, loginPage} {
		t.Run(o.name, func(t *testing.T) {
			r := runOut(t, held, func(tr *trial, timeout time.Duration) (*run, func() bool) {
				tr.env.Delete("configmap/doomed-0")
				begun := tr.suffer(o, inTheWait, forGood)
				return tr.wait(timeout), begun
			})
			// The read that is sent beside the first watch may still get through.
			nextRead := r.saw(faultproxy.Since(time.Now().Add(500 * time.Millisecond)))
			r.releasing(nextRead).ends(kubegone.StatusUnverified).atDeadline()
		})
	}
}

func TestOneSwallowedRequestDoesNotCostTheCall(t *testing.T) {
	t.Parallel()
	for _, at := range []moment{inDiscovery, atDelete} {
		t.Run(at.name, func(t *testing.T) {
			tr := newTrial(t, at.reachedBy(one))
			tr.proxy.Inject(faultproxy.Hang(), at.trigger, faultproxy.First(1))
			tr.delete(5 * brief).ends(kubegone.StatusDone).early()
		})
	}
}

func TestAFifthOfAllRequestsFailing(t *testing.T) {
	t.Parallel()
	for seed, s := range []subject{one, held, manyHeld, deployment} {
		t.Run(s.name, func(t *testing.T) {
			tr := newTrial(t, s)
			tr.proxy.Inject(faultproxy.Status(http.StatusInternalServerError), faultproxy.Chance(0.2, uint64(seed)))
			tr.delete(ample).releasing(always).ends(kubegone.StatusDone).early()
		})
	}
}
