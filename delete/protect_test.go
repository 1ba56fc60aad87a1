package delete_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/preflight"
)

const keepMarker = `annotations: {kubegone/keep: "true"}`

type deletion func(context.Context, *kubegone.Client, []kubegone.Target, delete.Options) (*kubegone.Result, error)

// everyWay is each way to delete that looks at dependents differently.
var everyWay = map[string]deletion{
	"waiting":     delete.Objects,
	"not waiting": delete.Request,
	"without dependents": func(ctx context.Context, client *kubegone.Client, targets []kubegone.Target, opts delete.Options) (*kubegone.Result, error) {
		opts.Dependents = kubegone.DependentsNone
		return delete.Objects(ctx, client, targets, opts)
	},
}

func TestAKeptObjectIsNotLeftToItsOwner(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(configMap("top"), deployment("web"), `{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main}}`))
	env.Apply(configMap("middle", ownedBy(env, "configmap/top")))
	env.Apply(stream(
		configMap("listed", keepMarker, ownedBy(env, "configmap/middle")),
		configMap("of-web", keepMarker, ownedBy(env, "deployment/web")),
		configMap("of-widget", keepMarker, ownedBy(env, "widget/main"))))

	for kept, asked := range map[string][]kubegone.Target{
		"listed":    listed(t, env, configMap("top"), configMap("listed")),
		"of-web":    targets(t, env, "deployment/web"),
		"of-widget": targets(t, env, "widgets.$GROUP/main"),
	} {
		for way, deleteThem := range everyWay {
			t.Run(kept+"/"+way, func(t *testing.T) {
				result, err := deleteThem(t.Context(), expect.Client(t, env.Config()), asked, delete.Options{Timeout: ample})
				expect.Status(t, result, err, kubegone.StatusRefused)
				expect.Findings(t, result.Findings, "Blocking Protected configmap/"+kept+": would go with")
				if text := expect.Text(result); strings.Contains(text, "was kept") {
					t.Errorf("the report calls it kept:\n%s", text)
				}
			})
		}
	}
	untouched(t, env, "configmap/top", "deployment/web", "widget/main")
}

func TestAKeptObjectWithAnotherOwnerIsKept(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("going"), configMap("staying")))
	env.Apply(configMap("data", keepMarker, ownedBy(env, "configmap/going", "configmap/staying")))

	result, err := runOn(t, env, delete.Options{}, listed(t, env, configMap("going"), configMap("data")))
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/going": kubegone.OutcomeDeleted, "configmap/data": kubegone.OutcomeKept})
	untouched(t, env, "configmap/data")
}

func TestWhatChangesDuringTheQuestionIsChecked(t *testing.T) {
	env := kubetest.New(t)
	for way, deleteThem := range everyWay {
		name := strings.ReplaceAll(way, " ", "-")
		documents := []string{configMap(name), configMap(name+"-data", keepMarker)}
		env.Apply(stream(documents...))
		adopt := func(context.Context, *kubegone.Result) error {
			env.Patch("configmap/"+name+"-data", "{metadata: {"+ownedBy(env, "configmap/"+name)+"}}")
			return nil
		}
		result, err := deleteThem(t.Context(), expect.Client(t, env.Config()), listed(t, env, documents...), delete.Options{Timeout: ample, Confirm: adopt})
		expect.Status(t, result, err, kubegone.StatusRefused)
		untouched(t, env, "configmap/"+name, "configmap/"+name+"-data")
	}
}

func TestAKeptObjectThatOthersDeleteIsNotCalledKept(t *testing.T) {
	env := kubetest.New(t)
	documents := []string{configMap("going"), configMap("data", keepMarker)}
	env.Apply(stream(documents...))

	opts := delete.Options{Progress: expect.Once(kubegone.EventStage, func() { env.Delete("configmap/data") })}
	result, err := runOn(t, env, opts, listed(t, env, documents...))
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/data": kubegone.OutcomeDeleted})
	expect.Findings(t, result.Findings, "Warning Protected configmap/data: something else has deleted it")
}

