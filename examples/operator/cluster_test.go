package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/explain"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/wellknown"
)

const (
	loginAddress = "secret/dns"
	siteAddress  = "site/www"
	routeAddress = gatewayNamespace + "/configmap/www.$NS"
	classAddress = "ingressclass/www.$NS"
)

// asOperator makes the test binary run the operator, for the namespace and the folder that are
// its arguments, so that a test can kill it.
const asOperator = "KUBEGONE_TEST_AS_OPERATOR"

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	if os.Getenv(asOperator) != "" {
		log.Fatal(run(context.Background(), ctrl.GetConfigOrDie(), limitedTo(os.Args[1]), folderProvider(os.Args[2])))
	}
	kubetest.Main(m)
}

func limitedTo(namespace string) ctrl.Options {
	return ctrl.Options{
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Controller: config.Controller{SkipNameValidation: ptr.To(true)},
	}
}

// faultyZone is a folderProvider whose calls can be made to fail.
type faultyZone struct {
	folderProvider
	down, stalled atomic.Bool
	calls         atomic.Int64
}

func (z *faultyZone) fault(ctx context.Context) error {
	stalled, down := z.stalled.Load(), z.down.Load()
	z.calls.Add(1)
	switch {
	case stalled:
		<-ctx.Done()
		return ctx.Err()
	case down:
		return errors.New("the DNS provider answered 503")
	}
	return nil
}

func (z *faultyZone) LogIn(ctx context.Context, token string) (Zone, error) {
	_, err := z.folderProvider.LogIn(ctx, token)
	return z, err
}

func (z *faultyZone) Publish(ctx context.Context, host string) error {
	if err := z.fault(ctx); err != nil {
		return err
	}
	return z.folderProvider.Publish(ctx, host)
}

func (z *faultyZone) Withdraw(ctx context.Context, host string) error {
	if err := z.fault(ctx); err != nil {
		return err
	}
	return z.folderProvider.Withdraw(ctx, host)
}

// installation is the deploy folder on a real control plane, with one Site.
type installation struct {
	*kubetest.Env
	t    *testing.T
	zone *faultyZone
	// requests holds the method, path and status of each that the operator has made.
	requests chan string
}

var installing sync.Mutex

func install(t *testing.T) installation {
	t.Helper()
	env := kubetest.New(t)
	installing.Lock()
	defer installing.Unlock()
	for _, file := range []string{"crd.yaml", "rbac.yaml"} {
		manifest, err := os.ReadFile(filepath.Join("deploy", file))
		must(t, err)
		env.Apply(string(manifest))
	}
	env.Apply(`{apiVersion: web.example.org/v1, kind: Site, metadata: {name: www}, spec: {login: dns}}
---
{apiVersion: v1, kind: Secret, metadata: {name: dns}, stringData: {token: any}}`)
	return installation{Env: env, t: t, zone: &faultyZone{folderProvider: folderProvider(t.TempDir())}, requests: make(chan string, 10_000)}
}

func (i installation) account() *rest.Config {
	i.t.Helper()
	token, err := i.Clientset.CoreV1().ServiceAccounts(gatewayNamespace).
		CreateToken(i.t.Context(), "site-operator", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	must(i.t, err)
	account := i.Config()
	account.BearerToken = token.Status.Token
	return account
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// start runs the operator under its own account, for the test's namespace.
func (i installation) start() (stop func()) {
	i.t.Helper()
	account := i.account()
	account.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			if err == nil {
				i.requests <- fmt.Sprint(req.Method, " ", req.URL.Path, " ", resp.StatusCode)
			}
			return resp, err
		})
	})
	ctx, cancel := context.WithCancel(i.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx, account, limitedTo(i.Namespace), i.zone); err != nil {
			i.t.Errorf("the operator failed: %v", err)
		}
	})
	i.t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

// startProcess is like start, in a process of its own.
func (i installation) startProcess() (kill func()) {
	i.t.Helper()
	self, err := os.Executable()
	must(i.t, err)
	process := exec.Command(self, i.Namespace, string(i.zone.folderProvider))
	process.Env, process.Stderr = append(os.Environ(), asOperator+"=1", "KUBECONFIG="+i.Kubeconfig(i.account())), i.t.Output()
	must(i.t, process.Start())
	kill = sync.OnceFunc(func() {
		must(i.t, process.Process.Kill())
		_ = process.Wait() // it reports the signal
	})
	i.t.Cleanup(kill)
	return kill
}

func (i installation) awaitPublished() {
	i.t.Helper()
	i.Await("the site to be published", func() bool {
		published, _, _ := unstructured.NestedBool(i.Get(siteAddress).Object, "status", "published")
		return published
	})
}

func (i installation) awaitRecord(state wellknown.CleanupState) {
	i.t.Helper()
	i.Await("the cleanup to say "+string(state), func() bool {
		record, _ := wellknown.ReadCleanup(i.Get(siteAddress).GetAnnotations(), siteFinalizer)
		return record.State == state
	})
}

