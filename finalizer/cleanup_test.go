package finalizer_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// deletedSettings arranges a terminating object, and a cleanup for it that has
// only permission to get and patch.
func deletedSettings(t *testing.T, finalizers ...string) (*kubetest.Env, finalizer.Cleanup) {
	t.Helper()
	env := kubetest.New(t)
	account := env.ClusterAccount("operator", kubetest.Allow("get,patch", "configmaps"))
	createSettings(env, finalizers...)
	env.Delete(settings)
	return env, finalizer.Cleanup{Client: operatorClient(t, account), Finalizer: ours}
}

func returning(name string, err error) finalizer.Task {
	return finalizer.Task{Name: name, Run: func(context.Context) error { return err }}
}

func forbiddenTask(t *testing.T, name string) finalizer.Task {
	return finalizer.Task{Name: name, Run: func(context.Context) error {
		t.Errorf("task %q ran", name)
		return nil
	}}
}

func reconcileSettings(t *testing.T, env *kubetest.Env, cleanup finalizer.Cleanup, tasks ...finalizer.Task) finalizer.Step {
	t.Helper()
	step, err := cleanup.Reconcile(t.Context(), env.Get(settings), tasks...)
	succeed(t, err)
	return step
}

func expectHeld(t *testing.T, env *kubetest.Env, step finalizer.Step, state finalizer.State, words string) {
	t.Helper()
	if !step.Stop || step.RequeueAfter <= 0 || step.State != state || (step.Err == nil) != (state == finalizer.StateWaiting) {
		t.Errorf("the step is %+v, want a requeue in state %s", step, state)
	}
	record, _ := wellknown.ReadCleanup(env.Get(settings).GetAnnotations(), ours)
	if string(record.State) != string(state) || !strings.Contains(record.Message, words) || record.Message != step.Message || record.Overdue != step.Overdue {
		t.Errorf("the record is %+v, want state %s and %q, as in %+v", record, state, words, step)
	}
}

func TestReconcileHandlesTheWholeLife(t *testing.T) {
	env := kubetest.New(t)
	config, requests := env.Audited()
	cleanup := finalizer.Cleanup{Client: operatorClient(t, config), Finalizer: ours}
	createSettings(env, theirs)
	for range 2 {
		if step := reconcileSettings(t, env, cleanup, forbiddenTask(t, "early")); step != (finalizer.Step{}) {
			t.Fatalf("the step for a live object is %+v", step)
		}
	}
	expectFinalizers(t, env.Get(settings), theirs, ours)
	if n := len(requests().Resource("configmaps")); n != 2 {
		t.Errorf("made %d requests, want one get and one patch", n)
	}

	env.Delete(settings)
	step := reconcileSettings(t, env, cleanup, returning("disk", fmt.Errorf("%w detached", finalizer.ErrNotYet)), forbiddenTask(t, "later"))
	expectHeld(t, env, step, finalizer.StateWaiting, "disk: not yet detached")

	stale := env.Get(settings)
	if step := reconcileSettings(t, env, cleanup, returning("disk", nil)); step != (finalizer.Step{Stop: true}) {
		t.Errorf("the last step is %+v", step)
	}
	expectFinalizers(t, env.Get(settings), theirs)
	if left := env.Get(settings).GetAnnotations(); len(left) > 0 {
		t.Errorf("annotations remain: %v", left)
	}
	if step, err := cleanup.Reconcile(t.Context(), stale, forbiddenTask(t, "again")); err != nil || step != (finalizer.Step{Stop: true}) {
		t.Errorf("a stale copy gave %+v, %v", step, err)
	}
}

func TestNoTaskSeesACopyThatLacksWhatWasRecordedLast(t *testing.T) {
	env, cleanup := deletedSettings(t, ours)
	outdated := env.Get(settings)
	env.Patch(settings, "{data: {bucket: b-17}}")

	step, err := cleanup.Reconcile(t.Context(), outdated, forbiddenTask(t, "bucket"))

	if err != nil || !step.Stop || step.RequeueAfter == 0 {
		t.Errorf("got %+v, %v", step, err)
	}
	expectFinalizers(t, env.Get(settings), ours)
}