func TestAContainerThatGoesAsADependentIsChecked(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Database", kubetest.Namespaced)
	env.Apply(stream(
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}`,
		`{apiVersion: $GROUP/v1, kind: Database, metadata: {name: orders}}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-data}}`,
		configMap("ledger", "namespace: $NS-data", keepMarker)))
	for _, owned := range []string{"crd/databases.$GROUP", "namespace/$NS-data"} {
		env.Patch(owned, "{metadata: {"+ownedBy(env, "clusterrole/$NS")+"}}")
	}

	for _, deleteThem := range everyWay {
		result, err := deleteThem(t.Context(), expect.Client(t, env.Config()), targets(t, env, "clusterrole/$NS"), delete.Options{Timeout: ample})
		expect.Status(t, result, err, kubegone.StatusRefused)
		expect.Findings(t, result.Findings, `
			Blocking Protected configmap/ledger: would go with clusterrole/
			Blocking InstancesRemaining customresourcedefinition/databases.*: database/orders`)
	}

	opts := delete.Options{IgnoreKeep: true, DeleteInstances: true, DryRun: delete.DryRunClient}
	result, err := run(t, env, opts, "clusterrole/$NS")
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"database/orders": kubegone.OutcomePlanned, "configmap/ledger": kubegone.OutcomePlanned})

	opts.DryRun = delete.DryRunNone
	result, err = run(t, env, opts, "clusterrole/$NS")
	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "namespace/$NS-data", "crd/databases.$GROUP")
}

func TestAMarkerThatKubernetesCopiedProtectsNothing(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(strings.Replace(deployment("web"), "name: web", "name: web, "+keepMarker, 1))
	replicaSet := "replicaset/" + env.AwaitRunning("app=web", 2)[0].OwnerReferences[0].Name
	env.Patch("deployment/web", `{metadata: {annotations: {kubegone/keep: null}}}`)
	if env.Get(replicaSet).GetAnnotations()["kubegone/keep"] == "" {
		t.Fatal("the ReplicaSet has no copy of the marker")
	}

	env.Patch(replicaSet, `{metadata: {annotations: {helm.sh/resource-policy: keep}}}`)
	result, err := run(t, env, delete.Options{}, "deployment/web")
	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Blocking Protected replicaset/*: helm.sh/resource-policy")

	env.Patch(replicaSet, `{metadata: {annotations: {helm.sh/resource-policy: null}}}`)
	result, err = run(t, env, delete.Options{}, "deployment/web")
	expect.Status(t, result, err, kubegone.StatusDone)
}

func withCheck(check preflight.Check) delete.Options {
	check.Name = "own"
	return delete.Options{Checks: preflight.Checks{Extra: []preflight.Check{check}}}
}

func TestACallersCheckRunsAgain(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("held", "finalizers: [example.com/hold]"), configMap("rest")))
	var frozen atomic.Bool
	opts := withCheck(preflight.Check{Run: func(context.Context, *preflight.Set) ([]kubegone.Finding, error) {
		if !frozen.Load() {
			return nil, nil
		}
		remedy := kubegone.Remedy{Text: "Wait for the freeze to end.", Command: "date", Risk: "None."}
		return []kubegone.Finding{{Severity: kubegone.SeverityBlocking, Reason: kubegone.ReasonProtected, Message: "is frozen", Remedy: remedy}}, nil
	}})
	opts.Progress = expect.Once(kubegone.EventRequested, func() {
		frozen.Store(true)
		env.RemoveFinalizers("configmap/held")
	})

	result, err := run(t, env, opts, "configmap held rest")
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Chain(t, expect.Row(t, result, "configmap/rest").Blockers, "Protected: is frozen")
	untouched(t, env, "configmap/rest")
}

func TestACheckThatCannotLook(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	fails := func(context.Context, *preflight.Set) ([]kubegone.Finding, error) {
		return nil, errors.New("no inventory")
	}
	panics := func(context.Context, *preflight.Set) ([]kubegone.Finding, error) { panic("no inventory") }

	for _, check := range []preflight.Check{{Run: fails, FailClosed: true}, {Run: panics}} {
		_, err := run(t, env, withCheck(check), "configmap/settings")
		expect.Findings(t, expect.Error[*kubegone.RefusedError](t, err).Findings, "Blocking CheckFailed: no inventory")
		untouched(t, env, "configmap/settings")
	}
	result, err := run(t, env, withCheck(preflight.Check{Run: fails}), "configmap/settings")
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestAPanicInProgressStopsTheCall(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("held", "finalizers: [example.com/hold]"), configMap("rest")))

	result, err := run(t, env, delete.Options{Progress: expect.Once(kubegone.EventBlocked, func() { panic("broken logger") })}, "configmap held rest")
	expect.Status(t, result, err, kubegone.StatusFailed)
	if !strings.Contains(err.Error(), "broken logger") {
		t.Errorf("the error %q does not quote the panic", err)
	}
	untouched(t, env, "configmap/rest")
}

func TestALongLivedClientNoticesAnotherScope(t *testing.T) {
	env := kubetest.New(t)
	client := expect.Client(t, env.Config())
	all := []kubegone.Target{{Type: env.Expand("widgets.$GROUP"), DefaultNamespace: env.Namespace, All: true}}
	env.CRD("Widget", kubetest.ClusterScoped)
	result, err := delete.Objects(t.Context(), client, all, delete.Options{})
	expect.Status(t, result, err, kubegone.StatusDone)

	env.Delete("crd/widgets.$GROUP")
	env.AwaitGone("crd/widgets.$GROUP")
	env.Await("discovery to drop the kind", func() bool {
		_, err := env.Clientset.Discovery().ServerResourcesForGroupVersion(env.Group + "/v1")
		return err != nil
	})
	env.CRD("Widget", kubetest.Namespaced)
	const instance = `{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, namespace: %s}}`
	env.Apply(stream(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}`, fmt.Sprintf(instance, "$NS"), fmt.Sprintf(instance, "$NS-other")))

	result, err = delete.Objects(t.Context(), client, all, delete.Options{})
	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "widget/main")
	untouched(t, env, "$NS-other/widget/main")
}

