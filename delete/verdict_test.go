package delete_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/internal/wellknown"
	"github.com/kubegone/kubegone/wait"
)

// This file tests that a success is true of the cluster, whoever sent the DELETEs.

const held = "finalizers: [example.com/hold]"

func TestWhatAnAbsentTargetLeftStuckFailsEveryRun(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("owner", "labels: {app: shop}"))
	env.Apply(configMap("child", held, ownedBy(env, "configmap/owner")))
	env.Delete("configmap/owner")
	env.Await("the garbage collector", func() bool { return env.Terminating("configmap/child") })

	for _, set := range [][]kubegone.Target{targets(t, env, "configmap/owner"), listed(t, env, configMap("owner"))} {
		stillAwaits(t, env, set, "configmap/child")
	}
	env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: owner}}")
	for _, labels := range []string{"name: a", "name: b, labels: {app: shop}"} {
		env.Apply(fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {%s, %s, %s}}", labels, held, ownedBy(env, "secret/owner")))
	}
	env.Delete("secret/owner")
	stillAwaits(t, env, []kubegone.Target{{Type: "secrets", Namespace: env.Namespace, LabelSelector: "app=shop"}}, "serviceaccount/b")
	stillAwaits(t, env, []kubegone.Target{{Type: "secrets", Namespace: env.Namespace, FieldSelector: "metadata.name=owner"}}, "serviceaccount/a")

	others := kubegone.Target{Type: "secrets", Namespace: env.Namespace, FieldSelector: "metadata.name!=owner"}
	unknowable := kubegone.Target{Type: "secrets", Namespace: env.Namespace, FieldSelector: "type=kubernetes.io/tls"}
	result, err := runOn(t, env, delete.Options{}, append(targets(t, env, "configmap/never-was"), others, unknowable))
	expect.Status(t, result, err, kubegone.StatusDone)
}

// stillAwaits fails the test unless a deletion, and a request, stay unfinished for an object.
func stillAwaits(t *testing.T, env *kubetest.Env, set []kubegone.Target, object string) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	client := expect.Client(t, env.Config())
	result, err := delete.Objects(ctx, client, set, delete.Options{Timeout: ample, Progress: expect.Once(kubegone.EventBlocked, stop)})
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{object: kubegone.OutcomeStillPresent})
	result, _ = delete.Request(t.Context(), client, set, delete.Options{Timeout: ample})
	if result.Done() {
		t.Errorf("a request is done while %s remains", object)
	}
}

func TestAStuckTokenCountsForItsAbsentAccount(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(serviceAccount("bot", ""),
		"{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: token, "+held+", annotations: {kubernetes.io/service-account.name: bot}}}"))
	env.Delete("sa/bot")
	env.Await("the token controller", func() bool { return env.Terminating("secret/token") })

	stillAwaits(t, env, targets(t, env, "sa/bot"), "secret/token")
	stillAwaits(t, env, []kubegone.Target{{Type: "sa", Namespace: env.Namespace, FieldSelector: "metadata.name!=default"}}, "secret/token")

	result, err := run(t, env, delete.Options{}, "sa/other")
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestWhatAnInstanceLeftStuckCountsAfterItsCRDHasGone(t *testing.T) {
	env := kubetest.New(t)
	crd := "crd/" + env.CRD("Widget", kubetest.Namespaced).GetName()
	instance := "{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main}}"
	env.Apply(instance)
	env.Apply(configMap("child", held, ownedBy(env, "widget/main")))
	env.Delete("configmap/child")
	env.Delete(crd)
	env.AwaitGone(crd)

	all := []kubegone.Target{{Type: env.Expand("widgets.$GROUP"), Namespace: env.Namespace, All: true}}
	for _, set := range [][]kubegone.Target{listed(t, env, instance), targets(t, env, "widgets.$GROUP/main"), targets(t, env, crd), all} {
		stillAwaits(t, env, set, "configmap/child")
	}

	result, err := run(t, env, delete.Options{}, "widgets.$GROUP/other")
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestATargetThatGoesWhileItIsBeingReadIsNoFailure(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("owner", cartLabel), serviceAccount("other", "")))
	env.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: child, %s, %s}}", cartLabel, ownedBy(env, "configmap/owner", "serviceaccount/other")))
	env.DenyByPolicy("secret", "UPDATE", "this keeps the garbage collector from dropping the reference")
	vanish := kubegone.Filter{Match: func(*metav1.PartialObjectMetadata) bool {
		env.Delete("configmap/owner")
		return true
	}}

	result, err := runOn(t, env, delete.Options{}, filtered(vanish, kubegone.Target{Type: "configmaps", Namespace: env.Namespace, LabelSelector: "app=cart"}))

	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestWhatALateChildLeftIsAwaitedByTheFirstRun(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(widget("db"))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	finish := sync.OnceFunc(func() {
		env.Apply(configMap("backup", ownedBy(env, "widget/db")))
		env.Apply(serviceAccount("writer", held+", labels: {instance: db}, "+ownedBy(env, "configmap/backup")))
		env.Delete("serviceaccount/writer")
		env.Delete("configmap/backup")
		env.RemoveFinalizers("widget/db")
	})
	progress := func(_ context.Context, event kubegone.Event) {
		if event.Type != kubegone.EventBlocked {
			return
		}
		finish()
		if slices.ContainsFunc(event.Result.Objects, func(row kubegone.Row) bool { return row.Object.Name == "writer" }) {
			stop()
		}
	}

	result, err := delete.Objects(ctx, expect.Client(t, env.Config()), targets(t, env, "widgets.$GROUP/db"), delete.Options{Timeout: 3 * brief, Progress: progress})

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"widget/db": kubegone.OutcomeDeleted, "serviceaccount/writer": kubegone.OutcomeStillPresent})
}

