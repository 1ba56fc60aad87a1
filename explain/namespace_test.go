package explain_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestNamespaceFinalizersOfBothKinds(t *testing.T) {
	s := newScene(t)
	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-both}, spec: {finalizers: [quota.example.com/settle]}}`)
	s.AddFinalizer("namespace/$NS-both", "tenants.example.com/unbill", "tenant-keeper")
	s.Delete("namespace/$NS-both")

	result := s.explains("namespace/$NS-both", `
		FinalizerPending namespace/$NS-both: quota.example.com/settle
		  ControllerMissing (inferred): the controller for quota.example.com/settle
		FinalizerPending namespace/$NS-both: tenants.example.com/unbill, added by tenant-keeper
		  ControllerMissing (inferred): tenant-keeper`)
	s.RemoveFinalizers("namespace/$NS-both")
	s.lastResort(result)
	s.AwaitGone("namespace/$NS-both")
}

// Its conditions claim that nothing remains, and its other contents are not at fault.
func TestNamespaceWaitsForItsPodsFirst(t *testing.T) {
	s := newScene(t)
	s.pod("relay", s.Node("lost", false), "")
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`)
	s.Delete("namespace/$NS")

	s.explains("namespace/$NS", `
		ContentRemaining namespace/$NS: still holds*1 pod
		  ContentRemaining pod/relay
		    NodeUnreachable node/$NS-lost`)
	if s.Cluster.Version().Minor() < 33 { // it deletes everything at once
		s.AwaitGone("configmap/settings")
		return
	}
	s.explains("configmap/settings", `
		ControlPlanePending configmap/settings: until the namespace's pods are gone
		  ContentRemaining pod/relay
		    NodeUnreachable node/$NS-lost`)
}

func TestSlowNamespaceIsNotBlamed(t *testing.T) {
	s := newScene(t)
	s.pod("encoder", s.Node("busy", true), "terminationGracePeriodSeconds: 3600")
	s.Delete("namespace/$NS")

	first, err := s.why("namespace/$NS")
	expect.Status(t, first, err, kubegone.StatusStillPresent)
	s.blameless(first)
	s.outlook(s.explains("namespace/$NS", `
		ContentRemaining namespace/$NS
		  GracePeriod pod/encoder`), kubegone.OutlookProgressing)
}

func TestEventsAreReadBeforeTheNamespaceTakesThem(t *testing.T) {
	s := newScene(t)
	s.held("settings", "oakum-operator")
	s.Delete("configmap/settings")
	// An event counts if it follows the deletion, and timestamps are in seconds.
	deleted := s.Get("configmap/settings").GetDeletionTimestamp()
	s.Await("the next second", func() bool { return time.Since(deleted.Time) > time.Second })
	s.Event("configmap/settings", "Warning", "DeprovisionFailed", "record db-7731 not found")
	eventsGone := func() bool {
		events, err := s.Clientset.CoreV1().Events(s.Namespace).List(t.Context(), metav1.ListOptions{})
		return err == nil && len(events.Items) == 0
	}
	run := s.start(func(ctx context.Context, progress kubegone.Progress) (*kubegone.Result, error) {
		return delete.Objects(ctx, s.client, s.targets("namespace/$NS"), delete.Options{Order: delete.OrderNone, Progress: progress})
	})
	s.Await("the events to go", eventsGone)
	run.awaitBlocked("db-7731")

	result, _ := run.stop()
	expect.Chain(t, expect.Row(t, result, "configmap/settings").Blockers, `
		FinalizerPending configmap/settings
		  CleanupFailing configmap/settings: record db-7731 not found`)
}

