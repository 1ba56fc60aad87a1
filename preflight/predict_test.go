package preflight_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/preflight"
)

func only(checks ...string) preflight.Options {
	return preflight.Options{Checks: preflight.Checks{Only: checks}}
}

func TestFinalizerWhoseControllerIsMissing(t *testing.T) {
	c := admin(t)
	c.Apply(settings)
	c.AddFinalizer("configmap/settings", "archive.example.org/snapshot", "archivist")

	c.warns("Warning ControllerMissing configmap/settings: is likely to get stuck*archivist", "configmap/settings")
	c.warns("Warning ControllerMissing configmap/settings", "namespace/$NS")
}

func TestFinalizerWhoseControllerIsUnwell(t *testing.T) {
	c := admin(t)
	c.Operator(simulate.Operator{})
	c.adopted()
	const deployment = "$NS-system/deployment/widget-operator"
	c.awaitReady(deployment)

	c.Patch(deployment, `{spec: {replicas: 0}}`)
	c.Await("the operator to stop", func() bool { return c.readyReplicas(deployment) == 0 })
	c.warns("Warning ControllerNotReady widget/main: deployment/widget-operator", "widgets.$GROUP/main")
}

func TestFinalizerWhoseControllerLostItsAccount(t *testing.T) {
	c := admin(t)
	c.Operator(simulate.Operator{})
	c.adopted()
	c.awaitReady("$NS-system/deployment/widget-operator")
	c.Delete("$NS-system/serviceaccount/widget-operator")

	c.warns("Warning ControllerForbidden widget/main: its account widget-operator no longer exists", "widgets.$GROUP/main")
}

func TestControllerThatOthersStillNeed(t *testing.T) {
	c := admin(t)
	c.Operator(simulate.Operator{})
	c.adopted()
	c.awaitReady("$NS-system/deployment/widget-operator")

	c.warns("Warning ControllerInUse deployment/widget-operator: widget/main", "namespace/$NS-system")
	c.passes("namespace/$NS-system", "widgets.$GROUP/main")
}

func TestControllerWhoseCleanupIsUnderWay(t *testing.T) {
	c := admin(t).with(only("controllers"))
	c.Operator(simulate.Operator{Cleanup: func(context.Context, *rest.Config, *unstructured.Unstructured) error {
		return errors.New("the provider is down")
	}})
	c.adopted()
	c.awaitReady("$NS-system/deployment/widget-operator")
	c.Delete("widget/main")

	c.refuses("Blocking ControllerInUse deployment/widget-operator: widget/main", "namespace/$NS-system")
	c.passes("namespace/$NS-system", "widgets.$GROUP/main")
}

func TestControllerWithOnlyAWildcardThatOthersStillNeed(t *testing.T) {
	c := admin(t).with(only("controllers"))
	c.Apply(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: root}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: root}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: root, namespace: $NS}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: lantern}
spec:
  replicas: 0
  selector: {matchLabels: {app: lantern}}
  template:
    metadata: {labels: {app: lantern}}
    spec: {serviceAccountName: root, containers: [{name: main, image: app}]}`)
	c.ApplyAs("lantern-server", `{apiVersion: v1, kind: Service, metadata: {name: front, finalizers: [$GROUP/cleanup]}, spec: {ports: [{port: 80}]}}`)

	c.warns("Warning ControllerInUse deployment/lantern: service/front", "deployment/lantern")
}

func TestAPIsThatHoldUpANamespace(t *testing.T) {
	c := adminOf(t, kubetest.Dedicated(t)).with(only("apis"))
	apiService := "apiservice/" + c.DeadAPIService()
	c.Await("discovery to notice", func() bool {
		_, _, err := c.Clientset.Discovery().ServerGroupsAndResources()
		return err != nil
	})
	c.refuses("Blocking APIUnavailable namespace/$NS: has no ready endpoints\nWarning APIUnavailable "+apiService, "namespace/$NS")
	c.opts.Checks.Skip = []string{"keep"}
	c.warns("Warning APIUnavailable "+apiService, "namespace/$NS")
	c.passes("namespace/$NS", apiService)
	c.Delete(apiService)

	c.CRD("Widget", kubetest.Namespaced)
	c.Apply(widget)
	const anything = `schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`
	c.Patch("crd/widgets.$GROUP", `{spec: {
  versions: [{name: v1, served: true, storage: false, `+anything+`}, {name: v2, served: true, storage: true, `+anything+`}],
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: $NS, name: converter}}}}}}`)
	c.Await("a warning about the conversion webhook", func() bool {
		result, _ := preflight.Run(t.Context(), expect.Client(t, c.Config()), c.targets("namespace/$NS"), c.opts)
		return len(result.Findings) == 1 && result.Findings[0].Reason == kubegone.ReasonConversionFailing
	})

	c.Patch("crd/widgets.$GROUP", `{spec: {versions: [{name: v1, served: false, storage: false, `+anything+`}, {name: v2, served: false, storage: true, `+anything+`}]}}`)
	c.Await("a warning that instances cannot be seen", func() bool {
		result, _ := preflight.Run(t.Context(), expect.Client(t, c.Config()), c.targets("namespace/$NS"), preflight.Options{})
		return strings.Contains(expect.Text(result), "serves no version")
	})
}

// boundClaim creates the claim "data" on the volume $NS.
func (c caller) boundClaim(reclaimPolicy string) {
	c.t.Helper()
	c.Apply(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: ` + reclaimPolicy + `
  storageClassName: $NS
  csi: {driver: disks.example.com, volumeHandle: $NS}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {volumeName: $NS, storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)
	c.Await("the claim to be bound", func() bool { return c.Get("pvc/data").GetAnnotations()["pv.kubernetes.io/bind-completed"] != "" })
}

// pod creates the pod "main", with more fields in its spec.
func (c caller) pod(spec string) {
	c.t.Helper()
	c.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: main}, spec: {containers: [{name: main, image: "registry.example.com/web:1.0"}], ` + spec + `}}`)
}

