package delete_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestRequestMovesAStageAtATimeWithOnlyGetAndDelete(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("held", "finalizers: [example.com/hold]"), configMap("a"), configMap("b"), configMap("c"), configMap("d")))
	config := env.Account("operator", kubetest.Allow("get,delete", "configmaps"))
	client, set := expect.Client(t, config), targets(t, env, "configmap held a b c d")

	for range 2 {
		result, err := delete.Request(t.Context(), client, set, delete.Options{})
		expect.Status(t, result, err, kubegone.StatusStillPresent)
		expect.Outcomes(t, result, outcomes{"configmap/held": kubegone.OutcomeRequested, "configmap/a": kubegone.OutcomeHeldBack})
		if result.Done() || err != nil || len(result.Unseen) == 0 {
			t.Errorf("Done is %t, with the error %v and %d kinds unseen", result.Done(), err, len(result.Unseen))
		}
	}
	if lists := env.RequestsBy(config).Verb("list"); len(lists) > 2 {
		t.Errorf("%d lists were sent, although the caller's rules forbid them", len(lists))
	}
	if order := fmt.Sprint(deleteOrder(env.RequestsBy(config))); order != "[configmaps/held]" {
		t.Errorf("deleted %s", order)
	}

	env.RemoveFinalizers("configmap/held")
	result, err := delete.Request(t.Context(), client, set, delete.Options{})
	expect.Status(t, result, err, kubegone.StatusDone)
	if !result.Done() {
		t.Error("all is gone, and Done says otherwise")
	}
	gone(t, env, "configmap/a", "configmap/d")
}

func TestRequestNeverWatches(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(deployment("web"))
	config := env.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.URL.Query().Has("watch") {
				t.Errorf("watched %s", r.URL)
			}
			return next.RoundTrip(r)
		})
	})

	result, err := delete.Request(t.Context(), expect.Client(t, config), targets(t, env, "namespace/$NS"), delete.Options{})

	expect.Status(t, result, err, kubegone.StatusPending)
	expect.Outcomes(t, result, outcomes{"namespace/*": kubegone.OutcomeRequested})
	if !env.Terminating("namespace/$NS") {
		t.Error("the namespace was not deleted")
	}
}

func TestRequestThatIsRefusedFails(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	client := expect.Client(t, env.Account("viewer", kubetest.Allow("get", "configmaps")))

	result, err := delete.Request(t.Context(), client, targets(t, env, "configmap/settings"), delete.Options{})
	expect.Status(t, result, err, kubegone.StatusRefused)
}

func TestASlowRequestThatIsDoneLeavesNoListsToTheNext(t *testing.T) {
	env := kubetest.New(t)
	config := env.Config()
	var slowOnce sync.Once
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if strings.HasSuffix(r.URL.Path, "/podtemplates") {
				slowOnce.Do(func() { time.Sleep(brief * 3 / 4) })
			}
			return next.RoundTrip(r)
		})
	})
	client, set := expect.Client(t, config), targets(t, env, "configmap/owner")
	isDone := func() bool {
		result, _ := delete.Request(t.Context(), client, set, delete.Options{Timeout: brief})
		return result.Done()
	}
	env.Await("a request to find nothing", isDone)

	env.Apply(configMap("owner"))
	env.Apply(configMap("child", held, ownedBy(env, "configmap/owner")))
	env.Delete("configmap/owner")

	if isDone() {
		t.Error("a request is done while a dependent remains")
	}
}