func TestWhatHasLostItsOwnersKindCountsForTheAbsentCRD(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("owner"))
	env.Apply(configMap("bystander", ownedBy(env, "configmap/owner")))

	for plural, kind := range map[string]string{"policies": "Policy", "indices": "Index", "network-links": "NetworkLink"} {
		env.Apply(configMap(plural, "ownerReferences: [{apiVersion: $GROUP/v1, kind: "+kind+", name: main, uid: uid-of-"+plural+"}]"))
		stillAwaits(t, env, targets(t, env, "crd/"+plural+".$GROUP"), "configmap/"+plural)
	}
}

func TestWhatAVanishedKindLeftCountsInAllNamespaces(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("child", "ownerReferences: [{apiVersion: $GROUP/v1, kind: Widget, name: main, uid: uid-of-main}]"))
	everywhere := kubegone.Target{Type: env.Expand("widgets.$GROUP"), All: true, AllNamespaces: true, DefaultNamespace: "default"}

	stillAwaits(t, env, []kubegone.Target{everywhere}, "configmap/child")
}

func TestWhatAnOlderRevisionLeftStuckKeepsTheRecords(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("old")))
	env.Apply(configMap("child", held, ownedBy(env, "configmap/old")))
	output, err := env.TryHelm("upgrade", "cart", env.Chart(configMap("new"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: INVALID, "+hook("pre-upgrade", 0, "")+"}}"))
	if err == nil {
		t.Fatal(output)
	}
	env.Delete("configmap/old")

	stillAwaits(t, env, cart(env), "configmap/child")

	untouched(t, env, firstRecord)
}

func TestWhatAnUpgradeLeftTerminatingKeepsTheRecords(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), configMap("old", held, "labels: {kustomize.toolkit.fluxcd.io/prune: disabled} ")))
	env.Helm("upgrade", "cart", env.Chart(configMap("settings")))

	stillAwaits(t, env, cart(env), "configmap/old")

	untouched(t, env, firstRecord)
}

func TestAPodOfAWorkloadThatAnUpgradeDroppedCounts(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), strings.ReplaceAll(deployment("worker"), "}}", "} }")))
	env.Helm("install", "worker", env.Chart(configMap("other")))
	pod := "pod/" + env.AwaitRunning("app=worker", 2)[0].Name
	env.AddFinalizer(pod, "example.com/hold", "kubetest")
	env.Helm("upgrade", "cart", env.Chart(configMap("settings")))
	env.Await("the garbage collector", func() bool { return env.Terminating(pod) && len(env.Pods("app=worker")) == 1 })

	stillAwaits(t, env, cart(env), pod)

	untouched(t, env, firstRecord)
	result, err := runOn(t, env, delete.Options{}, []kubegone.Target{{HelmRelease: "worker", Namespace: env.Namespace}})
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestWhatAnyUpgradeDroppedCountsInAnyKindAndNamespace(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(namespace("$NS-other"))
	env.Helm("install", "cart", env.Chart(configMap("settings"), configMap("owner"), configMap("far", held, "namespace: $NS-other"), configMap("adopted")))
	env.Apply(configMap("child", held, ownedBy(env, "configmap/owner")))
	env.Helm("upgrade", "cart", env.Chart(configMap("settings")))
	env.Helm("upgrade", "cart", env.Chart(configMap("settings")))
	env.Apply(configMap("adopted"))
	env.Await("the garbage collector", func() bool { return env.Terminating("configmap/child") })

	stillAwaits(t, env, cart(env), "configmap/child")
	env.RemoveFinalizers("configmap/child")
	stillAwaits(t, env, cart(env), "configmap/far")

	untouched(t, env, firstRecord, "configmap/adopted")
}

