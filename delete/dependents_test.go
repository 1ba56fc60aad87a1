package delete_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestBackgroundRemovesTheOwnerFirstAndWaitsForItsPods(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(deployment("web"))
	pod := "pod/" + env.AwaitRunning("app=web", 2)[0].Name
	env.AddFinalizer(pod, "example.com/drain", "mesh-controller")
	check := expect.Once(kubegone.EventBlocked, func() {
		gone(t, env, "deployment/web")
		env.RemoveFinalizers(pod)
	})

	result, err := run(t, env, delete.Options{Progress: check}, "deployment/web")

	expect.Status(t, result, err, kubegone.StatusDone)
	if left := env.Pods("app=web"); len(left) > 0 || len(result.Objects) != 4 {
		t.Errorf("%d pods remain, with %d rows for a Deployment, a ReplicaSet and two pods", len(left), len(result.Objects))
	}
	if row := expect.Row(t, result, pod); row.Role != kubegone.RoleDependent || row.Parent != result.Objects[0].Object || row.DeleteSent {
		t.Errorf("the pod's row is %+v", row)
	}
}

func TestForegroundKeepsTheOwnerUntilItsPodsAreGone(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(deployment("web"))
	pod := "pod/" + env.AwaitRunning("app=web", 2)[0].Name
	env.AddFinalizer(pod, "example.com/drain", "mesh-controller")
	check := expect.Once(kubegone.EventBlocked, func() {
		if !env.Terminating("deployment/web") {
			t.Error("the Deployment did not wait for its pod")
		}
		env.RemoveFinalizers(pod)
	})

	result, err := run(t, env, delete.Options{Propagation: kubegone.PropagationForeground, Progress: check}, "deployment/web")

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "deployment/web", pod)
}

func TestOrphanLeavesTheDependents(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(deployment("web"))
	pod := env.AwaitRunning("app=web", 2)[0]

	result, err := run(t, env, delete.Options{Propagation: kubegone.PropagationOrphan}, "deployment/web")

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "pod/"+pod.Name)
	if owners := env.Get("replicaset/" + pod.OwnerReferences[0].Name).GetOwnerReferences(); len(owners) > 0 || len(result.Objects) != 1 {
		t.Errorf("the ReplicaSet has owners %v, and there are %d rows", owners, len(result.Objects))
	}
}

func TestOrphanAppliesOnlyToTheTargets(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(serviceAccount("db", ""))
	env.Apply(`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: db, annotations: {kubernetes.io/service-account.name: db}}}`)
	env.Apply(configMap("login", ownedBy(env, "secret/db"), "finalizers: [example.com/hold]"))
	release := expect.Once(kubegone.EventBlocked, func() { env.RemoveFinalizers("configmap/login") })

	result, err := run(t, env, delete.Options{Propagation: kubegone.PropagationOrphan, Progress: release}, "serviceaccount/db")

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "serviceaccount/db", "secret/db", "configmap/login")
}

func TestJobTakesItsPodsAlong(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: report}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}}}`)
	env.Await("the Job's pod", func() bool { return len(env.Pods("job-name=report")) > 0 })

	result, err := run(t, env, delete.Options{}, "job/report")

	expect.Status(t, result, err, kubegone.StatusDone)
	if left := env.Pods("job-name=report"); len(left) > 0 {
		t.Errorf("%d pods were orphaned", len(left))
	}
}

func TestSecondRunStillSeesWhatTheOwnerLeftBehind(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(deployment("web"), deployment("web-admin")))
	pod := "pod/" + env.AwaitRunning("app=web", 2)[0].Name
	env.AddFinalizer(pod, "example.com/drain", "mesh-controller")
	env.Delete("deployment/web")
	env.Await("one pod to be left", func() bool { return len(env.Pods("app=web")) == 1 && env.Terminating(pod) })

	result, err := run(t, env, delete.Options{Timeout: brief}, "deployment/web")

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"deployment/web": kubegone.OutcomeAbsent, pod: kubegone.OutcomeStillPresent})
	if len(result.Objects) != 2 {
		t.Errorf("got %d rows; another Deployment's pods are no leftovers", len(result.Objects))
	}
}

func TestCustomResourceIsSearchedForDependentsOfEveryKind(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.AwaitGarbageCollector("widget")
	env.Apply(stream(`{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main}}`, configMap("other-owner")))
	env.Apply(stream(
		configMap("child", ownedBy(env, "widget/main")),
		configMap("shared", ownedBy(env, "widget/main", "configmap/other-owner"))))
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: grandchild, ` + ownedBy(env, "configmap/child") + `}}`)

	result, err := run(t, env, delete.Options{}, "widgets.$GROUP/main")

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/child", "secret/grandchild")
	untouched(t, env, "configmap/shared")
	if len(result.Objects) != 3 {
		t.Errorf("got %d rows; a dependent with another living owner is not waited for", len(result.Objects))
	}
}

