package main

import (
	"context"
	"errors"
	"os"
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
	siteAddress  = "site/www"
	routeAddress = gatewayNamespace + "/configmap/www.$NS"
	classAddress = "ingressclass/www.$NS"
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	kubetest.Main(m)
}

// faultyZone is a folderZone whose calls can be made to fail.
type faultyZone struct {
	folderZone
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

func (z *faultyZone) Publish(ctx context.Context, host string) error {
	if err := z.fault(ctx); err != nil {
		return err
	}
	return z.folderZone.Publish(ctx, host)
}

func (z *faultyZone) Withdraw(ctx context.Context, host string) error {
	if err := z.fault(ctx); err != nil {
		return err
	}
	return z.folderZone.Withdraw(ctx, host)
}

// installation is the deploy folder on a real control plane, with one Site.
type installation struct {
	*kubetest.Env
	t    *testing.T
	zone *faultyZone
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
	env.Apply(`{apiVersion: web.example.org/v1, kind: Site, metadata: {name: www}}`)
	return installation{Env: env, t: t, zone: &faultyZone{folderZone: folderZone(t.TempDir())}}
}

// start runs the operator under its own account, for the test's namespace.
func (i installation) start() (stop func()) {
	i.t.Helper()
	token, err := i.Clientset.CoreV1().ServiceAccounts(gatewayNamespace).
		CreateToken(i.t.Context(), "site-operator", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	must(i.t, err)
	account := i.Config()
	account.BearerToken = token.Status.Token
	options := ctrl.Options{
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{i.Namespace: {}}},
		Controller: config.Controller{SkipNameValidation: ptr.To(true)},
	}
	ctx, cancel := context.WithCancel(i.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx, account, options, i.zone); err != nil {
			i.t.Errorf("the operator failed: %v", err)
		}
	})
	i.t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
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
	records, err := os.ReadDir(string(i.zone.folderZone))
	must(i.t, err)
	if len(records) > 0 || i.Exists(routeAddress) || i.Exists(classAddress) {
		i.t.Errorf("leaked: records %v, route %t, class %t", records, i.Exists(routeAddress), i.Exists(classAddress))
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
