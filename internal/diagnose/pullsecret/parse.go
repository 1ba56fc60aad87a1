package pullsecret

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone/internal/text"
)

// ErrIgnoredType is a Secret whose type is not that of a pull secret. The
// kubelet passes over it, whereas one that it cannot parse spoils all the others.
var ErrIgnoredType = errors.New("the kubelet ignores")

// login is one entry of a Docker config. The kubelet reads no token fields.
type login struct {
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	Auth     string `json:"auth,omitempty"`
}

// newLogin uses Auth where it can, since a JSON string holds only UTF-8.
func newLogin(username, password string) login {
	if strings.Contains(username, ":") {
		return login{Username: username, Password: password}
	}
	return login{Auth: base64.StdEncoding.EncodeToString([]byte(username + ":" + password))}
}

// FromSecret returns the logins in secret, or says why the kubelet could not use
// it. StringData counts, as it will once the Secret is stored.
func FromSecret(secret *corev1.Secret) (Keyring, error) {
	var key string
	var parse func([]byte) (Keyring, error)
	switch kind := cmp.Or(secret.Type, corev1.SecretTypeOpaque); kind {
	case corev1.SecretTypeDockerConfigJson:
		key, parse = corev1.DockerConfigJsonKey, fromAuths
	case corev1.SecretTypeDockercfg:
		key, parse = corev1.DockerConfigKey, fromLogins
	default:
		return Keyring{}, fmt.Errorf("has type %s, which %w", text.Printable(string(kind)), ErrIgnoredType)
	}
	data := secret.Data[key]
	if message, ok := secret.StringData[key]; ok {
		data = []byte(message)
	}
	if len(data) == 0 {
		return Keyring{}, fmt.Errorf("has nothing under the key %s, which its type requires", key)
	}
	keyring, err := parse(data)
	if err != nil {
		return Keyring{}, fmt.Errorf("has a %s that %w", key, err)
	}
	return keyring, nil
}

// FromDockerConfig returns the logins in a config.json, or in the bare map of
// the older .dockercfg. Entries with no user name or password, as a credential
// helper leaves them, are not logins.
func FromDockerConfig(config []byte) (Keyring, error) {
	var fields map[string]json.RawMessage
	if err := decode(config, &fields); err != nil {
		return Keyring{}, err
	}
	for field := range fields {
		if strings.EqualFold(field, "auths") || field == "credsStore" || field == "credHelpers" {
			return fromAuths(config)
		}
	}
	return fromLogins(config)
}

func fromAuths(config []byte) (Keyring, error) {
	var file struct {
		Auths json.RawMessage `json:"auths"`
	}
	if err := decode(config, &file); err != nil {
		return Keyring{}, err
	}
	if file.Auths == nil {
		return Keyring{}, errors.New(`lacks "auths", the only place where the kubelet looks for logins`)
	}
	return fromLogins(file.Auths)
}

func fromLogins(config []byte) (Keyring, error) {
	var logins map[string]login
	if err := decode(config, &logins); err != nil {
		return Keyring{}, err
	}
	var credentials []Credential
	for _, key := range slices.Sorted(maps.Keys(logins)) {
		registry, usable := normalise(key)
		username, password, err := logins[key].resolve()
		if err != nil {
			return Keyring{}, fmt.Errorf(`has an "auth" for %s that %w`, text.Printable(cmp.Or(registry, "a registry")), err)
		}
		if usable && username+password != "" {
			credentials = append(credentials, Credential{Registry: registry, username: &username, password: &password})
		}
	}
	return newKeyring(credentials), nil
}

// resolve returns the login that counts: Auth overrides the other two.
func (l login) resolve() (username, password string, err error) {
	if l.Auth == "" {
		return l.Username, l.Password, nil
	}
	encoding := base64.RawStdEncoding
	if strings.HasSuffix(strings.TrimSpace(l.Auth), "=") {
		encoding = base64.StdEncoding
	}
	pair, err := encoding.DecodeString(l.Auth)
	if err != nil {
		return "", "", errors.New("is not base64")
	}
	username, password, ok := strings.Cut(string(pair), ":")
	if !ok {
		return "", "", errors.New("does not decode to USERNAME:PASSWORD")
	}
	return username, password, nil
}

// decode is json.Unmarshal with errors of our own, since those of package json
// quote the input.
func decode(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if err == nil {
		return nil
	}
	var syntax *json.SyntaxError
	if !errors.As(err, &syntax) {
		return errors.New("is JSON, but not in the shape of a Docker config")
	}
	if inner, err := base64.StdEncoding.DecodeString(string(bytes.TrimSpace(data))); err == nil && json.Valid(inner) {
		return errors.New("is base64-encoded once too often")
	}
	return fmt.Errorf("is not valid JSON (at byte %d)", syntax.Offset)
}