func TestDependentsOptionWidensOrEndsTheSearch(t *testing.T) {
	env := kubetest.New(t)
	for scope, want := range map[kubegone.Dependents]kubegone.Status{
		kubegone.DependentsUsual: kubegone.StatusDone, // a ConfigMap has no usual children
		kubegone.DependentsNone:  kubegone.StatusDone,
		kubegone.DependentsAll:   kubegone.StatusStillPresent,
	} {
		name := map[kubegone.Dependents]string{kubegone.DependentsUsual: "usual", kubegone.DependentsNone: "none", kubegone.DependentsAll: "all"}[scope]
		env.Apply(configMap(name))
		env.Apply(configMap(name+"-child", ownedBy(env, "configmap/"+name), "finalizers: [example.com/hold]"))

		result, err := run(t, env, delete.Options{Dependents: scope, Timeout: brief}, "configmap/"+name)

		expect.Status(t, result, err, want)
	}
}

// withoutReplicaSets returns the client of a caller who sees Deployments and pods, and nothing between them.
func withoutReplicaSets(t *testing.T, env *kubetest.Env) *kubegone.Client {
	t.Helper()
	const verbs = "get,list,watch,delete"
	return expect.Client(t, env.Account("ci", kubetest.Allow(verbs, "deployments.apps"), kubetest.Allow(verbs, "pods")))
}

