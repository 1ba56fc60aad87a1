package kubetest

import (
	"context"
	"crypto/rand"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

const (
	fieldManager = "kubetest"
	groupSuffix  = ".example.com"

	// awaitTimeout allows for the garbage collector's 30 s on a busy machine.
	awaitTimeout  = 90 * time.Second
	awaitInterval = 50 * time.Millisecond
)

// An Env is one test's part of a cluster. What the test creates, other than CRDs, stays
// until its package ends, because deleting it would only take time from other tests.
type Env struct {
	// Namespace is Active, has its default ServiceAccount, and is this test's alone.
	Namespace string
	// Group is an API group that no other test uses.
	Group string
	// Clientset and Dynamic act as administrator, with no rate limit.
	Clientset kubernetes.Interface
	Dynamic   dynamic.Interface
	// Cluster is shared with other tests, unless the Env is Dedicated.
	Cluster *testcluster.Cluster

	t         testing.TB
	ctx       context.Context
	dedicated bool

	mu    sync.Mutex
	kinds []kind            // every kind seen so far, the latest discovery first
	users map[string]string // by token
}

// New marks the test parallel and gives it a place in the shared cluster.
func New(t testing.TB) *Env {
	t.Helper()
	begin(t)
	cluster, err := sharedCluster()
	if err != nil {
		t.Fatal(err)
	}
	return newEnv(t, cluster, false)
}

// An Option adjusts a Dedicated cluster.
type Option func(*testcluster.Options)

// WithoutAggregatorRouting is the Option for serving an aggregated API from
// loopback, behind an ExternalName Service for localhost. A call to any other
// Service fails with a proxy's 503, and its cluster IP is never dialled.
func WithoutAggregatorRouting(options *testcluster.Options) { options.NoAggregatorRouting = true }

// WithoutControllerManager is the Option for a cluster like envtest's. Nothing makes a
// namespace's default ServiceAccount there, so a test that has pods applies its own.
func WithoutControllerManager(options *testcluster.Options) { options.NoControllerManager = true }

// Dedicated is like New, but starts a cluster for this test alone. It is for
// what would disturb others: dead APIServices, conversion webhooks, restarts.
func Dedicated(t testing.TB, options ...Option) *Env {
	t.Helper()
	begin(t)
	dedicatedSlots <- struct{}{}
	t.Cleanup(func() { <-dedicatedSlots })
	var chosen testcluster.Options
	for _, option := range options {
		option(&chosen)
	}
	cluster, err := testcluster.Start(t.Context(), chosen)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	return newEnv(t, cluster, true)
}

// begun holds the running tests that are parallel already, so that a test can
// have more than one Env.
var begun sync.Map

func begin(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a Kubernetes control plane, which -short does not start")
	}
	if errFetch != nil {
		t.Fatal(errFetch)
	}
	if test, ok := t.(*testing.T); ok {
		if _, again := begun.LoadOrStore(test, true); !again {
			t.Cleanup(func() { begun.Delete(test) })
			test.Parallel()
		}
	}
}

var (
	// firstKinds are those that the shared cluster began with, so that not every test has to ask.
	firstKinds   []kind
	discoverOnce sync.Once
)

func newEnv(t testing.TB, cluster *testcluster.Cluster, dedicated bool) *Env {
	t.Helper()
	config := cluster.Config()
	config.UserAgent, config.QPS, config.WarningHandler = fieldManager, -1, rest.NoWarnings{}
	namespace := "test-" + randomSuffix()
	e := &Env{
		Namespace: namespace,
		Group:     namespace + groupSuffix,
		Clientset: kubernetes.NewForConfigOrDie(config),
		Dynamic:   dynamic.NewForConfigOrDie(config),
		Cluster:   cluster,
		t:         t,
		ctx:       context.WithoutCancel(t.Context()), // cleanups use the Env too
		dedicated: dedicated,
		users:     map[string]string{},
	}
	if !dedicated {
		discoverOnce.Do(func() { firstKinds = e.discover() })
		e.kinds = slices.Clone(firstKinds)
	}
	e.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`)
	return e
}

// Config returns a fresh administrator's configuration, with QPS unset.
func (e *Env) Config() *rest.Config { return e.Cluster.Config() }

// Kubeconfig writes config to a file whose context has the test's namespace,
// and returns its path.
func (e *Env) Kubeconfig(config *rest.Config) string {
	e.t.Helper()
	path := filepath.Join(e.t.TempDir(), "kubeconfig")
	e.must(testcluster.WriteKubeconfig(path, config, e.Namespace), "writing a kubeconfig")
	return path
}

// Expand replaces $NS and $GROUP in text.
func (e *Env) Expand(text string) string {
	return strings.NewReplacer("$NS", e.Namespace, "$GROUP", e.Group).Replace(text)
}

// Await polls until the condition holds, and fails the test after 90 s. The
// description completes "waiting for".
func (e *Env) Await(description string, condition func() bool) {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(e.ctx, awaitTimeout)
	defer cancel()
	// A long wait polls less often, to leave the CPU to other tests.
	backoff := wait.Backoff{Duration: awaitInterval, Factor: 1.05, Steps: math.MaxInt32, Cap: 10 * awaitInterval}
	err := backoff.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) {
		return condition(), nil
	})
	if err != nil {
		e.t.Fatalf("gave up after %s waiting for %s", awaitTimeout, description)
	}
}

// RestartAPIServer kills the API server of a Dedicated cluster and waits until
// it is back.
func (e *Env) RestartAPIServer() {
	e.t.Helper()
	e.needDedicated("RestartAPIServer")
	e.must(e.Cluster.RestartAPIServer(e.ctx), "restarting the API server")
}

func (e *Env) needDedicated(what string) {
	e.t.Helper()
	if !e.dedicated {
		e.t.Fatalf("%s would disturb other tests: use kubetest.Dedicated", what)
	}
}

func (e *Env) must(err error, doing string) {
	e.t.Helper()
	if err != nil {
		e.t.Fatalf("%s: %v", doing, err)
	}
}

func randomSuffix() string { return strings.ToLower(rand.Text()[:8]) }