func TestClaimInUse(t *testing.T) {
	c := admin(t)
	c.boundClaim("Retain")
	c.pod(`volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]`)
	c.AwaitRunning("", 1)

	c.warns("Warning VolumeInUse persistentvolumeclaim/data: pod/main", "pvc/data")
	c.warns("Warning VolumeBound persistentvolume/$NS: persistentvolumeclaim/data", "pv/$NS")
	c.passes("pv/$NS", "pvc/data", "pod/main")
}

func TestDataThatGoesWithItsClaim(t *testing.T) {
	c := admin(t)
	c.boundClaim("Delete")

	c.warns("Warning DataLoss persistentvolumeclaim/data: volume $NS", "pvc/data")
	c.warns("Warning DataLoss persistentvolumeclaim/data", "namespace/$NS")
}

func TestADiskThatNoClaimTakesAlong(t *testing.T) {
	c := admin(t)
	c.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, annotations: {pv.kubernetes.io/provisioned-by: example.com/block}},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, storageClassName: $NS, persistentVolumeReclaimPolicy: Delete, csi: {driver: disk.example.com, volumeHandle: a}}}`)

	c.warns("Warning CleanupSkipped persistentvolume/$NS: its disk stays behind", "pv/$NS")
	c.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: other, volumeName: $NS}}`)
	c.warns("Warning CleanupSkipped persistentvolume/$NS: its disk stays behind\nWarning DataLoss persistentvolumeclaim/data: if the two are bound", "pvc/data", "pv/$NS")
}

func TestPodOnADeadNode(t *testing.T) {
	c := admin(t)
	c.pod("nodeName: " + c.Node("edge", false))

	c.warns("Warning NodeUnreachable pod/main: node/$NS-edge", "pod/main")
	c.with(preflight.Options{GracePeriod: ptr.To(time.Duration(0))}).passes("pod/main")
}

func TestGracePeriodLongerThanTheDeadline(t *testing.T) {
	c := admin(t)
	c.pod("terminationGracePeriodSeconds: 120, nodeName: " + c.Node("live", true))

	c.with(preflight.Options{Timeout: time.Minute}).warns("Warning GracePeriod pod/main: may take 2m", "pod/main")
	c.with(preflight.Options{Timeout: time.Minute, GracePeriod: ptr.To(10 * time.Second)}).passes("pod/main")
	c.with(preflight.Options{Timeout: 2 * time.Minute}).passes("pod/main")

	// A grace period that is already running cannot be made longer.
	c.Delete("pod/main")
	c.with(preflight.Options{Timeout: 3 * time.Minute, GracePeriod: ptr.To(time.Hour)}).passes("pod/main")
}

func TestDeadlineShorterThanANamespaceTakes(t *testing.T) {
	c := admin(t)
	opts := only("deadline")
	opts.Timeout = 5 * time.Second

	var result *kubegone.Result
	c.Await("a busy server to list the namespace in time", func() bool {
		result, _ = preflight.Run(t.Context(), c.client, c.targets("namespace/$NS"), opts)
		return result.Status != kubegone.StatusUnverified
	})

	expect.Findings(t, result.Findings, "Warning DeadlineTooShort namespace/*")
}

func TestOwnerWouldPutItBack(t *testing.T) {
	c := admin(t)
	c.Apply(web)
	pod := "pod/" + c.AwaitRunning("app=web", 2)[0].Name

	c.warns("Warning Recreated "+pod+": its owner replicaset/web-", pod)
	c.passes(pod, "deployment/web")
}

func TestGitOpsWouldPutItBack(t *testing.T) {
	c := admin(t)
	for i, test := range []struct{ mark, manager string }{
		{`annotations: {argocd.argoproj.io/tracking-id: "shop:/ConfigMap:shop/settings"}`, "Argo CD application shop"},
		{`labels: {kustomize.toolkit.fluxcd.io/name: shop}`, "Flux Kustomization shop"},
		{`labels: {helm.toolkit.fluxcd.io/name: shop}`, "Flux HelmRelease shop"},
	} {
		c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: n%d, %s}}`, i, test.mark))
		c.warns("Warning Recreated configmap/*: "+test.manager, fmt.Sprint("configmap/n", i))
	}
}

func TestSuspendedObjectWouldSkipItsCleanup(t *testing.T) {
	c := admin(t).with(only("suspended"))
	c.CRD("Widget", kubetest.Namespaced)
	c.Apply(`{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, finalizers: [$GROUP/cleanup]}, spec: {suspend: false}}`)
	c.passes("widgets.$GROUP/main")

	c.Patch("widget/main", `{spec: {suspend: true}}`)
	c.warns("Warning CleanupSkipped widget/main: is suspended", "widgets.$GROUP/main")

	c.Patch("widget/main", `{metadata: {annotations: {crossplane.io/paused: "true"}}}`)
	c.warns("Warning FinalizerPending widget/main: is paused", "widgets.$GROUP/main")
}
