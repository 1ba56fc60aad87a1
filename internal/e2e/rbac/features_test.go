package rbac_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/explain"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/preflight"
	kwait "github.com/kubegone/kubegone/wait"
)

const (
	limit = time.Minute

	plainWidget = `{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, labels: {app: shop}}, spec: {size: 1}}`
	wipeJob     = `{apiVersion: batch/v1, kind: Job, metadata: {name: wipe, namespace: $NS}, spec: {template: {spec: {
  restartPolicy: Never, imagePullSecrets: [{name: login}], containers: [{name: wipe, image: "registry.example.com/wipe:1.0"}]}}}}`
)

// withWidget creates a widget that nothing holds, and returns it as targets.
func withWidget(t *testing.T) (*kubetest.Env, []kubegone.Target) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(plainWidget)
	return env, expect.Targets(t, env.Namespace, env.Expand("widgets.$GROUP/main"))
}

// withOperator is like withWidget, and an operator's finalizer holds the widget.
func withOperator(t *testing.T, operator simulate.Operator) (*kubetest.Env, []kubegone.Target) {
	env := kubetest.New(t)
	operator.Name = env.Namespace // so that no other test's is taken for it
	env.Operator(operator)
	env.Apply(plainWidget)
	env.Await("the operator to be ready and to add its finalizer", func() bool {
		ready, _, _ := unstructured.NestedInt64(env.Get("$NS-system/deployment/$NS").Object, "status", "readyReplicas")
		return ready > 0 && len(env.Get("widget/main").GetFinalizers()) > 0
	})
	return env, expect.Targets(t, env.Namespace, env.Expand("widgets.$GROUP/main"))
}

// deletes expects a deletion to succeed, and the named rows to be deleted.
func deletes(t *testing.T, client *kubegone.Client, targets []kubegone.Target, opts kdelete.Options, rows ...string) *kubegone.Result {
	t.Helper()
	opts.Timeout = limit
	result, err := kdelete.Objects(t.Context(), client, targets, opts)
	expect.Status(t, result, err, kubegone.StatusDone)
	for _, row := range rows {
		expect.Outcomes(t, result, map[string]kubegone.Outcome{row: kubegone.OutcomeDeleted})
	}
	return result
}

func TestHelmRelease(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Helm("install", "shop", env.Chart("{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main} }"))

	release := []kubegone.Target{{HelmRelease: "shop", Namespace: env.Namespace}}
	deletes(t, holding(t, env, "delete", "helm"), release, kdelete.Options{}, "widget/main", "secret/sh.helm.release.v1.shop.v1")
}

func typedJob(t *testing.T, env *kubetest.Env) *batchv1.Job {
	t.Helper()
	var job batchv1.Job
	if err := yaml.Unmarshal([]byte(env.Expand(wipeJob)), &job); err != nil {
		t.Fatal(err)
	}
	return &job
}

func TestDelete(t *testing.T) {
	env, widget := withOperator(t, simulate.Operator{})
	deletes(t, holding(t, env, "delete"), widget, kdelete.Options{}, "widget/main")
}

func TestRequest(t *testing.T) {
	env, widget := withOperator(t, simulate.Operator{})
	client := holding(t, env, "delete")
	env.Await("the requests to end", func() bool {
		result, err := kdelete.Request(t.Context(), client, widget, kdelete.Options{Timeout: limit})
		// The search for kept dependents is all that the role leaves out.
		if err != nil || slices.ContainsFunc(result.Unseen, func(unseen kubegone.Unseen) bool { return unseen.Verb != "list" }) {
			t.Fatalf("error %v, unseen %v", err, result.Unseen)
		}
		return result.Done()
	})
}

func TestSelector(t *testing.T) {
	env, _ := withOperator(t, simulate.Operator{})
	selected := []kubegone.Target{{Type: env.Expand("widgets.$GROUP"), Namespace: env.Namespace, LabelSelector: "app=shop"}}
	deletes(t, holding(t, env, "delete", "watch"), selected, kdelete.Options{}, "widget/main")
}

