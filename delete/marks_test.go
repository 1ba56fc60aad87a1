package delete_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/finalizer"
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

func TestWhatAManagerMayPruneKeepsWhatItNeeds(t *testing.T) {
	t.Parallel()
	for name, prunes := range map[string]bool{"it is pruned": true, "it is left": false} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			var hadItsSecret atomic.Bool
			env.Operator(simulate.Operator{Cleanup: cleanup(func(name string) error {
				switch {
				case name == "db":
					hadItsSecret.Store(env.Exists("$NS-app/secret/login"))
				case prunes:
					env.Delete("$NS-app/widget/db")
				}
				return nil
			})})
			env.Apply(stream(namespace("$NS-app"), widget("db", "namespace: $NS-app", shopsMarks), "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: $NS-app}}"))
			env.Patch("$NS-app/widget/db", "{spec: {secretRef: {name: login}}}")
			manage(env)
			set := append(targets(t, env, "widgets.$GROUP/shop"), kubegone.Target{Kind: "Secret", Namespace: env.Expand("$NS-app"), Name: "login"})

			result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsMark), set, delete.Options{Timeout: ample})

			expect.Status(t, result, err, kubegone.StatusDone)
			if len(result.Stages) != 2 || hadItsSecret.Load() != prunes || env.Exists("$NS-app/widget/db") == prunes {
				t.Errorf("the cleanup had its Secret: %t\n%s", hadItsSecret.Load(), expect.Text(result))
			}
		})
	}
}

func TestACallerWhoCannotSearchForAManagersMarksIsWarned(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	manage(env)
	client, _ := narrowly(t, env).WithCatalog([]byte(env.Expand(widgetsMark)))

	result, err := delete.Objects(t.Context(), client, targets(t, env, "widgets.$GROUP/shop"), delete.Options{Timeout: ample, DryRun: delete.DryRunClient})

	expect.Status(t, result, err, kubegone.StatusDone)
	if text := expect.Text(result); !strings.Contains(text, "objects that were not checked") {
		t.Errorf("nothing warns of what it may prune:\n%s", text)
	}
}

func TestAnExceptionReachesThroughAManagerThatIsNotListedYet(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(widget("nested", shopsMarks), configMap("data", cartLabel), configMap("old", cartLabel)))
	env.Patch("widget/nested", "{spec: {applied: [/data//ConfigMap]}}")
	manage(env)
	set := labelled(env)
	set[0].Filter = &kubegone.Filter{Except: targets(t, env, "widgets.$GROUP/shop")}

	result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsMark), set, delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/data": kubegone.OutcomeKept, "configmap/old": kubegone.OutcomeDeleted})
}

func TestAManagerThatMayRollBackMayUninstallTheEarlierRevision(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Helm("install", "cart", env.Chart(configMap("ledger", keep+" ")))
	env.Helm("upgrade", "cart", env.Chart(configMap("other")))
	env.Apply(configMap("ledger", keep)) // as if the upgrade had yet to drop it
	manage(env)
	env.Patch("widget/shop", "{spec: {release: cart}}")
	client, set := withCatalog(t, env, widgetsUninstall), targets(t, env, "widgets.$GROUP/shop")

	for observed, want := range map[string]kubegone.Status{"2": kubegone.StatusRefused, "3": kubegone.StatusDone} {
		env.PatchStatus("widget/shop", "{status: {observedGeneration: "+observed+"}}")
		result, err := delete.Objects(t.Context(), client, set, delete.Options{Timeout: ample, DryRun: delete.DryRunClient})
		expect.Status(t, result, err, want)
	}
}

