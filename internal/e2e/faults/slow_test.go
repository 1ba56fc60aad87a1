package faults

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
)

func TestOneSlowReadKeepsTheExplanation(t *testing.T) {
	const timeout = 4 * brief
	tr := newTrial(t, held)
	tr.env.Delete("configmap/doomed-0")
	tr.proxy.Inject(faultproxy.Hang(), faultproxy.Since(time.Now().Add(timeout-brief)))

	r := tr.wait(timeout).ends(kubegone.StatusStillPresent).atDeadline()
	expect.Chain(t, r.result.Objects[0].Blockers, `
		FinalizerPending configmap/doomed-0
		  ControllerMissing (inferred)`)
}

func TestAnOwnerThatCannotBeReadInTimeIsNoRefusalInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, order := range []delete.Order{delete.OrderSafe, delete.OrderNone} {
		t.Run(fmt.Sprint("order ", order), func(t *testing.T) {
			tr := newTrial(t, object("Secret", "doomed", false))
			owners := fmt.Sprintf("{apiVersion: v1, kind: Secret, name: doomed, uid: %s}, {apiVersion: v1, kind: ConfigMap, name: bystander, uid: %s}",
				tr.env.Get("secret/doomed").GetUID(), tr.env.Get("configmap/bystander").GetUID())
			tr.addBystander("{apiVersion: v1, kind: LimitRange, metadata: {name: kept, annotations: {kubegone/keep: 'true'}, ownerReferences: [" + owners + "]}}")
			tr.targets = append(tr.targets, kubegone.Target{Type: "limitrange", Namespace: tr.env.Namespace, Name: "kept", FromManifest: true})
			tr.proxy.Inject(tooManyRequests(time.Minute), faultproxy.Resource("configmaps"))

			tr.deleteWith(delete.Options{Timeout: 2 * brief, Order: order}).ends(kubegone.StatusUnverified)
		})
	}
}

// Kubernetes no longer lets such a webhook be created, but older ones remain.
func TestAWebhookThatTakesNoDryRunRefusesNothing(t *testing.T) {
	tr := newTrial(t, manyHeld)
	tr.proxy.Inject(faultproxy.Reply(faultproxy.Response{
		Code: http.StatusBadRequest, ContentType: "application/json",
		Body: `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"BadRequest","message":"admission webhook \"audit.example.com\" does not support dry run"}`,
	}), faultproxy.DryRun())
	tr.delete(ample).releasing(always).ends(kubegone.StatusDone)
}

func TestOneLimitCoversEveryRequest(t *testing.T) {
	tr := newTrial(t, widget.plus(many))
	var inFlight, most atomic.Int64
	tr.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			defer inFlight.Add(-1)
			if n := inFlight.Add(1); n > 2 && r.Context().Err() == nil {
				most.Store(n)
			}
			return next.RoundTrip(r)
		})
	})
	tr.deleteWith(delete.Options{Timeout: 2 * ample, Concurrency: 2, DryRun: delete.DryRunServer}).keepsDryRunPromise()
	if n := most.Load(); n > 0 {
		t.Errorf("%d requests were in flight, with a limit of 2", n)
	}
}

func (r *run) keepsDryRunPromise() {
	r.Helper()
	r.env.Await("the call to return", r.returned.Load)
	expect.Status(r, r.result, r.err, kubegone.StatusDone)
	if sent := r.proxy.Requests(faultproxy.RealDelete()); len(sent) > 0 {
		r.Errorf("a dry run sent %s", sent)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
