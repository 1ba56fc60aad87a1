package preflight_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/preflight"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

const (
	settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: test}}`
	widget   = `{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main}, spec: {size: 1}}`
	web      = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "registry.example.com/web:1.0"}]}
`
)

// A caller runs preflight in a test's namespace, and compares all its findings
// with an outline, as [expect.Findings] does.
type caller struct {
	*kubetest.Env
	t      *testing.T
	client *kubegone.Client
	opts   preflight.Options
}

// admin returns an administrator with a place in the shared cluster.
func admin(t *testing.T) caller { return adminOf(t, kubetest.New(t)) }

func adminOf(t *testing.T, env *kubetest.Env) caller {
	return caller{Env: env, t: t}.as(env.Config())
}

func (c caller) as(config *rest.Config) caller {
	c.client = expect.Client(c.t, config)
	return c
}

func (c caller) with(opts preflight.Options) caller {
	c.opts = opts
	return c
}

// targets reads kubectl's arguments.
func (c caller) targets(args ...string) []kubegone.Target {
	c.t.Helper()
	expanded := make([]string, len(args))
	for i, arg := range args {
		expanded[i] = c.Expand(arg)
	}
	return expect.Targets(c.t, c.Namespace, expanded...)
}

// all means every object of a kind in the test's namespace.
func (c caller) all(kind string) []kubegone.Target {
	return []kubegone.Target{{Type: c.Expand(kind), Namespace: c.Namespace, All: true}}
}

func (c caller) run(targets []kubegone.Target, want kubegone.Status, outline string) *kubegone.Result {
	c.t.Helper()
	result, err := preflight.Run(c.t.Context(), c.client, targets, c.opts)
	expect.Status(c.t, result, err, want)
	expect.Findings(c.t, result.Findings, c.Expand(outline))
	return result
}

// passes expects no finding at all.
func (c caller) passes(args ...string) *kubegone.Result {
	c.t.Helper()
	return c.run(c.targets(args...), kubegone.StatusDone, "")
}

// warns expects findings that refuse only a strict call.
func (c caller) warns(outline string, args ...string) *kubegone.Result {
	c.t.Helper()
	strict := c
	strict.opts.Strict = true
	strict.run(c.targets(args...), kubegone.StatusRefused, outline)
	return c.run(c.targets(args...), kubegone.StatusDone, outline)
}

func (c caller) refuses(outline string, args ...string) *kubegone.Result {
	c.t.Helper()
	return c.run(c.targets(args...), kubegone.StatusRefused, outline)
}

// adopted creates the widget, and waits for its operator's finalizer.
func (c caller) adopted() {
	c.t.Helper()
	c.Apply(widget)
	c.Await("the operator's finalizer", func() bool { return len(c.Get("widget/main").GetFinalizers()) > 0 })
}

func (c caller) readyReplicas(address string) int64 {
	c.t.Helper()
	ready, _, _ := unstructured.NestedInt64(c.Get(address).Object, "status", "readyReplicas")
	return ready
}

// awaitReady waits until a Deployment's status has caught up with its pod.
func (c caller) awaitReady(address string) {
	c.t.Helper()
	c.Await(address+" to be ready", func() bool { return c.readyReplicas(address) > 0 })
}
