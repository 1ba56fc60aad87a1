package explain_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/explain"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

// install creates the kind, account, permissions and Deployment of an operator that
// never acts. It lives in the test's namespace.
func (s scene) install(kind, name string) {
	s.t.Helper()
	s.Apply(simulate.Operator{Name: name, Namespace: s.Namespace, Group: s.Group, Kind: kind}.Manifest())
	s.AwaitRunning("app="+name, 1)
}

// deploy creates a Deployment that runs as the default account.
func (s scene) deploy(name string, replicas int, image string) {
	s.t.Helper()
	s.Apply(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: main, image: %[3]s}]}`, name, replicas, image))
}

// lease creates or updates a Lease that lasts an hour.
func (s scene) lease(name, holder string, age time.Duration) {
	s.t.Helper()
	s.Apply(fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s}, spec: {holderIdentity: %q, leaseDurationSeconds: 3600, renewTime: %q}}`,
		name, holder, time.Now().Add(-age).UTC().Format(metav1.RFC3339Micro)))
}

func TestControllerMissing(t *testing.T) {
	s := newScene(t)
	s.held("settings", "vanished-operator")
	s.Delete("configmap/settings")

	result := s.explains("configmap/settings", `
		FinalizerPending configmap/settings: finalizer $GROUP/cleanup, added by vanished-operator, pending for
		  ControllerMissing (inferred): no workload looks like vanished-operator`)
	s.outlook(result, kubegone.OutlookNeedsAction)
	want := s.Expand("kubegone release configmap/settings -n $NS --finalizer=$GROUP/cleanup")
	if got := result.RootCauses()[0].Remedy.LastResort; got == nil || got.Command != want {
		t.Errorf("the last resort is %+v, want %s", got, want)
	}
	s.lastResort(result)
	s.AwaitGone("configmap/settings")
}

func TestControllerThatDoesNotRun(t *testing.T) {
	s := newScene(t)
	s.install("Anvil", "anvil-operator")
	anvil := s.instance("Anvil", "main", "anvil-operator")
	s.Delete(anvil)
	replacePods := func(template string) {
		s.Patch("deployment/anvil-operator", `{spec: {replicas: 1, template: `+template+`}}`)
	}

	s.Patch("deployment/anvil-operator", `{spec: {replicas: 0, strategy: {type: Recreate, rollingUpdate: null}}}`)
	s.suggests(s.explains(anvil, `
		FinalizerPending anvil/main
		  ControllerNotReady deployment/anvil-operator: is the controller, and is scaled to zero`),
		"kubectl scale deployment/anvil-operator -n $NS --replicas=1")

	replacePods(`{metadata: {annotations: {simulate.kubegone/exit-code: "3"}}}`)
	s.explains(anvil, `
		FinalizerPending anvil/main
		  ControllerNotReady deployment/anvil-operator: has no ready pod
		    ContainerFailing pod/anvil-operator-*: keeps crashing*exited with code 3`)

	replacePods(`{spec: {containers: [{name: manager, image: registry.example.com/missing/anvil}]}}`)
	s.explains(anvil, `
		FinalizerPending anvil/main
		  ControllerNotReady deployment/anvil-operator: has no ready pod
		    ImagePullFailing pod/anvil-operator-*: cannot pull registry.example.com/missing/anvil*not found`)
}