func TestAGuessThatAManagerPrunesAnObjectLiftsNoRefusal(t *testing.T) {
	t.Parallel()
	refused := func(t *testing.T, env *kubetest.Env, reason kubegone.Reason) {
		t.Helper()
		result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsMark), targets(t, env, "widgets.$GROUP/shop"), delete.Options{Timeout: ample, DryRun: delete.DryRunClient})
		expect.Status(t, result, err, kubegone.StatusRefused)
		if !slices.ContainsFunc(result.Findings, func(f kubegone.Finding) bool { return f.Reason == reason && f.Severity == kubegone.SeverityBlocking }) {
			t.Errorf("it is not refused as %s:\n%s", reason, expect.Text(result))
		}
	}
	t.Run("an instance of a CRD", func(t *testing.T) {
		env := kubetest.New(t)
		env.CRD("Widget", kubetest.Namespaced)
		env.CRD("Gadget", kubetest.Namespaced)
		env.Apply("{apiVersion: $GROUP/v1, kind: Gadget, metadata: {name: restored, " + shopsMarks + "}}")
		env.Patch("crd/gadgets.$GROUP", "{metadata: {"+shopsMarks+"}}")
		manage(env, "/gadgets.$GROUP/apiextensions.k8s.io/CustomResourceDefinition")
		refused(t, env, kubegone.ReasonInstancesRemaining)
	})
	t.Run("a claim of another manager", func(t *testing.T) {
		env := kubetest.New(t)
		env.CRD("Widget", kubetest.Namespaced)
		env.Apply(stream(claim("data", shopsMarks), configMap("set", shopsMarks)))
		env.Patch("configmap/set", "{metadata: {finalizers: [example.com/prune], labels: {applyset.kubernetes.io/id: applyset-x-v1}, annotations: {applyset.kubernetes.io/contains-group-kinds: PersistentVolumeClaim}}}")
		env.Patch("pvc/data", "{metadata: {labels: {applyset.kubernetes.io/part-of: applyset-x-v1}}}")
		manage(env, "/set//ConfigMap")
		refused(t, env, kubegone.ReasonProtected)
	})
	t.Run("a cleanup that is under way", func(t *testing.T) {
		env := kubetest.New(t)
		operator := simulate.Operator{Kind: "Gadget", Name: "gadget-operator", Cleanup: cleanup(func(string) error { return errors.New("not yet") })}
		finalizer := env.Operator(operator).Finalizer()
		env.CRD("Widget", kubetest.Namespaced)
		env.Apply("{apiVersion: $GROUP/v1, kind: Gadget, metadata: {name: old, " + shopsMarks + "}}")
		env.Await("the finalizer", func() bool { return slices.Contains(env.Get("gadget/old").GetFinalizers(), finalizer) })
		env.Delete("gadget/old")
		env.Patch("$NS-system/deployment/gadget-operator", "{metadata: {"+shopsMarks+"}}")
		manage(env, "$NS-system/gadget-operator/apps/Deployment")
		refused(t, env, kubegone.ReasonControllerInUse)
	})
}

func TestTheMarksOfAnotherKindOfManagerProtectNothing(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(configMap("old", "labels: {app: cart, example.org/name: shop, example.org/namespace: $NS}"))
	manage(env)

	result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsMark), filtered(kubegone.Filter{Except: targets(t, env, "widgets.$GROUP/shop")}, labelled(env)...), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/old")
}

func TestReleaseOfAManagerAwaitsWhatItHasPrunedAndNothingElse(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]kubegone.Status{"pruned": kubegone.StatusStillPresent, "not pruned": kubegone.StatusDone} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.CRD("Widget", kubetest.Namespaced)
			env.Apply(configMap("stuck", held, shopsMarks))
			manage(env, "/stuck//ConfigMap")
			env.Delete("widget/shop")
			if name == "pruned" {
				env.Delete("configmap/stuck")
				env.Patch("widget/shop", "{spec: {prune: false}}")
			}
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			opts := finalizer.ReleaseOptions{Finalizers: env.Get("widget/shop").GetFinalizers(), Timeout: ample, Progress: expect.Once(kubegone.EventBlocked, stop)}

			result, _, err := finalizer.Release(ctx, withCatalog(t, env, widgetsMark), targets(t, env, "widgets.$GROUP/shop"), opts)

			expect.Status(t, result, err, want)
		})
	}
}