func TestAKeptClaimThatAnUpgradeDroppedIsNamed(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), `{apiVersion: v1, kind: PersistentVolumeClaim,
  metadata: {name: data, annotations: {helm.sh/resource-policy: keep} }, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }`))
	env.Helm("upgrade", "cart", env.Chart(configMap("settings")))

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning LeftBehind persistentvolumeclaim/data")
}

func TestAMisspeltKindIsBadInputWhileTheObjectThatWasMeantExists(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(widget("main"))

	result, err := run(t, env, delete.Options{}, "widgts.$GROUP/main")
	expect.Status(t, result, err, kubegone.StatusInvalid)

	result, err = run(t, env, delete.Options{}, "widgts.$GROUP/other")
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestAManifestsObjectThatComesBackFailsTheCall(t *testing.T) {
	env := kubetest.New(t)
	documents := []string{configMap("settings", "labels: {app: shop}")}
	env.Apply(documents[0])
	putBack := expect.Once(kubegone.EventGone, func() { env.ApplyAs("deployer", documents[0]) })

	result, err := runOn(t, env, delete.Options{Progress: putBack}, listed(t, env, documents...))

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Chain(t, expect.Row(t, result, "configmap/settings").Blockers, "Recreated configmap/settings: deployer")
}

func TestAReleaseIsNotAbsentWhileLiveObjectsNameIt(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings")))
	env.Delete(firstRecord)

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "configmap/settings")
}

func TestWhatHelmLeftOfAnUninstalledReleaseCounts(t *testing.T) {
	t.Parallel()
	const lost = "ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: 0b5e3c1a-0000-4000-8000-000000000000}]"
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, annotations: {meta.helm.sh/release-name: cart, meta.helm.sh/release-namespace: $NS}}}"
	for name, c := range map[string]struct {
		left string
		want kubegone.Status
	}{
		"a dependent with its label":   {configMap("db-0", held, lost, "labels: {app.kubernetes.io/instance: cart}"), kubegone.StatusStillPresent},
		"another release's dependent":  {configMap("db-0", held, lost, "labels: {app.kubernetes.io/instance: other}"), kubegone.StatusDone},
		"a live cluster-scoped object": {role, kubegone.StatusRefused},
	} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.Apply(c.left)

			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			result, err := delete.Objects(ctx, expect.Client(t, env.Config()), cart(env), delete.Options{Timeout: ample, Progress: expect.Once(kubegone.EventBlocked, stop)})

			expect.Status(t, result, err, c.want)
		})
	}
}

func TestAnObjectThatAppearsDuringTheUninstallKeepsTheRecords(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		annotations string
		want        kubegone.Status
	}{
		"the release's":     {"meta.helm.sh/release-name: cart", kubegone.StatusStillPresent},
		"a kept one":        {"meta.helm.sh/release-name: cart, helm.sh/resource-policy: keep", kubegone.StatusDone},
		"another release's": {"meta.helm.sh/release-name: other", kubegone.StatusDone},
	} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.Helm("install", "cart", env.Chart(configMap("settings"), configMap("late")))
			env.Delete("configmap/late")
			create := expect.Once(kubegone.EventStage, func() {
				env.ApplyAs("helm", configMap("late", "annotations: {meta.helm.sh/release-namespace: $NS, "+c.annotations+"}"))
			})

			result, err := runOn(t, env, delete.Options{Progress: create}, cart(env))

			expect.Status(t, result, err, c.want)
			untouched(t, env, "configmap/late")
			if got, want := env.Exists(firstRecord), c.want != kubegone.StatusDone; got != want {
				t.Errorf("the record exists: %t, want %t", got, want)
			}
		})
	}
}