func TestControllerWithoutRights(t *testing.T) {
	s := newScene(t)
	s.install("Bellows", "bellows-operator")
	bellows := s.instance("Bellows", "main", "bellows-operator")
	s.Delete(bellows)

	s.Delete("serviceaccount/bellows-operator")
	s.explains(bellows, `
		FinalizerPending bellows/main
		  ControllerForbidden deployment/bellows-operator: its account bellows-operator no longer exists`)

	s.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: bellows-operator}}`)
	s.Delete("clusterrolebinding/$NS-bellows-operator")
	s.explains(bellows, `
		FinalizerPending bellows/main
		  ControllerForbidden deployment/bellows-operator (inferred): may not update bellowses.$GROUP`)

	// Starting it would not be enough.
	s.Patch("deployment/bellows-operator", `{spec: {replicas: 0}}`)
	s.explains(bellows, `
		FinalizerPending bellows/main
		  ControllerForbidden deployment/bellows-operator (inferred): may not update
		  ControllerNotReady deployment/bellows-operator (inferred): is scaled to zero`)
}

func TestControllerThatFails(t *testing.T) {
	s := newScene(t)
	s.Operator(simulate.Operator{Kind: "Chisel", Cleanup: func(context.Context, *rest.Config, *unstructured.Unstructured) error {
		return errors.New("record db-7731 not found")
	}})
	chisel := s.instance("Chisel", "main", "chisel-operator")
	s.Delete(chisel)

	// Whether it is marked as a guess depends on the second that it was written in.
	s.Await("the operator's report", func() bool { return s.Get(chisel).Object["status"] != nil })
	s.tick()
	s.Event(chisel, "Warning", simulate.CleanupFailed, "record db-7731 not found")
	result := s.explains(chisel, `
		FinalizerPending chisel/main: added by chisel-operator
		  CleanupFailing chisel/main: record db-7731 not found`)
	s.outlook(result, kubegone.OutlookNeedsAction)
	s.suggests(result, "kubectl logs deployment/chisel-operator -n $NS-system --tail=100")
}

func TestControllerFoundByRightsAlone(t *testing.T) {
	s := newScene(t)
	s.install("Dowel", "joinery")
	s.deploy("bystander", 0, "app")
	dowel := s.instance("Dowel", "main", "manager")
	s.Delete(dowel)
	s.Patch("deployment/joinery", `{spec: {replicas: 0}}`)

	s.explains(dowel, `
		FinalizerPending dowel/main: added by manager
		  ControllerNotReady deployment/joinery (inferred): looks like the controller, and is scaled to zero`)
}

// letDefaultAccountUpdate gives the pods of deploy what a controller of ConfigMaps needs.
func (s scene) letDefaultAccountUpdate() {
	s.t.Helper()
	s.Account("default", kubetest.Allow("get,list,watch,update", "configmaps"))
}

func TestKindsOwnOperatorIsNotTakenForAGuestsController(t *testing.T) {
	s := newScene(t)
	s.install("Crate", "crate-operator")
	s.Apply(`{apiVersion: $GROUP/v1, kind: Crate, metadata: {name: main}, spec: {size: small}}`)
	s.AddFinalizer("crate/main", "coldstore.example.org/archive", "archivist")
	s.Delete("crate/main")

	s.explains("crates.$GROUP/main", `
		FinalizerPending crate/main: added by archivist
		  ControllerMissing (inferred): archivist`)
}

func TestControllerFoundByDomain(t *testing.T) {
	s := newScene(t)
	s.letDefaultAccountUpdate()
	s.deploy("easel-controller-manager", 0, "app")
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`)
	s.AddFinalizer("configmap/settings", "easel.example.com/protect", "manager")
	s.Delete("configmap/settings")

	s.explains("configmap/settings", `
		FinalizerPending configmap/settings
		  ControllerNotReady deployment/easel-controller-manager (inferred): is scaled to zero`)
}