func TestOnlyARemovalsOwnAnswerMeansGone(t *testing.T) {
	env, cleanup := deletedSettings(t, ours)
	_, notFound := env.Clientset.CoreV1().Secrets(env.Namespace).Get(t.Context(), "login", metav1.GetOptions{})
	removal := func(connecting, removing error) finalizer.Task {
		return finalizer.Task{Name: "bucket", Run: finalizer.Removal(
			func(context.Context) (string, error) { return "token", connecting },
			func(context.Context, string) error { return removing },
			func(err error) bool { return errors.Is(err, fs.ErrNotExist) || apierrors.IsNotFound(err) },
		)}
	}
	for words, task := range map[string]finalizer.Task{
		`bucket: secrets "login" not found (if that is what it removes, the task has to return nil or finalizer.ErrGone)`: returning("bucket", notFound),
		`bucket: cannot connect: secrets "login" not found`:                                                               removal(notFound, nil),
		"bucket: cannot connect: file does not exist":                                                                     removal(fs.ErrNotExist, nil),
		"bucket: cannot connect: already gone":                                                                            removal(finalizer.ErrGone, nil),
		"bucket: file does not exist\n503":                                                                                removal(nil, errors.Join(fs.ErrNotExist, errors.New("503"))),
	} {
		step := reconcileSettings(t, env, cleanup, task, forbiddenTask(t, "later"))
		if step.State != finalizer.StateFailed || fmt.Sprint(step.Err) != words {
			t.Errorf("the step is %+v, want a failure that says %q", step, words)
		}
	}

	ran := false
	reconcileSettings(t, env, cleanup, returning("snapshots", finalizer.ErrGone), removal(nil, fs.ErrNotExist),
		finalizer.Task{Name: "last", Run: func(context.Context) error { ran = true; return nil }})
	if !ran || env.Exists(settings) {
		t.Errorf("the last task ran: %t; the object remains: %t", ran, env.Exists(settings))
	}
}