func TestAReleaseThatGetsANewRevisionMeanwhileFailsTheCall(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings")))
	upgrade := expect.Once(kubegone.EventGone, func() {
		env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: sh.helm.release.v1.cart.v2, labels: {owner: helm, name: cart, status: deployed}}}")
	})

	result, err := runOn(t, env, delete.Options{Progress: upgrade}, cart(env))

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	untouched(t, env, firstRecord)
}

func TestAnOldSuccessOfAHookDoesNotCount(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), configMap("other"), hookJob("backup", hook("pre-delete", 0, ""), "", "")))
	env.Delete("configmap/other")
	for age, runs := range map[time.Duration]bool{time.Minute: false, 2 * time.Hour: true} {
		env.Patch(firstRecord, fmt.Sprintf(`{metadata: {annotations: {%s: %q}}}`, wellknown.PreDeleteDoneAnnotation, time.Now().Add(-age).Format(time.RFC3339)))

		result, err := runOn(t, env, delete.Options{DryRun: delete.DryRunClient}, cart(env))

		expect.Status(t, result, err, kubegone.StatusDone)
		if slices.ContainsFunc(result.Objects, func(row kubegone.Row) bool { return row.Role == kubegone.RoleJob }) != runs {
			t.Errorf("%s after the hook's success, the plan is:\n%s", age, expect.Text(result))
		}
	}
}

func TestAnExpiredJobDoesNotShowThatHelmHasDeletedAnything(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), hookJob("init", "labels: {}", "", ""), hookJob("backup", hook("pre-delete", 0, ""), "", "")))
	env.Delete("job/init")
	env.AwaitGone("job/init")
	env.DenyByPolicy("configmap", "DELETE", "there is a change freeze")
	output, err := env.TryHelm("uninstall", "cart")
	if err == nil {
		t.Fatal(output)
	}

	result, err := runOn(t, env, delete.Options{DryRun: delete.DryRunClient}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"job/backup": kubegone.OutcomePlanned})
}

func TestABackupIsNotReplacedOnceAnythingHasBeenDeleted(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Backup", kubetest.Namespaced)
	env.Helm("install", "cart", env.Chart(configMap("settings"), "{apiVersion: $GROUP/v1, kind: Backup, metadata: {name: last, "+hook("pre-delete", 0, "")+"}}"))
	env.Apply(configMap("database", held))
	set := append(cart(env), targets(t, env, "configmap/database")...)
	impatient := delete.Options{FailFast: true, Timeout: 3 * brief}
	result, err := runOn(t, env, impatient, set)
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	uid := env.Get("backups.$GROUP/last").GetUID()

	result, err = runOn(t, env, impatient, set)
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	env.Patch(firstRecord, fmt.Sprintf(`{metadata: {annotations: {%s: %q}}}`, wellknown.PreDeleteDoneAnnotation, time.Now().Add(-2*time.Hour).Format(time.RFC3339)))
	result, err = runOn(t, env, impatient, set)
	expect.Status(t, result, err, kubegone.StatusJobFailed)
	env.Patch(firstRecord, "{metadata: {annotations: {"+wellknown.PreDeleteDoneAnnotation+": null}}}") // as for a caller who may not patch
	result, err = runOn(t, env, impatient, set)
	expect.Status(t, result, err, kubegone.StatusJobFailed)

	if env.Get("backups.$GROUP/last").GetUID() != uid {
		t.Error("the backup was replaced")
	}
}

func TestBackupsOutlastAPostDeleteHookThatFails(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Backup", kubetest.Namespaced)
	env.Helm("install", "cart", env.Chart(configMap("settings"), hookJob("notify", hook("post-delete", 0, ""), simulate.ExitCodeAnnotation+": '1'", ""),
		configMap("saved", hook("pre-delete", 0, "before-hook-creation,hook-failed")),
		"{apiVersion: $GROUP/v1, kind: Backup, metadata: {name: last, "+hook("post-delete", -1, "before-hook-creation")+"}}",
		"{apiVersion: $GROUP/v1, kind: Backup, metadata: {name: first, "+hook("pre-delete", 0, "before-hook-creation,hook-failed")+"}}"))
	result, err := runOn(t, env, delete.Options{}, cart(env))
	expect.Status(t, result, err, kubegone.StatusJobFailed)
	uid := env.Get("backups.$GROUP/last").GetUID()

	result, err = runOn(t, env, delete.Options{}, cart(env))
	expect.Status(t, result, err, kubegone.StatusJobFailed)
	result, err = runOn(t, env, delete.Options{NoHooks: true}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "backups.$GROUP/first", "configmap/saved")
	if env.Get("backups.$GROUP/last").GetUID() != uid {
		t.Error("the backup was replaced")
	}
}

