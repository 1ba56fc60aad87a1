package delete_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/preflight"
)

func TestRetiredVersionsAndGroupsMeanTheSameObject(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(deployment("old"), deployment("older")))

	result, err := runOn(t, env, delete.Options{}, listed(t, env,
		`{apiVersion: apps/v1beta2, kind: Deployment, metadata: {name: old}}`,
		`{apiVersion: extensions/v1beta1, kind: Deployment, metadata: {name: older}}`,
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: older}}`))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"deployment/old": kubegone.OutcomeDeleted, "deployment/older": kubegone.OutcomeDeleted})
	gone(t, env, "deployment/old", "deployment/older")
}

func TestUnservedKindIsAbsentAndDoesNotHoldUpTheRest(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))

	result, err := runOn(t, env, delete.Options{}, append(targets(t, env, "gadgets.$GROUP/typed"), listed(t, env,
		widget("first"), widget("second"), configMap("settings"),
		`{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: retired}}`)...))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"widget/second": kubegone.OutcomeAbsent, "*/typed": kubegone.OutcomeAbsent, "configmap/settings": kubegone.OutcomeDeleted})
	expect.Findings(t, result.Findings, `
		Warning KindNotServed gadgets/typed
		Warning KindNotServed widget/first
		Warning KindNotServed podsecuritypolicy/retired`)
}

func TestClientNoticesCRDsThatComeAndGo(t *testing.T) {
	env := kubetest.New(t)
	client, instance := expect.Client(t, env.Config()), `{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main}}`
	check := func(want kubegone.Outcome) {
		t.Helper()
		result, err := delete.Objects(t.Context(), client, listed(t, env, instance), delete.Options{Timeout: ample})
		expect.Status(t, result, err, kubegone.StatusDone)
		expect.Outcomes(t, result, outcomes{"widget/main": want})
	}
	check(kubegone.OutcomeAbsent)

	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(instance)
	check(kubegone.OutcomeDeleted)

	env.Delete("crd/widgets.$GROUP")
	env.AwaitGone("crd/widgets.$GROUP")
	check(kubegone.OutcomeAbsent)
}

func TestKindWhoseGroupIsDownIsUnverified(t *testing.T) {
	env := kubetest.Dedicated(t)
	env.DeadAPIService()
	env.Apply(configMap("settings"))
	set := listed(t, env, `{apiVersion: metrics.$GROUP/v1, kind: Gauge, metadata: {name: load}}`, configMap("settings"))

	result, err := runOn(t, env, delete.Options{Timeout: brief}, set)

	expect.Status(t, result, err, kubegone.StatusUnverified)
	expect.Outcomes(t, result, outcomes{"gauge/load": kubegone.OutcomeUnverified, "configmap/settings": kubegone.OutcomeHeldBack})
	expect.Chain(t, result.Objects[0].Blockers, `
		APIUnavailable apiservice/v1.metrics.*
		  APIUnavailable service/dead-backend`)
	untouched(t, env, "configmap/settings")

	result, err = runOn(t, env, delete.Options{Timeout: brief, Order: delete.OrderNone}, set)
	expect.Status(t, result, err, kubegone.StatusUnverified)
	gone(t, env, "configmap/settings")
}

func TestBadInputNamesItsCauseAndDeletesNothing(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	env.CRD("Gizmo", kubetest.Namespaced)
	ns := env.Namespace
	for _, c := range []struct {
		want   string
		target kubegone.Target
		opts   delete.Options
	}{
		{want: "did you mean deployments.apps?", target: kubegone.Target{Type: "deploymnet", Namespace: ns, Name: "web"}},
		{want: `no type "widgets.apps"`, target: kubegone.Target{Type: "widgets.apps", Namespace: ns, Name: "web"}},
		{want: `app.yaml:3: widget/x: the server has no type "Widget"`, target: kubegone.Target{Version: "v1", Kind: "Widget", Namespace: ns, Name: "x", Source: "app.yaml:3"}},
		{want: "did you mean kind Deployment of apps/v1?", target: kubegone.Target{Group: "app", Version: "v1", Kind: "Deployment", Namespace: ns, Name: "web"}},
		{want: "did you mean kind Gizmo", target: kubegone.Target{Group: env.Group, Kind: "gizmo", Namespace: ns, Name: "x"}},
		{want: "name and selectors are empty", target: kubegone.Target{Type: "cm", Namespace: ns}},
		{want: "name and selectors are empty", target: kubegone.Target{Type: "cm", Namespace: ns, LabelSelector: " "}},
		{want: "label selector", target: kubegone.Target{Type: "cm", Namespace: ns, LabelSelector: "a in"}},
		{want: "not a known field selector", target: kubegone.Target{Type: "cm", Namespace: ns, FieldSelector: "spec.x=y"}},
		{want: "both a name and a selector", target: kubegone.Target{Type: "cm", Namespace: ns, Name: "x", All: true}},
		{want: "cannot be the name of an object", target: kubegone.Target{Type: "cm", Namespace: ns, Name: ".."}},
		{want: "cannot be the name of a namespace", target: kubegone.Target{Type: "cm", Namespace: "a/b", Name: "x"}},
		{want: "no namespace was given", target: kubegone.Target{Type: "cm", Name: "settings"}},
		{want: "neither a type nor a kind"},
		{want: "propagation", opts: delete.Options{Propagation: "background"}},
		{want: "negative", opts: delete.Options{Timeout: -1}},
		{want: "negative", opts: delete.Options{GracePeriod: ptr.To(-time.Second)}},
		{want: "dry run", opts: delete.Options{DryRun: "true"}},
		{want: `no check "kep"`, opts: delete.Options{Checks: preflight.Checks{Skip: []string{"kep"}}}},
	} {
		result, err := runOn(t, env, c.opts, append(targets(t, env, "configmap/settings"), c.target))

		expect.Status(t, result, err, kubegone.StatusInvalid)
		if !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %q, want it to say %q", err, c.want)
		}
	}
	untouched(t, env, "configmap/settings")
}

func TestKeepMarkerSkipsOrRefusesByHowTheObjectWasReached(t *testing.T) {
	env := kubetest.New(t)
	kept := configMap("data", `annotations: {helm.sh/resource-policy: " Keep "}`)
	env.Apply(stream(kept, configMap("settings")))

	result, err := runOn(t, env, delete.Options{}, listed(t, env, kept, configMap("settings")))
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/data": kubegone.OutcomeKept, "configmap/settings": kubegone.OutcomeDeleted})

	for _, set := range [][]kubegone.Target{targets(t, env, "configmap/data"), append(listed(t, env, kept), targets(t, env, "namespace/$NS")...)} {
		result, err = runOn(t, env, delete.Options{}, set)
		expect.Status(t, result, err, kubegone.StatusRefused)
		expect.Findings(t, result.Findings, `Blocking Protected configmap/data`)
	}
	untouched(t, env, "configmap/data", "namespace/$NS")

	result, err = run(t, env, delete.Options{IgnoreKeep: true}, "configmap/data")
	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/data")
}
