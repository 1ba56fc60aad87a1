package delete_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/preflight"
)

// This file has a test for each reason for which something stays.

const keep = `annotations: {kubegone/keep: "true"}`

func claim(name string, metadata ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {%s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
		strings.Join(append(metadata, "name: "+name), ", "))
}

func TestAKeptDependentOfAnyKindRefusesEveryFormOfDeletion(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("login"))
	env.Apply(claim("data", keep, ownedBy(env, "configmap/login")))
	client, set := expect.Client(t, env.Config()), targets(t, env, "configmap/login")

	for _, opts := range []delete.Options{{}, {Dependents: kubegone.DependentsNone}, {Order: delete.OrderNone}, {Checks: preflight.Checks{Only: []string{"rights"}, Skip: []string{"keep"}}}} {
		opts.Timeout = ample
		result, err := delete.Objects(t.Context(), client, set, opts)
		expect.Status(t, result, err, kubegone.StatusRefused)
		result, err = delete.Request(t.Context(), client, set, opts)
		expect.Status(t, result, err, kubegone.StatusRefused)
	}

	untouched(t, env, "configmap/login", "pvc/data")
}

func TestAMarkerThatOnlyTheManifestHasKeepsItsObject(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("ledger"))

	result, err := runOn(t, env, delete.Options{}, listed(t, env, configMap("ledger", keep)))

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "configmap/ledger")
}

func TestWhatInheritsItsLabelFromAnExceptionStays(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("old", "labels: {app: db}"), `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, labels: {app: db}}, spec: {selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: db}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`))
	env.Await("the claim and the pod", func() bool { return env.Exists("pvc/data-db-0") && env.Exists("pod/db-0") })
	selector := func(kind string) kubegone.Target {
		return kubegone.Target{Type: kind, Namespace: env.Namespace, LabelSelector: "app=db"}
	}
	except := kubegone.Filter{Except: targets(t, env, "statefulset/db")}

	result, err := runOn(t, env, delete.Options{}, filtered(except, selector("pvc"), selector("pods"), selector("configmaps")))

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "pvc/data-db-0", "pod/db-0")
	gone(t, env, "configmap/old")
}

func TestExceptionsOfWhichNoneExistsAreBadInput(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))

	result, err := runOn(t, env, delete.Options{}, filtered(kubegone.Filter{Except: targets(t, env, "configmap/setings")}, targets(t, env, "configmap/settings")...))

	expect.Status(t, result, err, kubegone.StatusInvalid)
	untouched(t, env, "configmap/settings")
}

func TestAManagerThatIsNoTargetMayNotPruneWorkloadsElsewhere(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(namespace("$NS-prod"), claim("data", "namespace: $NS-prod")))
	manage(env, "$NS-prod/data//PersistentVolumeClaim")
	client, dry := withCatalog(t, env, widgetsPrune), delete.Options{Timeout: ample, DryRun: delete.DryRunServer}

	result, err := delete.Objects(t.Context(), client, targets(t, env, "namespace/$NS"), delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "widget/shop")

	result, err = delete.Objects(t.Context(), client, targets(t, env, "namespace/$NS widgets.$GROUP/shop"), dry)
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"persistentvolumeclaim/data": kubegone.OutcomePlanned})
}

func TestAReleasesNamespaceStaysForAnotherReleaseInIt(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(namespace("$NS-app")))
	env.Helm("install", "till", env.Chart(configMap("settings")), "--namespace", env.Namespace+"-app")

	result, err := runOn(t, env, delete.Options{}, cart(env))
	expect.Status(t, result, err, kubegone.StatusRefused)

	result, err = runOn(t, env, delete.Options{DryRun: delete.DryRunServer}, append(cart(env), targets(t, env, "namespace/$NS-app")...))
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestTheVolumeOfAKeptClaimIsRefused(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(claim("data", keep), `{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi},
  csi: {driver: block.example.com, volumeHandle: a}, claimRef: {namespace: $NS, name: data}}}`))

	result, err := run(t, env, delete.Options{}, "pv/$NS")

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "pv/$NS")
}

func TestACleanupJobsClaimStays(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	backup := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "backup"}}
	backup.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	backup.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}

	result, err := run(t, env, delete.Options{CleanupJobs: jobs(env, "dump"), CleanupObjects: []runtime.Object{backup}}, "configmap/settings")

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning LeftBehind persistentvolumeclaim/backup")
	untouched(t, env, "pvc/backup")
}

