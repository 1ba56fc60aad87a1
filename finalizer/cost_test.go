package finalizer_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/testcluster"
)

func TestASteadyReconcileIsCheap(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Ledger", kubetest.Namespaced)
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: owner, finalizers: [example.com/children]}}
---
{apiVersion: $GROUP/v1, kind: Ledger, metadata: {name: stuck, finalizers: [example.com/hold]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {replicas: 0, selector: {matchLabels: {app: a}},
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: app}]}}}}`)
	env.Delete("configmap/owner")
	config := env.Account("operator", kubetest.Allow("get,patch", "configmaps"), kubetest.Allow("get,delete", env.Expand("ledgers.$GROUP")),
		kubetest.Allow("get,delete", "secrets"), kubetest.Allow("get,delete", "deployments.apps"))
	client := expect.Client(t, config)
	children := expect.Targets(t, env.Namespace, env.Expand("ledgers.$GROUP/stuck"), "secret/login", "deployment/app")

	reconcile := func() kubetest.Requests {
		before := len(env.RequestsBy(config))
		step, err := finalizer.Cleanup{Client: client, Finalizer: "example.com/children"}.Reconcile(t.Context(), env.Get("configmap/owner"),
			finalizer.Task{Name: "children", Run: func(ctx context.Context) error {
				return finalizer.UntilGone(kdelete.Request(ctx, client, children, kdelete.Options{}))
			}})
		if err != nil || step.State != finalizer.StateWaiting || step.Blockers()[0].Reason != kubegone.ReasonFinalizerPending {
			t.Fatalf("the step is %+v, with %v", step, err)
		}
		return env.RequestsBy(config)[before:]
	}
	reconcile()
	steady := reconcile()
	forbidden := steady.Where(func(entry testcluster.AuditEntry) bool { return entry.ResponseStatus.Code == http.StatusForbidden })
	if len(steady) > 5 || len(forbidden) > 0 {
		t.Errorf("it made %d requests, %d of them forbidden: %v", len(steady), len(forbidden), steady)
	}

	// What was held back is checked afresh before it is deleted.
	env.Patch("secret/login", `{"metadata":{"annotations":{"helm.sh/resource-policy":"keep"}}}`)
	env.RemoveFinalizers("ledger/stuck")
	result, err := kdelete.Request(t.Context(), client, children, kdelete.Options{})
	expect.Status(t, result, err, kubegone.StatusRefused)
}

func TestAReconcileIsCheapWhileKubernetesHoldsAChild(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: reader}, spec: {nodeName: ` + env.Node("host", true) + `, containers: [{name: main, image: app}],
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}`)
	config, requests := env.Audited()
	client, claim := expect.Client(t, config), expect.Targets(t, env.Namespace, "persistentvolumeclaims/data")

	var before int
	for range 2 {
		before = len(requests())
		result, err := kdelete.Request(t.Context(), client, claim, kdelete.Options{})
		expect.Status(t, result, err, kubegone.StatusPending)
	}
	if steady := requests()[before:]; len(steady) > 1 {
		t.Errorf("the second request sent %v", steady)
	}
}
