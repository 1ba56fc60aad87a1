// Package pullsecret reads pull secrets as the kubelet does, and says which of
// their logins it would try for an image.
//
// No error or formatted value reveals any part of a login. The errors are
// predicates: each continues a sentence that begins with the secret or image.
package pullsecret

import (
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
)

// hubFallback is the key that "docker login" writes for Docker Hub.
const hubFallback = "index.docker.io"

// Credential is one login.
type Credential struct {
	// Registry is the normalised key: a host, perhaps with globs, a port and a path.
	Registry string
	// These are pointers because fmt prints an unexported field without calling
	// its methods, and all it shows of a *string is the address.
	username, password *string
}

// Username returns the login's user name.
func (c Credential) Username() string { return valueOf(c.username) }

// Password returns the login's password.
func (c Credential) Password() string { return valueOf(c.password) }

// String names the registry and nothing else.
func (c Credential) String() string { return "login for " + c.Registry }

func valueOf(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// Keyring is the logins of one or more secrets. The zero value is empty.
type Keyring struct {
	// credentials are in the order of trying: keys descending, which puts a
	// longer path before its prefix, and equal keys in the order of their secrets.
	credentials []Credential
}

func newKeyring(credentials []Credential) Keyring {
	slices.SortStableFunc(credentials, func(a, b Credential) int { return strings.Compare(b.Registry, a.Registry) })
	return Keyring{credentials}
}

// Merge returns the keyring of a pod that lists these secrets in this order.
func Merge(keyrings ...Keyring) Keyring {
	var all []Credential
	for _, keyring := range keyrings {
		all = append(all, keyring.credentials...)
	}
	return newKeyring(all)
}

// Match returns the logins that the kubelet would try for image, in its order.
// A malformed image name matches nothing.
func (k Keyring) Match(image string) []Credential {
	repository, err := Repository(image)
	if err != nil {
		return nil
	}
	matches := k.filter(func(key string) bool { return covers(key, repository) })
	if len(matches) == 0 && strings.HasPrefix(repository, hub+"/") {
		return k.filter(func(key string) bool { return key == hubFallback })
	}
	return matches
}

// OnHostOf returns the keys that name the host of image, whatever their port and path.
func (k Keyring) OnHostOf(image string) []string {
	repository, err := Repository(image)
	if err != nil {
		return nil
	}
	hostname := func(name string) string {
		host, _ := splitHost(name)
		return (&url.URL{Host: host}).Hostname()
	}
	return Keyring{k.filter(func(key string) bool { return hostname(key) == hostname(repository) })}.Registries()
}

func (k Keyring) filter(keep func(key string) bool) []Credential {
	var kept []Credential
	for _, credential := range k.credentials {
		if keep(credential.Registry) {
			kept = append(kept, credential)
		}
	}
	return kept
}

// Registries returns the normalised keys, sorted, each once.
func (k Keyring) Registries() []string {
	var keys []string
	for _, credential := range slices.Backward(k.credentials) {
		keys = append(keys, credential.Registry)
	}
	return slices.Compact(keys)
}

// DockerConfig returns a Docker config, passwords and all, from which
// [FromDockerConfig] reads the same keyring.
func (k Keyring) DockerConfig() []byte {
	auths := map[string]login{}
	for i, credential := range k.credentials {
		host, rest := splitHost(credential.Registry)
		if hasAPIPrefix(rest) {
			rest = "/v2" + rest // reading takes one prefix off
		}
		key := url.URL{Scheme: "https", Host: host, Path: rest}
		if i > 0 && k.credentials[i-1].Registry == credential.Registry {
			// JSON has room for one login a key. Reading sorts by the fragment,
			// then drops it.
			key.Fragment = fmt.Sprintf("%08d", i)
		}
		auths[key.String()] = newLogin(credential.Username(), credential.Password())
	}
	config, _ := json.Marshal(map[string]map[string]login{"auths": auths}) //nolint:errchkjson,gosec // strings always encode, and passwords are the point
	return config
}

// String names the registries and nothing else.
func (k Keyring) String() string { return fmt.Sprint("logins for ", k.Registries()) }

// normalise returns a config's key as the kubelet files it, or false for one
// that can match no image.
func normalise(key string) (string, bool) {
	if !strings.HasPrefix(key, "https://") && !strings.HasPrefix(key, "http://") {
		key = "https://" + key
	}
	address, err := url.Parse(key)
	// An @ after the host means that what passed for the host is part of a login.
	if err != nil || address.Host == "" || strings.Contains(address.Path+address.RawQuery+address.Fragment, "@") {
		return "", false
	}
	rest := address.Path
	if hasAPIPrefix(rest) {
		rest = rest[len("/v2"):]
	}
	if rest == "/" {
		rest = ""
	}
	return address.Host + rest, true
}

func hasAPIPrefix(path string) bool {
	return strings.HasPrefix(path, "/v1/") || strings.HasPrefix(path, "/v2/")
}

// covers reports whether key applies to repository. A glob spans one label of
// the host, and the path is a plain prefix: "team" covers "team-b/app".
func covers(key, repository string) bool {
	keyHost, keyPath := splitHost(key)
	imageHost, imagePath := splitHost(repository)
	pattern, actual := url.URL{Host: keyHost}, url.URL{Host: imageHost}
	return pattern.Port() == actual.Port() && strings.HasPrefix(imagePath, keyPath) &&
		slices.EqualFunc(strings.Split(pattern.Hostname(), "."), strings.Split(actual.Hostname(), "."), func(glob, label string) bool {
			matched, err := path.Match(glob, label)
			return err == nil && matched
		})
}

// splitHost cuts name before its first slash.
func splitHost(name string) (host, rest string) {
	host, _, _ = strings.Cut(name, "/")
	return host, name[len(host):]
}