func TestAPlanBindsAnotherProcess(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(deployment("web"), configMap("other")))
	pod := env.AwaitRunning("app=web", 2)[0]
	made, err := run(t, env, delete.Options{DryRun: delete.DryRunServer}, "deployment/web")
	expect.Status(t, made, err, kubegone.StatusDone)
	var plan kubegone.Result
	stored, err := json.Marshal(made)
	if err = errors.Join(err, json.Unmarshal(stored, &plan)); err != nil {
		t.Fatal(err)
	}

	result, err := run(t, env, delete.Options{Plan: &plan}, "configmap/other")
	expect.Status(t, result, err, kubegone.StatusInvalid)

	env.Apply(claim("data", ownedBy(env, "deployment/web")))
	result, err = run(t, env, delete.Options{Plan: &plan}, "deployment/web")
	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Blocking NotInPlan persistentvolumeclaim/data")

	env.Delete("pvc/data")
	env.Delete("pod/" + pod.Name)
	env.AwaitRunning("app=web", 2)
	result, err = run(t, env, delete.Options{Plan: &plan}, "deployment/web")
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestRequestsUnderARateLimitCarryTheSearchOn(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	config := env.Config()
	config.QPS, config.Burst = 10, 5 // so one call has fewer requests than there are kinds
	client, calls := expect.Client(t, config), 0

	env.Await("the requests to be done", func() bool {
		calls++
		result, _ := delete.Request(t.Context(), client, targets(t, env, "configmap/settings"), delete.Options{Timeout: 1500 * time.Millisecond})
		return result.Done()
	})

	gone(t, env, "configmap/settings")
	if calls < 2 {
		t.Error("one call had time for the whole search")
	}
}

func TestAProtectedObjectIsSavedWhileItsOwnerIsOnlyTerminating(t *testing.T) {
	env := kubetest.New(t)
	env.Apply("{" + rbacV1 + ", kind: ClusterRole, metadata: {name: $NS, " + held + "}}")
	env.Apply(configMap("ledger", keep, ownedBy(env, "clusterrole/$NS")))
	env.Delete("clusterrole/$NS")
	namespace := targets(t, env, "namespace/$NS")

	result, err := runOn(t, env, delete.Options{}, append(listed(t, env, configMap("ledger")), namespace...))
	expect.Status(t, result, err, kubegone.StatusRefused)

	result, err = runOn(t, env, delete.Options{}, filtered(kubegone.Filter{Except: targets(t, env, "configmap/ledger")}, namespace...))
	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "namespace/$NS")
}

func TestAnExceptionHoldsByItsNameWhereverAndWheneverItIsFound(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("data"), configMap("slow", held)))
	existing := kubegone.Target{Kind: "Namespace", Name: "default"}
	except := func(exception kubegone.Target) []kubegone.Target {
		return filtered(kubegone.Filter{Except: []kubegone.Target{existing, exception}}, targets(t, env, "namespace/$NS")...)
	}

	result, err := runOn(t, env, delete.Options{}, except(kubegone.Target{Kind: "ConfigMap", Name: "data", DefaultNamespace: "default"}))
	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "namespace/$NS")

	lastBackup := expect.Once(kubegone.EventRequested, func() {
		env.Apply(configMap("backup"))
		env.RemoveFinalizers("configmap/slow")
	})
	result, err = runOn(t, env, delete.Options{Progress: lastBackup}, except(kubegone.Target{Kind: "ConfigMap", Name: "backup", Namespace: env.Namespace}))
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	untouched(t, env, "namespace/$NS", "configmap/backup")
}

func TestAManifestsMarkerHoldsThoughAFilterPassesOverItsObject(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("ledger"))
	onlyNamespaces := kubegone.Filter{Match: func(object *metav1.PartialObjectMetadata) bool { return object.Kind == "Namespace" }}

	result, err := runOn(t, env, delete.Options{}, filtered(onlyNamespaces, listed(t, env, namespace("$NS"), configMap("ledger", keep))...))

	expect.Status(t, result, err, kubegone.StatusRefused)
}

func TestWhatKubernetesCollectsWithoutAnOwnerIsChecked(t *testing.T) {
	env := kubetest.New(t)
	node := env.Node("worker", false)
	env.Apply(stream(
		"{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None}}", "{apiVersion: v1, kind: Endpoints, metadata: {name: db, "+keep+"}}",
		"{apiVersion: v1, kind: Pod, metadata: {name: db, "+keep+"}, spec: {nodeName: "+node+", tolerations: [{operator: Exists}], containers: [{name: main, image: db}]}}",
		serviceAccount("db", ""),
		"{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: db, labels: {kubegone/keep: 'true'}, annotations: {kubernetes.io/service-account.name: db}}}"))

	for _, target := range []string{"service/db", "node/" + node, "serviceaccount/db"} {
		result, err := run(t, env, delete.Options{Propagation: kubegone.PropagationOrphan}, target)
		expect.Status(t, result, err, kubegone.StatusRefused)
		expect.Findings(t, result.Findings, "Blocking Protected */db")
	}
}