func TestPodsAreAwaitedByEveryRunOfACallerWhoMayNotListReplicaSets(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(deployment("web"), deployment("live")))
	stuck, rolling := "pod/"+env.AwaitRunning("app=web", 2)[0].Name, "pod/"+env.AwaitRunning("app=live", 2)[0].Name
	env.AddFinalizer(stuck, "example.com/hold", "kubetest")
	env.AddFinalizer(rolling, "example.com/hold", "kubetest")
	env.Delete(rolling)
	client, web := withoutReplicaSets(t, env), targets(t, env, "deploy/web")
	others := []kubegone.Target{{Type: "deploy", Namespace: env.Namespace, All: true, Filter: &kubegone.Filter{Except: targets(t, env, "deploy/live")}}}

	for _, set := range [][]kubegone.Target{others, web, others} {
		result, err := delete.Request(t.Context(), client, set, delete.Options{Timeout: ample})
		expect.Status(t, result, err, kubegone.StatusPending)
		env.Await("the garbage collector", func() bool { return env.Terminating(stuck) })
	}

	env.RemoveFinalizers(stuck)
	result, err := delete.Objects(t.Context(), client, others, delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestMarkersAndPlansHoldForACallerWhoMayNotListReplicaSets(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(deployment("web"))
	pod := "pod/" + env.AwaitRunning("app=web", 2)[0].Name
	client, web := withoutReplicaSets(t, env), targets(t, env, "deploy/web")
	const marker = `{metadata: {annotations: {kubegone/keep: %s}}}`

	env.Patch("deploy/web", fmt.Sprintf(marker, `"true"`))
	result, err := delete.Objects(t.Context(), client, []kubegone.Target{{Type: "pods", Namespace: env.Namespace, LabelSelector: "app=web"}}, delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, pod)
	env.Patch("deploy/web", fmt.Sprintf(marker, "null"))

	plan, err := delete.Objects(t.Context(), client, web, delete.Options{Timeout: ample, DryRun: delete.DryRunClient})
	expect.Status(t, plan, err, kubegone.StatusDone)
	env.Patch(pod, fmt.Sprintf(marker, `"true"`))
	result, err = delete.Objects(t.Context(), client, web, delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusRefused)

	env.Delete(pod)
	env.AwaitGone(pod)
	env.AwaitRunning("app=web", 2)
	result, err = delete.Objects(t.Context(), client, web, delete.Options{Timeout: ample, Plan: plan})
	expect.Status(t, result, err, kubegone.StatusDone)
	if pods := env.Pods("app=web"); len(pods) > 0 {
		t.Errorf("%d pods remain", len(pods))
	}
}

func TestAPodStaysWhileItsDeploymentCannotBeRead(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(deployment("web"))
	env.Patch("deploy/web", `{metadata: {annotations: {kubegone/keep: "true"}}}`)
	pod := "pod/" + env.AwaitRunning("app=web", 2)[0].Name
	const verbs = "get,list,watch,delete"
	proxy, err := faultproxy.Start(env.Account("ci", kubetest.Allow(verbs, "deployments.apps"), kubetest.Allow(verbs, "pods")))
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	proxy.Inject(faultproxy.Status(http.StatusInternalServerError), faultproxy.Resource("deployments"), faultproxy.Verb("get"))

	result, err := delete.Request(t.Context(), expect.Client(t, proxy.Config()), []kubegone.Target{{Type: "pods", Namespace: env.Namespace, LabelSelector: "app=web"}}, delete.Options{})

	expect.Status(t, result, err, kubegone.StatusUnverified)
	untouched(t, env, pod)
}

func TestWhatAnOwnerLeftCountsForACallerWhoMayNotGetItsKind(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(deployment("web"))
	stuck := "pod/" + env.AwaitRunning("app=web", 2)[0].Name
	env.AddFinalizer(stuck, "example.com/hold", "kubetest")
	env.Delete("deploy/web")
	env.Await("the garbage collector", func() bool { return env.Terminating(stuck) })
	all := []kubegone.Target{{Type: "deploy", Namespace: env.Namespace, All: true}}

	for name, c := range map[string]struct {
		verbs, kind string
		set         []kubegone.Target
	}{
		"lists-deployments": {"list,delete", "deployments.apps", all},
		"lists-replicasets": {"list,delete", "replicasets.apps", []kubegone.Target{{Type: "replicasets", Namespace: env.Namespace, All: true}}},
		"only-deletes":      {"delete", "deployments.apps", targets(t, env, "deploy/web")},
	} {
		client := expect.Client(t, env.Account(name, kubetest.Allow(c.verbs, c.kind), kubetest.Allow("get,list,watch", "pods")))
		result, err := delete.Request(t.Context(), client, c.set, delete.Options{Timeout: ample})
		expect.Status(t, result, err, kubegone.StatusPending)
	}
}

func TestALivePodOfAnAbsentDeploymentCountsIfItsReplicaSetMayNotBeRead(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(deployment("web"))
	env.AwaitRunning("app=web", 2)
	narrow, web := withoutReplicaSets(t, env), targets(t, env, "deploy/web")
	result, err := delete.Objects(t.Context(), narrow, web, delete.Options{Timeout: ample, Propagation: kubegone.PropagationOrphan})
	expect.Status(t, result, err, kubegone.StatusDone)

	// To this caller, that looks the same as a garbage collector that is behind.
	result, err = delete.Request(t.Context(), narrow, web, delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusPending)

	result, err = delete.Request(t.Context(), narrow, web, delete.Options{Timeout: ample, Propagation: kubegone.PropagationOrphan})
	expect.Status(t, result, err, kubegone.StatusDone)

	result, err = run(t, env, delete.Options{}, "deploy/web")
	expect.Status(t, result, err, kubegone.StatusDone)
	env.AwaitRunning("app=web", 2)
}
