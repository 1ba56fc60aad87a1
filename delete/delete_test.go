package delete_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/preflight"
	"github.com/kubegone/kubegone/wait"
)

func TestFinalizerThatNobodyRemovesIsStillPresentAtTheDeadline(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("held", "labels: {app: shop}"), configMap("free")))
	env.AddFinalizer("configmap/held", "example.com/hold", "vault-controller")

	began := time.Now()
	result, err := run(t, env, delete.Options{Timeout: brief}, "configmap held free missing")

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	if took := time.Since(began); took < brief || took > 2*brief {
		t.Errorf("returned after %s, with a timeout of %s", took, brief)
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v does not say that the deadline ended the call", err)
	}
	expect.Outcomes(t, result, outcomes{"*/held": kubegone.OutcomeStillPresent, "*/free": kubegone.OutcomeHeldBack, "*/missing": kubegone.OutcomeAbsent})
	stuck := expect.Error[*kubegone.StillPresentError](t, err)
	expect.Chain(t, stuck.Objects[0].Blockers, `
		FinalizerPending configmap/held: example.com/hold, added by vault-controller
		  ControllerMissing (inferred): vault-controller`)
	if causes := stuck.RootCauses(); len(causes) != 1 || len(causes[0].Affected) != 2 {
		t.Errorf("got root causes %v, want one that holds both objects", causes)
	}

	// The survivor can be waited for again.
	env.RemoveFinalizers("configmap/held")
	result, err = wait.Gone(t.Context(), expect.Client(t, env.Config()), result.Remaining()[:1], wait.Options{})
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestEveryDeleteIsPinnedAndNamesItsPolicy(t *testing.T) {
	env := kubetest.New(t)
	var documents []string
	for i := range 30 {
		documents = append(documents, configMap(fmt.Sprint("settings-", i)))
	}
	objects := env.Apply(stream(documents...))
	config, requests := env.Audited()

	result, err := delete.Objects(t.Context(), expect.Client(t, config), listed(t, env, documents...), delete.Options{})

	expect.Status(t, result, err, kubegone.StatusDone)
	uids := map[string]string{}
	for _, request := range requests().Writes() {
		options := request.DeleteOptions()
		if *options.PropagationPolicy != metav1.DeletePropagationBackground {
			t.Errorf("%s has policy %s", request.RequestURI, *options.PropagationPolicy)
		}
		uids[request.ObjectRef.Name] += string(*options.Preconditions.UID)
	}
	for _, object := range objects {
		if uids[object.GetName()] != string(object.GetUID()) {
			t.Errorf("%s got DELETEs for UIDs %q, want one for %s", object.GetName(), uids[object.GetName()], object.GetUID())
		}
	}
	reads := map[string]int{}
	for _, request := range requests().Verb("get", "list") {
		reads[request.ObjectRef.Resource+"."+request.ObjectRef.APIGroup]++
	}
	if reads["limitranges."] != 1 || reads["configmaps."] > 4 {
		t.Errorf("the reads are %v, want one list of each kind", reads)
	}
}

func TestReplacementWithTheSameNameSurvives(t *testing.T) {
	env := kubetest.New(t)
	for _, strict := range []bool{false, true} {
		env.Apply(configMap("settings"))
		replace := expect.Once(kubegone.EventStage, func() {
			env.Delete("configmap/settings")
			env.Apply(configMap("settings"))
		})

		result, err := run(t, env, delete.Options{Progress: replace, Strict: strict}, "configmap/settings")

		if strict {
			expect.Status(t, result, err, kubegone.StatusStillPresent)
			expect.Chain(t, result.Objects[0].Blockers, `Recreated configmap/settings`)
		} else {
			expect.Status(t, result, err, kubegone.StatusDone)
		}
		expect.Outcomes(t, result, outcomes{"configmap/settings": kubegone.OutcomeReplaced})
		untouched(t, env, "configmap/settings")
	}
}