func TestAReleaseWhoseRecordIsKeptIsRefusedWhole(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings")), "--labels=kubegone/keep=true")

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "configmap/settings")
}

func TestASecondRunLeavesWhatTheFirstFoundDisowned(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), configMap("handed-over"), hookJob("notify", hook("post-delete", 0, ""), simulate.ExitCodeAnnotation+": '3'", "")))
	made := env.Patch("configmap/handed-over", "{metadata: {annotations: null, labels: null}}").GetCreationTimestamp()
	// Timestamps are in seconds, so an object as young as the uninstall may have been put back.
	env.Await("the next second", func() bool { return time.Since(made.Time) > time.Second })

	result, err := runOn(t, env, delete.Options{}, cart(env))
	expect.Status(t, result, err, kubegone.StatusJobFailed)
	result, err = runOn(t, env, delete.Options{NoHooks: true}, cart(env))
	expect.Status(t, result, err, kubegone.StatusDone)

	untouched(t, env, "configmap/handed-over")
}

func TestAJobThatOwnsSomethingKeptLosesItsTTL(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	save := expect.Once(kubegone.EventJob, func() { env.Apply(configMap("backup", keep, ownedBy(env, "job/dump"))) })

	result, err := run(t, env, delete.Options{CleanupJobs: jobs(env, "dump"), Progress: save}, "configmap/settings")

	expect.Status(t, result, err, kubegone.StatusDone)
	if _, expires, _ := unstructured.NestedInt64(env.Get("job/dump").Object, "spec", "ttlSecondsAfterFinished"); expires {
		t.Error("the Job's TTL is going to take the backup along")
	}
}

func TestWhatIsCollectedIsCheckedWhenItsNamespaceTurnsOutToStay(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream("{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None}}", "{apiVersion: v1, kind: Endpoints, metadata: {name: db}}"))
	prune := kubegone.Filter{Except: targets(t, env, "endpoints/db")}

	result, err := runOn(t, env, delete.Options{}, filtered(prune, targets(t, env, "namespace/$NS service/db")...))

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "service/db", "endpoints/db")
}

func TestAnExceptionWithoutANamespaceHoldsThoughTheDefaultOneCannotBeRead(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("data"), configMap("retired")))
	tenant := expect.Client(t, env.Account("tenant", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"*"}}))
	prune := kubegone.Filter{Except: []kubegone.Target{{Kind: "ConfigMap", Name: "data", DefaultNamespace: "default"}}}

	result, err := delete.Objects(t.Context(), tenant, filtered(prune, targets(t, env, "configmaps data retired")...), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/data": kubegone.OutcomeKept, "configmap/retired": kubegone.OutcomeDeleted})
}

func TestThePodThatHoldsATerminatingClaimIsRefusedForAKeptVolume(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, `+keep+`}, spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi},
  persistentVolumeReclaimPolicy: Delete, csi: {driver: block.example.com, volumeHandle: a}}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, `+held+`}, spec: {storageClassName: $NS, volumeName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {containers: [{name: main, image: db}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}`))
	env.Delete("pvc/data")

	for _, target := range []string{"pod/db", "pod/db pvc/data"} {
		result, err := run(t, env, delete.Options{}, target)
		expect.Status(t, result, err, kubegone.StatusRefused)
		untouched(t, env, "pod/db")
	}

	env.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: stopping}, spec: {nodeName: ` + env.Node("off", false) + `, tolerations: [{operator: Exists}],
  containers: [{name: main, image: db}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}`)
	env.Delete("pod/stopping")
	for _, dryRun := range []delete.DryRun{delete.DryRunClient, delete.DryRunNone} {
		result, err := run(t, env, delete.Options{GracePeriod: new(time.Duration), DryRun: dryRun}, "pod/stopping")
		expect.Status(t, result, err, kubegone.StatusRefused)
		env.Get("pod/stopping")
	}
}

