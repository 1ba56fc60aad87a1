package imagecheck

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/testregistry"
	"github.com/kubegone/kubegone/manifest"
	"github.com/kubegone/kubegone/preflight"
	"github.com/kubegone/kubegone/preflight/registry"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

const withLogin = "imagePullSecrets: [{name: login}]"

// pullSecret returns the Secret "login", which has a password for one registry.
func pullSecret(host, password string) string {
	config := fmt.Sprintf(`{"auths": {%q: {"username": "builder", "password": %q}}}`, host, password)
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: login}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: %q}}`, config)
}

func job(image, spec string) string {
	return `{apiVersion: batch/v1, kind: Job, metadata: {name: wipe}, spec: {template: {spec: {
  restartPolicy: Never, containers: [{name: wipe, image: "` + image + `"}], ` + spec + `}}}}`
}

// starts judges a document as a workload, and compares all findings with an outline.
func starts(t *testing.T, env *kubetest.Env, opts preflight.WorkloadOptions, want kubegone.Status, outline, document string) *kubegone.Result {
	t.Helper()
	read, err := manifest.Read(strings.NewReader(document), "test.yaml", manifest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	opts.Namespace = env.Namespace
	result, err := preflight.Workload(t.Context(), expect.Client(t, env.Config()), read.Objects(), opts)
	expect.Status(t, result, err, want)
	expect.Findings(t, result.Findings, outline)
	return result
}

// askingRegistry starts a registry, and returns strict options that ask it.
func askingRegistry(t *testing.T, token bool) (*testregistry.Registry, preflight.WorkloadOptions) {
	t.Helper()
	server, err := testregistry.Start(testregistry.Options{
		Token: token, Images: []string{"shop/wipe:1.0", "bank/wipe:1.0"},
		Accounts: []testregistry.Account{{Username: "builder", Password: "this-year", Repositories: []string{"shop/wipe"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server, preflight.WorkloadOptions{
		CheckImage: func(ctx context.Context, image string, dockerConfig []byte) (*kubegone.Result, error) {
			return registry.Check(ctx, image, dockerConfig, registry.Options{CA: server.CA})
		},
	}
}

func TestWorkloadAsksTheRegistry(t *testing.T) {
	t.Parallel()
	for name, token := range map[string]bool{"basic": false, "token": true} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			server, opts := askingRegistry(t, token)
			image := server.Image("shop/wipe:1.0")

			env.Apply(pullSecret(server.Host, "last-year"))
			result := starts(t, env, opts, kubegone.StatusRefused, "Blocking PullSecretInvalid: password is wrong", job(image, withLogin))
			if data, err := json.Marshal(result); err != nil || strings.Contains(string(data), "last-year") {
				t.Errorf("the result shows the password, or cannot be encoded: %v", err)
			}

			env.Apply(pullSecret(server.Host, "this-year"))
			starts(t, env, opts, kubegone.StatusDone, "", job(image, withLogin))
			starts(t, env, opts, kubegone.StatusRefused, "Blocking ImageNotFound", job(server.Image("shop/wipe:2.0"), withLogin))
			starts(t, env, opts, kubegone.StatusRefused, "Blocking ImageAccessDenied", job(server.Image("bank/wipe:1.0"), withLogin))
			// A pod with no login may rely on its node's.
			starts(t, env, opts, kubegone.StatusDone, "Warning ImageAccessDenied: without a login", job(image, ""))
		})
	}
}

func TestRegistryThatCannotBeAskedRefusesNothing(t *testing.T) {
	env := kubetest.New(t)
	server, opts := askingRegistry(t, false)
	opts.Strict = true
	wipe := job(server.Image("shop/wipe:1.0"), "")

	server.Close()
	starts(t, env, opts, kubegone.StatusDone, "Warning RegistryUnreachable", wipe)

	opts.CheckImage = func(context.Context, string, []byte) (*kubegone.Result, error) { return nil, errors.New("no route") }
	starts(t, env, opts, kubegone.StatusDone, "Warning CheckFailed: no route", wipe)
}
