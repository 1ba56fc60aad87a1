package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

const (
	settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"
	widget   = "{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, finalizers: [$GROUP/cleanup]}}"
)

// expectUninstall runs the tool, and checks its status and what it says.
func expectUninstall(t *testing.T, env *kubetest.Env, config *rest.Config, release string, want kubegone.Status, says ...string) {
	t.Helper()
	var out strings.Builder
	err := tool{expect.Client(t, config), env.Namespace, time.Minute, &out}.run(t.Context(), []string{"uninstall"}, strings.NewReader(env.Expand(release)))
	if got := kubegone.StatusOf(err); got != want {
		t.Fatalf("ended as %s, want %s: %v\n%s", got, want, err, &out)
	}
	for _, words := range says {
		if !strings.Contains(out.String(), words) {
			t.Errorf("the output lacks %q:\n%s", words, &out)
		}
	}
}

func TestUninstallsAnOperatorWithItsInstance(t *testing.T) {
	env := kubetest.New(t)
	operator := env.Operator(simulate.Operator{})
	env.Apply(widget)

	expectUninstall(t, env, env.Config(), operator.Manifest()+"---\n"+widget, kubegone.StatusDone, "[1/", "widget/main", "All that was to go")

	for _, address := range []string{"crd/widgets.$GROUP", "namespace/$NS-system"} {
		if env.Exists(address) {
			t.Errorf("%s remains", address)
		}
	}
}

func TestPrunesAndUninstallsAHelmRelease(t *testing.T) {
	env := kubetest.New(t)
	const current = "{apiVersion: v1, kind: Secret, metadata: {name: current, labels: {app: cart} } }"
	env.Helm("install", "cart", env.Chart(current))
	env.Apply(strings.Replace(current, "current", "retired", 1))
	deployer := tool{expect.Client(t, env.Config()), env.Namespace, time.Minute, t.Output()}

	err := deployer.run(t.Context(), []string{"prune", "app=cart"}, strings.NewReader(""))
	if !errors.Is(err, kubegone.ErrInvalidInput) {
		t.Fatalf("an empty manifest gave %v", err)
	}
	err = deployer.run(t.Context(), []string{"prune", "app=cart"}, strings.NewReader(current))
	if err != nil || env.Exists("secret/retired") || !env.Exists("secret/current") {
		t.Fatalf("the prune did not delete the retired Secret alone: %v", err)
	}
	err = deployer.run(t.Context(), []string{"helm", "cart"}, nil)
	if err != nil || env.Exists("secret/current") {
		t.Errorf("the release was not uninstalled: %v", err)
	}
}

func TestSaysWhatToMend(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{Cleanup: func(context.Context, *rest.Config, *unstructured.Unstructured) error {
		return errors.New("the bucket is not empty")
	}})
	env.Apply(widget)

	expectUninstall(t, env, env.Config(), widget, kubegone.StatusStillPresent, "Mend this", "the bucket is not empty")
}

func TestSaysWhyNothingWasChanged(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(settings)
	env.DenyByPolicy("configmap", "DELETE", "there is a change freeze")

	expectUninstall(t, env, env.Config(), settings, kubegone.StatusRefused, "Nothing was changed", "there is a change freeze")
}

func TestRejectedCredentialsAreNoSuccess(t *testing.T) {
	env := kubetest.New(t)
	config := env.Config()
	config.BearerToken = "expired"

	expectUninstall(t, env, config, settings, kubegone.StatusUnverified, "Mend this", "rejected the credentials")
}

func TestBadManifestDeletesNothing(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(settings)

	expectUninstall(t, env, env.Config(), settings+"\n---\nkind: [", kubegone.StatusInvalid)

	if !env.Exists("configmap/settings") {
		t.Error("the object before the bad document was deleted")
	}
}