func TestACallerWhoLosesAccessIsToldSoEarly(t *testing.T) {
	env := kubetest.New(t)
	tenant := env.ClusterAccount("tenant")
	env.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: owner}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: $NS-tenant, namespace: default}]`)
	client := expect.Client(t, tenant)
	env.Await("the binding to take effect", func() bool {
		_, err := preflight.Run(t.Context(), client, targets(t, env, "namespace/$NS"), preflight.Options{})
		return err == nil
	})

	result, err := delete.Objects(t.Context(), client, targets(t, env, "namespace/$NS"), delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusUnverified)
	expect.Chain(t, expect.Row(t, result, "namespace/*").Blockers, "AccessLost namespace/*")
	if errors.Is(err, context.DeadlineExceeded) {
		t.Error("the call waited for its deadline")
	}
}

func TestContentsOfAForcedNamespaceAreNotCalledGone(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("stuck", "finalizers: [example.com/hold]"))
	caller := env.ClusterAccount("caller", kubetest.Allow("get,list,watch,delete", "namespaces"))
	env.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: $NS-caller, namespace: default}]`)
	client := expect.Client(t, caller)
	env.Await("the binding to take effect", func() bool {
		_, err := preflight.Run(t.Context(), client, targets(t, env, "configmap/stuck"), preflight.Options{})
		return err == nil
	})

	force := expect.Once(kubegone.EventRequested, func() {
		env.Await("the binding to go", func() bool { return !env.Exists("rolebinding/reader") })
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			namespace, err := env.Clientset.CoreV1().Namespaces().Get(t.Context(), env.Namespace, metav1.GetOptions{})
			if err == nil {
				namespace.Spec.Finalizers = nil
				_, err = env.Clientset.CoreV1().Namespaces().Finalize(t.Context(), namespace, metav1.UpdateOptions{})
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	})
	opts := delete.Options{Timeout: ample, Order: delete.OrderNone, Progress: force}
	result, err := delete.Objects(t.Context(), client, targets(t, env, "namespace/$NS"), opts)
	expect.Status(t, result, err, kubegone.StatusUnverified)
	expect.Outcomes(t, result, outcomes{"namespace/*": kubegone.OutcomeDeleted, "configmap/stuck": kubegone.OutcomeUnverified})
}

