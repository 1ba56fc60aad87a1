package kubeconfig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/plugin/pkg/client/auth/exec"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

var kubercVersions = []string{"kubectl.config.k8s.io/v1beta1", "kubectl.config.k8s.io/v1alpha1"}

// pluginPolicy returns the policy for credential plugins in kubectl's preferences.
// A file that cannot be understood is an error, since it may forbid the plugin.
func pluginPolicy() (api.PluginPolicy, error) {
	named := os.Getenv("KUBERC")
	path := cmp.Or(named, filepath.Join(clientcmd.RecommendedConfigDir, "kuberc"))
	if named == "off" || strings.EqualFold(os.Getenv("KUBECTL_KUBERC"), "false") {
		return api.PluginPolicy{}, nil
	}
	data, err := os.ReadFile(path)
	if named == "" && errors.Is(err, fs.ErrNotExist) {
		return api.PluginPolicy{}, nil
	}
	policy, invalid := parsePluginPolicy(data)
	err = cmp.Or(err, invalid)
	if err != nil {
		return policy, fmt.Errorf("the credential plugin policy in the kuberc %s: %w", path, err)
	}
	return policy, nil
}

// parsePluginPolicy reads the first document that kubectl would take.
func parsePluginPolicy(data []byte) (policy api.PluginPolicy, err error) {
	var unknown error
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); ; {
		var document *struct {
			APIVersion, Kind          string
			CredentialPluginPolicy    api.PolicyType
			CredentialPluginAllowlist []struct{ Command, Name string } // Name is the older spelling
		}
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return policy, unknown
		case err != nil:
			return policy, err
		case document == nil:
			continue
		case document.Kind != "Preference", !slices.Contains(kubercVersions, document.APIVersion):
			unknown = errors.New("there is no Preference of " + kubercVersions[0])
			continue
		}
		policy.PolicyType = document.CredentialPluginPolicy
		for _, entry := range document.CredentialPluginAllowlist {
			command := cmp.Or(entry.Command, entry.Name)
			if command != cmp.Or(entry.Name, command) {
				return policy, fmt.Errorf("the entry for %q also has the name %q", command, entry.Name)
			}
			type unkeyed api.AllowlistEntry // its field is Name in client-go v0.35, and Command in v0.37
			policy.Allowlist = append(policy.Allowlist, api.AllowlistEntry(unkeyed{command}))
		}
		return policy, exec.ValidatePluginPolicy(policy)
	}
}
