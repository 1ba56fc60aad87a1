package preflight_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/preflight"
)

func TestSaysWhyTheServerCannotBeReached(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		spoil func(*testing.T, *rest.Config)
		want  string
	}{
		"DNS": {func(_ *testing.T, config *rest.Config) {
			config.Dial = func(context.Context, string, string) (net.Conn, error) {
				return nil, &net.DNSError{Err: "no such host", Name: "cluster.invalid", IsNotFound: true}
			}
		}, "Blocking ServerUnreachable: DNS lookup failed"},
		"refused": {func(_ *testing.T, config *rest.Config) {
			server := httptest.NewTLSServer(http.NotFoundHandler())
			server.Close()
			config.Host = server.URL
		}, "Blocking ServerUnreachable: refused"},
		"timeout": {func(t *testing.T, config *rest.Config) {
			silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
			t.Cleanup(silent.Close)
			*config = rest.Config{Host: silent.URL}
		}, "Blocking ServerUnreachable: no answer"},
		"TLS": {func(_ *testing.T, config *rest.Config) {
			config.ServerName = "another-cluster.invalid"
		}, "Blocking ServerUnreachable: TLS handshake failed"},
		"rejected credentials": {func(_ *testing.T, config *rest.Config) {
			config.BearerToken = "expired"
		}, "Blocking Unauthorized: rejected the credentials"},
		"hung credential plugin": {func(t *testing.T, config *rest.Config) {
			sleep, err := exec.LookPath("sleep")
			if err != nil {
				t.Skip("needs a program that hangs:", err)
			}
			config.BearerToken, config.ExecProvider = "", &clientcmdapi.ExecConfig{
				APIVersion: "client.authentication.k8s.io/v1", Command: sleep, Args: []string{"600"}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			}
		}, "Blocking Unauthorized: credential plugin"},
	} {
		t.Run(name, func(t *testing.T) {
			c := admin(t)
			config := c.Config()
			test.spoil(t, config)

			result := c.as(config).with(preflight.Options{Timeout: 6 * time.Second}).run(c.targets("configmap/settings"), kubegone.StatusUnverified, test.want)

			expect.Outcomes(t, result, map[string]kubegone.Outcome{"configmap/settings": kubegone.OutcomeUnverified})
		})
	}
}

func TestRefusedConnectionDoesNotUseUpTheDeadline(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	result, err := preflight.Workload(ctx, expect.Client(t, &rest.Config{Host: server.URL}), nil, preflight.WorkloadOptions{})

	expect.Status(t, result, err, kubegone.StatusUnverified)
	if ctx.Err() != nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("got %v with the context at %v, want the refusal well before the deadline", err, ctx.Err())
	}
}

func TestKindThatIsNotServed(t *testing.T) {
	c := admin(t)

	result := c.run(expect.Manifest(t, c.Namespace, c.Expand(widget)), kubegone.StatusDone, "Warning KindNotServed widget/main")

	expect.Outcomes(t, result, map[string]kubegone.Outcome{"widget/main": kubegone.OutcomeAbsent})
	if _, err := preflight.Run(t.Context(), c.client, c.targets("deploymnt/web"), preflight.Options{}); !errors.Is(err, kubegone.ErrInvalidInput) {
		t.Errorf("a mistyped type gives %v, want invalid input", err)
	}
}