func TestObjectsOfANamespaceThatWasForcedAway(t *testing.T) {
	s := newScene(t)
	s.held("settings", "peen-operator")
	s.Delete("namespace/$NS")
	s.explains("namespace/$NS", `
		ContentRemaining namespace/$NS: still holds 1 configmap
		  FinalizerPending configmap/settings
		    ControllerMissing (inferred)`)
	s.ForceNamespaceAway()

	for _, target := range []string{"configmap/settings", "namespace/$NS"} {
		s.suggests(s.explains(target, `
			FinalizerPending configmap/settings
			  NamespaceMissing namespace/$NS: no longer exists`), "kubectl create namespace $NS")
	}

	// Somebody who may not read namespaces learns it from the dry run.
	auditor := s.as(s.ClusterAccount("auditor", kubetest.Allow("get,patch", "configmaps")))
	auditor.suggests(auditor.explains("configmap/settings", `
		FinalizerPending configmap/settings
		  NamespaceMissing configmap/settings: its namespace does not exist`), "kubectl create namespace $NS")

	s.Paste(s.Expand("kubectl create namespace $NS"))
	s.lastResort(s.explains("configmap/settings", `
		FinalizerPending configmap/settings
		  ControllerMissing (inferred)`))
	s.AwaitGone("configmap/settings")
}

func TestPolicyIsNotBlamedForTheNamespaceThatItCannotLookUp(t *testing.T) {
	s := newScene(t)
	s.held("settings", "peen-operator")
	s.Delete("configmap/settings")
	s.DenyByPolicy("configmap", "UPDATE", "frozen")
	s.Delete("namespace/$NS")
	s.ForceNamespaceAway()

	auditor := s.as(s.ClusterAccount("auditor", kubetest.Allow("get,patch", "configmaps")))
	auditor.suggests(auditor.explains("configmap/settings", `
		FinalizerPending configmap/settings
		  NamespaceMissing configmap/settings: its namespace does not exist`), "kubectl create namespace $NS")
}

func TestNamespaceThatCanNeverBeDeleted(t *testing.T) {
	s := newScene(t)
	result := s.explains("namespace/kube-public", `
		NotRequested namespace/kube-public
		  Protected namespace/kube-public: never lets it be deleted`)
	for _, unseen := range result.Unseen {
		if unseen.Reason == kubegone.ReasonForbidden {
			t.Errorf("an administrator is said to lack a right: %+v", unseen)
		}
	}
}

// A lost encryption key cannot be arranged on a shared server, so a proxy gives
// the server's answer.
func TestNamespaceWithUnreadableObjects(t *testing.T) {
	s := newScene(t)
	s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: sealed, finalizers: [$GROUP/keep-the-namespace]}}`)
	s.Delete("namespace/$NS")
	proxy, err := faultproxy.Start(s.Config())
	s.must(proxy, err)
	t.Cleanup(proxy.Close)
	proxy.Inject(faultproxy.Reply(faultproxy.Response{
		Code: http.StatusInternalServerError, ContentType: "application/json",
		Body: `{"kind": "Status", "message": "Internal error occurred: unable to transform key \"/registry/secrets/a/sealed\": no matching prefix found"}`,
	}), faultproxy.Resource("secrets"))

	s.as(proxy.Config()).explains("namespace/$NS", `Unreadable secret: unable to transform key`)
}

func TestDefinitionWaitsForInstancesInEveryNamespace(t *testing.T) {
	s := newScene(t)
	s.CRD("Quoin", kubetest.Namespaced)
	s.instance("Quoin", "near", "quoin-operator")
	s.ApplyAs("quoin-operator", `
{apiVersion: v1, kind: Namespace, metadata: {name: $NS-far}}
---
{apiVersion: $GROUP/v1, kind: Quoin, metadata: {name: far, namespace: $NS-far, finalizers: [$GROUP/cleanup]}}`)
	s.Delete("crd/quoins.$GROUP")

	result := s.explains("crd/quoins.$GROUP", `
		InstancesRemaining customresourcedefinition/quoins.$GROUP: still has 2 quoins
		  FinalizerPending quoin/near
		    ControllerMissing (inferred)
		  FinalizerPending quoin/far
		    ControllerMissing (inferred)`)
	if causes := result.RootCauses(); len(causes) != 1 {
		t.Errorf("got %d root causes, want the one controller", len(causes))
	}
	s.lastResort(result)
	s.AwaitGone("crd/quoins.$GROUP")
}

// Either fault holds every namespace, so they take turns in a cluster of their own.
func TestNamespaceHeldByABrokenAPI(t *testing.T) {
	s := sceneIn(t, kubetest.Dedicated(t))
	apiService := s.DeadAPIService()
	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: unrelated}}`)
	s.Delete("namespace/unrelated")

	s.names(s.explains("namespace/unrelated", `
		APIUnavailable apiservice/v1.metrics.$GROUP
		  APIUnavailable service/dead-backend: has no ready endpoints`), "the API v1.metrics.$GROUP")

	s.deploy(kubetest.DeadService, 0, "app")
	s.explains("namespace/unrelated", `
		APIUnavailable apiservice/v1.metrics.$GROUP
		  APIUnavailable service/dead-backend
		    APIUnavailable deployment/dead-backend: is scaled to zero`)

	s.Delete("service/dead-backend")
	s.fix(s.explains("namespace/unrelated", `
		APIUnavailable apiservice/v1.metrics.$GROUP
		  APIUnavailable service/dead-backend: does not exist`))
	s.AwaitGone("apiservice/" + apiService)

	s.CRD("Tunnel", kubetest.Namespaced)
	s.Apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: routing}}
