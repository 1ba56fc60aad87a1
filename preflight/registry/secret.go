package registry

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/diagnose/pullsecret"
	"github.com/kubegone/kubegone/manifest"
)

// secret is the caller's credentials.
type secret struct {
	given   bool
	keyring pullsecret.Keyring
}

var manifestKey = regexp.MustCompile(`\b(apiVersion|kind)["']?\s*:`)

// readSecret reads credentials in any of their forms. Its error is a clause that
// says what is wrong with them.
func readSecret(data []byte) (secret, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return secret{}, nil
	}
	documents, err := manifest.Read(bytes.NewReader(data), "pull secret", manifest.Options{})
	if len(documents) > 0 {
		keyring, err := keyringOf(documents)
		return secret{true, keyring}, err
	}
	keyring, configErr := pullsecret.FromDockerConfig(data)
	switch {
	case err != nil && manifestKey.Match(data) && len(keyring.Registries()) == 0:
		return secret{}, manifestFault(err)
	case configErr != nil:
		return secret{}, fmt.Errorf("it %w", configErr)
	}
	return secret{true, keyring}, nil
}

// keyringOf reads the Secrets among documents as the kubelet reads those of a pod.
func keyringOf(documents manifest.Manifest) (pullsecret.Keyring, error) {
	var keyrings []pullsecret.Keyring
	whyNone := errors.New("its manifest holds no Secret")
	for _, document := range documents {
		if target := document.Target(); target.Group != "" || target.Kind != "Secret" {
			continue
		}
		var object corev1.Secret
		if err := document.Decode(&object); err != nil {
			return pullsecret.Keyring{}, manifestFault(err)
		}
		keyring, err := pullsecret.FromSecret(&object)
		if err == nil {
			keyrings = append(keyrings, keyring)
			continue
		}
		whyNone = fmt.Errorf("%s %w", kubegone.Ref{Kind: "Secret", Name: object.Name}, err)
		if !errors.Is(err, pullsecret.ErrIgnoredType) {
			return pullsecret.Keyring{}, whyNone
		}
	}
	if len(keyrings) == 0 {
		return pullsecret.Keyring{}, whyNone
	}
	return pullsecret.Merge(keyrings...), nil
}

// manifestFault keeps only the words of err: a malformed secret is this check's
// answer, not bad input to it.
func manifestFault(err error) error {
	return errors.New(strings.Replace(err.Error(), kubegone.ErrInvalidInput.Error()+": pull secret:", "line ", 1))
}