func TestHooksAreRepeatedIfEveryDeleteWasRefused(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), hookJob("backup", hook("pre-delete", 0, ""), "", "")))
	env.Webhook("configmap", "DELETE", func(request *admissionv1.AdmissionRequest) error {
		if ptr.Deref(request.DryRun, false) {
			return nil
		}
		return errors.New("there is a change freeze")
	})
	result, err := runOn(t, env, delete.Options{}, cart(env))
	expect.Status(t, result, err, kubegone.StatusStillPresent)

	result, _ = runOn(t, env, delete.Options{DryRun: delete.DryRunClient}, cart(env))

	expect.Outcomes(t, result, outcomes{"job/backup": kubegone.OutcomePlanned})
}

func TestHooksAreRepeatedIfTheRunThatRanThemDeletedNothing(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), configMap("old", held), hookJob("backup", hook("pre-delete", 0, ""), "", "")))
	env.Delete("configmap/old")

	result, err := runOn(t, env, delete.Options{FailFast: true, Timeout: 3 * brief}, cart(env))
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"job/backup": kubegone.OutcomeCompleted, "configmap/settings": kubegone.OutcomeHeldBack})
	env.RemoveFinalizers("configmap/old", env.Get("configmap/old").GetFinalizers()...)
	result, err = runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"job/backup": kubegone.OutcomeCompleted})
}

func TestAWarningThatTheDeletionDisprovesIsNotRepeated(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(deployment("web", "terminationGracePeriodSeconds: 3600"))
	env.AwaitRunning("app=web", 2)
	warned := false

	result, err := run(t, env, delete.Options{Progress: expect.Once(kubegone.EventWarning, func() { warned = true })}, "deployment/web")

	expect.Status(t, result, err, kubegone.StatusDone)
	if !warned || len(result.Findings) > 0 {
		t.Errorf("it warned: %t, and ends with %v", warned, result.Findings)
	}
}

func TestAPodThatAnAbsentInstanceLeftThroughItsWorkloadCounts(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	lost := "ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: 0b5e3c1a-0000-4000-8000-000000000000}]"
	env.Apply(configMap("db-0", held, lost, "labels: {app.kubernetes.io/instance: orders}"))
	env.Await("the garbage collector", func() bool { return env.Terminating("configmap/db-0") })

	for name, want := range map[string]bool{"orders": false, "other": true} {
		result, err := delete.Request(t.Context(), expect.Client(t, env.Config()), targets(t, env, "widgets.$GROUP", name), delete.Options{Timeout: ample})
		if err != nil || result.Done() != want {
			t.Errorf("%s: the error is %v, and the report:\n%s", name, err, expect.Text(result))
		}
	}
}