func TestKeptDependentIsSavedWhileAnyOfItsOwnersLives(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("dying", "finalizers: [example.com/hold]"), configMap("living")))
	env.Apply(configMap("ledger", ownedBy(env, "configmap/dying", "configmap/living"), `annotations: {kubegone/keep: "true"}`))
	env.Delete("configmap/dying")

	result, err := run(t, env, delete.Options{Dependents: kubegone.DependentsAll}, "configmap dying living")

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "configmap/living")
}

func TestNothingIsDeletedInAnyOrderWhenTheSearchFails(t *testing.T) {
	env := kubetest.New(t)
	proxy, err := faultproxy.Start(env.Config())
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	proxy.Inject(faultproxy.StatusRetryAfter(http.StatusTooManyRequests, time.Hour), faultproxy.Resource("secrets"))

	result, err := delete.Objects(t.Context(), expect.Client(t, proxy.Config()), targets(t, env, "namespace/$NS"), delete.Options{Timeout: 2 * brief, Order: delete.OrderNone})

	expect.Status(t, result, err, kubegone.StatusUnverified)
	untouched(t, env, "namespace/$NS")
}

func TestKindThatAppearsDuringTheQuestionIsChecked(t *testing.T) {
	env := kubetest.New(t)
	confirm := func(context.Context, *kubegone.Result) error {
		env.CRD("Ledger", kubetest.Namespaced)
		env.Apply(`{apiVersion: $GROUP/v1, kind: Ledger, metadata: {name: main, annotations: {kubegone/keep: "true"}}}`)
		return nil
	}

	result, err := run(t, env, delete.Options{Confirm: confirm}, "namespace/$NS")

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "namespace/$NS")
}

func TestAKeptVolumeIsNotReclaimedWithItsClaim(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, annotations: {kubegone/keep: "true"}}, spec: {capacity: {storage: 1Gi},
  accessModes: [ReadWriteOnce], persistentVolumeReclaimPolicy: Delete, csi: {driver: block.example.com, volumeHandle: $NS}, claimRef: {namespace: $NS, name: data}}}`)
	env.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)

	result, err := run(t, env, delete.Options{}, "pvc/data")
	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "pvc/data")

	fix := expect.Row(t, result, "persistentvolumeclaim/data").Blockers[0].Remedy.Command

	proxy, err := faultproxy.Start(env.Config())
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	proxy.Inject(faultproxy.Status(http.StatusInternalServerError), faultproxy.Resource("persistentvolumes"))
	result, err = delete.Objects(t.Context(), expect.Client(t, proxy.Config()), targets(t, env, "pvc/data"), delete.Options{Timeout: brief / 2})
	expect.Status(t, result, err, kubegone.StatusUnverified)
	untouched(t, env, "pvc/data")

	env.Patch("pvc/data", `{metadata: {annotations: {helm.sh/hook: pre-delete}}}`)
	env.Helm("install", "cart", env.Chart(configMap("settings"), "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, "+hook("pre-delete", 0, "before-hook-creation,hook-succeeded")+
		"}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }"))
	result, err = runOn(t, env, delete.Options{}, cart(env))
	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "pvc/data")

	env.Paste(fix)
	result, err = run(t, env, delete.Options{}, "pvc/data")
	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "pv/$NS")
}