func TestTheVolumeOfAClaimThatIsLeftOutStays(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(
		`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, `+keep+`}, spec: {replicas: 0, selector: {matchLabels: {app: $NS}},
  template: {metadata: {labels: {app: $NS}}, spec: {containers: [{name: main, image: db}]}}}}`,
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, labels: {app: $NS}}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi},
  csi: {driver: block.example.com, volumeHandle: a}, claimRef: {namespace: $NS, name: data-db-0}}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-0, labels: {app: $NS}},
  spec: {volumeName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`))
	selectors := lists.Map([]string{"pvc", "pv"}, func(resource string) kubegone.Target {
		return kubegone.Target{Type: resource, DefaultNamespace: env.Namespace, LabelSelector: "app=" + env.Namespace}
	})

	result, err := runOn(t, env, delete.Options{}, selectors)

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "pv/$NS", "pvc/data-db-0")
}

func TestAnExceptionForTheWrongNamespaceProtectsItsNamesake(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("ledger"), configMap("settings")))
	except := kubegone.Filter{Except: listed(t, env, configMap("settings"), configMap("ledger", "namespace: default"))}
	tenant := env.Account("tenant", kubetest.Allow("get,list,watch,delete", "configmaps"))

	for _, config := range []*rest.Config{env.Config(), tenant} {
		result, err := delete.Objects(t.Context(), expect.Client(t, config), filtered(except, listed(t, env, configMap("ledger"))...), delete.Options{Timeout: ample})
		expect.Status(t, result, err, kubegone.StatusDone)
		expect.Outcomes(t, result, outcomes{"configmap/ledger": kubegone.OutcomeKept})
	}
}

func TestAListsMarkerHoldsForItsItems(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("ledger"), configMap("settings")))

	result, err := runOn(t, env, delete.Options{}, listed(t, env, "{apiVersion: v1, kind: List, metadata: {"+keep+"}, items: ["+configMap("ledger")+"]}", configMap("settings")))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/ledger": kubegone.OutcomeKept, "configmap/settings": kubegone.OutcomeDeleted})
}

func TestAPlanThatOrphansDoesNotApproveACascade(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(deployment("web"))
	plan, _ := run(t, env, delete.Options{DryRun: delete.DryRunClient, Propagation: kubegone.PropagationOrphan}, "deployment/web")

	result, err := run(t, env, delete.Options{Plan: plan}, "deployment/web")

	expect.Status(t, result, err, kubegone.StatusInvalid)
	untouched(t, env, "deployment/web")
}

func TestAMarkedObjectOfAManifestNeedNotBeReadable(t *testing.T) {
	env := kubetest.New(t)
	documents := []string{configMap("settings"), "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, " + keep + "}}"}
	env.Apply(stream(documents...))
	tenant := expect.Client(t, env.Account("tenant", kubetest.Allow("get,list,watch,delete", "configmaps")))

	result, err := delete.Objects(t.Context(), tenant, listed(t, env, documents...), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/settings": kubegone.OutcomeDeleted, env.Expand("clusterrole/$NS"): kubegone.OutcomeKept})
}

func TestWhatAnAbsentMarkedObjectLeftBehindIsNotAwaited(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("web"), configMap("db")))
	env.Apply(configMap("child", held, ownedBy(env, "configmap/db")))
	env.Delete("configmap/db")

	result, err := runOn(t, env, delete.Options{}, listed(t, env, configMap("web"), configMap("db", keep)))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/web": kubegone.OutcomeDeleted})
}

func TestAMarkerOfTheManifestProtectsWhatCannotBeListed(t *testing.T) {
	env := kubetest.New(t)
	documents := []string{namespace("$NS-old"), "{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: $NS-old, " + keep + "}}"}
	env.Apply(stream(documents...))
	namespaces := kubetest.Allow("get,list,watch,delete", "namespaces")
	unreadable, unlistable := env.ClusterAccount("blind", namespaces), env.ClusterAccount("getter", namespaces, kubetest.Allow("get", "secrets"))
	onlyTheNamespace := kubegone.Filter{Match: func(object *metav1.PartialObjectMetadata) bool { return object.Namespace == "" }}

	for config, set := range map[*rest.Config][]kubegone.Target{unreadable: listed(t, env, documents...), unlistable: filtered(onlyTheNamespace, listed(t, env, documents...)...)} {
		result, err := delete.Objects(t.Context(), expect.Client(t, config), set, delete.Options{Timeout: ample})
		expect.Status(t, result, err, kubegone.StatusRefused)
		untouched(t, env, "namespace/$NS-old")
	}
}

func TestANamespacesPredecessorLiftsNoProtection(t *testing.T) {
	env := kubetest.New(t)
	env.Apply("{" + rbacV1 + ", kind: ClusterRole, metadata: {name: $NS, labels: {app: $NS}, " + held + ", ownerReferences: [{apiVersion: v1, kind: Namespace, name: $NS, uid: earlier}]}}")
	env.Apply(configMap("parent", "labels: {app: $NS}"))
	env.Apply(configMap("ledger", keep, ownedBy(env, "configmap/parent")))
	notRoles := func(object *metav1.PartialObjectMetadata) bool { return object.Kind != "ClusterRole" }

	for _, filter := range []kubegone.Filter{{}, {Match: notRoles}} {
		result, err := runOn(t, env, delete.Options{}, filtered(filter, kubegone.Target{AllKinds: true, AllNamespaces: true, LabelSelector: "app=" + env.Namespace}))
		expect.Status(t, result, err, kubegone.StatusRefused)
	}
	untouched(t, env, "configmap/parent", "configmap/ledger")
}