func TestAReleaseOfTheNameInAnotherNamespaceIsOnlyAHint(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(namespace("$NS-other"))
	env.Helm("install", env.Namespace, env.Chart(configMap("settings")))

	result, err := runOn(t, env, delete.Options{Strict: true}, []kubegone.Target{{HelmRelease: env.Namespace, Namespace: env.Namespace + "-other"}})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning ManifestMismatch release/*: is in "+env.Namespace)
	untouched(t, env, "configmap/settings")
}

func TestAPodsOwnClaimCountsForTheAbsentWorkload(t *testing.T) {
	env := kubetest.New(t)
	const pod = "web-77bd494b87-frk28"
	env.Apply(claim(pod + "-data"))
	env.Patch("pvc/"+pod+"-data", "{metadata: {"+held+", ownerReferences: [{apiVersion: v1, kind: Pod, name: "+pod+", uid: 0b5e3c1a-0000-4000-8000-000000000000}]}}")

	stillAwaits(t, env, targets(t, env, "deploy/web"), "persistentvolumeclaim/"+pod+"-data")

	result, err := run(t, env, delete.Options{}, "deploy/we deploy/other")
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestALeftoverWhoseOwnerCannotBeReadIsUnverified(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("db-0", held, "labels: {pod-template-hash: 77bd494b87}",
		"ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-77bd494b87, uid: 0b5e3c1a-0000-4000-8000-000000000000}]"))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	config := env.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return endsAt{"/replicasets/web-77bd494b87", stop, next}
	})

	result, err := delete.Objects(ctx, expect.Client(t, config), targets(t, env, "deploy/web"), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusUnverified)
}

// endsAt is a transport that lets a call's time run out during one request.
type endsAt struct {
	path string
	stop func()
	next http.RoundTripper
}

func (e endsAt) RoundTrip(request *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(request.URL.Path, e.path) {
		return e.next.RoundTrip(request)
	}
	e.stop()
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func TestAPodCountsForTheAbsentTargetThatItsOwnerWasNamedAfter(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: %[1]s-v7qtt, %[4]s, ownerReferences: [{apiVersion: %[2]s, kind: %[3]s, name: %[1]s, uid: %[1]s}]},
  spec: {containers: [{name: main, image: app}]}}`
	env.Apply(stream(fmt.Sprintf(pod, "backup-manual", "batch/v1", "Job", held), fmt.Sprintf(pod, "shop-api-6c9f7d8b54", "apps/v1", "ReplicaSet", held)))
	env.Await("the garbage collector", func() bool {
		return env.Terminating("pod/backup-manual-v7qtt") && env.Terminating("pod/shop-api-6c9f7d8b54-v7qtt")
	})

	stillAwaits(t, env, targets(t, env, "cronjob/backup"), "pod/backup-manual-v7qtt")
	stillAwaits(t, env, targets(t, env, "widgets.$GROUP/shop-api"), "pod/shop-api-6c9f7d8b54-v7qtt")

	release := kubegone.Target{HelmRelease: "shop", Namespace: env.Namespace}
	result, err := runOn(t, env, delete.Options{}, append(targets(t, env, "cronjob/shop deploy/shop widgets.$GROUP/back"), release))
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestACallThatEndsBeforeItsLastLookIsNoSuccess(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]func(context.Context, *kubegone.Client, []kubegone.Target, kubegone.Progress) (*kubegone.Result, error){
		"delete": func(ctx context.Context, client *kubegone.Client, set []kubegone.Target, progress kubegone.Progress) (*kubegone.Result, error) {
			return delete.Objects(ctx, client, set, delete.Options{Timeout: ample, Progress: progress})
		},
		"wait": func(ctx context.Context, client *kubegone.Client, set []kubegone.Target, progress kubegone.Progress) (*kubegone.Result, error) {
			return wait.Gone(ctx, client, set, wait.Options{Timeout: ample, Progress: progress})
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.Apply(configMap("owner", held))
			env.Delete("configmap/owner")
			ctx, stop := context.WithCancel(t.Context())
			defer stop()

			result, err := call(ctx, expect.Client(t, env.Config()), targets(t, env, "configmap/owner"), func(_ context.Context, event kubegone.Event) {
				switch {
				case event.Type == kubegone.EventGone:
					stop()
				case event.Type == kubegone.EventBlocked && env.Exists("configmap/owner"):
					env.Patch("configmap/owner", "{metadata: {finalizers: null}}")
				}
			})

			expect.Status(t, result, err, kubegone.StatusUnverified)
		})
	}
}

func TestAFilterAmongAllKindsDoesNotHideALeftover(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("owner"))
	env.Apply(configMap("stuck", cartLabel, held, ownedBy(env, "configmap/owner")))
	env.Delete("configmap/owner")
	env.Await("the garbage collector", func() bool { return env.Terminating("configmap/stuck") })

	stillAwaits(t, env, filtered(kubegone.Filter{OlderThan: time.Hour}, labelled(env)...), "configmap/stuck")
}

func TestAMarkedDependentOfATerminatingTargetIsWarnedOf(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("owner", held))
	env.Apply(configMap("ledger", keep, ownedBy(env, "configmap/owner")))
	env.Delete("configmap/owner")

	result, _ := run(t, env, delete.Options{DryRun: delete.DryRunClient}, "configmap/owner")

	if !strings.Contains(expect.Text(result), "will go with its owner") {
		t.Errorf("nothing says that it can still be saved:\n%s", expect.Text(result))
	}
}

func TestALiveObjectWithOnlyAPolicysFinalizerIsDeleted(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("one", "finalizers: [foregroundDeletion]"), configMap("other", "finalizers: [orphan]")))

	result, err := run(t, env, delete.Options{}, "configmaps one other")

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/one", "configmap/other")
}

func TestWhatATargetLeftCountsIfSomebodyElseDeletesItBeforeTheSearch(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]func(context.Context, *kubegone.Client, []kubegone.Target, delete.Options) (*kubegone.Result, error){"waiting": delete.Objects, "requested": delete.Request} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.Apply(deployment("orders"))
			pod := "pod/" + env.AwaitRunning("app=orders", 2)[0].Name
			env.AddFinalizer(pod, "example.com/hold", "kubetest")
			env.Patch("deployment/orders", "{metadata: {labels: {team: shop}}}")
			vanish := kubegone.Filter{Match: func(*metav1.PartialObjectMetadata) bool {
				env.Delete("deployment/orders")
				env.Await("the garbage collector", func() bool { return env.Terminating(pod) })
				return true
			}}
			ctx, stop := context.WithCancel(t.Context())
			defer stop()

			result, _ := call(ctx, expect.Client(t, env.Config()), filtered(vanish, kubegone.Target{Type: "deployments", Namespace: env.Namespace, LabelSelector: "team=shop"}), delete.Options{Timeout: ample, Progress: expect.Once(kubegone.EventBlocked, stop)})

			if result.Done() || expect.Row(t, result, pod).Role != kubegone.RoleDependent {
				t.Errorf("%s is not awaited:\n%s", pod, expect.Text(result))
			}
		})
	}
}

func TestWhatAnObjectGainsWhileOnlyKubernetesHoldsItIsAwaited(t *testing.T) {
	t.Parallel()
	for target, lateKind := range map[string]string{
		"pod/slow":      "apiVersion: v1, kind: Secret",
		"namespace/$NS": "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole",
	} {
		t.Run(target, func(t *testing.T) {
			env := kubetest.New(t)
			env.Apply("{apiVersion: v1, kind: Pod, metadata: {name: slow, labels: {app: slow}, annotations: {" + simulate.CannotStopAnnotation + `: "true"}},
  spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, image: registry.example.com/app}]}}`)
			env.AwaitRunning("app=slow", 1)
			late := env.Namespace + "-late"
			ctx, stop := expect.UntilBlocked(t, late)
			gain := expect.Once(kubegone.EventBlocked, func() {
				env.Apply("{" + lateKind + ", metadata: {name: " + late + ", " + held + ", " + ownedBy(env, target) + "}}")
				env.DeleteWith("pod/slow", metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)})
			})
			progress := func(ctx context.Context, event kubegone.Event) {
				gain(ctx, event)
				stop(ctx, event)
			}

			result, err := delete.Objects(ctx, expect.Client(t, env.Config()), targets(t, env, target), delete.Options{Timeout: ample, Progress: progress})

			expect.Status(t, result, err, kubegone.StatusStillPresent)
			expect.Outcomes(t, result, outcomes{"*/" + late: kubegone.OutcomeStillPresent})
		})
	}
}

