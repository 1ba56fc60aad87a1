//go:build unix

package main_test

import (
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestConnectingByFlagsAlone(t *testing.T) {
	s := online(t)
	s.stuck("a")
	config := s.Config()
	s.export("KUBECONFIG", "")
	s.write("ca.pem", string(config.CAData))
	line := "why cm a -n $NS --server " + config.Host + " --token " + config.BearerToken

	p := s.run(4, line+" --certificate-authority ca.pem --request-timeout 20s --disable-compression").prints("$ kubegone --server=" + config.Host)
	lacks(t, p.stdout.String()+p.stderr.String(), config.BearerToken)
	s.run(4, line+" --insecure-skip-tls-verify")
	s.run(5, line+" --certificate-authority ca.pem --tls-server-name other.invalid --timeout 3s").prints("other.invalid")
	s.run(2, line+" --client-certificate missing.crt --client-key missing.key").logs("missing.crt")
}

func TestABadKubeconfigOrFlagIsNotQuoted(t *testing.T) {
	t.Parallel()
	const cluster = "{kind: Config, apiVersion: v1, current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}], clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1', "
	const user = cluster + "}}], users: [{name: c, user: {"
	for config, cause := range map[string]string{
		"users: [{name: a, user: {token: hunter2}}, {name: a, user: {}}]": `duplicate name "a"`,
		"users: [{name: a, user: {token: *hunter2}}]":                     "bad.yaml",
		"users:\n- name: a\n\tuser: {token: hunter2}":                     "line 3",
		user + "tokenFile: hunter2}}]}":                                   "tokenFile",
		user + "client-certificate: bad.yaml, client-key: hunter2}}]}":    "client-key",
		cluster + "proxy-url: 'http://me:hunter2%@127.0.0.1:1'}}]}":       "proxy-url",
	} {
		s := offline(t)
		s.write("bad.yaml", config)
		p := s.run(2, "delete cm a --kubeconfig bad.yaml").logs(cause)
		lacks(t, p.stdout.String()+p.stderr.String(), "hunter2")
	}
	for line, last := range map[string]string{
		"delete cm a":              "-token=hunter2",
		"delete cm a --kubeconfig": "users:\n- user: {token: hunter2}",
		"delete -f":                `{"stringData": {"password": "hunter2"}}`,
		"delete cm/a":              "https://me:a/hunter2@127.0.0.1:1/a.yaml",
	} {
		lacks(t, offline(t).run(2, line, last).stderr.String(), "hunter2")
	}
}

func TestRemediesReachTheSameCluster(t *testing.T) {
	s := online(t)
	s.stuck("a")
	path := s.Kubeconfig(s.Config())
	s.export("KUBECONFIG", "")
	result := s.run(4, "why cm a -o json --context test --cluster test --user test --kubeconfig", path).result()

	commands := 0
	for _, cause := range result.RootCauses() {
		for remedy := &cause.Remedy; remedy != nil; remedy = remedy.LastResort {
			if remedy.Command != "" {
				commands++
				contains(t, remedy.Command, " --kubeconfig="+path+" --context=test --cluster=test --user=test ")
			}
		}
	}
	if commands == 0 {
		t.Error("no command was suggested")
	}
}

func TestImpersonation(t *testing.T) {
	s := online(t)
	s.Apply(configMaps("a"))
	s.Account("reader", kubetest.Allow("get", "configmaps"))
	line := "delete cm a --as system:serviceaccount:$NS:reader"
	s.run(3, line+" -o json").prints(string(kubegone.ReasonForbidden))
	s.untouched("cm/a")
	s.run(0, line+" --as-group system:masters --as-uid 1")
	s.gone("cm/a")
}

func TestASilentServerIsExit5(t *testing.T) {
	t.Parallel()
	s := offline(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0") // and never accepts
	s.check(err)
	defer listener.Close()

	line := "delete cm a --timeout 1s --server https://ci:hunter2@" + listener.Addr().String()
	p := s.run(5, line+" --junit junit.xml -o json").prints(string(kubegone.ReasonServerUnreachable))
	lacks(t, p.stdout.String()+p.stderr.String()+s.read("junit.xml"), "hunter2")
	s.run(5, line).prints("could not be verified")
}

func TestAHungCredentialPluginHoldsNeitherTheExitNorThePipes(t *testing.T) {
	s := online(t)
	// The subshell leaves a process that is nobody's descendant.
	s.logInWith("(sleep 30 &); sleep 30")

	p := s.command("delete cm a --timeout 1s -o json")
	p.WaitDelay = time.Minute // for the pipes to close
	started := time.Now()
	result := p.start().exits(5).result()
	if took := time.Since(started); took > 15*time.Second || !strings.Contains(result.Error, "plugin") {
		t.Errorf("took %s, and said %q", took, result.Error)
	}
}

// logInWith makes a script the kubeconfig's credential plugin. The script can call
// answer with a token, and $TOKEN is one that works.
func (s *shell) logInWith(script string) {
	const answer = `answer() { printf '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"%s"}}' "$1"; }; `
	config := s.Config()
	s.export("TOKEN", config.BearerToken)
	config.BearerToken, config.ExecProvider = "", &api.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: api.IfAvailableExecInteractiveMode,
		Command: "sh", Args: []string{"-c", answer + script},
	}
	s.export("KUBECONFIG", s.Kubeconfig(config))
}

func TestACredentialPluginsLastWordsAreShown(t *testing.T) {
	s := online(t)
	s.logInWith("echo the reader has expired >&2; exit 1")
	s.run(5, "delete cm a").logs("the reader has expired").prints("exit code 1")
}

func TestKubercDecidesWhetherACredentialPluginRuns(t *testing.T) {
	const (
		head      = "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n"
		denyAll   = head + "credentialPluginPolicy: DenyAll\n"
		allowlist = head + "credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: "
	)
	s := online(t)
	s.logInWith(`echo plugin ran >&2; answer "$TOKEN"`)
	environ := s.environ
	s.write("other", denyAll)
	for _, test := range []struct {
		kuberc, variable string
		code             int
		says             string
	}{
		{kuberc: "# nothing yet\n"},
		{kuberc: head + "aliases: [{name: ls, command: get}]"},
		{kuberc: denyAll, code: 5, says: "DenyAll"},
		{kuberc: "\uFEFF" + strings.ReplaceAll(denyAll, "\n", "\r\n"), code: 5, says: "DenyAll"},
		{kuberc: "---\n{apiVersion: kubectl.config.k8s.io/v9, kind: Preference}\n---\n" + denyAll, code: 5, says: "DenyAll"},
		{kuberc: denyAll, variable: "KUBERC=off"},
		{kuberc: denyAll, variable: "KUBECTL_KUBERC=false"},
		{variable: "KUBERC=other", code: 5, says: "DenyAll"},
		{variable: "KUBERC=missing", code: 2, says: "kuberc missing"},
		{kuberc: allowlist + "[{command: sh}]"},
		{kuberc: allowlist + "[{name: sh}]"},
		{kuberc: allowlist + "[{command: cat}]", code: 5, says: "allowlist"},
		{kuberc: allowlist + "[{command: sh, name: cat}]", code: 2, says: ".kube/kuberc"},
		{kuberc: allowlist + "[]", code: 2, says: ".kube/kuberc"},
		{kuberc: allowlist + "[", code: 2, says: ".kube/kuberc"},
		{kuberc: "credentialPluginPolicy: DenyAll", code: 2, says: "no Preference"},
	} {
		s.write(".kube/kuberc", test.kuberc)
		s.environ = slices.Concat(environ, strings.Fields(test.variable))
		p := s.run(test.code, "delete cm a -o json").prints(test.says)
		if ran := strings.Contains(p.stderr.String(), "plugin ran"); ran != (test.code == 0) {
			t.Errorf("%+v: the plugin ran: %t", test, ran)
		}
	}
}
