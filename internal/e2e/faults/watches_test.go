package faults

import (
	"net/http"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
)

// brokenWatches keep a watch from reporting anything.
var brokenWatches = map[string]faultproxy.Fault{
	"cut":        faultproxy.CutWatch(0),
	"silent":     faultproxy.SilenceWatch(0),
	"410":        faultproxy.ExpireWatch(),
	"unanswered": faultproxy.Hang(),
	"500":        faultproxy.Status(http.StatusInternalServerError),
	"plain 404":  faultproxy.PlainNotFound(),
	"HTML":       faultproxy.HTML(),
	"empty":      faultproxy.Reply(faultproxy.Response{Code: http.StatusOK, ContentType: "application/json"}),
}

func TestADeletionIsNoticedThoughEveryWatchIsBroken(t *testing.T) {
	t.Parallel()
	for name, fault := range brokenWatches {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, deployment.plus(manyHeld))
			tr.proxy.Inject(fault, faultproxy.Watch())
			tr.delete(ample).releasing(tr.saw(faultproxy.Watch())).ends(kubegone.StatusDone).early()
		})
	}
}

func TestTheEndOfAWatchIsNotTheEndOfTheObject(t *testing.T) {
	t.Parallel()
	for name, fault := range brokenWatches {
		t.Run(name, func(t *testing.T) {
			r := runOut(t, held, func(tr *trial, timeout time.Duration) (*run, func() bool) {
				tr.proxy.Inject(fault, faultproxy.Watch())
				return tr.delete(timeout), tr.saw(faultproxy.Watch())
			}).ends(kubegone.StatusStillPresent).atDeadline()
			if row := expect.Row(t, r.result, "configmap/doomed-0"); row.Blockers[0].Finalizer != hold {
				t.Errorf("the finalizer is not named:\n%s", expect.Text(r.result))
			}
			if n := len(r.proxy.Requests(faultproxy.Watch(), faultproxy.Resource("configmaps"))); n > 60 {
				t.Errorf("%d watches in %s", n, r.took)
			}
		})
	}
}

func TestAnOpenWatchBreaks(t *testing.T) {
	t.Parallel()
	breakages := map[string]func(*faultproxy.Proxy){
		"cut":             (*faultproxy.Proxy).CutWatches,
		"silent":          (*faultproxy.Proxy).SilenceWatches,
		"dead connection": (*faultproxy.Proxy).BlackHole,
	}
	for name, breakIt := range breakages {
		for _, s := range []subject{held, deployment} {
			t.Run(name+"/"+s.name, func(t *testing.T) {
				tr := newTrial(t, s)
				r := tr.delete(ample).until("a watch", tr.watching)
				breakIt(tr.proxy)
				r.releasing(always).ends(kubegone.StatusDone).early()
			})
		}
	}
}

func TestGoAwayOnEveryRequest(t *testing.T) {
	t.Parallel()
	for _, s := range []subject{held, manyHeld} {
		t.Run(s.name, func(t *testing.T) {
			tr := newTrial(t, s)
			tr.proxy.Inject(faultproxy.GoAway())
			tr.delete(ample).releasing(tr.watching).ends(kubegone.StatusDone).early()
		})
	}
}

func TestGetsAreEnoughWhenListsFail(t *testing.T) {
	tr := newTrial(t, held)
	tr.dependents = kubegone.DependentsNone
	tr.proxy.Inject(faultproxy.Status(http.StatusInternalServerError), faultproxy.Verb("list"), faultproxy.Resource("configmaps"))
	tr.env.Delete("configmap/doomed-0")
	tr.wait(ample).releasing(tr.saw(faultproxy.Verb("list"), faultproxy.Resource("configmaps"))).ends(kubegone.StatusDone).early()
}

func TestAnExpiredContinuationLosesNoObject(t *testing.T) {
	tr := newTrial(t, many)
	tr.targets = []kubegone.Target{{Type: "configmaps", Namespace: tr.env.Namespace, LabelSelector: "doomed=yes"}}
	tr.proxy.Inject(faultproxy.ExpireList(), faultproxy.Continuation(), faultproxy.Skip(1))
	tr.proxy.Inject(faultproxy.ShortPages(3), faultproxy.Verb("list"))
	tr.delete(ample).ends(kubegone.StatusDone)
	if n := len(tr.proxy.Requests(faultproxy.Continuation())); n < 2 {
		t.Errorf("%d continuations, so none expired", n)
	}
}
