package delete_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

// widgetsMark makes the widget a manager that puts its name on what it installs.
const (
	widgetsMark = widgetsPrune + "\n  nameLabel: $GROUP/name\n  namespaceLabel: $GROUP/namespace"
	shopsMarks  = "labels: {$GROUP/name: shop, $GROUP/namespace: $NS}"
)

func TestWhatAManagerHasYetToListIsCheckedWhileItMayBeApplying(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(namespace("$NS-app"), configMap("listed", shopsMarks), configMap("ledger", "namespace: $NS-app", shopsMarks, keep)))
	manage(env, "/listed//ConfigMap")
	client, set := withCatalog(t, env, widgetsMark), targets(t, env, "widgets.$GROUP/shop")

	for status, want := range map[string]kubegone.Status{
		"observedGeneration: null, conditions: []":                                  kubegone.StatusRefused,
		"observedGeneration: 1, conditions: []":                                     kubegone.StatusRefused,
		"observedGeneration: 2, conditions: [{type: Reconciling, status: 'True'}]":  kubegone.StatusRefused,
		"observedGeneration: 2, conditions: [{type: Reconciling, status: 'False'}]": kubegone.StatusDone,
	} {
		env.PatchStatus("widget/shop", "{status: {"+status+"}}")
		result, err := delete.Objects(t.Context(), client, set, delete.Options{Timeout: ample, DryRun: delete.DryRunClient})
		expect.Status(t, result, err, want)
	}
}

func TestAManagerThatIsFoundByItsMarksIsSearchedForToo(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(namespace("$NS-app"), widget("nested", shopsMarks)))
	env.Apply(configMap("ledger", "namespace: $NS-app", strings.Replace(shopsMarks, "shop", "nested", 1), keep))
	env.Patch("widget/nested", "{spec: {prune: true}}")
	manage(env)

	result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsMark), targets(t, env, "widgets.$GROUP/shop"), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Blocking Protected configmap/ledger: would go with widget/shop\nWarning ControllerMissing widget/shop")
}

func TestMarksThatAManagerDoesNotActOnHoldNothingUp(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.Apply(stream(configMap("stale", shopsMarks), configMap("owner")))
	env.Apply(configMap("copied", shopsMarks, keep, strings.Replace(ownedBy(env, "configmap/owner"), "}]", ", controller: true}]", 1)))
	manage(env)

	result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsMark), targets(t, env, "widgets.$GROUP/shop"), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "configmap/stale", "configmap/copied")
}

func TestAManagerIsUnverifiedWhileTheSearchForItsMarksFails(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	manage(env)
	config := env.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.URL.Path == "/api/v1/configmaps" {
				return &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody, Request: r}, nil
			}
			return next.RoundTrip(r)
		})
	})
	client, _ := expect.Client(t, config).WithCatalog([]byte(env.Expand(widgetsMark)))

	for _, name := range []string{"shop", "absent"} {
		result, err := delete.Objects(t.Context(), client, targets(t, env, "widgets.$GROUP/"+name), delete.Options{Timeout: brief})
		expect.Status(t, result, err, kubegone.StatusUnverified)
	}
	untouched(t, env, "widget/shop")
}

func TestWhatAnExceptedManagerInstallsDuringTheCallIsAnException(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{Cleanup: cleanup(func(string) error {
		env.Apply(configMap("late", "namespace: $NS-app", shopsMarks))
		return nil
	})})
	env.Apply(stream(namespace("$NS-app"), widget("db", "namespace: $NS-app")))
	manage(env)
	set := targets(t, env, "namespace/$NS-app")
	set[0].Filter = &kubegone.Filter{Except: targets(t, env, "widgets.$GROUP/shop")}

	result, _ := delete.Objects(t.Context(), withCatalog(t, env, widgetsMark), set, delete.Options{Timeout: ample})

	expect.Outcomes(t, result, outcomes{"namespace/*": kubegone.OutcomeHeldBack})
	untouched(t, env, "namespace/$NS-app", "$NS-app/configmap/late")
}
