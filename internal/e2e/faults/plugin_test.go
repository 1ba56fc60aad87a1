//go:build unix

package faults

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubegone/kubegone"
)

func TestAHungCredentialPluginEndsWithTheCall(t *testing.T) {
	tr := newTrial(t, one)
	pidFile := filepath.Join(t.TempDir(), "pid")
	tr.config.BearerToken, tr.config.ExecProvider = "", &api.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: api.NeverExecInteractiveMode,
		Command: "sh", Args: []string{"-c", `echo $$ >"$0"; exec sleep 600`, pidFile},
	}
	tr.delete(brief).ends(kubegone.StatusUnverified).atDeadline().blames(kubegone.ReasonUnauthorized, "credential plugin")

	text, _ := os.ReadFile(pidFile)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		t.Fatalf("the plugin did not run: %v", err)
	}
	tr.env.Await("the plugin to end", func() bool { return syscall.Kill(pid, 0) != nil })
}
