//go:build unix

package credplugin_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubegone/kubegone/internal/apiclient/credplugin"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	v1      = "client.authentication.k8s.io/v1"
	v1beta1 = "client.authentication.k8s.io/v1beta1"
	// prelude numbers each run as $RUN, and gives "answer STATUS".
	prelude = `cd "$FOLDER"; echo >>runs; RUN=$(($(wc -l <runs)))
answer() { printf '{"apiVersion":"%s","kind":"ExecCredential","status":{%s}}' "${VERSION:-` + v1 + `}" "$1"; }
`
	answerToken = `answer "\"token\":\"token-$RUN\""`
	hang        = "sleep 600"
	awaitGo     = "until [ -e go ]; do sleep 0.01; done; "
)

// script is a plugin written in shell, with a folder to leave evidence in.
type script struct {
	*testing.T
	folder string
	config *rest.Config
}

func newScript(t *testing.T, body string) *script {
	t.Helper()
	folder := t.TempDir()
	return &script{t, folder, &rest.Config{Host: "https://127.0.0.1:1", ExecProvider: &api.ExecConfig{
		APIVersion: v1, InteractiveMode: api.NeverExecInteractiveMode,
		Command: "sh", Args: []string{"-c", prelude + body},
		Env: []api.ExecEnvVar{{Name: "FOLDER", Value: folder}},
	}}}
}

func (s *script) plugin() *credplugin.Plugin {
	s.Helper()
	plugin, err := credplugin.New(s.config)
	if err != nil {
		s.Fatal(err)
	}
	return plugin
}

func (s *script) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.folder, name))
	return string(data)
}

func (s *script) write(name, text string) {
	s.Helper()
	if err := os.WriteFile(filepath.Join(s.folder, name), []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
}

func (s *script) runs() int { return strings.Count(s.read("runs"), "\n") }

func (s *script) await(what string, done func() bool) {
	s.Helper()
	condition := func(context.Context) (bool, error) { return done(), nil }
	if wait.PollUntilContextTimeout(s.Context(), 2*time.Millisecond, 20*time.Second, true, condition) != nil {
		s.Fatalf("gave up waiting for %s", what)
	}
}

func (s *script) wantToken(plugin *credplugin.Plugin, want string) *credplugin.Credential {
	s.Helper()
	credential, err := plugin.Credential(s.Context())
	if err != nil {
		s.Fatal(err)
	}
	if credential.Token != want {
		s.Fatalf("the token is %q, want %q", credential.Token, want)
	}
	return credential
}

// ask calls Credential in the background.
func ask(ctx context.Context, plugin *credplugin.Plugin) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		_, err := plugin.Credential(ctx)
		outcome <- err
	}()
	return outcome
}