func TestTargetPinnedToAnotherUIDIsLeftAlone(t *testing.T) {
	env := kubetest.New(t)
	target, err := kubegone.TargetOf(env.Apply(configMap("settings"))[0], nil)
	if err != nil {
		t.Fatal(err)
	}
	env.Delete("configmap/settings")
	env.Apply(configMap("settings"))

	result, err := runOn(t, env, delete.Options{}, []kubegone.Target{target})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/settings": kubegone.OutcomeReplaced})

	result, err = delete.Request(t.Context(), expect.Client(t, env.Config()), []kubegone.Target{target}, delete.Options{Strict: true})
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	untouched(t, env, "configmap/settings")
}

func TestTerminatingObjectGetsNoSecondDelete(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("owner"))
	env.Apply(configMap("child", ownedBy(env, "configmap/owner"), "finalizers: [example.com/hold]"))
	env.DeleteWith("configmap/owner", metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationForeground)})
	config, requests := env.Audited()
	release := expect.Once(kubegone.EventBlocked, func() { env.RemoveFinalizers("configmap/child") })

	result, err := delete.Objects(t.Context(), expect.Client(t, config), targets(t, env, "configmap/owner"), delete.Options{Timeout: ample, Progress: release})

	expect.Status(t, result, err, kubegone.StatusDone)
	if writes := requests().Writes(); len(writes) > 0 || result.Objects[0].DeleteSent {
		t.Errorf("sent %v", deleteOrder(writes))
	}
}

