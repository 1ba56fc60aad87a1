package faults

import (
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
)

// polling is the condition that the call has been back to look since its DELETE.
func (tr *trial) polling() bool {
	return len(tr.proxy.Requests(faultproxy.From(faultproxy.RealDelete()), faultproxy.Verb("list"), faultproxy.Resource("configmaps"))) > 0
}

func TestNarrowRightsAreEnoughToDelete(t *testing.T) {
	t.Parallel()
	for _, verbs := range []string{"delete", "get,delete", "list,delete"} {
		for _, s := range []subject{one, held, manyHeld} {
			t.Run(verbs+"/"+s.name, func(t *testing.T) {
				tr := newTrial(t, s)
				tr.as(verbs)
				tr.delete(ample).releasing(tr.polling).ends(kubegone.StatusDone).early()
			})
		}
	}
}

func TestNarrowRightsSeeASurvivor(t *testing.T) {
	t.Parallel()
	for _, verbs := range []string{"delete", "get,delete"} {
		t.Run(verbs, func(t *testing.T) {
			runOut(t, held, func(tr *trial, timeout time.Duration) (*run, func() bool) {
				tr.as(verbs)
				return tr.delete(timeout), tr.polling
			}).ends(kubegone.StatusStillPresent).atDeadline()
		})
	}
}

func TestTheRightToGetIsEnoughToWait(t *testing.T) {
	tr := newTrial(t, held)
	tr.as("get")
	tr.env.Delete("configmap/doomed-0")
	tr.wait(ample).releasing(tr.saw(faultproxy.Verb("list"))).ends(kubegone.StatusDone).early()
}

func TestTheRightToGetIsNotEnoughToDelete(t *testing.T) {
	tr := newTrial(t, many)
	tr.as("get")
	tr.delete(ample).ends(kubegone.StatusRefused).early()
	if sent := tr.proxy.Requests(faultproxy.RealDelete()); len(sent) > 0 {
		t.Errorf("a refused call sent %s", sent)
	}
}

func TestRightsLostInTheWait(t *testing.T) {
	r := runOut(t, held, func(tr *trial, timeout time.Duration) (*run, func() bool) {
		tr.as("get,list,watch,delete")
		return tr.delete(timeout + brief), tr.watching
	})
	r.env.Delete("rolebinding/caller")
	r.ends(kubegone.StatusUnverified).atDeadline().blames(kubegone.ReasonForbidden, "forbidden")
}

func TestRightsLostAndRegainedInTheWait(t *testing.T) {
	tr := newTrial(t, held)
	tr.as("get,delete")
	r := tr.delete(ample).until("polling", tr.polling)
	tr.env.Patch("role/caller", `{rules: []}`)
	r.until("a refused get", func() bool {
		read := faultproxy.All(faultproxy.Verb("get"), faultproxy.Name("doomed-0"))
		return len(tr.proxy.Requests(read)) > len(tr.proxy.Accepted(read))+1
	})
	tr.env.Patch("role/caller", `{rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]}`)
	r.releasing(always).ends(kubegone.StatusDone).early()
}
