package delete_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

func TestCRDDeadlock(t *testing.T) {
	env := kubetest.New(t)
	var cleanups atomic.Int32
	operator := env.Operator(simulate.Operator{Cleanup: func(context.Context, *rest.Config, *unstructured.Unstructured) error {
		cleanups.Add(1)
		return nil
	}})
	env.Apply(stream(widget("listed"), widget("unlisted")))
	install := listed(t, env, operator.Manifest(), widget("listed"))

	result, err := runOn(t, env, delete.Options{}, install)
	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, `Blocking InstancesRemaining customresourcedefinition/*: widget/unlisted`)
	untouched(t, env, "widget/listed")

	result, err = runOn(t, env, delete.Options{DeleteInstances: true}, install)

	expect.Status(t, result, err, kubegone.StatusDone)
	// The listed instance goes first, then the other by its CRD, and then the operator.
	if cleanups.Load() < 2 || expect.Row(t, result, "deployment/widget-operator").Stage != 3 {
		t.Errorf("%d cleanups ran, in stages %v", cleanups.Load(), result.Stages)
	}
	gone(t, env, "crd/widgets.$GROUP", "namespace/$NS-system")

	// The same manifest installs again at once, and nothing comes back with it.
	env.Apply(stream(operator.Manifest(), widget("listed")))
	untouched(t, env, "crd/widgets.$GROUP", "widget/listed")
	gone(t, env, "widget/unlisted")
}

func TestZombieNamespace(t *testing.T) {
	env := kubetest.New(t)
	var mended atomic.Bool
	env.Operator(simulate.Operator{
		Rules: []rbacv1.PolicyRule{kubetest.Allow("create", "configmaps")},
		Cleanup: func(ctx context.Context, account *rest.Config, instance *unstructured.Unstructured) error {
			if !mended.Load() {
				return errors.New("credentials record db-7731 not found")
			}
			// A terminating namespace would refuse this.
			result := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "receipt-"}}
			_, err := kubernetes.NewForConfigOrDie(account).CoreV1().ConfigMaps(instance.GetNamespace()).Create(ctx, result, metav1.CreateOptions{})
			return err
		},
	})
	env.Apply(widget("wiki"))

	result, err := run(t, env, delete.Options{FailFast: true}, "namespace/$NS")

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"namespace/*": kubegone.OutcomeHeldBack, "widget/wiki": kubegone.OutcomeStillPresent})
	expect.Chain(t, result.Objects[0].Blockers, `
		ContentRemaining namespace/*
		  FinalizerPending widget/wiki
		    CleanupFailing widget/wiki: db-7731 not found`)
	untouched(t, env, "namespace/$NS")

	mended.Store(true)
	result, err = run(t, env, delete.Options{}, "namespace/$NS")
	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "namespace/$NS")
}

func TestSleepyOperator(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{Sleepy: true})
	env.Apply(stream(`{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: recipe}, spec: {size: small}}`, widget("bystander")))
	env.Await("the finalizer", func() bool { return len(env.Get("widget/recipe").GetFinalizers()) > 0 })
	env.Delete("widget/bystander")

	result, err := run(t, env, delete.Options{Timeout: 2 * brief}, "widgets.$GROUP/recipe")

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Chain(t, result.Objects[0].Blockers, `FinalizerPending widget/recipe: added by widget-operator*is running*nothing has happened`)

	config, requests := env.Audited()
	result, err = delete.Objects(t.Context(), expect.Client(t, config), targets(t, env, "widgets.$GROUP/recipe"), delete.Options{Timeout: ample, Nudge: true})

	expect.Status(t, result, err, kubegone.StatusDone)
	for _, write := range requests().Writes() {
		if write.Verb != "patch" || write.ObjectRef.Name != "recipe" {
			t.Errorf("sent %s %s", write.Verb, write.RequestURI)
		}
	}
}

func TestCleanupThatCannotStart(t *testing.T) {
	env := kubetest.New(t)
	config, requests := env.Audited()
	release := listed(t, env, configMap("settings"), widget("main"))
	opts := delete.Options{Timeout: ample, CleanupJobs: jobs(env, "wipe", func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers[0].Image = "registry.example.com/private/wipe:1.0"
		pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "registry-login"}}
	})}

	// Nothing was deployed.
	result, err := delete.Objects(t.Context(), expect.Client(t, config), release, opts)
	expect.Status(t, result, err, kubegone.StatusDone)
	if writes := requests().Writes(); len(writes) > 0 {
		t.Errorf("made %d writes with nothing to clean up", len(writes))
	}

	// Half of it was.
	env.Apply(configMap("settings"))
	result, err = runOn(t, env, opts, release)

	expect.Status(t, result, err, kubegone.StatusJobFailed)
	if errors.Is(err, context.DeadlineExceeded) {
		t.Error("waited for the deadline")
	}
	expect.Findings(t, result.Findings, `
		Warning KindNotServed widget/main
		Warning PullSecretMissing secret/registry-login`)
	expect.Chain(t, expect.Error[*kubegone.JobFailedError](t, err).Job.Blockers, `
		JobPending job/wipe
		  ImagePullFailing pod/wipe-*: registry.example.com/private/wipe:1.0 (ImagePullBackOff)
		    PullSecretMissing secret/registry-login`)
	untouched(t, env, "configmap/settings")
	noJobLeft(t, env, "wipe")
}
