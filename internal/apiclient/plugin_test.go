//go:build unix

package apiclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubegone/kubegone/internal/parallel"
)

const (
	// prelude numbers each run as $RUN, and gives "answer STATUS".
	prelude = `cd "$0"; echo >>runs; RUN=$(($(wc -l <runs)))
answer() { printf '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{%s}}' "$1"; }
`
	answerToken = `answer "\"token\":\"token-$RUN\""`
	// awaitGo also ends with the test, which removes the folder.
	awaitGo = `until [ -e go ] || [ ! -e "$0" ]; do sleep 0.02; done; `
)

// shellPlugin is a server whose config has a plugin, with a folder to leave evidence in.
type shellPlugin struct {
	*tlsServer
	folder string
}

func newShellPlugin(t *testing.T, body string) shellPlugin {
	t.Helper()
	return newTLSServer(t).withPlugin(body)
}

func (s *tlsServer) withPlugin(body string) shellPlugin {
	folder := s.t.TempDir()
	s.config.ExecProvider = &api.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: api.NeverExecInteractiveMode,
		Command: "sh", Args: []string{"-c", prelude + body, folder},
	}
	return shellPlugin{s, folder}
}

func (s shellPlugin) write(name, text string) {
	must(s.t, os.WriteFile(filepath.Join(s.folder, name), []byte(text), 0o600))
}

func (s shellPlugin) runs() int {
	data, _ := os.ReadFile(filepath.Join(s.folder, "runs"))
	return len(data)
}

func (s shellPlugin) awaitRuns(n int) {
	await(s.t, "the plugin to start", func() bool { return s.runs() == n })
}

func readInBackground(ctx context.Context, c *Reader) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- readSettings(ctx, c) }()
	return outcome
}

func TestOneLoginServesClientGoToo(t *testing.T) {
	s := newShellPlugin(t, answerToken)
	s.read(s.open())
	theirs, err := rest.HTTPClientFor(s.config)
	must(t, err)
	sharing, err := NewForConfigAndClient(s.config, theirs)
	must(t, err)
	if got := s.read(sharing.Open(Hooks{})).Header.Get("Authorization"); got != "Bearer token-1" || s.runs() != 1 {
		t.Errorf("the server saw %q after %d runs", got, s.runs())
	}
}

func TestARejectedCredentialIsReplaced(t *testing.T) {
	s := newShellPlugin(t, `answer "$(cat status-$RUN)"`)
	for _, run := range []string{"1", "2"} {
		certificate, key := keyPair(t, run)
		status, err := json.Marshal(map[string]string{"token": run, "clientCertificateData": string(certificate), "clientKeyData": string(key)})
		must(t, err)
		s.write("status-"+run, strings.Trim(string(status), "{}"))
	}
	s.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		rejected := presented(r) != "2" || r.Header.Get("Authorization") != "Bearer 2"
		if rejected {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return rejected
	}
	if s.read(s.open()); s.runs() != 2 {
		t.Errorf("the plugin ran %d times", s.runs())
	}
}

func TestAPluginsFailureIsNamedAndNotQuoted(t *testing.T) {
	server := newTLSServer(t)
	for body, want := range map[string]string{
		`echo hunter2`:                       "other than an ExecCredential",
		`echo '{"token":"hunter2"}'`:         "credential plugin failed",
		`echo '{"kind":"hunter2"}'`:          "other than an ExecCredential",
		`echo hunter2; exit 3`:               "exit code 3",
		`answer ''`:                          "token or cert/key pair",
		`answer '"token":"hunter2\n"'`:       "line break",
		`answer '"clientKeyData":"hunter2"'`: "only certificate or key",
	} {
		s := server.withPlugin(body)
		theirs, err := rest.HTTPClientFor(s.config)
		must(t, err)
		sharing, err := NewForConfigAndClient(s.config, theirs)
		must(t, err)
		for _, c := range []*Reader{s.open(), sharing.Open(Hooks{})} {
			err := readSettings(within(t, 20*time.Second), c)
			if text := fmt.Sprint(err); KindOf(err) != Credentials || !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
				t.Errorf("%s: got %v, want %q", body, err, want)
			}
		}
	}
}

