package registry_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/testregistry"
	"github.com/kubegone/kubegone/preflight/registry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	user     = "deploy-robot"
	password = "hunter2"
	cart     = "shop/cart:1.0"
)

// start runs a registry where user may read the cart, and anyone the base image.
func start(t *testing.T, opts testregistry.Options) *testregistry.Registry {
	t.Helper()
	opts.Images = []string{cart, "bank/vault:1.0", "open/base:1.0"}
	opts.Accounts = []testregistry.Account{{Username: user, Password: password, Repositories: []string{"shop/cart"}}}
	if opts.Token {
		opts.Accounts = append(opts.Accounts, testregistry.Account{Repositories: []string{"open/base"}})
	}
	server, err := testregistry.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// intercept puts handle in front of a registry. It reports whether it answered.
func intercept(handle func(http.ResponseWriter, *http.Request) bool) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !handle(w, r) {
				next.ServeHTTP(w, r)
			}
		})
	}
}

// expect runs a check and holds it to all that is promised of every result. An
// empty reason means success.
func expect(t *testing.T, image string, credentials []byte, opts registry.Options, reason kubegone.Reason, words string) {
	t.Helper()
	_ = judge(t, image, credentials, opts, reason, words)
}

// judge is expect, for a test that also looks at the error.
func judge(t *testing.T, image string, credentials []byte, opts registry.Options, reason kubegone.Reason, words string) error {
	t.Helper()
	result, err := registry.Check(t.Context(), image, credentials, opts)
	if reason == "" {
		if err != nil || !result.Done() || len(result.Findings) > 0 {
			t.Errorf("got %+v, %v; want success", result, err)
		}
		return err
	}
	if err == nil || len(result.Findings) != 1 {
		t.Fatalf("got %+v, %v; want %s", result, err, reason)
	}
	status, severity := kubegone.StatusRefused, kubegone.SeverityBlocking
	if strings.HasPrefix(string(reason), "Registry") {
		status, severity = kubegone.StatusUnverified, kubegone.SeverityWarning
		if causes := result.RootCauses(); len(causes) != 1 || causes[0].Reason != reason {
			t.Errorf("the causes are %v, want %s", causes, reason)
		}
	}
	f := result.Findings[0]
	if f.Reason != reason || !strings.Contains(f.Message, words) || !strings.Contains(f.Message, image) {
		t.Errorf("got %s: %s; want %s with %q", f.Reason, f.Message, reason, words)
	}
	if result.SchemaVersion != 1 || result.Status != status || kubegone.StatusOf(err) != status || result.Error != err.Error() ||
		f.Check != "registry" || f.Severity != severity || slices.Contains([]string{f.Remedy.Text, f.Remedy.Command, f.Remedy.Risk}, "") {
		t.Errorf("the result is incomplete: %+v", result)
	}
	report, _ := json.Marshal(result)
	shown := fmt.Sprintf("%s %#v %#v", report, result, err)
	for _, secret := range []string{user, password, encode(user + ":" + password)} {
		if strings.Contains(shown, secret) {
			t.Errorf("%q is shown in %s", secret, shown)
		}
	}
	return err
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func pullSecret(name string, config []byte) string {
	return "---\napiVersion: v1\nkind: Secret\nmetadata: {name: " + name + "}\ntype: kubernetes.io/dockerconfigjson\n" +
		"data:\n  .dockerconfigjson: " + encode(string(config)) + "\n"
}

func withEachAuthentication(t *testing.T, test func(*testing.T, *testregistry.Registry, registry.Options)) {
	t.Helper()
	for name, token := range map[string]bool{"basic": false, "token": true} {
		t.Run(name, func(t *testing.T) {
			server := start(t, testregistry.Options{Token: token})
			test(t, server, registry.Options{CA: server.CA})
		})
	}
}

func TestWrongPullSecret(t *testing.T) {
	withEachAuthentication(t, func(t *testing.T, server *testregistry.Registry, opts registry.Options) {
		wellFormed := pullSecret("login", server.DockerConfig(user, password+"-of-last-year"))
		expect(t, server.Image(cart), []byte(wellFormed), opts, kubegone.ReasonPullSecretInvalid, "password is wrong")

		mended := pullSecret("login", server.DockerConfig(user, password))
		expect(t, server.Image(cart), []byte(mended), opts, "", "")
	})
}

func TestEachRefusalIsADifferentAnswer(t *testing.T) {
	withEachAuthentication(t, func(t *testing.T, server *testregistry.Registry, opts registry.Options) {
		login := server.DockerConfig(user, password)
		elsewhere := []byte(strings.Replace(string(login), server.Host, "other.example.com", 1))
		helper := []byte(`{"auths":{"` + server.Host + `":{}},"credsStore":"desktop"}`)

		expect(t, server.Image("bank/vault:1.0"), login, opts, kubegone.ReasonImageAccessDenied, "does not let")
		expect(t, server.Image("shop/cart:2.0"), login, opts, kubegone.ReasonImageNotFound, "has no image")
		expect(t, server.Image(cart+"@sha256:"+strings.Repeat("0", 64)), login, opts, kubegone.ReasonImageNotFound, "has no image")
		expect(t, server.Image(cart), nil, opts, kubegone.ReasonImageAccessDenied, "without a login")
		expect(t, server.Image(cart), elsewhere, opts, kubegone.ReasonPullSecretInvalid, "only for other.example.com")
		expect(t, server.Image(cart), helper, opts, kubegone.ReasonPullSecretInvalid, "credential helpers")
	})
}

func TestAPublicImageNeedsNoLoginButAWrongOneSpoilsIt(t *testing.T) {
	server := start(t, testregistry.Options{Token: true})
	image, opts := server.Image("open/base:1.0"), registry.Options{CA: server.CA}
	expect(t, image, nil, opts, "", "")
	expect(t, image, []byte(`{"auths":{"other.example.com":{"username":"a","password":"b"}}}`), opts, "", "")
	expect(t, image, server.DockerConfig(user, "wrong"), opts, kubegone.ReasonPullSecretInvalid, "rejected")
}

func TestEveryFormOfCredentials(t *testing.T) {
	server := start(t, testregistry.Options{})
	config := string(server.DockerConfig(user, password))
	bare := `{"https://` + server.Host + `/v1/":{"auth":"` + encode(user+":"+password) + `"}}`
	const header = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\n"
	for name, test := range map[string]struct{ credentials, fault string }{
		"dockercfg":  {bare, ""},
		"stringData": {header + "type: kubernetes.io/dockercfg\nstringData:\n  .dockercfg: '" + bare + "'", ""},
		"JSON": {`{"apiVersion":"v1","kind":"Secret","metadata":{"name":"login"},"type":"kubernetes.io/dockerconfigjson",
			"data":{".dockerconfigjson":"` + encode(config) + `"}}`, ""},
		"beside an Opaque one": {header + pullSecret("second", []byte(config)), ""},
		"Opaque":               {header, "secret/login has type Opaque"},
		"no Secret":            {strings.Replace(header, "Secret", "ConfigMap", 1), "holds no Secret"},
		"cut short":            {config[:len(config)-1], "it is not valid JSON"},
		"a bare password":      {password, "it is not valid JSON"},
		"not base64":           {header + "data: {.dockercfg: " + password + "}", "line 1: the Secret is malformed"},
		"broken YAML":          {header + "data: *" + password, "an alias without an anchor"},
		"encoded twice":        {pullSecret("login", []byte(encode(config))), "once too often"},
	} {
		t.Run(name, func(t *testing.T) {
			var reason kubegone.Reason
			if test.fault != "" {
				reason = kubegone.ReasonPullSecretInvalid
			}
			expect(t, server.Image(cart), []byte(test.credentials), registry.Options{CA: server.CA}, reason, test.fault)
		})
	}
}

func TestMatchingLoginsAreTriedInTheKubeletsOrder(t *testing.T) {
	tried := make(chan string, 20)
	server := start(t, testregistry.Options{Token: true, Wrap: intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if name, _, ok := r.BasicAuth(); ok {
			tried <- name
		}
		return false
	})})
	config := fmt.Appendf(nil, `{"auths":{
		"%[1]s":           {"username":"general",  "password":"x"},
		"%[1]s/shop":      {"username":%[2]q,      "password":%[3]q},
		"%[1]s/shop/cart": {"username":"specific", "password":"x"}}}`, server.Host, user, password)
	opts := registry.Options{CA: server.CA}

	expect(t, server.Image(cart), config, opts, "", "")
	if len(tried) != 2 || <-tried != "specific" || <-tried != user {
		t.Error("want the most specific login, then the one that works, and no more")
	}
	// The one login that got in knows more than the two that did not.
	expect(t, server.Image("shop/cart:2.0"), config, opts, kubegone.ReasonImageNotFound, "has no image")
}

func TestThisMachinesOwnLoginsAreNotUsed(t *testing.T) {
	server, folder := start(t, testregistry.Options{}), t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "config.json"), server.DockerConfig(user, password), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("DOCKER_CONFIG", folder)
	expect(t, server.Image(cart), nil, registry.Options{CA: server.CA}, kubegone.ReasonImageAccessDenied, "without a login")
}

func TestBadInput(t *testing.T) {
	const image = "127.0.0.1:1/app"
	for name, test := range map[string]struct {
		image string
		opts  registry.Options
	}{
		"no image":            {},
		"a URL":               {image: "https://" + image},
		"a login in the name": {image: user + ":" + password + "@" + image},
		"negative timeout":    {image, registry.Options{Timeout: -1}},
		"no certificate":      {image, registry.Options{CA: []byte("ca.pem")}},
	} {
		result, err := registry.Check(t.Context(), test.image, nil, test.opts)
		if !errors.Is(err, kubegone.ErrInvalidInput) || result.Status != kubegone.StatusInvalid || strings.Contains(result.Error, password) {
			t.Errorf("%s: got %+v, %v", name, result, err)
		}
	}
}
