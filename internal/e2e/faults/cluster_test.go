package faults

import (
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

const widgetCRD = "crd/widgets.$GROUP"

func TestACRDIsRemovedUnderTheWatch(t *testing.T) {
	tr := newTrial(t, widget)
	r := tr.wait(ample).until("a watch", tr.watching)
	tr.env.Delete(widgetCRD)
	r.releasing(always).ends(kubegone.StatusDone).early()
}

// The instance stays in storage, and would return with the next CRD of its name.
func TestAnInstanceOfAStrippedCRDIsNotGone(t *testing.T) {
	t.Parallel()
	for name, watches := range map[string]faultproxy.Fault{"watched": faultproxy.Latency(0), "watch unanswered": faultproxy.Hang()} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, widget)
			tr.proxy.Inject(watches, faultproxy.Watch())
			tr.env.Delete(widgetCRD)
			tr.targets = append(tr.targets, kubegone.Target{Type: "crd", Name: tr.env.Expand("widgets.$GROUP")})
			r := tr.wait(ample).until("a watch and a read of the instance", func() bool {
				return len(tr.proxy.Accepted(faultproxy.Resource("widgets"), faultproxy.Verb("get"))) > 1 && tr.saw(faultproxy.Watch())()
			})
			tr.env.RemoveFinalizers(widgetCRD)
			r.ends(kubegone.StatusUnverified).blames(kubegone.ReasonKindNotServed, "no longer serves")
		})
	}
}

func TestAKindThatStopsBeingServedIsNotGone(t *testing.T) {
	t.Parallel()
	for name, resources := range map[string][]string{"may read the CRD": {"widgets.$GROUP", "customresourcedefinitions.apiextensions.k8s.io"}, "may not": {"widgets.$GROUP"}} {
		t.Run(name, func(t *testing.T) {
			var rules []rbacv1.PolicyRule
			for _, resource := range resources {
				rules = append(rules, kubetest.Allow("get,list,watch", resource))
			}
			r := runOut(t, widget, func(tr *trial, timeout time.Duration) (*run, func() bool) {
				tr.env.RemoveFinalizers("widget/main")
				tr.config.BearerToken = tr.env.ClusterAccount("caller", rules...).BearerToken
				return tr.wait(timeout + brief), tr.watching
			})
			r.env.Patch(widgetCRD, `{spec: {versions: [{name: v1, served: false, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
			r.ends(kubegone.StatusUnverified).atDeadline()
		})
	}
}

// A server that is starting has no custom kinds for a moment, and knows no roles.
func TestTheAPIServerRestarts(t *testing.T) {
	tr := newTrialIn(t, kubetest.Dedicated(t), widget.plus(held))
	r := tr.delete(3*ample).until("a watch", tr.watching)
	tr.env.RestartAPIServer()
	restarted := time.Now()
	r.until("a read of the restarted server", func() bool {
		return len(tr.proxy.Accepted(faultproxy.Since(restarted), faultproxy.Resource("widgets"))) > 0
	})
	r.releasing(always).ends(kubegone.StatusDone).early()
}