func TestShorterGracePeriodKeepsThePendingPolicy(t *testing.T) {
	env := kubetest.New(t)
	node := env.Node("quiet", true)
	env.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: worker}, spec: {nodeName: ` + node + `, terminationGracePeriodSeconds: 600, containers: [{name: main, image: app}]}}`)
	env.Apply(configMap("child", ownedBy(env, "pod/worker"), "finalizers: [example.com/hold]"))
	env.DeleteWith("pod/worker", metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationForeground)})
	config, requests := env.Audited()
	client := expect.Client(t, config)

	for _, grace := range []time.Duration{time.Hour, 1500 * time.Millisecond, 2 * time.Second} {
		result, err := delete.Request(t.Context(), client, targets(t, env, "pod/worker"), delete.Options{GracePeriod: &grace})
		expect.Status(t, result, err, kubegone.StatusPending)
	}

	writes := requests().Writes()
	if len(writes) != 1 {
		t.Fatalf("sent %v, want only the DELETE that shortens the grace period", deleteOrder(writes))
	}
	if options := writes[0].DeleteOptions(); *options.GracePeriodSeconds != 2 || *options.PropagationPolicy != metav1.DeletePropagationForeground {
		t.Errorf("sent grace %d with policy %s", *options.GracePeriodSeconds, *options.PropagationPolicy)
	}
}

func TestZeroGracePeriodWaitsForNoKubeletAndTouchesNoFinalizer(t *testing.T) {
	env := kubetest.New(t)
	node := env.Node("dead", false)
	pod := `{apiVersion: v1, kind: Pod, metadata: {name: %s, finalizers: [%s]}, spec: {nodeName: ` + node + `, containers: [{name: main, image: app}]}}`
	env.Apply(stream(fmt.Sprintf(pod, "plain", ""), fmt.Sprintf(pod, "held", "example.com/hold")))

	result, err := run(t, env, delete.Options{GracePeriod: new(time.Duration), Order: delete.OrderNone, Timeout: brief}, "pod plain held")

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"pod/plain": kubegone.OutcomeDeleted, "pod/held": kubegone.OutcomeStillPresent})
}

func TestDryRunsChangeNothing(t *testing.T) {
	env := kubetest.New(t)
	names := []string{"a", "b", "c", "d", "e"}
	for _, name := range names {
		env.Apply(configMap(name))
	}
	for mode, dryRuns := range map[delete.DryRun]int{delete.DryRunClient: 0, delete.DryRunServer: len(names)} {
		config, requests := env.Audited()

		result, err := delete.Objects(t.Context(), expect.Client(t, config), targets(t, env, "configmap a b c d e"), delete.Options{DryRun: mode})

		expect.Status(t, result, err, kubegone.StatusDone)
		expect.Outcomes(t, result, outcomes{"configmap/a": kubegone.OutcomePlanned, "configmap/e": kubegone.OutcomePlanned})
		if !result.DryRun || result.Done() || len(requests().Writes()) > 0 || len(requests().DryRuns()) != dryRuns {
			t.Errorf("%s: DryRun %t, Done %t, %d writes, %d dry runs", mode, result.DryRun, result.Done(), len(requests().Writes()), len(requests().DryRuns()))
		}
	}
}

func TestOneRefusalDoesNotHideTheOthersResults(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("settings"), `{apiVersion: v1, kind: Secret, metadata: {name: key}}`))
	env.DenyByPolicy("secret", "DELETE", "secrets are retained")

	result, err := run(t, env, delete.Options{Checks: preflight.Checks{Skip: []string{"admission"}}}, "secret/key configmap/settings")

	// Something was changed, so this is no RefusedError.
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"secret/key": kubegone.OutcomeRefused, "configmap/settings": kubegone.OutcomeDeleted})
	expect.Chain(t, result.Objects[0].Blockers, `AdmissionDenied validatingadmissionpolicy/*: secrets are retained`)
	if errors.As(err, new(*apierrors.StatusError)) || !apierrors.IsInvalid(result.Objects[0].Err) {
		t.Errorf("the server's error belongs on the row (%v) and not in the call's", result.Objects[0].Err)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestConcurrencyIsBoundedAndEventsAreOneAtATime(t *testing.T) {
	env := kubetest.New(t)
	for i := range 20 {
		env.Apply(configMap(fmt.Sprint("settings-", i), "labels: {batch: old}"))
	}
	var inFlight, excess atomic.Int32
	config := env.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodDelete {
				if inFlight.Add(1) > 3 {
					excess.Add(1)
				}
				defer inFlight.Add(-1)
			}
			return next.RoundTrip(r)
		})
	})
	var counts []int // unguarded, for the race detector to check
	progress := func(_ context.Context, event kubegone.Event) {
		if event.Type == kubegone.EventGone && event.Total == 20 {
			counts = append(counts, event.Gone)
		}
	}
	selector := kubegone.Target{Type: "cm", Namespace: env.Namespace, LabelSelector: "batch=old"}

	result, err := delete.Objects(t.Context(), expect.Client(t, config), []kubegone.Target{selector}, delete.Options{Concurrency: 3, Progress: progress})

	expect.Status(t, result, err, kubegone.StatusDone)
	if excess.Load() > 0 || len(counts) != 20 || !slices.IsSorted(counts) || counts[19] != 20 {
		t.Errorf("%d DELETEs went past the bound; events counted %v", excess.Load(), counts)
	}
}

func TestConfirmSeesThePlanAndCanStopIt(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(deployment("web"))
	env.AwaitRunning("app=web", 2)
	declined := errors.New("declined")

	result, err := run(t, env, delete.Options{Confirm: func(_ context.Context, plan *kubegone.Result) error {
		expect.Outcomes(t, plan, outcomes{"deployment/web": kubegone.OutcomePlanned, "pod/web-*": kubegone.OutcomePlanned})
		return declined
	}}, "deployment/web")

	expect.Status(t, result, err, kubegone.StatusFailed)
	if !errors.Is(err, declined) {
		t.Errorf("%v does not wrap the caller's error", err)
	}
	untouched(t, env, "deployment/web")

	result, err = run(t, env, delete.Options{Confirm: func(context.Context, *kubegone.Result) error { return nil }}, "deployment/web")
	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "deployment/web")
}

func TestCancelledCallSaysWhatItKnew(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("held", "finalizers: [example.com/hold]"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	result, err := delete.Objects(ctx, expect.Client(t, env.Config()), targets(t, env, "configmap/held"), delete.Options{Progress: expect.Once(kubegone.EventRequested, cancel)})

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Chain(t, result.Objects[0].Blockers, `FinalizerPending configmap/held: example.com/hold`)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("%v does not say that the call was cancelled", err)
	}

	// With a context that has already ended, nothing may pass for a success.
	result, err = delete.Objects(ctx, expect.Client(t, env.Config()), targets(t, env, "configmap/held"), delete.Options{})
	expect.Status(t, result, err, kubegone.StatusUnverified)
}
