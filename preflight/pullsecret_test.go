package preflight_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/testregistry"
	"github.com/kubegone/kubegone/preflight"
	"github.com/kubegone/kubegone/preflight/registry"
)

const withLogin = "imagePullSecrets: [{name: login}]"

// pullSecret returns the Secret "login", which has a password for one registry.
func pullSecret(host, password string) string {
	config := fmt.Sprintf(`{"auths": {%q: {"username": "builder", "password": %q}}}`, host, password)
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: login}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: %q}}`, config)
}

func TestPullSecretsOwnOrTheAccounts(t *testing.T) {
	c := admin(t)
	c.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: wiper}, imagePullSecrets: [{name: of-account}]}`)

	c.mayNotStart("Warning PullSecretMissing secret/login", job(wipeImage, withLogin))
	c.mayNotStart("Warning PullSecretMissing secret/of-account", job(wipeImage, "serviceAccountName: wiper"))

	c.Apply(pullSecret("registry.example.com", "any"))
	c.canStart(job(wipeImage, "serviceAccountName: wiper, "+withLogin)) // its own replace the account's
}

func TestPullSecretThatIsUnusable(t *testing.T) {
	c := admin(t)
	for name, fields := range map[string]string{
		"opaque":    `stringData: {.dockerconfigjson: '{"auths": {}}'}`,
		"malformed": `type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: '{"auths": {"registry.example.com": {"auth": "not base64"}}}'}`,
	} {
		c.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: ` + name + `}, ` + fields + `}`)
		c.mayNotStart("Warning PullSecretInvalid secret/"+name, job(wipeImage, "imagePullSecrets: [{name: "+name+"}]"))
	}
}

func TestPullSecretWarnsOnlyIfItNarrowlyMissesAnImage(t *testing.T) {
	c := admin(t)
	const uncovered = "Warning ImagePullFailing job/*: has no login for "

	covering := []string{"registry.example.com", "*.example.com", "https://registry.example.com/v1/", "registry.example.com/wipe"}
	for _, host := range append(covering, "example.com", "*.com", "other.example.com") {
		c.canStart(job(wipeImage, withLogin), pullSecret(host, "any"))
	}
	for _, host := range []string{"registry.example.com:5000", "registry.example.com/other"} {
		c.mayNotStart(uncovered+wipeImage, job(wipeImage, withLogin), pullSecret(host, "any"))
	}
	c.mayNotStart(uncovered+"registry.example.com:5000/first:1",
		job(wipeImage, withLogin+`, initContainers: [{name: first, image: "registry.example.com:5000/first:1"}]`), pullSecret("registry.example.com", "any"))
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
			c := admin(t)
			server, opts := askingRegistry(t, token)
			image := server.Image("shop/wipe:1.0")

			c.Apply(pullSecret(server.Host, "last-year"))
			result := c.starts(opts, kubegone.StatusRefused, "Blocking PullSecretInvalid: password is wrong", job(image, withLogin))
			if data, err := json.Marshal(result); err != nil || strings.Contains(string(data), "last-year") {
				t.Errorf("the result shows the password, or cannot be encoded: %v", err)
			}

			c.Apply(pullSecret(server.Host, "this-year"))
			c.starts(opts, kubegone.StatusDone, "", job(image, withLogin))
			c.starts(opts, kubegone.StatusRefused, "Blocking ImageNotFound", job(server.Image("shop/wipe:2.0"), withLogin))
			c.starts(opts, kubegone.StatusRefused, "Blocking ImageAccessDenied", job(server.Image("bank/wipe:1.0"), withLogin))
			// A pod with no login may rely on its node's.
			c.starts(opts, kubegone.StatusDone, "Warning ImageAccessDenied: without a login", job(image, ""))
		})
	}
}

func TestRegistryThatCannotBeAskedRefusesNothing(t *testing.T) {
	c := admin(t)
	server, opts := askingRegistry(t, false)
	opts.Strict = true
	wipe := job(server.Image("shop/wipe:1.0"), "")

	server.Close()
	c.starts(opts, kubegone.StatusDone, "Warning RegistryUnreachable", wipe)

	opts.CheckImage = func(context.Context, string, []byte) (*kubegone.Result, error) { return nil, errors.New("no route") }
	c.starts(opts, kubegone.StatusDone, "Warning CheckFailed: no route", wipe)
}

func TestRegistryIsAskedOnceAndOnlyWithThePodsLogins(t *testing.T) {
	c := admin(t)
	var asked atomic.Int32
	opts := preflight.WorkloadOptions{CheckImage: func(context.Context, string, []byte) (*kubegone.Result, error) {
		asked.Add(1)
		return &kubegone.Result{}, nil
	}}
	c.Apply(pullSecret("registry.example.com", "any"))

	c.starts(opts, kubegone.StatusDone, "", job(wipeImage, withLogin), barePod(withLogin))
	if n := asked.Swap(0); n != 1 {
		t.Errorf("the registry was asked %d times about one image and login", n)
	}

	// This caller can read neither the secret nor the account that may name one.
	c.as(c.Account("narrow", kubetest.Allow("get", "pods"))).starts(opts, kubegone.StatusDone, "", job(wipeImage, withLogin), barePod(""))
	if n := asked.Load(); n != 0 {
		t.Errorf("the registry was asked %d times without the logins that the pods would have", n)
	}
}
