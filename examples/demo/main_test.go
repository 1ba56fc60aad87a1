package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

func TestEverySceneEndsAsTold(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a Kubernetes control plane, which -short does not start")
	}
	var out strings.Builder
	if err := run(t.Context(), &out, 8*time.Second); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	unwrapped := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"kubelet and operators are simulated",
		"Deleted Dependent pod/cart-",
		"*kubegone.StillPresentError",
		"secret/registry-login in namespace build does not exist",
		"added by queue-operator",
		`"main-credentials" not found`,
		"password is wrong",
		"ensemble-operator, which added",
		"release/blog in namespace blog is uninstalled",
		"secret/signing-key was kept",
		"this holds 3 objects in 3 namespaces",
		"The cluster is stopped",
	} {
		if !strings.Contains(unwrapped, want) {
			t.Errorf("the demo does not say %q", want)
		}
	}
	if t.Failed() {
		t.Log(&out)
	}
}

func TestAnUnexpectedEndingFailsTheDemo(t *testing.T) {
	s := &stage{out: io.Discard}
	refused := func() (*kubegone.Result, error) {
		findings := []kubegone.Finding{{Reason: kubegone.ReasonForbidden}}
		return &kubegone.Result{Status: kubegone.StatusRefused, Findings: findings}, &kubegone.RefusedError{Findings: findings}
	}
	for want, fails := range map[ending]bool{
		done: true,
		{kubegone.StatusRefused, kubegone.ReasonProtected}: true,
		{kubegone.StatusRefused, kubegone.ReasonForbidden}: false,
	} {
		if err := s.show(step{call: refused, want: want}); (err != nil) != fails {
			t.Errorf("expecting %v of a forbidden call gives the error %v", want, err)
		}
	}
}
