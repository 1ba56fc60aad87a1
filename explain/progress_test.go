package explain_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/wait"
)

// A run is a call that goes on while the test changes the cluster.
type run struct {
	scene
	// stop cancels the call, and returns what it returned.
	stop func() (*kubegone.Result, error)

	mu      sync.Mutex
	blocked []kubegone.Event
}

func (s scene) start(call func(context.Context, kubegone.Progress) (*kubegone.Result, error)) *run {
	var (
		r           = &run{scene: s}
		ctx, cancel = context.WithCancel(s.t.Context())
		running     sync.WaitGroup
		result      *kubegone.Result
		err         error
	)
	running.Go(func() { result, err = call(ctx, r.record) })
	s.t.Cleanup(running.Wait)
	r.stop = func() (*kubegone.Result, error) {
		cancel()
		running.Wait()
		return result, err
	}
	return r
}

func (r *run) record(_ context.Context, event kubegone.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if event.Type == kubegone.EventBlocked {
		r.blocked = append(r.blocked, event)
	}
}

func (r *run) events() []kubegone.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.blocked)
}

// awaitBlocked waits until the latest EventBlocked names a cause, and returns it.
func (r *run) awaitBlocked(text string) (latest kubegone.Event) {
	r.t.Helper()
	r.Await("an event that names "+text, func() bool {
		if events := r.events(); len(events) > 0 {
			latest = events[len(events)-1]
		}
		return strings.Contains(latest.Message, text)
	})
	return latest
}

// linger lets time pass in which something must not happen.
func (s scene) linger() {
	s.t.Helper()
	for range 5 {
		s.tick()
	}
}

func TestCauseIsAnnouncedAndAgainWhenItChanges(t *testing.T) {
	s := newScene(t)
	s.letDefaultAccountUpdate()
	s.held("settings", "drill-operator")
	s.Delete("configmap/settings")
	config, requests := s.Audited()
	run := s.start(func(ctx context.Context, progress kubegone.Progress) (*kubegone.Result, error) {
		return wait.Gone(ctx, s.as(config).client, s.targets("configmap/settings"), wait.Options{Progress: progress})
	})

	expect.Chain(t, blockersOf(run.awaitBlocked("no workload looks like drill-operator").Result), `
		FinalizerPending configmap/settings
		  ControllerMissing (inferred)`)

	s.deploy("drill-operator", 0, "app")
	expect.Chain(t, blockersOf(run.awaitBlocked("is scaled to zero").Result), `
		FinalizerPending configmap/settings
		  ControllerNotReady deployment/drill-operator`)

	announced, made, began := len(run.events()), len(requests()), time.Now()
	s.linger()
	if again := run.events()[announced:]; len(again) > 0 {
		t.Errorf("nothing changed, yet it announced: %s", again[0].Message)
	}
	// It earns a request a second, and may have saved some up.
	if more, allowed := len(requests())-made, 45+int(time.Since(began).Seconds()); more > allowed {
		t.Errorf("a stalled wait made %d requests in %s", more, time.Since(began))
	}
}

func TestContentsAreExplainedAsTheyAreNow(t *testing.T) {
	s := newScene(t)
	s.held("first", "adze-operator")
	s.ApplyAs("awl-operator", `{apiVersion: v1, kind: Secret, metadata: {name: second, finalizers: [$GROUP/late]}}`)
	s.Delete("configmap/first")
	run := s.start(func(ctx context.Context, progress kubegone.Progress) (*kubegone.Result, error) {
		return wait.Gone(ctx, s.client, s.targets("namespace/$NS"), wait.Options{Progress: progress, Dependents: kubegone.DependentsNone})
	})
	run.awaitBlocked("adze-operator")

	s.Delete("secret/second")
	run.awaitBlocked("1 more cause")
	s.RemoveFinalizers("configmap/first")
	run.awaitBlocked("awl-operator")
}

// failsFast checks that a deletion returns before its deadline, with this chain.
func (s scene) failsFast(target, outline string) {
	s.t.Helper()
	result, err := delete.Objects(s.t.Context(), s.client, s.targets(target), delete.Options{Timeout: patience, FailFast: true})
	expect.Status(s.t, result, err, kubegone.StatusStillPresent)
	if errors.Is(err, context.DeadlineExceeded) {
		s.t.Errorf("it waited for its deadline: %v", err)
	}
	expect.Chain(s.t, blockersOf(result), s.Expand(outline))
}

// keepsWaiting checks that a deletion that may fail fast does not, on a cause.
func (s scene) keepsWaiting(target, cause string, options delete.Options) {
	s.t.Helper()
	run := s.start(func(ctx context.Context, progress kubegone.Progress) (*kubegone.Result, error) {
		options.FailFast, options.Progress = true, progress
		return delete.Objects(ctx, s.client, s.targets(target), options)
	})
	run.awaitBlocked(cause)
	s.linger()
	if result, err := run.stop(); !errors.Is(err, context.Canceled) {
		s.t.Errorf("it gave up by itself\n%s", expect.Text(result))
	}
}

func TestFailFastOnADeadNode(t *testing.T) {
	s := newScene(t)
	s.pod("relay", s.Node("lost", false), "")
	s.failsFast("pod/relay", `NodeUnreachable node/$NS-lost`)
}

func TestFailFastOnAFailureInTheSecondOfTheDelete(t *testing.T) {
	s := newScene(t)
	s.Operator(simulate.Operator{Kind: "File", Cleanup: func(context.Context, *rest.Config, *unstructured.Unstructured) error {
		return errors.New("record db-7731 not found")
	}})
	file := s.instance("File", "main", "file-operator")
	s.tick() // so that both fall into one second, unless the machine is very slow
	s.failsFast(file, `
		FinalizerPending file/main
		  CleanupFailing file/main: record db-7731 not found`)
}

func TestNoFailFastOnAGuess(t *testing.T) {
	s := newScene(t)
	s.held("settings", "gouge-operator")
	s.keepsWaiting("configmap/settings", "no workload looks like", delete.Options{})
}

func TestNoFailFastOnAnErrorOlderThanTheDelete(t *testing.T) {
	s := newScene(t)
	s.install("Hone", "hone-operator")
	hone := s.instance("Hone", "main", "hone-operator")
	s.tick() // the delete follows within the same second
	s.report(hone, "hone-operator", `{phase: Failed, message: cannot delete snapshot s-1}`)
	s.keepsWaiting(hone, "cannot delete snapshot s-1", delete.Options{Nudge: true})
}

func TestNoFailFastOnACleanupJobThatFailedEarlier(t *testing.T) {
	s := newScene(t)
	s.held("owner", "level-operator")
	s.job("owner-cleanup", failingPod)
	s.awaitFailed("owner-cleanup")
	s.tick()
	s.keepsWaiting("configmap/owner", "exited with code 7", delete.Options{})
}

func TestNoFailFastWhileOneSurvivorMayYetGo(t *testing.T) {
	s := newScene(t)
	s.pod("relay", s.Node("lost", false), "")
	s.pod("encoder", s.Node("busy", true), "terminationGracePeriodSeconds: 3600")
	s.keepsWaiting("pod/relay pod/encoder", "has stopped reporting", delete.Options{})
}
