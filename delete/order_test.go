package delete_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

// cleanup adapts a function that needs nothing but the instance's name.
func cleanup(run func(name string) error) func(context.Context, *rest.Config, *unstructured.Unstructured) error {
	return func(_ context.Context, _ *rest.Config, instance *unstructured.Unstructured) error {
		return run(instance.GetName())
	}
}

// stagesOf returns the objects of each stage, sorted.
func stagesOf(result *kubegone.Result) [][]string {
	stages := make([][]string, len(result.Stages))
	for _, row := range result.Objects {
		if row.Stage > 0 {
			stages[row.Stage-1] = append(stages[row.Stage-1], row.Object.String())
			slices.Sort(stages[row.Stage-1])
		}
	}
	return stages
}

func TestOperatorInsideTheNamespaceOutlivesItsInstances(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{Namespace: env.Namespace})
	env.Apply(widget("main"))

	result, err := run(t, env, delete.Options{}, "namespace/$NS")

	expect.Status(t, result, err, kubegone.StatusDone)
	if got, want := fmt.Sprint(stagesOf(result)), env.Expand("[[widget/main] [namespace/$NS]]"); got != want {
		t.Errorf("got stages %s, want %s", got, want)
	}
}

func TestDeadOperatorHoldsBackAllThatItWillNeed(t *testing.T) {
	env := kubetest.New(t)
	operator := env.Operator(simulate.Operator{})
	env.Apply(widget("main"))
	env.Patch("$NS-system/deployment/widget-operator", `{spec: {replicas: 0}}`)
	env.Await("the operator to stop", func() bool { return len(env.PodsIn(operator.Namespace, "")) == 0 })
	install := listed(t, env, operator.Manifest(), widget("main"))
	given := slices.Clone(install)

	result, err := runOn(t, env, delete.Options{Timeout: 2 * brief}, install)

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Chain(t, expect.Row(t, result, "clusterrolebinding/*").Blockers, `
		StillNeeded clusterrolebinding/*
  FinalizerPending widget/main
    ControllerNotReady deployment/widget-operator (inferred): scaled to zero`)
	untouched(t, env, "crd/widgets.$GROUP", "namespace/$NS-system", "$NS-system/deployment/widget-operator", "$NS-system/sa/widget-operator")
	if text := expect.Text(result); !strings.Contains(text, "NOT been deleted") || !slices.Equal(install, given) {
		t.Errorf("the caller's slice changed, or the report does not say what was held back:\n%s", text)
	}

	env.Patch("$NS-system/deployment/widget-operator", `{spec: {replicas: 1}}`)
	slices.Reverse(install)
	result, err = runOn(t, env, delete.Options{}, install)
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestWorkloadThatAFinalizerMayNeedStaysAndTheRemedyDeletesIt(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(deployment("cart"))
	env.Operator(simulate.Operator{Cleanup: func(ctx context.Context, _ *rest.Config, _ *unstructured.Unstructured) error {
		<-ctx.Done() // it waits in silence
		return ctx.Err()
	}})
	env.Apply(widget("pool"))

	result, err := run(t, env, delete.Options{Timeout: brief}, "namespace/$NS")

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	untouched(t, env, "deployment/cart", "namespace/$NS")
	i := slices.IndexFunc(result.Findings, func(f kubegone.Finding) bool { return f.Reason == kubegone.ReasonStillNeeded })
	if i < 0 {
		t.Fatalf("no remedy deletes the workload:\n%s", expect.Text(result))
	}
	env.Paste(result.Findings[i].Remedy.Command)
	gone(t, env, "deployment/cart")
}

func TestOwnedObjectGoesThroughItsRootOnce(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.Apply(deployment("web"))
	env.Apply(stream(widget("first", ownedBy(env, "deployment/web")), widget("second", ownedBy(env, "deployment/web"))))
	config, requests := env.Audited()

	result, err := delete.Objects(t.Context(), expect.Client(t, config), targets(t, env, "namespace/$NS"), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	// The widgets get a DELETE only if the garbage collector is slow to learn their kind.
	order := deleteOrder(requests())
	if order[0] != "deployments/web" || order[len(order)-1] != "namespaces/"+env.Namespace || len(slices.Compact(slices.Sorted(slices.Values(order)))) != len(order) {
		t.Errorf("deleted %v", order)
	}
}

// bundle makes one object the owner of an operator and of its instance.
func bundle(env *kubetest.Env, metadata ...string) {
	env.CRD("Bundle", kubetest.Namespaced)
	env.Operator(simulate.Operator{Namespace: env.Namespace})
	env.AwaitGarbageCollector("bundle")
	env.AwaitGarbageCollector("widget")
	env.Apply(fmt.Sprintf("{apiVersion: $GROUP/v1, kind: Bundle, metadata: {%s}}", strings.Join(append(metadata, "name: shop"), ", ")))
	env.Apply(widget("main", ownedBy(env, "bundle/shop")))
	env.Patch("deployment/widget-operator", "{metadata: {"+ownedBy(env, "bundle/shop")+"}}")
}

func TestDependentGoesAheadOfAnOwnerThatOwnsItsOperatorToo(t *testing.T) {
	env := kubetest.New(t)
	bundle(env)
	config, requests := env.Audited()

	result, err := delete.Objects(t.Context(), expect.Client(t, config), targets(t, env, "bundles.$GROUP/shop"), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	if order := deleteOrder(requests()); !slices.Equal(order, []string{"widgets/main", "bundles/shop"}) {
		t.Errorf("deleted %v", order)
	}
	gone(t, env, "widget/main", "deployment/widget-operator")
}

func TestDependentIsLeftToAnOwnerThatHasAFinalizer(t *testing.T) {
	env := kubetest.New(t)
	bundle(env, "finalizers: [example.com/uninstall]")

	result, err := run(t, env, delete.Options{DryRun: delete.DryRunServer}, "bundles.$GROUP/shop")

	expect.Status(t, result, err, kubegone.StatusDone)
	if got := fmt.Sprint(stagesOf(result)); got != "[[bundle/shop]]" {
		t.Errorf("got stages %s", got)
	}
}

func TestDependentThatTheCallerMayNotDeleteGoesWithItsOwner(t *testing.T) {
	env := kubetest.New(t)
	bundle(env)
	config := env.ClusterAccount("janitor", kubetest.Allow("get,list,watch", "*.*"), kubetest.Allow("delete", "bundles.$GROUP"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	progress := func(_ context.Context, event kubegone.Event) {
		if event.Type == kubegone.EventGone && event.Object.Kind == "Bundle" {
			cancel() // whether the operator gets to the widget in time is a race
		}
	}

	result, _ := delete.Objects(ctx, expect.Client(t, config), targets(t, env, "bundles.$GROUP/shop"), delete.Options{Timeout: ample, Progress: progress})

	expect.Outcomes(t, result, outcomes{"bundle/shop": kubegone.OutcomeDeleted})
}

func TestObjectThatComesBackHoldsTheRestBack(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	managed := widget("main", "labels: {kustomize.toolkit.fluxcd.io/name: shop}")
	env.Apply(managed)

	result, err := run(t, env, delete.Options{Progress: expect.Once(kubegone.EventGone, func() { env.Apply(managed) })}, "namespace/$NS")

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Chain(t, result.Objects[0].Blockers, `
		ContentRemaining namespace/*
  Recreated widget/main: the Flux Kustomization shop`)
	untouched(t, env, "namespace/$NS", "widget/main")
}

func TestObjectThatItsOwnerPutsBackGoesWithItsNamespace(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	owner := env.Apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-tenant}}")[0]
	owned := widget("main", fmt.Sprintf("ownerReferences: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: $NS-tenant, uid: %s, controller: true}]", owner.GetUID()))
	env.Apply(owned)

	result, err := run(t, env, delete.Options{Progress: expect.Once(kubegone.EventGone, func() { env.Apply(owned) })}, "namespace/$NS")

	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestContentThatAdmissionDeniesIsTheCauseOfTheRefusal(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("ledger", held))
	env.DenyByPolicy("configmap", "DELETE", "there is a change freeze")

	result, err := run(t, env, delete.Options{}, "namespace/$NS")

	expect.Status(t, result, err, kubegone.StatusRefused)
	if text := expect.Text(result); strings.Contains(text, "strict") || !strings.Contains(text, "change freeze") {
		t.Errorf("the report is:\n%s", text)
	}
}

func TestInstanceThatAppearsMeanwhile(t *testing.T) {
	t.Parallel()
	for _, wanted := range []bool{true, false} {
		t.Run(fmt.Sprint("DeleteInstances=", wanted), func(t *testing.T) {
			env := kubetest.New(t)
			var cleaned sync.Map
			appear := sync.OnceFunc(func() { env.Apply(widget("late")) })
			operator := env.Operator(simulate.Operator{Cleanup: cleanup(func(name string) error {
				appear()
				cleaned.Store(name, true)
				return nil
			})})
			env.Apply(widget("main"))

			result, err := runOn(t, env, delete.Options{DeleteInstances: wanted}, listed(t, env, operator.Manifest(), widget("main")))

			if _, lateCleaned := cleaned.Load("late"); lateCleaned != wanted {
				t.Errorf("the late instance was cleaned up: %t", lateCleaned)
			}
			if wanted {
				expect.Status(t, result, err, kubegone.StatusDone)
				return
			}
			expect.Status(t, result, err, kubegone.StatusStillPresent)
			expect.Chain(t, expect.Row(t, result, "customresourcedefinition/*").Blockers, `InstancesRemaining customresourcedefinition/*: widget/late`)
			untouched(t, env, "widget/late", "crd/widgets.$GROUP", "$NS-system/deployment/widget-operator")
		})
	}
}

func TestChildThatTheOperatorAddsIsWaitedFor(t *testing.T) {
	env := kubetest.New(t)
	addChild := sync.OnceFunc(func() { env.Apply(configMap("late", ownedBy(env, "widget/main"), "finalizers: [example.com/hold]")) })
	env.Operator(simulate.Operator{Cleanup: cleanup(func(string) error { addChild(); return nil })})
	env.Apply(widget("main"))
	var released atomic.Bool
	progress := func(_ context.Context, event kubegone.Event) {
		isFound := event.Type == kubegone.EventBlocked && strings.Contains(expect.Text(event.Result), "configmap/late")
		if isFound && env.Terminating("configmap/late") && !released.Swap(true) {
			env.RemoveFinalizers("configmap/late")
		}
	}

	result, err := run(t, env, delete.Options{Progress: progress}, "widgets.$GROUP/main")

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/late": kubegone.OutcomeDeleted})
}

func TestSecondRunKeepsTheOperatorForAChildThatTheFirstLeft(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{Rules: []rbacv1.PolicyRule{kubetest.Allow("update", "configmaps")}})
	env.Apply(widget("main"))
	env.Apply(configMap("child", ownedBy(env, "widget/main"), "finalizers: [$GROUP/cleanup]"))
	env.Delete("widget/main")
	env.AwaitGone("widget/main")
	set := listed(t, env, widget("main"), `{apiVersion: apps/v1, kind: Deployment, metadata: {name: widget-operator, namespace: $NS-system}}`)

	result, err := runOn(t, env, delete.Options{Timeout: 2 * brief}, set)

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	untouched(t, env, "$NS-system/deployment/widget-operator")
}

func TestNothingInsideIsTouchedUnlessTheContainerMayGo(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.Apply(widget("main"))
	config := env.ClusterAccount("tenant", kubetest.Allow("get,list,watch", "*.*"), kubetest.Allow("delete", "widgets.$GROUP"))

	result, err := delete.Objects(t.Context(), expect.Client(t, config), targets(t, env, "namespace/$NS"), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusRefused)
	if writes := env.RequestsBy(config).Writes(); len(writes) > 0 {
		t.Errorf("deleted %v", deleteOrder(writes))
	}
}

func TestContentThatTheCallerMayNotDeleteGoesWithItsNamespace(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.Apply(widget("main"))
	config := env.ClusterAccount("janitor", kubetest.Allow("get,list,watch", "*.*"), kubetest.Allow("delete", "namespaces"))

	result, err := delete.Objects(t.Context(), expect.Client(t, config), targets(t, env, "namespace/$NS"), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "namespace/$NS")
}

func TestNamespaceAsleepOnAnOldEstimateIsWoken(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: worker, annotations: {` + simulate.StopTimeAnnotation + `: 3s}},
  spec: {terminationGracePeriodSeconds: 600, containers: [{name: main, image: app}]}}`)
	env.AwaitRunning("", 1)

	result, err := run(t, env, delete.Options{}, "namespace/$NS") // left alone, it takes five minutes

	expect.Status(t, result, err, kubegone.StatusDone)
}

// pairs is a set with every kind of pair that has an order.
var pairs = []string{
	`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  hostPath: {path: /srv/example}, claimRef: {namespace: $NS, name: data}}}`,
	`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], volumeName: $NS, resources: {requests: {storage: 1Gi}}}}`,
	`{apiVersion: v1, kind: Service, metadata: {name: guard}, spec: {ports: [{port: 443}]}}`,
	`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{name: guard.$GROUP,
  sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: $NS, name: guard}}}]}`,
}

func TestPairsGoInOrderAndTheCallersOwnRightsLast(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(pairs...))
	config := env.ClusterAccount("deployer", kubetest.Allow("*", "*.*"))
	set := append(targets(t, env, "clusterrolebinding/$NS-deployer"), listed(t, env, pairs...)...)

	result, err := delete.Objects(t.Context(), expect.Client(t, config), set, delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	want := "[[persistentvolumeclaim/data validatingwebhookconfiguration/$NS] [persistentvolume/$NS service/guard] [clusterrolebinding/$NS-deployer]]"
	if got := fmt.Sprint(stagesOf(result)); got != env.Expand(want) {
		t.Errorf("got stages %s, want %s", got, want)
	}
}

func TestClaimDoesNotHoldUpTheWebhookServerThatMountsIt(t *testing.T) {
	t.Parallel()
	install := func(t *testing.T) (*kubetest.Env, []kubegone.Target) {
		env := kubetest.New(t)
		documents := append([]string{deployment("guard", `volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]`)}, pairs...)
		env.Apply(stream(documents...))
		env.AwaitRunning("app=guard", 2)
		return env, listed(t, env, documents...)
	}
	t.Run("Objects", func(t *testing.T) {
		env, set := install(t)
		result, err := runOn(t, env, delete.Options{}, set)
		expect.Status(t, result, err, kubegone.StatusDone)
	})
	t.Run("Request", func(t *testing.T) {
		env, set := install(t)
		client := expect.Client(t, env.Config())
		env.Await("the set to go", func() bool {
			result, _ := delete.Request(t.Context(), client, set, delete.Options{Timeout: ample})
			if env.Exists("pvc/data") {
				untouched(t, env, "pv/$NS")
			}
			return result.Done()
		})
	})
}

func TestOrderNoneSendsEverythingAtOnce(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("held", "finalizers: [example.com/hold]"), configMap("settings")))

	result, err := run(t, env, delete.Options{Order: delete.OrderNone, Timeout: brief}, "configmap held settings")

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"configmap/held": kubegone.OutcomeStillPresent, "configmap/settings": kubegone.OutcomeDeleted})
}

func TestTeardownKilledAtAnyPointIsFinishedByTheNextRun(t *testing.T) {
	t.Parallel()
	// The set has four stages, of one, eight, one and one DELETEs.
	for _, allowed := range []int32{0, 1, 4, 7, 9, 10} {
		t.Run(fmt.Sprint("after ", allowed, " DELETEs"), func(t *testing.T) {
			env := kubetest.New(t)
			var cleaned atomic.Bool
			operator := env.Operator(simulate.Operator{Cleanup: cleanup(func(string) error { cleaned.Store(true); return nil })})
			documents := append([]string{operator.Manifest(), widget("main")}, pairs...)
			env.Apply(stream(documents[1:]...))
			set := listed(t, env, documents...)

			// A killed process sends nothing more, whatever its code would have done.
			ctx, kill := context.WithCancel(t.Context())
			defer kill()
			var sent atomic.Int32
			config := env.Config()
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return roundTripper(func(r *http.Request) (*http.Response, error) {
					if r.Method == http.MethodDelete && !r.URL.Query().Has("dryRun") && sent.Add(1) > allowed {
						kill()
						return nil, context.Canceled
					}
					return next.RoundTrip(r)
				})
			})
			if _, err := delete.Objects(ctx, expect.Client(t, config), set, delete.Options{Timeout: ample, Concurrency: 1}); err == nil {
				t.Fatal("the killed run claims success")
			}

			result, err := runOn(t, env, delete.Options{}, set)

			expect.Status(t, result, err, kubegone.StatusDone)
			gone(t, env, "crd/widgets.$GROUP", "namespace/$NS-system", "pv/$NS", "service/guard")
			if !cleaned.Load() {
				t.Error("the instance went without its cleanup")
			}
		})
	}
}