---
{apiVersion: $GROUP/v1, kind: Tunnel, metadata: {name: east, namespace: routing, finalizers: [$GROUP/cleanup]}}`)
	const schema = `served: true, schema: {openAPIV3Schema: {type: object}}`
	s.Patch("crd/tunnels.$GROUP", `
spec:
  versions: [{name: v1, storage: false, `+schema+`}, {name: v2, storage: true, `+schema+`}]
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: $NS, name: converter}}}`)
	s.Delete("namespace/routing")
	s.fix(s.explains("namespace/routing", `
		ConversionFailing customresourcedefinition/tunnels.$GROUP
		  ConversionFailing service/converter: does not exist`))
	s.Await("the instance to be readable", func() bool {
		result, _ := s.why("namespace/routing")
		return strings.Contains(expect.Text(result), "tunnel/east")
	})
}

func TestControllerManagerThatIsMissing(t *testing.T) {
	s := sceneIn(t, kubetest.Dedicated(t, kubetest.WithoutControllerManager))
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}` + "\n---\n" + claim)
	s.child("part", "owner")
	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: empty}}`)
	for _, address := range []string{"configmap/owner", "pvc/data", "namespace/empty"} {
		s.Delete(address)
	}
	const never = "\n  ControllerMissing: kube-controller-manager has never run"
	s.explains("configmap/part", "ControlPlanePending configmap/part"+never)
	s.explains("pvc/data", "FinalizerPending persistentvolumeclaim/data"+never)
	s.failsFast("namespace/empty", "ControlPlanePending namespace/empty"+never)

	// It has run, without leader election.
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: kube-system}}`)
	s.explains("pvc/data", `FinalizerPending persistentvolumeclaim/data (inferred): kube-controller-manager has not acted`)
	s.Await("the namespace to be overdue, however often it is nudged", func() bool {
		s.tick()
		s.Patch("namespace/empty", `{metadata: {annotations: {kubegone/nudge: "`+time.Now().UTC().Format(time.RFC3339)+`"}}}`)
		result, _ := s.why("namespace/empty")
		return strings.Contains(result.Error, "kube-controller-manager has not acted")
	})

	s.Apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: kube-controller-manager, namespace: kube-system},
  spec: {holderIdentity: a, leaseDurationSeconds: 15, renewTime: "2020-01-01T00:00:00.000000Z"}}`)
	s.explains("configmap/part", `
		ControlPlanePending configmap/part
		  ControllerMissing (inferred): kube-controller-manager seems to have stopped`)
}