func TestNothingIsDeletedBelowADependentThatIsSetToOrphan(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Gadget", kubetest.Namespaced)
	env.Apply(configMap("top"))
	env.Apply(configMap("middle", "finalizers: [orphan]", ownedBy(env, "configmap/top")))
	env.Apply("{apiVersion: $GROUP/v1, kind: Gadget, metadata: {name: leaf, " + held + ", " + ownedBy(env, "configmap/middle") + "}}")
	env.AwaitGarbageCollector("gadget")

	result, err := run(t, env, delete.Options{}, "configmap/top crd/gadgets.$GROUP")
	expect.Status(t, result, err, kubegone.StatusRefused)

	result, err = run(t, env, delete.Options{}, "configmap/top")
	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/middle")
	untouched(t, env, "gadget/leaf")
}

func TestAnObjectThatIsSetToOrphanSparesDependentsThatCannotBeSeen(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("owner", "finalizers: [orphan]"))
	env.Apply(serviceAccount("child", ownedBy(env, "configmap/owner")))
	client := expect.Client(t, env.Account("ci", kubetest.Allow("get,list,watch,delete", "configmaps")))

	result, err := delete.Objects(t.Context(), client, targets(t, env, "configmap/owner"), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning PolicyConflict configmap/owner: has the finalizer orphan*")
	if owners := env.Get("serviceaccount/child").GetOwnerReferences(); len(owners) > 0 {
		t.Errorf("the child still has the owners %v", owners)
	}
}
