package preflight_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/preflight"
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