func TestControllerFoundByCatalog(t *testing.T) {
	s := newScene(t)
	s.letDefaultAccountUpdate()
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`)
	s.AddFinalizer("configmap/settings", "ingress.k8s.aws/resources", "controller")
	s.Delete("configmap/settings")

	result := s.explains("configmap/settings", `
		FinalizerPending configmap/settings: the AWS Load Balancer Controller removes it, and waits for the load balancer
		  ControllerMissing (inferred)`)
	if risk := result.RootCauses()[0].Remedy.LastResort.Risk; !strings.Contains(risk, "security groups are left in AWS") {
		t.Errorf("forcing it risks %q, want what the catalog says", risk)
	}

	s.deploy("aws-load-balancer-controller", 0, "app")
	s.explains("configmap/settings", `
		FinalizerPending configmap/settings
		  ControllerNotReady deployment/aws-load-balancer-controller: is scaled to zero`)
}

func TestControllerKnownByItsLease(t *testing.T) {
	s := newScene(t)
	s.held("settings", "ferrule-operator")
	s.Delete("configmap/settings")

	s.lease("1a2b.$GROUP", "laptop_1", 0)
	const alive = `FinalizerPending configmap/settings: seems to be running, since lease/1a2b.$GROUP`
	s.blameless(s.explains("configmap/settings", alive))

	s.lease("1a2b.$GROUP", "laptop_1", 3*time.Hour)
	s.explains("configmap/settings", `
		FinalizerPending configmap/settings
		  ControllerMissing (inferred): lease/1a2b.$GROUP in namespace $NS was last renewed 3h`)

	// A Deployment was left behind when the controller moved out of the cluster.
	s.lease("1a2b.$GROUP", "laptop_1", 0)
	s.deploy("ferrule-operator", 0, "app")
	s.blameless(s.explains("configmap/settings", alive))
}

func TestControllerThatStoppedRenewingItsLease(t *testing.T) {
	s := newScene(t)
	s.letDefaultAccountUpdate()
	s.deploy("gimlet-operator", 1, "app")
	s.lease("leader", s.AwaitRunning("app=gimlet-operator", 1)[0].Name+"_1", 3*time.Hour)
	s.held("settings", "gimlet-operator")
	s.Delete("configmap/settings")

	s.explains("configmap/settings", `
		FinalizerPending configmap/settings
		  ControllerNotReady deployment/gimlet-operator (inferred): has not renewed lease/leader for 3h`)
}

func TestSiblingsLeaseDoesNotVouchForAStoppedController(t *testing.T) {
	s := newScene(t)
	s.letDefaultAccountUpdate()
	s.deploy("quern-controller", 0, "app")
	s.deploy("pestle-controller", 1, "app")
	s.lease("pestle.$GROUP", s.AwaitRunning("app=pestle-controller", 1)[0].Name+"_1", 0)
	s.held("settings", "acme-quern-controller")
	s.Delete("configmap/settings")

	result := s.explains("configmap/settings", `
		FinalizerPending configmap/settings
		  ControllerNotReady deployment/quern-controller: is scaled to zero (evidence: the field manager, RBAC`)
	if got := blockersOf(result)[0].Controller; got.Kind != "Deployment" || got.Name != "quern-controller" || got.Namespace != s.Namespace {
		t.Errorf("the finalizer's controller is %+v", got)
	}
}

func TestTieIsDisclosedAndItsStoppedMemberReported(t *testing.T) {
	s := newScene(t)
	s.letDefaultAccountUpdate()
	s.deploy("east-trivet-operator", 1, "app")
	s.deploy("west-trivet-operator", 1, "app")
	s.held("settings", "trivet-operator")
	s.Delete("configmap/settings")

	result := s.explains("configmap/settings", `FinalizerPending configmap/settings (inferred): is one of deployment/east-trivet-operator*deployment/west-trivet-operator`)
	if got := blockersOf(result)[0].Controller; got != (kubegone.Ref{}) {
		t.Errorf("%s is picked from a tie", got)
	}

	s.Patch("deployment/west-trivet-operator", `{spec: {replicas: 0}}`)
	s.explains("configmap/settings", `
		FinalizerPending configmap/settings
		  ControllerNotReady deployment/west-trivet-operator (inferred): may be the controller, and is scaled to zero`)
}

func TestCallersCatalogLeadsToTheSidecarOfTheRightDriver(t *testing.T) {
	s := newScene(t)
	s.install("Mould", "mould-operator")
	s.Account("default", kubetest.Allow("get,list,watch,update", s.Expand("moulds.$GROUP")))
	s.deploy("clay-driver", 0, "trivet-sidecar")
	s.deploy("sand-driver", 0, "trivet-sidecar")
	s.ApplyAs("mould-operator", `{apiVersion: $GROUP/v1, kind: Mould, metadata: {name: main, finalizers: [$GROUP/cleanup]}, spec: {driver: sand.example.com}}`)
	s.ApplyAs("mould-operator", `{apiVersion: $GROUP/v1, kind: Mould, metadata: {name: front, finalizers: [$GROUP/bound]}, spec: {content: main}}`)
	s.Delete("mould/main")
	s.Delete("mould/front")

	var err error
	s.client, err = s.client.WithCatalog([]byte(s.Expand(`
finalizers:
- {name: $GROUP/cleanup, container: trivet-sidecar, driverPaths: [spec.driver], addedByOthers: true}
references:
- {group: $GROUP, kind: Mould, path: spec.content, to: {group: $GROUP, kind: Mould}, awaitedBy: $GROUP/bound}`)))
	s.must(nil, err)
	s.explains("moulds.$GROUP/front", `
		FinalizerPending mould/front
		  FinalizerPending mould/main
		    ControllerNotReady deployment/sand-driver (inferred): is scaled to zero`)

	s.Delete("deployment/sand-driver")
	s.explains("moulds.$GROUP/main", `
		FinalizerPending mould/main
		  ControllerMissing (inferred): trivet-sidecar of the driver sand.example.com`)
}

func TestManyObjectsBehindOneDeadOperator(t *testing.T) {
	const count, onlyItems = 200, "metadata.name!=kube-root-ca.crt"
	s := newScene(t)
	s.letDefaultAccountUpdate()
	s.deploy("hasp-operator", 0, "app")
	for i := range count {
		s.held(fmt.Sprintf("item-%03d", i), "hasp-operator")
	}
	s.must(nil, s.Clientset.CoreV1().ConfigMaps(s.Namespace).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: onlyItems}))
	config, requests := s.Audited()

	items := []kubegone.Target{{Type: "configmaps", Namespace: s.Namespace, FieldSelector: onlyItems}}
	result, err := explain.Why(t.Context(), expect.Client(t, config), items, explain.Options{})
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	causes := result.RootCauses()
	if len(causes) != 1 || causes[0].Object.Name != "hasp-operator" || len(causes[0].Affected) != count {
		t.Errorf("got %d causes, want hasp-operator alone, holding all %d objects: %s", len(causes), count, result.Error)
	}
	if made := len(requests()); made >= count { // a slow server is asked again, so only one for each object is a fault
		t.Errorf("explaining %d objects that are stuck alike took %d requests", count, made)
	}

	s.Delete("namespace/$NS")
	s.AwaitGone("configmap/kube-root-ca.crt")
	s.AwaitGone("deployment/hasp-operator")
	result = s.explains("namespace/$NS", `
		ContentRemaining namespace/$NS: still holds 200 configmaps
		  FinalizerPending configmap/item-000
		    ControllerMissing (inferred)
		  FinalizerPending configmap/item-001
		    ControllerMissing (inferred)
		  FinalizerPending configmap/item-002
		    ControllerMissing (inferred)`)
	if omitted := blockersOf(result)[0].Omitted; omitted != count-3 || len(result.RootCauses()) != 1 {
		t.Errorf("got %d causes with %d objects omitted, want 1 with %d", len(result.RootCauses()), omitted, count-3)
	}
	s.lastResort(result) // for all of them, though the chain names three
	s.AwaitGone("namespace/$NS")
}

func TestAnAgentAddsTheFinalizerAndAStoppedControllerRemovesIt(t *testing.T) {
	s := newScene(t)
	s.letDefaultAccountUpdate()
	s.deploy("spokeshave-node", 1, "app")
	s.deploy("spokeshave-controller", 0, "app")
	s.ApplyAs("spokeshave-node", `{apiVersion: v1, kind: ConfigMap, metadata: {name: disks, finalizers: [spokeshave.io/node]}}`)
	s.Delete("configmap/disks")

	result := s.explains("configmap/disks", `
		FinalizerPending configmap/disks
		  ControllerNotReady deployment/spokeshave-controller (inferred): may be what removes the finalizer`)
	if result.RootCauses()[0].Remedy.LastResort != nil {
		t.Error("it offers a release, though starting the controller may be enough")
	}
}