func (i installation) awaitNothingLeft() {
	i.t.Helper()
	i.AwaitGone(siteAddress)
	records, err := os.ReadDir(string(i.zone.folderProvider))
	must(i.t, err)
	if len(records) > 0 || i.Exists(routeAddress) || i.Exists(classAddress) {
		i.t.Errorf("leaked: records %v, route %t, class %t", records, i.Exists(routeAddress), i.Exists(classAddress))
	}
	if i.Exists(loginAddress) && len(i.Get(loginAddress).GetFinalizers()) > 0 {
		i.t.Error("the Secret is still held")
	}
}

// Provisioning failed half way, so cleanup meets a record that was never written.
func TestZombieNamespaceGoes(t *testing.T) {
	i := install(t)
	i.zone.down.Store(true)
	stop := i.start()
	i.Await("publishing to fail", func() bool { return i.zone.calls.Load() > 0 })
	stop()

	i.Delete("namespace/$NS")
	i.Await("the site to be deleted", func() bool { return i.Terminating(siteAddress) })
	i.zone.down.Store(false)
	i.start()
	i.awaitNothingLeft()
	i.AwaitGone("namespace/$NS")
}

func TestADeletedNamespaceAndAKillLeakNothing(t *testing.T) {
	i := install(t)
	kill := i.startProcess()
	i.awaitPublished()
	i.AddFinalizer(routeAddress, "web.example.org/drain", "gateway")

	i.Delete("namespace/$NS")
	i.awaitRecord(wellknown.CleanupWaiting)
	i.Await("the Secret to be deleted", func() bool { return i.Terminating(loginAddress) })
	kill()

	i.RemoveFinalizers(routeAddress)
	i.startProcess()
	i.awaitNothingLeft()
	i.AwaitGone("namespace/$NS")
}

// The operator does not watch the route, so nothing tells it when that goes.
func TestSleepyOperatorWakesItself(t *testing.T) {
	i := install(t)
	i.start()
	i.awaitPublished()
	i.AddFinalizer(routeAddress, "web.example.org/drain", "gateway")
	i.Delete(siteAddress)
	i.awaitRecord(wellknown.CleanupWaiting)
	// The deletion and the record each cause an attempt. Later ones are requeues.
	attempts := i.zone.calls.Load()
	i.Await("attempts that no event caused", func() bool { return i.zone.calls.Load() >= attempts+2 })

	// Between two reads of the Site lies one reconcile.
	for len(i.requests) > 0 {
		<-i.requests
	}
	var reconcile []string
	for reads := 0; reads < 2; {
		request := <-i.requests
		if strings.Contains(request, "/sites/www ") {
			reads++
		}
		if reads == 1 {
			reconcile = append(reconcile, request)
		}
	}
	if len(reconcile) > 4 || strings.Contains(fmt.Sprint(reconcile), " 403") {
		t.Errorf("a stuck reconcile sent %q", reconcile)
	}
	t.Logf("a stuck reconcile sends %q", reconcile)

	// However many attempts there were, the Site's users were told once.
	var site Site
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(i.Get(siteAddress).Object, &site))
	condition := meta.FindStatusCondition(site.Status.Conditions, "Finalizing")
	if condition == nil || condition.Status != metav1.ConditionTrue || condition.Reason != "Waiting" || !strings.Contains(condition.Message, "configmap/www.") {
		t.Errorf("the condition is %+v", condition)
	}
	i.Await("one event, not repeated", func() bool {
		events, err := i.Clientset.EventsV1().Events(i.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=Waiting"})
		return err == nil && len(events.Items) == 1 && events.Items[0].Series == nil
	})

	i.RemoveFinalizers(routeAddress)
	i.awaitNothingLeft()
}

func TestRestartsInTheMiddleOfCleanupLeakNothing(t *testing.T) {
	i := install(t)
	stop := i.start()
	i.awaitPublished()
	i.AddFinalizer(routeAddress, "web.example.org/drain", "gateway")

	// The first is in the middle of a task.
	i.zone.stalled.Store(true)
	calls := i.zone.calls.Load()
	i.Delete(siteAddress)
	i.Await("the withdrawal to begin", func() bool { return i.zone.calls.Load() > calls })
	stop()

	// The second is between attempts, with one task done.
	i.zone.stalled.Store(false)
	stop = i.start()
	i.awaitRecord(wellknown.CleanupWaiting)
	stop()

	i.RemoveFinalizers(routeAddress)
	i.start()
	i.awaitNothingLeft()
}

func TestWhyQuotesTheLastErrorInATerminatingNamespace(t *testing.T) {
	i := install(t)
	i.start()
	i.awaitPublished()
	i.zone.down.Store(true)
	i.Delete("namespace/$NS")
	i.awaitRecord(wellknown.CleanupFailed)

	onCall, err := kubegone.New(i.Config())
	must(t, err)
	defer onCall.Close()
	result, _ := explain.Why(t.Context(), onCall, []kubegone.Target{{Kind: "Namespace", Name: i.Namespace}}, explain.Options{})
	if !slices.ContainsFunc(result.RootCauses(), func(cause kubegone.Cause) bool {
		return cause.Reason == kubegone.ReasonCleanupFailing && strings.Contains(cause.Message, "DNS record: the DNS provider answered 503")
	}) {
		t.Errorf("the causes are %v (%s)", result.RootCauses(), result.Error)
	}

	i.zone.down.Store(false)
	i.awaitNothingLeft()
}
