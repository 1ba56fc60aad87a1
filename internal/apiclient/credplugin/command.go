package credplugin

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"
	"k8s.io/client-go/pkg/apis/clientauthentication/v1beta1"
	execauth "k8s.io/client-go/plugin/pkg/client/auth/exec"
	"k8s.io/client-go/tools/clientcmd/api"
)

func validate(config *api.ExecConfig) error {
	if err := execauth.ValidatePluginPolicy(config.PluginPolicy); err != nil {
		return fmt.Errorf("is under a malformed policy: %w", err)
	}
	switch mode := config.InteractiveMode; {
	case mode == api.NeverExecInteractiveMode, mode == api.IfAvailableExecInteractiveMode, mode == api.AlwaysExecInteractiveMode:
		return nil
	case mode == "" && config.APIVersion == v1beta1.SchemeGroupVersion.String():
		return nil // optional in this version, where it means IfAvailable
	default:
		return fmt.Errorf("has interactiveMode %q, which is not Never, IfAvailable or Always", mode)
	}
}

// command returns the plugin ready to start, if it may run. It has a Stdin only
// if it is to talk to a person.
func (p *Plugin) command() (*exec.Cmd, error) {
	path, err := locate(p.config)
	if err != nil {
		return nil, err
	}
	interactive, err := mayInteract(p.config, term.IsTerminal(int(os.Stdin.Fd())))
	if err != nil {
		return nil, err
	}
	info, err := p.protocol.encode(interactive)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, p.config.Args...) //nolint:gosec,noctx // the kubeconfig chooses it, and execute ends it
	cmd.Args[0] = p.config.Command
	cmd.Env = os.Environ()
	for _, variable := range p.config.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	cmd.Env = append(cmd.Env, "KUBERNETES_EXEC_INFO="+string(info))
	if interactive {
		cmd.Stdin = os.Stdin
	}
	return cmd, nil
}

// locate returns the file to run, which is the very one that the policy allowed.
func locate(config *api.ExecConfig) (string, error) {
	policy := config.PluginPolicy
	if policy.PolicyType == api.PluginPolicyDenyAll {
		return "", errors.New("may not run: the plugin policy is DenyAll")
	}
	path, err := resolve(config.Command)
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		hint := strings.Join(strings.Fields(config.InstallHint), " ")
		return "", fmt.Errorf("is not installed: %s", cmp.Or(hint, err.Error()))
	case err != nil:
		return "", fmt.Errorf("could not be started: %w", err)
	}
	listed := func(entry api.AllowlistEntry) bool {
		allowed, err := resolve(entry.Name)
		return err == nil && allowed == path
	}
	if policy.PolicyType == api.PluginPolicyAllowlist && !slices.ContainsFunc(policy.Allowlist, listed) {
		return "", fmt.Errorf("may not run: %s is not on the plugin allowlist", path)
	}
	return path, nil
}

func resolve(command string) (string, error) {
	path, err := exec.LookPath(command)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// mayInteract reports whether the plugin gets our standard input.
func mayInteract(config *api.ExecConfig, terminal bool) (bool, error) {
	switch {
	case config.InteractiveMode == api.NeverExecInteractiveMode:
		return false, nil
	case config.InteractiveMode != api.AlwaysExecInteractiveMode:
		return terminal && !config.StdinUnavailable, nil
	case config.StdinUnavailable:
		return false, fmt.Errorf("needs standard input, which is %s", cmp.Or(config.StdinUnavailableMessage, "in use"))
	case !terminal:
		return false, errors.New("needs standard input to be a terminal")
	}
	return true, nil
}