func TestAPluginRunsOnlyIfItMay(t *testing.T) {
	server := newTLSServer(t)
	plain := *server.config
	for want, change := range map[string]func(*rest.Config){
		"<nil>":   func(c *rest.Config) { c.BearerToken = "the config's own wins" },
		"DenyAll": func(c *rest.Config) { c.ExecProvider.PluginPolicy.PolicyType = api.PluginPolicyDenyAll },
		"Ask the platform team.": func(c *rest.Config) {
			c.ExecProvider.Command, c.ExecProvider.InstallHint = "no-such-login", "Ask the\nplatform team."
		},
	} {
		*server.config = plain
		s := server.withPlugin(answerToken)
		change(s.config)
		err := readSettings(t.Context(), s.open())
		if !strings.Contains(fmt.Sprint(err), want) || s.runs() > 0 {
			t.Errorf("got %v after %d runs, want %q", err, s.runs(), want)
		}
	}
}

func TestFiftyRequestsShareOneFailure(t *testing.T) {
	s := newShellPlugin(t, `[ $RUN = 1 ] && exit 3; `+answerToken)
	c := s.open()
	for _, err := range parallel.Map(make([]int, 50), func(int) error { return readSettings(t.Context(), c) }) {
		if KindOf(err) != Credentials {
			t.Fatalf("got %v after %d runs", err, s.runs())
		}
	}
	await(t, "another login", func() bool { return readSettings(t.Context(), c) == nil })
}

func TestASlowLoginIsNotASilentServer(t *testing.T) {
	s := newShellPlugin(t, awaitGo+answerToken)
	s.config.Timeout = 50 * time.Millisecond
	c := s.open()
	patient := readInBackground(t.Context(), c)
	s.awaitRuns(1)

	err := readSettings(within(t, 100*time.Millisecond), c)
	if KindOf(err) != Credentials || !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), `plugin "sh"`) {
		t.Errorf("the call in a hurry got %v", err)
	}
	s.write("go", "")
	must(t, <-patient)
	if s.runs() != 1 {
		t.Errorf("the plugin ran %d times", s.runs())
	}
}

func TestAHungPluginIsKilledWithItsChildrenAndNoOther(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux says which thread started a process")
	}
	other := newShellPlugin(t, awaitGo+answerToken)
	otherLogin := readInBackground(t.Context(), other.open())
	other.awaitRuns(1)

	// The child holds a named pipe, which reaches its end only when the child has.
	s := newShellPlugin(t, `[ $RUN = 1 ] && { sleep 60 >alive & wait; }; `+answerToken)
	must(t, syscall.Mkfifo(s.folder+"/alive", 0o600))
	c := s.open()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	hung := readInBackground(ctx, c)
	alive, err := os.Open(s.folder + "/alive")
	must(t, err)
	defer alive.Close()
	waiting := readInBackground(t.Context(), c)

	cancel()
	if err := <-hung; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	_ = alive.SetReadDeadline(time.Now().Add(20 * time.Second))
	_, err = io.ReadAll(alive)
	must(t, err)
	other.write("go", "")
	must(t, errors.Join(<-waiting, <-otherLogin))
}

func TestTheDeadlineHoldsAgainstASharedClientsPlugin(t *testing.T) {
	s := newShellPlugin(t, awaitGo+answerToken)
	theirs, err := rest.HTTPClientFor(s.config)
	must(t, err)
	sharing, err := NewForConfigAndClient(s.config, theirs)
	must(t, err)
	_, err = sharing.Open(Hooks{}).delete(within(t, 100*time.Millisecond), settings, Deletion{})
	if !Unanswered(err) {
		t.Errorf("got %v", err)
	}

	s.write("go", "")
	s.read(sharing.Open(Hooks{}))
	for _, r := range s.seen() {
		if r.Method == http.MethodDelete {
			t.Error("the DELETE was sent after its call had returned")
		}
	}
}

func TestFlagsInAPluginsCommandAreNotQuoted(t *testing.T) {
	config := &rest.Config{Host: "https://127.0.0.1:1", ExecProvider: &api.ExecConfig{Command: "login --client-secret=hunter2", APIVersion: "client.authentication.k8s.io/v1"}}

	_, err := newPlugin(*config)

	if text := fmt.Sprint(err); !strings.Contains(text, "under args") || strings.Contains(text, "hunter2") {
		t.Errorf("got %v", err)
	}
}
