package main

import (
	"bytes"
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

// asHelper makes the test binary run the helper, so that tests see a real
// process with its signals and exit code.
const asHelper = "KUBEGONE_TEST_AS_HELPER"

func TestMain(m *testing.M) {
	if os.Getenv(asHelper) != "" {
		main()
	}
	kubetest.Main(m)
}

const app = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "registry.example.com/web:1.0"}]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
`

// A build is one run of the helper.
type build struct {
	t           *testing.T
	cmd         *exec.Cmd
	report, log bytes.Buffer
}

// start runs the helper on a manifest, with permissions in the test's namespace only.
func start(t *testing.T, env *kubetest.Env, deployed string, flags ...string) *build {
	t.Helper()
	account := env.Account("jenkins", kubetest.Allow("list", "configmaps"),
		kubetest.Allow("get,delete", "deployments.apps"), kubetest.Allow("get,delete", "configmaps"),
		kubetest.Allow("get", "secrets"), kubetest.Allow("list", "replicasets.apps"), kubetest.Allow("list", "pods"))
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	b := &build{t: t, cmd: exec.CommandContext(t.Context(), self, append(flags, "app.yaml")...)}
	b.cmd.Dir, b.cmd.Stdout, b.cmd.Stderr = t.TempDir(), &b.report, &b.log
	b.cmd.Env = append(os.Environ(), asHelper+"=1", "KUBECONFIG="+env.Kubeconfig(account))
	if err := os.WriteFile(filepath.Join(b.cmd.Dir, "app.yaml"), []byte(deployed), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := b.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return b
}

// expect waits for the exit code, and checks that the report has some words. So
// has the JUnit file, as a failure, unless the code is 0.
func (b *build) expect(code int, words string) {
	b.t.Helper()
	err := b.cmd.Wait()
	if got := b.cmd.ProcessState.ExitCode(); got != code || !strings.Contains(b.report.String(), words) {
		b.t.Fatalf("exit code %d (%v), want %d and a report with %q\n%s%s", got, err, code, words, &b.log, &b.report)
	}
	data, err := os.ReadFile(filepath.Join(b.cmd.Dir, "teardown.xml"))
	if err == nil {
		err = xml.Unmarshal(data, &struct{}{})
	}
	if err != nil {
		b.t.Fatal(err)
	}
	failed := bytes.Contains(data, []byte("<failure")) || bytes.Contains(data, []byte("<error"))
	if failed != (code != 0) || failed && !bytes.Contains(data, []byte(words)) || !bytes.Contains(data, []byte("<testcase")) {
		b.t.Errorf("the JUnit file does not go with exit code %d and %q:\n%s", code, words, data)
	}
}

func TestTearsDownWithItsPods(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(app)
	env.AwaitRunning("app=web", 1)

	start(t, env, app).expect(0, "gone")

	if pods := env.Pods(""); len(pods) > 0 || env.Exists("configmap/settings") {
		t.Errorf("the ConfigMap or %d pods remain", len(pods))
	}
}

func TestNothingDeployedIsSuccess(t *testing.T) {
	start(t, kubetest.New(t), app).expect(0, "not there")
}

func TestStuckObjectEndsAtTheLimit(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(app)
	env.AddFinalizer("configmap/settings", "example.com/backup", "backup-controller")

	start(t, env, app, "-timeout=5s").expect(4, "example.com/backup")
}

func TestAbortedBuildStillGetsItsReports(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send SIGTERM")
	}
	env := kubetest.New(t)
	env.Apply(app)
	env.AddFinalizer("configmap/settings", "example.com/backup", "backup-controller")
	b := start(t, env, app)
	env.Await("the deletion to begin", func() bool { return env.Terminating("configmap/settings") })

	if err := b.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}

	b.expect(143, "configmap/settings")
}

func TestMissingRightRefusesTheWholeTeardown(t *testing.T) {
	env := kubetest.New(t)
	const withSecret = app + "---\n{apiVersion: v1, kind: Secret, metadata: {name: login}}"
	env.Apply(withSecret)

	start(t, env, withSecret).expect(3, "secret/login")

	if !env.Exists("deployment/web") {
		t.Error("a refused teardown deleted the Deployment")
	}
}

func TestAnApprovedPlanBindsTheTeardown(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(app)
	plan := filepath.Join(t.TempDir(), "plan.json")
	start(t, env, app, "-write-plan", plan).expect(0, "deployment/web")

	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: orders,
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: settings, uid: ` + string(env.Get("cm/settings").GetUID()) + `}]}}`)
	start(t, env, app, "-plan", plan).expect(3, "configmap/orders")
	if !env.Exists("deployment/web") {
		t.Fatal("the Deployment went without an approval")
	}

	env.Delete("cm/orders")
	start(t, env, app, "-plan", plan).expect(0, "deployment/web")
	if env.Exists("deployment/web") {
		t.Error("the approved teardown left the Deployment")
	}
}

func TestBadManifestIsReported(t *testing.T) {
	start(t, kubetest.New(t), "kind: [").expect(2, "app.yaml")
}
