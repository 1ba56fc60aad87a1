package finalizer_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

// releaseIn releases example.com/a from a target that is limited to the test's namespace.
func releaseIn(t *testing.T, env *kubetest.Env, target kubegone.Target, want kubegone.Status) *kubegone.Result {
	t.Helper()
	target.Namespace, target.Name = env.Namespace, env.Expand(target.Name)
	opts := finalizer.ReleaseOptions{Finalizers: []string{"example.com/a"}, Timeout: 90 * time.Second}
	result, _, err := finalizer.Release(t.Context(), expect.Client(t, env.Config()), []kubegone.Target{target}, opts)
	expect.Status(t, result, err, want)
	return result
}

func TestReleaseOfACRDStaysInItsNamespace(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}
---
{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, finalizers: [example.com/a]}}
---
{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, namespace: $NS-other, finalizers: [example.com/a]}}`)
	env.Delete("crd/widgets.$GROUP")
	env.Await("the instances to be terminating", func() bool { return env.Terminating("widget/main") && env.Terminating("$NS-other/widget/main") })

	for range 2 {
		result := releaseIn(t, env, kubegone.Target{Type: "crd", Name: "widgets.$GROUP"}, kubegone.StatusDone)
		expect.Outcomes(t, result, map[string]kubegone.Outcome{"customresourcedefinition/*": kubegone.OutcomeReleased})
		if env.Exists("widget/main") || !env.Exists("$NS-other/widget/main") {
			t.Fatal("want the instance released in one namespace alone")
		}
	}
}

func TestReleaseRefusesANamespaceThatCannotNarrowIt(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Region", kubetest.ClusterScoped)
	env.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other, labels: {test: $NS}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: held, namespace: $NS-other, finalizers: [example.com/a]}}
---
{apiVersion: $GROUP/v1, kind: Region, metadata: {name: north, finalizers: [example.com/a]}}`)
	env.Delete("$NS-other/cm/held")
	env.Delete("region/north")

	for _, target := range []kubegone.Target{
		{Type: env.Expand("regions.$GROUP"), All: true},
		{Type: "ns", LabelSelector: "test=" + env.Namespace},
		{Type: "ns", Name: "$NS-other"},
		{Type: "crd", Name: "regions.$GROUP"},
	} {
		expect.Findings(t, releaseIn(t, env, target, kubegone.StatusRefused).Findings, `Blocking PolicyConflict *: namespace `+env.Namespace)
	}
	if !env.Exists("$NS-other/cm/held") || !env.Exists("region/north") {
		t.Error("something was released")
	}
}

func TestAMisspeltFinalizerIsNoSuccessWhileAnythingStays(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: held, labels: {app: cart}, finalizers: [example.com/b]}}`)
	env.Delete("cm/held")

	for _, target := range []kubegone.Target{{Type: "cm", Name: "held"}, {Type: "cm", LabelSelector: "app=cart"}, {Type: "ns", Name: "$NS"}} {
		result := releaseIn(t, env, target, kubegone.StatusInvalid)
		if !strings.Contains(result.Error, "there is example.com/b") || len(result.Objects) > 0 {
			t.Errorf("%+v gave %q", target, result.Error)
		}
	}
}