func TestChildrenAreNotGoneWhileTheirPodsRun(t *testing.T) {
	env, cleanup := deletedSettings(t, ours)
	env.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: app}]}}}}`)
	pod := "pod/" + env.AwaitRunning("app=web", 1)[0].Name
	env.AddFinalizer(pod, theirs, "drain")
	client := operatorClient(t, env.Config())
	web := client.Targets(env.Get("deployment/web"))
	workloads := finalizer.Task{Name: "workloads", Run: func(ctx context.Context) error {
		return finalizer.UntilGone(kdelete.Request(ctx, client, web, kdelete.Options{}))
	}}

	env.Await("only the pod to be awaited", func() bool {
		// A new client stands for a restart, which forgets what the Deployment owned.
		client = operatorClient(t, env.Config())
		step := reconcileSettings(t, env, cleanup, workloads, forbiddenTask(t, "bucket"))
		if step.State != finalizer.StateWaiting {
			t.Fatalf("the step is %+v", step)
		}
		sets, err := env.Clientset.AppsV1().ReplicaSets(env.Namespace).List(t.Context(), metav1.ListOptions{})
		return err == nil && len(sets.Items) == 0 && env.Terminating(pod)
	})
	client = operatorClient(t, env.Config())
	expectHeld(t, env, reconcileSettings(t, env, cleanup, workloads, forbiddenTask(t, "bucket")), finalizer.StateWaiting, pod)

	env.RemoveFinalizers(pod)
	env.AwaitGone(pod)
	reconcileSettings(t, env, cleanup, workloads)
	if env.Exists(settings) {
		t.Error("the finalizer stays")
	}
}

func TestFailuresAreToldApartInATerminatingNamespace(t *testing.T) {
	env, cleanup := deletedSettings(t, ours)
	env.Delete("namespace/$NS")
	create := func(ctx context.Context) error {
		_, err := env.Clientset.CoreV1().Secrets(env.Namespace).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "wipe-"}}, metav1.CreateOptions{})
		return err
	}
	env.Await("creates to be refused", func() bool { return create(t.Context()) != nil })

	expectHeld(t, env, reconcileSettings(t, env, cleanup, returning("bucket", errors.New("503"))), finalizer.StateFailed, "bucket: 503")
	expectHeld(t, env, reconcileSettings(t, env, cleanup, finalizer.Task{Name: "wipe", Run: create}), finalizer.StateNamespaceTerminating, "is being terminated")
	expectHeld(t, env, reconcileSettings(t, env, cleanup, returning("bucket", finalizer.Permanent(errors.New("locked")))), finalizer.StatePermanent, "bucket: locked")
	step := reconcileSettings(t, env, cleanup, finalizer.Task{Name: "bucket", Run: func(context.Context) error { panic(finalizer.ErrGone) }})
	expectHeld(t, env, step, finalizer.StatePanicked, "bucket: panic: already gone")
	if !strings.Contains(step.Err.Error(), "cleanup_test.go") || strings.Contains(step.Message, "cleanup_test.go") {
		t.Errorf("the stack belongs in Err alone: %+v", step)
	}
}

func TestATaskThatIgnoresItsContextIsLeftBehind(t *testing.T) {
	env, cleanup := deletedSettings(t, ours)
	cleanup.AttemptTimeout = 50 * time.Millisecond
	deaf := finalizer.Task{Name: "deaf", Run: func(context.Context) error { <-t.Context().Done(); return nil }}
	expectHeld(t, env, reconcileSettings(t, env, cleanup, deaf, forbiddenTask(t, "later")), finalizer.StateFailed, "deaf: context deadline exceeded")
}

func TestAnErrorThatNeverReadsTheSameCausesNoStorm(t *testing.T) {
	env, cleanup := deletedSettings(t, ours)
	attempts := 0
	flaky := finalizer.Task{Name: "bucket", Run: func(context.Context) error {
		if attempts++; attempts%3 == 0 {
			return finalizer.ErrNotYet
		}
		return fmt.Errorf("503, request %d", attempts)
	}}
	// As a watch would, reconcile again for as long as the object changes.
	for seen := ""; seen != env.Get(settings).GetResourceVersion(); {
		seen = env.Get(settings).GetResourceVersion()
		if reconcileSettings(t, env, cleanup, flaky); attempts > 3 {
			t.Fatal("the reconciler keeps waking itself")
		}
	}
	env.Await("a later error to be recorded", func() bool {
		return reconcileSettings(t, env, cleanup, flaky).Message != "bucket: 503, request 1"
	})
}

func TestAStatusUpdateFollowsARecordedFailure(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.ClusterScoped)
	env.Apply(`{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: one, finalizers: [example.com/ours]}}`)
	env.Delete("widget/one")
	widget := env.Get("widget/one")
	cleanup := finalizer.Cleanup{Client: operatorClient(t, env.Config()), Finalizer: ours}
	step, err := cleanup.Reconcile(t.Context(), widget, returning("bucket", errors.New("503")))
	succeed(t, err)
	if _, ok := wellknown.ReadCleanup(widget.GetAnnotations(), ours); !ok {
		t.Error("the copy lacks the record")
	}
	widget.Object["status"] = map[string]any{"message": step.Message}
	_, err = env.Dynamic.Resource(env.Resource("widget")).UpdateStatus(t.Context(), widget, metav1.UpdateOptions{})
	succeed(t, err)
}

func TestAnOverdueCleanupHoldsUnlessItsLeakIsRecorded(t *testing.T) {
	env, cleanup := deletedSettings(t, theirs, ours)
	tasks := []finalizer.Task{returning("DNS", nil), returning("bucket", errors.New("503")), forbiddenTask(t, "account")}
	var leaks []finalizer.Leak
	letGo := func(_ context.Context, _ finalizer.Object, leak finalizer.Leak) error {
		if leaks = append(leaks, leak); len(leaks) == 1 {
			return errors.New("the ledger is down")
		}
		return nil
	}

	cleanup.Limit, cleanup.LetGo = time.Hour, letGo
	if step := reconcileSettings(t, env, cleanup, tasks...); step.Overdue || len(leaks) > 0 {
		t.Fatalf("gave up within the limit: %+v", step)
	}
	cleanup.Limit, cleanup.LetGo = time.Nanosecond, nil
	step := reconcileSettings(t, env, cleanup, tasks...)
	if expectHeld(t, env, step, finalizer.StateFailed, "503"); !step.Overdue {
		t.Errorf("not overdue: %+v", step)
	}
	cleanup.LetGo = letGo
	if step := reconcileSettings(t, env, cleanup, tasks...); step.RequeueAfter <= 0 || !strings.Contains(fmt.Sprint(step.Err), "the ledger is down") {
		t.Errorf("with the leak unrecorded the step is %+v", step)
	}
	expectFinalizers(t, env.Get(settings), theirs, ours)

	step = reconcileSettings(t, env, cleanup, tasks...)
	expectFinalizers(t, env.Get(settings), theirs)
	record, _ := wellknown.ReadCleanup(env.Get(settings).GetAnnotations(), ours)
	if step.State != finalizer.StateAbandoned || step.RequeueAfter != 0 || record.Message != "may have leaked bucket, account (bucket: 503)" ||
		!slices.Equal(leaks[1].Tasks, []string{"bucket", "account"}) {
		t.Errorf("step %+v, record %+v, leaks %v", step, record, leaks)
	}
}

func TestAShutdownNeitherLetsGoNorIsRecorded(t *testing.T) {
	env, cleanup := deletedSettings(t, ours)
	cleanup.Limit = time.Nanosecond
	cleanup.LetGo = func(context.Context, finalizer.Object, finalizer.Leak) error { return nil }
	ctx, shutDown := context.WithCancel(t.Context())
	_, err := cleanup.Reconcile(ctx, env.Get(settings), finalizer.Task{Name: "bucket", Run: func(ctx context.Context) error {
		shutDown()
		return ctx.Err()
	}})
	if annotations := env.Get(settings).GetAnnotations(); !errors.Is(err, context.Canceled) || len(annotations) > 0 {
		t.Errorf("got %v and annotations %v", err, annotations)
	}
}

func TestAnObjectThatCannotBeWrittenIsAnErrorWithARequeue(t *testing.T) {
	env, cleanup := deletedSettings(t, ours)
	cleanup.Client = operatorClient(t, env.Account("reader", kubetest.Allow("get", "configmaps")))
	step, err := cleanup.Reconcile(t.Context(), env.Get(settings))
	if !apierrors.IsForbidden(err) || !step.Stop || step.RequeueAfter <= 0 {
		t.Errorf("got %+v, %v", step, err)
	}
}

func TestReconcileRejectsBadInputBeforeAnyRequest(t *testing.T) {
	client := operatorClient(t, &rest.Config{Host: "http://127.0.0.1", Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		t.Errorf("requested %s", req.URL)
		return nil, errors.ErrUnsupported
	})})
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "settings"}}
	good := finalizer.Cleanup{Client: client, Finalizer: ours}
	letGo := func(context.Context, finalizer.Object, finalizer.Leak) error { return nil }
	for name, c := range map[string]struct {
		cleanup finalizer.Cleanup
		object  finalizer.Object
		tasks   []finalizer.Task
	}{
		"no client":           {finalizer.Cleanup{Finalizer: ours}, object, nil},
		"no finalizer":        {finalizer.Cleanup{Client: client}, object, nil},
		"negative limit":      {finalizer.Cleanup{Client: client, Finalizer: ours, Limit: -1}, object, nil},
		"LetGo without limit": {finalizer.Cleanup{Client: client, Finalizer: ours, LetGo: letGo}, object, nil},
		"nil object":          {good, (*corev1.ConfigMap)(nil), nil},
		"unknown kind":        {good, &metav1.PartialObjectMetadata{ObjectMeta: object.ObjectMeta}, nil},
		"task without Run":    {good, object, []finalizer.Task{{Name: "bucket"}}},
	} {
		if step, err := c.cleanup.Reconcile(t.Context(), c.object, c.tasks...); !errors.Is(err, kubegone.ErrInvalidInput) || !step.Stop {
			t.Errorf("%s: got %+v, %v", name, step, err)
		}
	}
}