func TestWait(t *testing.T) {
	env, widget := withWidget(t)
	waiting := make(chan struct{}, 1)
	client := holding(t, env, "wait")
	var result *kubegone.Result
	var err error
	go func() {
		defer close(waiting)
		result, err = kwait.Gone(t.Context(), client, widget, kwait.Options{Timeout: limit, Progress: func(context.Context, kubegone.Event) {
			select {
			case waiting <- struct{}{}:
			default:
			}
		}})
	}()
	<-waiting
	env.Delete("widget/main")
	for range waiting { //nolint:revive // until the wait has returned
	}

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, map[string]kubegone.Outcome{"widget/main": kubegone.OutcomeDeleted})
}

func TestNudge(t *testing.T) {
	env, widget := withOperator(t, simulate.Operator{Sleepy: true})
	deletes(t, holding(t, env, "delete", "nudge"), widget, kdelete.Options{Nudge: true}, "widget/main")
}

func TestDependents(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "registry.example.com/web:1.0"}]}}}}`)
	env.AwaitRunning("app=web", 1)

	deletes(t, holding(t, env, "dependents"), expect.Targets(t, env.Namespace, "deployment/web"), kdelete.Options{}, "replicaset/web-*", "pod/web-*")
}

func TestWaitForAJob(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(strings.Replace(wipeJob, "/wipe:", simulate.PrivateImagePath+"wipe:", 1))

	result, err := kwait.Job(t.Context(), holding(t, env, "wait-job"), expect.Targets(t, env.Namespace, "job/wipe")[0], kwait.Options{Timeout: limit})

	expect.Status(t, result, err, kubegone.StatusJobFailed)
	if causes := result.RootCauses(); len(causes) != 1 || causes[0].Reason != kubegone.ReasonPullSecretMissing || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("want the missing pull secret, before the deadline\n%s", expect.Text(result))
	}
}

func TestCleanupJob(t *testing.T) {
	env, widget := withWidget(t)

	result := deletes(t, holding(t, env, "delete", "cleanup-job"), widget, kdelete.Options{CleanupJobs: []*batchv1.Job{typedJob(t, env)}}, "widget/main")

	expect.Outcomes(t, result, map[string]kubegone.Outcome{"job/wipe": kubegone.OutcomeCompleted})
	env.AwaitGone("job/wipe")
}

func TestNamespaceAndCRD(t *testing.T) {
	t.Parallel()
	for target, client := range map[string]func(*testing.T, *kubetest.Env) *kubegone.Client{
		"namespace/$NS":      func(t *testing.T, env *kubetest.Env) *kubegone.Client { return holding(t, env, "namespace") },
		"crd/widgets.$GROUP": func(t *testing.T, env *kubetest.Env) *kubegone.Client { return holding(t, env, "crd") },
	} {
		t.Run(target, func(t *testing.T) {
			env, _ := withOperator(t, simulate.Operator{})

			result := deletes(t, client(t, env), expect.Targets(t, "", env.Expand(target)), kdelete.Options{DeleteInstances: true}, "widget/main")

			goesFirst := target == "namespace/$NS" // an instance goes by its CRD's deletion
			if expect.Row(t, result, "widget/main").DeleteSent != goesFirst || env.Exists(target) {
				t.Errorf("the widget did not go in the right way with %s\n%s", target, expect.Text(result))
			}
		})
	}
}

// reasons returns a result's root causes and findings, and fails if something
// went unseen that is not a list of every kind.
func reasons(t *testing.T, result *kubegone.Result) []kubegone.Reason {
	t.Helper()
	var all []kubegone.Reason
	for _, cause := range result.RootCauses() {
		all = append(all, cause.Reason)
	}
	for _, finding := range result.Findings {
		all = append(all, finding.Reason)
	}
	for _, unseen := range result.Unseen {
		if unseen.Verb != "list" || unseen.Namespace == "" {
			t.Errorf("unseen: %+v", unseen)
		}
	}
	slices.Sort(all)
	return all
}

func TestFullExplanations(t *testing.T) {
	t.Parallel()
	stall := simulate.Operator{Cleanup: func(ctx context.Context, _ *rest.Config, _ *unstructured.Unstructured) error {
		<-ctx.Done()
		return ctx.Err()
	}}
	for want, spoil := range map[kubegone.Reason]func(*kubetest.Env){
		kubegone.ReasonControllerMissing:   func(env *kubetest.Env) { env.Delete("$NS-system/deployment/$NS") },
		kubegone.ReasonControllerForbidden: func(env *kubetest.Env) { env.Delete("clusterrolebinding/$NS-system-$NS") },
		kubegone.ReasonWebhookUnavailable:  func(env *kubetest.Env) { env.DeadWebhook("widget", "UPDATE") },
		kubegone.ReasonCleanupFailing: func(env *kubetest.Env) {
			env.Event("widget/main", "Warning", "CleanupFailed", "the bucket is not empty")
		},
	} {
		t.Run(string(want), func(t *testing.T) {
			env, widget := withOperator(t, stall)
			client := holding(t, env, "explain")
			env.Delete("widget/main")
			spoil(env)

			env.Await("the cause "+string(want), func() bool {
				result, err := explain.Why(t.Context(), client, widget, explain.Options{Timeout: limit})
				expect.Status(t, result, err, kubegone.StatusStillPresent)
				return slices.Contains(reasons(t, result), want)
			})
		})
	}
}

func TestPreflight(t *testing.T) {
	env, widget := withOperator(t, simulate.Operator{})
	env.DenyByPolicy("widget", "UPDATE", "widgets are frozen")
	env.Delete("$NS-system/serviceaccount/$NS")
	for _, name := range []string{"a", "b", "c"} { // enough for guards to be read
		env.Apply(strings.Replace(plainWidget, "name: main", "finalizers: [$GROUP/cleanup], name: "+name, 1))
	}
	widget[0].Name, widget[0].All = "", true

	result, err := preflight.Run(t.Context(), holding(t, env, "delete", "explain", "preflight"), widget, preflight.Options{})

	expect.Status(t, result, err, kubegone.StatusDone)
	if got := reasons(t, result); !slices.Contains(got, kubegone.ReasonAdmissionDenied) || !slices.Contains(got, kubegone.ReasonControllerForbidden) {
		t.Errorf("want the policy and the controller's lost account\n%s", expect.Text(result))
	}
}

func TestWorkload(t *testing.T) {
	env := kubetest.New(t)

	result, err := preflight.Workload(t.Context(), holding(t, env, "workload"), []runtime.Object{typedJob(t, env)}, preflight.WorkloadOptions{})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning PullSecretMissing secret/login")
	if len(result.Unseen) > 0 {
		t.Errorf("unseen: %v", result.Unseen)
	}
}

func TestFinalizerAndRelease(t *testing.T) {
	env, widget := withWidget(t)
	client, ctx := holding(t, env, "finalizer"), t.Context()
	cleanup := finalizer.Cleanup{Client: client, Finalizer: "example.org/cleanup", Timeout: limit}
	opts := finalizer.Options{Timeout: limit}
	_, err := cleanup.Reconcile(ctx, env.Get("widget/main"))
	if err := errors.Join(err,
		finalizer.Add(ctx, client, env.Get("widget/main"), "example.org/stuck", opts),
		finalizer.Add(ctx, client, env.Get("widget/main"), "example.org/brief", opts),
		finalizer.Remove(ctx, client, env.Get("widget/main"), "example.org/brief", opts),
	); err != nil {
		t.Fatal(err)
	}
	env.Delete("widget/main")
	if _, err := cleanup.Reconcile(ctx, env.Get("widget/main")); err != nil {
		t.Fatal(err)
	}

	result, _, err := finalizer.Release(ctx, client, widget, finalizer.ReleaseOptions{Finalizers: []string{"example.org/stuck"}, Timeout: limit})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, map[string]kubegone.Outcome{"widget/main": kubegone.OutcomeDeleted})
}

func TestScan(t *testing.T) {
	env, _ := withOperator(t, simulate.Operator{})
	env.Patch("$NS-system/deployment/$NS", `{"spec":{"replicas":0}}`)
	env.AwaitRunningIn(env.Namespace+"-system", "app="+env.Namespace, 0)
	env.Delete("widget/main")
	client := holding(t, env, "scan")
	env.Await("the scan to name the stopped operator", func() bool {
		result, _ := explain.Scan(t.Context(), client, explain.ScanOptions{Namespace: env.Namespace, Timeout: limit})
		for _, unseen := range result.Unseen {
			if unseen.Reason == kubegone.ReasonForbidden && unseen.Verb != "patch" {
				t.Fatalf("the role lacks %+v", unseen)
			}
		}
		return slices.ContainsFunc(result.RootCauses(), func(c kubegone.Cause) bool { return c.Reason == kubegone.ReasonControllerNotReady })
	})
}
