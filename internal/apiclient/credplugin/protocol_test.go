//go:build unix

package credplugin_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	clientauthv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubegone/kubegone/internal/apiclient/credplugin"
)

func TestThePluginIsToldWhatItAskedFor(t *testing.T) {
	for version, aboutCluster := range map[string]bool{v1: true, v1beta1: false} {
		s := newScript(t, `printf %s "$KUBERNETES_EXEC_INFO" >info; `+answerToken)
		config := s.config.ExecProvider
		config.APIVersion, config.ProvideClusterInfo = version, aboutCluster
		config.Config = &runtime.Unknown{Raw: []byte(`{"audience":"shop"}`)}
		config.Env = append(config.Env, api.ExecEnvVar{Name: "VERSION", Value: version})
		s.wantToken(s.plugin(), "token-1")

		var info clientauthv1.ExecCredential
		if err := json.Unmarshal([]byte(s.read("info")), &info); err != nil {
			t.Fatal(err)
		}
		cluster := info.Spec.Cluster
		if info.APIVersion != version || info.Kind != "ExecCredential" || info.Spec.Interactive || (cluster != nil) != aboutCluster ||
			aboutCluster && (cluster.Server != s.config.Host || string(cluster.Config.Raw) != `{"audience":"shop"}`) {
			t.Errorf("%s: the plugin was told %s", version, s.read("info"))
		}
	}
}

func TestABadAnswerIsNamedAndNotQuoted(t *testing.T) {
	for body, want := range map[string]string{
		`echo hunter2`:         "other than an ExecCredential",
		`echo hunter2; exit 1`: "exit status 1",
		`true`:                 "other than an ExecCredential",
		`VERSION=` + v1beta1 + `; answer '"token":"hunter2"'`:        "ExecCredential of " + v1,
		`echo '{"apiVersion":"` + v1 + `","kind":"hunter2"}'`:        "other than an ExecCredential",
		`echo '{"apiVersion":"` + v1 + `","kind":"ExecCredential"}'`: "without a status",
		`answer ''`:                                "neither a token nor a certificate",
		`answer '"token":"hunter2\n"'`:             "line break",
		`answer '"clientKeyData":"hunter2"'`:       "not a pair",
		`yes hunter2 2>/dev/null | head -n 300000`: "more than 1 MiB",
	} {
		_, err := newScript(t, body).plugin().Credential(t.Context())
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func TestAPluginRunsOnlyIfItMay(t *testing.T) {
	shell, err := exec.LookPath("sh")
	if err != nil {
		t.Fatal(err)
	}
	allow := func(command string) func(*api.ExecConfig) {
		return func(c *api.ExecConfig) {
			c.PluginPolicy = api.PluginPolicy{PolicyType: api.PluginPolicyAllowlist, Allowlist: []api.AllowlistEntry{{Name: command}}}
		}
	}
	for name, test := range map[string]struct {
		change  func(*api.ExecConfig)
		refusal string
	}{
		"listed by name":    {allow("sh"), ""},
		"listed by path":    {allow(shell), ""},
		"another is listed": {allow("cat"), "not on the plugin allowlist"},
		"a namesake":        {allow(t.TempDir() + "/sh"), "not on the plugin allowlist"},
		"all are denied":    {func(c *api.ExecConfig) { c.PluginPolicy.PolicyType = api.PluginPolicyDenyAll }, "DenyAll"},
		"unknown policy":    {func(c *api.ExecConfig) { c.PluginPolicy.PolicyType = "Deny" }, "malformed policy"},
		"retired version":   {func(c *api.ExecConfig) { c.APIVersion += "alpha1" }, "has apiVersion"},
		"v1 without a mode": {func(c *api.ExecConfig) { c.InteractiveMode = "" }, "has interactiveMode"},
		"not installed": {
			func(c *api.ExecConfig) { c.Command, c.InstallHint = "no-such-login", "Ask the\nplatform team." },
			`"no-such-login" is not installed: Ask the platform team.`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, answerToken)
			test.change(s.config.ExecProvider)
			plugin, err := credplugin.New(s.config)
			if err == nil {
				_, err = plugin.Credential(t.Context())
			}
			if allowed := test.refusal == ""; (err == nil) != allowed || (s.runs() == 1) != allowed || !strings.Contains(fmt.Sprint(err), test.refusal) {
				t.Errorf("got %v after %d runs, want %q", err, s.runs(), test.refusal)
			}
		})
	}
}

func TestWhoGetsStandardInput(t *testing.T) {
	for _, test := range []struct {
		mode            api.ExecInteractiveMode
		terminal, inUse bool
		want            string
	}{
		{api.NeverExecInteractiveMode, true, false, "false <nil>"},
		{api.IfAvailableExecInteractiveMode, true, false, "true <nil>"},
		{api.IfAvailableExecInteractiveMode, true, true, "false <nil>"},
		{api.IfAvailableExecInteractiveMode, false, false, "false <nil>"},
		{api.AlwaysExecInteractiveMode, true, false, "true <nil>"},
		{api.AlwaysExecInteractiveMode, true, true, "false needs standard input, which is used by -f -"},
		{api.AlwaysExecInteractiveMode, false, false, "false needs standard input to be a terminal"},
	} {
		config := &api.ExecConfig{InteractiveMode: test.mode, StdinUnavailable: test.inUse, StdinUnavailableMessage: "used by -f -"}
		if got := fmt.Sprint(credplugin.MayInteract(config, test.terminal)); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
