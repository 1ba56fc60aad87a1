package faults

import (
	"net/http"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
)

func TestALostReplyLeadsToNoSecondDelete(t *testing.T) {
	t.Parallel()
	for _, s := range []subject{one, held, manyHeld, deployment} {
		t.Run(s.name, func(t *testing.T) {
			tr := newTrial(t, s)
			tr.proxy.Inject(faultproxy.LoseReply(), faultproxy.RealDelete())
			tr.delete(ample).releasing(tr.watching).ends(kubegone.StatusDone).early()
			if n := len(tr.proxy.Requests(faultproxy.RealDelete())); n != len(s.targets) {
				t.Errorf("%d DELETEs for %d targets", n, len(s.targets))
			}
		})
	}
}

func TestALostReplyIsRememberedThroughAnOutage(t *testing.T) {
	t.Parallel()
	for _, o := range []outage{plain404, loginPage} {
		t.Run(o.name, func(t *testing.T) {
			tr := newTrial(t, held)
			tr.proxy.Inject(faultproxy.LoseReply(), faultproxy.RealDelete())
			tr.proxy.Inject(o.fault, faultproxy.From(faultproxy.RealDelete()), faultproxy.Verb("get"), faultproxy.First(3))
			tr.delete(ample).releasing(tr.watching).ends(kubegone.StatusDone)
		})
	}
}

func TestALostReplyAndThenSilenceIsUnverified(t *testing.T) {
	runOut(t, one, func(tr *trial, timeout time.Duration) (*run, func() bool) {
		tr.proxy.Inject(faultproxy.LoseReply(), faultproxy.RealDelete())
		tr.proxy.Inject(faultproxy.Hang(), faultproxy.From(faultproxy.RealDelete()), faultproxy.Verb("get", "list"))
		return tr.delete(timeout), tr.saw(faultproxy.RealDelete())
	}).ends(kubegone.StatusUnverified).atDeadline()
}

func TestADeleteInDoubtWithTheRightToDeleteOnly(t *testing.T) {
	t.Parallel()
	faults := map[string]faultproxy.Fault{"applied": faultproxy.LoseReply(), "not applied": faultproxy.Status(http.StatusBadGateway)}
	for name, fault := range faults {
		for _, s := range []subject{one, held} {
			t.Run(name+"/"+s.name, func(t *testing.T) {
				tr := newTrial(t, s)
				tr.as("delete")
				tr.proxy.Inject(fault, faultproxy.RealDelete(), faultproxy.First(1))
				tr.delete(ample).releasing(tr.polling).ends(kubegone.StatusDone)
			})
		}
	}
}

// pauseAt holds the first matching request until the returned function is called.
func (tr *trial) pauseAt(when faultproxy.Matcher) (resume func()) {
	resumed := make(chan struct{})
	tr.proxy.Inject(faultproxy.Before(func(faultproxy.Request) {
		select {
		case <-resumed:
		case <-tr.Context().Done():
		}
	}), when, faultproxy.First(1))
	return func() { close(resumed) }
}

func TestAReplacementIsLeftAlone(t *testing.T) {
	t.Parallel()
	faults := map[string]faultproxy.Fault{
		"answered":   faultproxy.Latency(0),
		"reply lost": faultproxy.LoseReply(),
		"500":        faultproxy.Status(http.StatusInternalServerError),
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, one)
			resume := tr.pauseAt(faultproxy.RealDelete())
			tr.proxy.Inject(fault, faultproxy.RealDelete(), faultproxy.First(1))
			r := tr.delete(ample).until("the DELETE", tr.saw(faultproxy.RealDelete()))
			tr.env.Delete("configmap/doomed-0")
			tr.addBystander(one.manifest)
			resume()
			r.ends(kubegone.StatusDone)
			expect.Outcomes(t, r.result, map[string]kubegone.Outcome{"configmap/doomed-0": kubegone.OutcomeReplaced})
		})
	}
}

func TestLeavingTheSelectorIsNotGone(t *testing.T) {
	r := runOut(t, held, func(tr *trial, timeout time.Duration) (*run, func() bool) {
		tr.targets = []kubegone.Target{{Type: "configmaps", Namespace: tr.env.Namespace, LabelSelector: "doomed=yes"}}
		return tr.delete(timeout), tr.watching
	})
	r.env.Patch("configmap/doomed-0", `{metadata: {labels: null}}`)
	r.ends(kubegone.StatusStillPresent).atDeadline()
}

func TestTwoRunsAtOnce(t *testing.T) {
	t.Parallel()
	for _, s := range []subject{many, manyHeld, deployment} {
		t.Run(s.name, func(t *testing.T) {
			first := newTrial(t, s)
			second := *first
			second.newProxy()
			a, b := first.delete(ample), second.delete(ample)
			a.releasing(always).ends(kubegone.StatusDone)
			b.releasing(always).ends(kubegone.StatusDone)
		})
	}
}

func TestARunAfterAnotherSendsNoSecondDelete(t *testing.T) {
	first := newTrial(t, held)
	a := first.delete(ample).until("a watch", first.watching)
	second := *first
	second.newProxy()
	second.delete(ample).releasing(second.watching).ends(kubegone.StatusDone)
	a.ends(kubegone.StatusDone)
	if sent := second.proxy.Requests(faultproxy.RealDelete()); len(sent) > 0 {
		t.Errorf("the second run sent %s", sent)
	}
}
