package pullsecret_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone/internal/diagnose/pullsecret"
)

// keyring has a login for each key, with the key as its user name.
func keyring(t *testing.T, password string, keys ...string) pullsecret.Keyring {
	t.Helper()
	var entries []string
	for _, key := range keys {
		entries = append(entries, fmt.Sprintf(`%q:{"username":%[1]q,"password":%q}`, key, password))
	}
	parsed, err := pullsecret.FromDockerConfig([]byte(`{"auths":{` + strings.Join(entries, ",") + `}}`))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func logins(credentials []pullsecret.Credential) []string {
	var pairs []string
	for _, credential := range credentials {
		pairs = append(pairs, credential.Username()+" "+credential.Password())
	}
	return pairs
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestWhichKeysCoverAnImage(t *testing.T) {
	for _, test := range []struct {
		key, image string
		want       bool
	}{
		{"example.com", "example.com/app:1", true},
		{"https://example.com/v2/", "example.com/app", true},
		{"http://example.com/v1/team", "example.com/team/app", true},
		{"example.com/v2", "example.com/app", false},
		{"example.com/team", "example.com/team-b/app", true},
		{"example.com/team/", "example.com/team-b/app", false},
		{"example.com/app:1", "example.com/app:1", false},
		{"example.com", "example.com:443/app", false},
		{"example.com:5000", "example.com:5000/app", true},
		{"[::1]:5000", "[::1]:5000/app", true},
		{"*.example.com", "eu.example.com/app", true},
		{"*.example.com", "example.com/app", false},
		{"*.example.com", "a.eu.example.com/app", false},
		{"docker.io/library", "nginx", true},
		{"https://index.docker.io/v1/", "team/app", true},
		{"https://index.docker.io/v1/", "example.com/app", false},
		{"registry-1.docker.io", "nginx", false},
		{"example.com", "example.com/App", false},
	} {
		if got := len(keyring(t, "x", test.key).Match(test.image)) == 1; got != test.want {
			t.Errorf("%s covers %s: got %t", test.key, test.image, got)
		}
	}
}

func TestTheOrderOfTryingSurvivesMergingAndWriting(t *testing.T) {
	merged := pullsecret.Merge(
		keyring(t, "first", "docker.io", "index.docker.io", "*.io"),
		keyring(t, "second", "docker.io", "docker.io/team"),
	)
	reread, err := pullsecret.FromDockerConfig(merged.DockerConfig())
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"docker.io/team second", "docker.io first", "docker.io second", "*.io first"}
	for _, k := range []pullsecret.Keyring{merged, reread} {
		if got := logins(k.Match("team/app")); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := fmt.Sprint(k.Registries()); got != "[*.io docker.io docker.io/team index.docker.io]" {
			t.Errorf("the registries are %s", got)
		}
	}
}

func TestRepository(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for image, want := range map[string]string{
		"nginx:1":                         "docker.io/library/nginx",
		"index.docker.io/nginx":           "docker.io/library/nginx",
		"team/app" + digest:               "docker.io/team/app",
		"localhost/app":                   "localhost/app",
		"example.com:5000/a/b:1" + digest: "example.com:5000/a/b",
		"":                                "",
		"app:":                            "",
		"app@latest":                      "",
		"example.com/../app":              "",
		"https://example.com/app":         "",
	} {
		if got, err := pullsecret.Repository(image); got != want || (err == nil) != (want != "") {
			t.Errorf("Repository(%q) = %q, %v; want %q", image, got, err, want)
		}
	}
}

func TestFromSecret(t *testing.T) {
	const modern, legacy = corev1.SecretTypeDockerConfigJson, corev1.SecretTypeDockercfg
	bare := `{"example.com":{"username":"overridden","auth":"` + strings.TrimRight(encode("me:hunter2:x"), "=") + `"}}`
	config := `{"auths":` + bare + `}`
	for _, test := range []struct {
		kind            corev1.SecretType
		key, data, want string
	}{
		{modern, ".dockerconfigjson", config, ""},
		{legacy, ".dockercfg", bare, ""},
		{"", ".dockerconfigjson", config, "has type Opaque, which the kubelet ignores"},
		{modern, "config.json", config, "has nothing under the key .dockerconfigjson"},
		{modern, ".dockerconfigjson", bare, `has a .dockerconfigjson that lacks "auths"`},
		{modern, ".dockerconfigjson", encode(config), "once too often"},
		{legacy, ".dockercfg", `{"example.com":hunter2}`, "is not valid JSON (at byte 16)"},
		{legacy, ".dockercfg", `{"example.com":"hunter2"}`, "not in the shape"},
		{legacy, ".dockercfg", `{"me:hunter2@example.com":{"auth":"hunter2!"}}`, "for example.com that is not base64"},
		{legacy, ".dockercfg", `{"example.com":{"auth":"` + encode("hunter2") + `"}}`, "USERNAME:PASSWORD"},
	} {
		got, err := pullsecret.FromSecret(&corev1.Secret{Type: test.kind, Data: map[string][]byte{test.key: []byte(test.data)}})
		if test.want == "" {
			if pairs := logins(got.Match("example.com/app")); err != nil || !slices.Equal(pairs, []string{"me hunter2:x"}) {
				t.Errorf("%s: got %q, %v", test.data, pairs, err)
			}
		} else if text := fmt.Sprint(err); !strings.Contains(text, test.want) || strings.Contains(text, "hunter2") ||
			errors.Is(err, pullsecret.ErrIgnoredType) != (test.kind == "") {
			t.Errorf("%s: got %v, want %q", test.data, err, test.want)
		}
	}
}

func TestNoFormatShowsALogin(t *testing.T) {
	k := keyring(t, "hunter2", "https://hunter2:hunter2@example.com", "hunter2:1/x@example.com")
	credential := k.Match("example.com/app")[0]
	hidden := struct {
		keyring    pullsecret.Keyring
		credential pullsecret.Credential
	}{k, credential}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		for _, value := range []any{k, &k, credential, &credential, hidden, k.Registries()} {
			if shown := fmt.Sprintf(verb, value); strings.Contains(shown, "hunter2") {
				t.Errorf("%s shows %s", verb, shown)
			}
		}
	}
}

func FuzzFromDockerConfig(f *testing.F) {
	f.Add(`{"auths":{"https://index.docker.io/v1/":{"auth":"bWU6eA=="}}}`, "nginx")
	f.Add(`{"*.example.com:5000/v2/v2/a":{"username":"me","password":"x"}}`, "eu.example.com:5000/v2/a:1")
	f.Add(`{"auths":{"a.io":{"password":"1"},"http://me:x@a.io/":{"password":"2"}}}`, "a.io/b")
	f.Add(`{"auths":{"[::1]:1/%41":{"username":"me"},"[":{}},"credsStore":"x"}`, "[::1]:1/a@sha256:0")
	f.Add(`{"a.io":{"auth":"/zr+"}}`, "a.io/b")
	f.Fuzz(func(t *testing.T, config, image string) {
		k, err := pullsecret.FromDockerConfig([]byte(config))
		if err != nil {
			return
		}
		reread, err := pullsecret.FromDockerConfig(k.DockerConfig())
		if err != nil || !slices.Equal(k.Registries(), reread.Registries()) || !slices.Equal(logins(k.Match(image)), logins(reread.Match(image))) {
			t.Errorf("%v was written as %s and read as %v, %v", k, k.DockerConfig(), reread, err)
		}
		if strings.Contains(k.String(), "@") {
			t.Errorf("a key keeps its login: %v", k)
		}
	})
}
