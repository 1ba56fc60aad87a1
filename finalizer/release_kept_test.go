package finalizer_test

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
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

func TestReleaseIsRefusedIfWhatItHoldsUpWouldTakeSomethingKept(t *testing.T) {
	env := kubetest.New(t)
	owner := env.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-old}}`)[0]
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: last, namespace: $NS-old, finalizers: [example.com/hold]}}`)
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: ledger, annotations: {kubegone/keep: "true"},
  ownerReferences: [{apiVersion: v1, kind: Namespace, name: $NS-old, uid: ` + string(owner.GetUID()) + `}]}}`)
	env.Delete("$NS-old/configmap/last")
	env.Delete("namespace/$NS-old")

	for _, target := range []string{"configmap/last", "namespace/" + owner.GetName()} {
		targets := expect.Targets(t, owner.GetName(), target)
		result, _, err := finalizer.Release(t.Context(), expect.Client(t, env.Config()), targets, finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}})

		expect.Status(t, result, err, kubegone.StatusRefused)
		expect.Findings(t, result.Findings, "Warning CleanupSkipped configmap/last\nBlocking Protected secret/ledger")
	}
}

func TestALiveNamespaceAmongTheTargetsHidesNothingThatIsKept(t *testing.T) {
	env := kubetest.New(t)
	owner := env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: app, finalizers: [example.com/hold]}}`)[0]
	env.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: app, uid: ` + string(owner.GetUID()) + `}]}}`)
	env.Apply(`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {name: token, annotations: {kubegone/keep: "true", kubernetes.io/service-account.name: app}}}`)
	env.Delete("configmap/app")

	targets := expect.Targets(t, env.Namespace, "namespace/"+env.Namespace)
	result, _, err := finalizer.Release(t.Context(), expect.Client(t, env.Config()), targets, finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}})

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Warning CleanupSkipped configmap/app\nBlocking Protected secret/token")
}

func TestATargetThatFollowsAReleasedOneIsWaitedFor(t *testing.T) {
	env := kubetest.New(t)
	owner := env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: owner, finalizers: [example.com/hold]}}`)[0]
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: child, finalizers: [example.com/other],
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: ` + string(owner.GetUID()) + `}]}}`)
	env.Delete("configmap/owner")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	opts := finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}, Timeout: time.Minute, Progress: expect.Once(kubegone.EventBlocked, stop)}

	result, _, err := finalizer.Release(ctx, expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, "configmap/owner", "configmap/child"), opts)

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, map[string]kubegone.Outcome{"configmap/owner": kubegone.OutcomeDeleted, "configmap/child": kubegone.OutcomeStillPresent})
}

func TestARetryWaitsForATargetThatAReleasedOneLeft(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: child, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: gone}]},
  spec: {nodeName: ` + env.Node("off", false) + `, containers: [{name: main, image: app}]}}`)
	env.Await("the garbage collector", func() bool { return env.Terminating("pod/child") })
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	opts := finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}, Timeout: time.Minute, Progress: expect.Once(kubegone.EventBlocked, stop)}

	result, _, err := finalizer.Release(ctx, expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, "configmap/owner", "pod/child"), opts)

	expect.Status(t, result, err, kubegone.StatusStillPresent)
}

func TestReleasingTheOrphanFinalizerTakesTheDependents(t *testing.T) {
	env := kubetest.New(t)
	owner := env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}`)[0]
	owned := "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: " + string(owner.GetUID()) + "}]"
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: ledger, annotations: {kubegone/keep: "true"}, ` + owned + `}}`)
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: slow, finalizers: [example.com/hold], ` + owned + `}}`)
	env.DenyByPolicy("secret", "UPDATE", "frozen")
	env.DeleteWith("configmap/owner", metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationOrphan)})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	opts := finalizer.ReleaseOptions{Finalizers: []string{metav1.FinalizerOrphanDependents}, Progress: func(_ context.Context, event kubegone.Event) {
		if event.Type == kubegone.EventBlocked && strings.Contains(expect.Text(event.Result), "secret/slow") {
			stop()
		}
	}}
	client, targets := expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, "configmap/owner")

	result, _, err := finalizer.Release(ctx, client, targets, opts)
	expect.Status(t, result, err, kubegone.StatusRefused)

	env.Delete("secret/ledger")
	result, _, err = finalizer.Release(ctx, client, targets, opts)
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, map[string]kubegone.Outcome{"secret/slow": kubegone.OutcomeStillPresent})
}

func claimOnAKeptVolume(env *kubetest.Env) {
	env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, annotations: {kubegone/keep: "true"}}, spec: {storageClassName: $NS, accessModes: [ReadWriteOnce],
  capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete, csi: {driver: disk.example.com, volumeHandle: a}}}`)
	env.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, finalizers: [example.com/backup]},
  spec: {storageClassName: $NS, volumeName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
}

func TestReleaseWarnsOfTheDataThatGoesWithAClaim(t *testing.T) {
	env := kubetest.New(t)
	claimOnAKeptVolume(env)
	env.Patch("pv/$NS", "{metadata: {annotations: null}}")
	env.Await("the claim to be bound", func() bool { return env.Get("pvc/data").GetAnnotations()["pv.kubernetes.io/bind-completed"] != "" })
	env.Delete("pvc/data")
	opts := finalizer.ReleaseOptions{Finalizers: []string{"example.com/backup"}, DryRun: true}

	result, _, err := finalizer.Release(t.Context(), expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, "pvc/data"), opts)

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning CleanupSkipped persistentvolumeclaim/data\nWarning DataLoss persistentvolumeclaim/data")
}

// refusesToReleaseThePod deletes pod/web and its namespace, and expects a refusal for an object.
func refusesToReleaseThePod(t *testing.T, env *kubetest.Env, object string) {
	t.Helper()
	env.Delete("pod/web")
	env.Delete("namespace/$NS")

	targets := expect.Targets(t, env.Namespace, "pod/web")
	result, _, err := finalizer.Release(t.Context(), expect.Client(t, env.Config()), targets, finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}})

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Warning CleanupSkipped pod/web\nBlocking Protected "+object)
}

func TestReleasingAPodIsRefusedIfItsNamespaceThenTakesAKeptVolume(t *testing.T) {
	env := kubetest.New(t)
	claimOnAKeptVolume(env)
	env.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: web, finalizers: [example.com/hold]}, spec: {containers: [{name: main, image: web}],
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}`)

	refusesToReleaseThePod(t, env, "persistentvolumeclaim/data")
}

func TestReleasingAPodIsRefusedIfAManagerInItsNamespaceThenPrunesSomethingKept(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, labels: {kubegone/keep: "true", applyset.kubernetes.io/part-of: $NS}}}`)
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: parent, finalizers: [example.com/prune], labels: {applyset.kubernetes.io/id: $NS},
  annotations: {applyset.kubernetes.io/contains-group-kinds: ClusterRole.rbac.authorization.k8s.io}}}`)
	env.DenyByPolicy("configmap", "DELETE", "not yet") // older Kubernetes does not wait for the pods
	env.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: web, finalizers: [example.com/hold]}, spec: {containers: [{name: main, image: web}]}}`)

	refusesToReleaseThePod(t, env, "clusterrole/*")
}

func TestReleasingAPodWithItsClaimOrByItsNamespaceIsRefusedForAKeptVolume(t *testing.T) {
	env := kubetest.New(t)
	claimOnAKeptVolume(env)
	env.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: web, finalizers: [example.com/hold]}, spec: {nodeName: ` + env.Node("off", false) + `,
  containers: [{name: main, image: web}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}`)
	env.Delete("pod/web")
	env.Delete("pvc/data")
	refused := func(finalizers []string, args ...string) {
		t.Helper()
		result, _, err := finalizer.Release(t.Context(), expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, args...), finalizer.ReleaseOptions{Finalizers: finalizers})
		expect.Status(t, result, err, kubegone.StatusRefused)
		if !strings.Contains(err.Error(), "kubegone/keep") {
			t.Errorf("it was refused for another reason: %v", err)
		}
	}

	refused([]string{"example.com/hold", "example.com/backup"}, "pod/web", "pvc/data")
	env.Delete("namespace/$NS")
	refused([]string{"example.com/hold"}, "namespace/"+env.Namespace)
}

func TestReleaseFollowsAChainOfObjectsThatWaitForEachOther(t *testing.T) {
	env := kubetest.New(t)
	ownedBy := func(owner string) string {
		return fmt.Sprintf("ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: %s, uid: %s, blockOwnerDeletion: true}]", owner, env.Get("configmap/"+owner).GetUID())
	}
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: top}}`)
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: middle, ` + ownedBy("top") + `}}`)
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: last, finalizers: [example.com/hold], ` + ownedBy("middle") + `}}`)
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: ledger, annotations: {kubegone/keep: "true"}, ` + ownedBy("top") + `}}`)
	env.DenyByPolicy("secret", "DELETE", "this keeps the garbage collector from taking it at once")
	env.DeleteWith("configmap/top", metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationForeground)})
	env.Await("the garbage collector", func() bool { return env.Terminating("configmap/last") })

	targets := expect.Targets(t, env.Namespace, "configmap/last")
	result, _, err := finalizer.Release(t.Context(), expect.Client(t, env.Config()), targets, finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}})

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Warning CleanupSkipped configmap/last\nBlocking Protected secret/ledger")
}

func TestReleaseOfOneFinalizerDoesNotRelyOnTheOthers(t *testing.T) {
	env := kubetest.New(t)
	owner := env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: site, finalizers: [example.com/first, example.com/second]}}`)[0]
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: ledger, annotations: {kubegone/keep: "true"},
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: site, uid: ` + string(owner.GetUID()) + `}]}}`)
	env.Delete("configmap/site")

	targets := expect.Targets(t, env.Namespace, "configmap/site")
	result, _, err := finalizer.Release(t.Context(), expect.Client(t, env.Config()), targets, finalizer.ReleaseOptions{Finalizers: []string{"example.com/first"}})

	expect.Status(t, result, err, kubegone.StatusRefused)
}

func TestReleaseIsRefusedIfWhatThenGoesIsNeededByAnotherCleanup(t *testing.T) {
	env := kubetest.New(t)
	owner := env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: install, finalizers: [example.com/hold]}}`)[0]
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: login, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: install, uid: ` + string(owner.GetUID()) + `}]}}`)
	env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, finalizers: [example.com/disk], annotations: {pv.kubernetes.io/provisioned-by: example.com/block,
  volume.kubernetes.io/provisioner-deletion-secret-namespace: $NS, volume.kubernetes.io/provisioner-deletion-secret-name: login}},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete, csi: {driver: disk.example.com, volumeHandle: a},
  claimRef: {namespace: $NS, name: data, uid: 0b5e3c1a-0000-4000-8000-000000000000}}}`)
	env.Delete("pv/$NS")
	env.Delete("configmap/install")
	client, targets := expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, "configmap/install")
	opts := finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}}

	result, _, err := finalizer.Release(t.Context(), client, targets, opts)
	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Warning CleanupSkipped configmap/install\nBlocking ControllerInUse secret/login")

	env.Patch("pv/$NS", "{spec: {persistentVolumeReclaimPolicy: Retain}}")
	result, _, err = finalizer.Release(t.Context(), client, targets, opts)
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestReleaseIsRefusedIfAnInstanceWouldGoTogetherWithItsOperator(t *testing.T) {
	env := kubetest.New(t)
	operator := env.Operator(simulate.Operator{})
	owner := env.Apply(`{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: $NS, finalizers: [example.com/hold]}, handler: platform}`)[0]
	owned := "ownerReferences: [{apiVersion: node.k8s.io/v1, kind: RuntimeClass, name: $NS, uid: " + string(owner.GetUID()) + "}]"
	env.Patch(operator.Namespace+"/deployment/widget-operator", "{metadata: {"+owned+"}}")
	env.ApplyAs("widget-operator", "{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, finalizers: [$GROUP/cleanup], "+owned+"}}")
	env.Delete("runtimeclass/$NS")

	targets := expect.Targets(t, "", env.Expand("runtimeclass/$NS"))
	result, _, err := finalizer.Release(t.Context(), expect.Client(t, env.Config()), targets, finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}})

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Warning CleanupSkipped runtimeclass/*\nBlocking ControllerInUse deployment/widget-operator: widget/main")
}

func TestReleaseIsRefusedIfADependentWouldGoTogetherWithItsSecret(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	owner := env.Apply(`{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: install, finalizers: [example.com/hold, example.com/other]}}`)[0]
	owned := "ownerReferences: [{apiVersion: $GROUP/v1, kind: Widget, name: install, uid: " + string(owner.GetUID()) + "}]"
	env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login, " + owned + "}}")
	env.Apply("{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, finalizers: [$GROUP/cleanup], " + owned + "}, spec: {secretRef: {name: login}}}")
	env.Delete("widget/install")
	client, targets := expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, env.Expand("widgets.$GROUP/install"))
	opts := finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}, DryRun: true}

	result, _, err := finalizer.Release(t.Context(), client, targets, opts)
	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Warning CleanupSkipped widget/install\nBlocking StillNeeded secret/login: widget/main")

	// The Secret's own owner keeps it for as long as it needs it.
	env.Patch("secret/login", "{metadata: {ownerReferences: [{apiVersion: $GROUP/v1, kind: Widget, name: main, uid: "+string(env.Get("widget/main").GetUID())+"}]}}")
	result, _, err = finalizer.Release(t.Context(), client, targets, opts)
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestReleaseIsRefusedIfAnObjectKeepsACleanupThatNeedsAnotherWhichIsReleased(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login, finalizers: [example.com/hold]}}")
	env.Apply("{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, finalizers: [example.com/hold, $GROUP/cleanup]}, spec: {secretRef: {name: login}}}")
	env.Delete("secret/login")
	env.Delete("widget/main")
	client, targets := expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, "secret/login", env.Expand("widgets.$GROUP/main"))
	opts := finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}, DryRun: true}

	result, _, err := finalizer.Release(t.Context(), client, targets, opts)
	expect.Status(t, result, err, kubegone.StatusRefused)

	opts.Finalizers = append(opts.Finalizers, env.Expand("$GROUP/cleanup"))
	result, _, err = finalizer.Release(t.Context(), client, targets, opts)
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestReleaseIsRefusedIfWhatWaitsForItTakesAlongWhatACleanupNeeds(t *testing.T) {
	env := kubetest.New(t)
	operator := env.Operator(simulate.Operator{Cleanup: func(context.Context, *rest.Config, *unstructured.Unstructured) error { return errors.New("not yet") }})
	env.ApplyAs("widget-operator", "{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, finalizers: [$GROUP/cleanup]}}")
	env.Delete("widget/main")
	tenant := env.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-tenant}}")[0]
	env.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: stuck, namespace: $NS-tenant, finalizers: [example.com/hold]}}")
	env.Patch(operator.Namespace+"/deployment/widget-operator", "{metadata: {ownerReferences: [{apiVersion: v1, kind: Namespace, name: $NS-tenant, uid: "+string(tenant.GetUID())+"}]}}")
	env.Delete("namespace/$NS-tenant")
	env.Delete("$NS-tenant/configmap/stuck")

	result, _, err := finalizer.Release(t.Context(), expect.Client(t, env.Config()), expect.Targets(t, "", env.Expand("namespace/$NS-tenant")), finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}})

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Warning CleanupSkipped configmap/stuck\nBlocking ControllerInUse deployment/widget-operator: widget/main")
}

func TestReleaseOfANamespaceThatWasForcedAwayIsNoSuccess(t *testing.T) {
	env := kubetest.New(t)
	env.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: stuck, finalizers: [example.com/hold]}}")
	env.Delete("configmap/stuck")
	env.Delete("namespace/$NS")
	env.ForceNamespaceAway()

	result, _, err := finalizer.Release(t.Context(), expect.Client(t, env.Config()), expect.Targets(t, "", "namespace/"+env.Namespace), finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}})

	expect.Status(t, result, err, kubegone.StatusRefused)

	env.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other, finalizers: [example.com/other]}}")
	env.Delete("namespace/$NS-other")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()

	both := expect.Targets(t, "", "namespace/"+env.Namespace, env.Expand("namespace/$NS-other"))
	result, _, err = finalizer.Release(ctx, expect.Client(t, env.Config()), both, finalizer.ReleaseOptions{Finalizers: []string{"example.com/other"}, Progress: expect.Once(kubegone.EventBlocked, stop)})

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, map[string]kubegone.Outcome{"configmap/stuck": kubegone.OutcomeStillPresent})
}

func TestReleaseAwaitsTheDependentsOfATargetThatGoesAsItIsRead(t *testing.T) {
	env := kubetest.New(t)
	owner := env.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: owner, finalizers: [example.com/hold]}}")[0]
	env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: stuck, finalizers: [example.com/other], ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: " + string(owner.GetUID()) + "}]}}")
	env.Delete("configmap/owner")
	targets := expect.Targets(t, env.Namespace, "configmap/owner")
	targets[0].Filter = &kubegone.Filter{Match: func(*metav1.PartialObjectMetadata) bool {
		env.Patch("configmap/owner", "{metadata: {finalizers: null}}")
		return true
	}}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()

	result, _, err := finalizer.Release(ctx, expect.Client(t, env.Config()), targets, finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}, Progress: expect.Once(kubegone.EventBlocked, stop)})

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, map[string]kubegone.Outcome{"secret/stuck": kubegone.OutcomeStillPresent})
}

func TestReleaseLeavesTheContentsOfANamespaceThatATargetOnlyTakesAlong(t *testing.T) {
	env := kubetest.New(t)
	owner := env.Apply("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: $NS, finalizers: [example.com/hold]}, handler: platform}")[0]
	env.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-app, ownerReferences: [{apiVersion: node.k8s.io/v1, kind: RuntimeClass, name: $NS, uid: " + string(owner.GetUID()) + "}]}}")
	env.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: stuck, namespace: $NS-app, finalizers: [example.com/hold]}}")
	env.Delete("$NS-app/configmap/stuck")
	env.Delete("runtimeclass/$NS")

	result, released, err := finalizer.Release(t.Context(), expect.Client(t, env.Config()), expect.Targets(t, "", env.Expand("runtimeclass/$NS")), finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}, DryRun: true})

	expect.Status(t, result, err, kubegone.StatusDone)
	if len(released) != 1 {
		t.Errorf("%d objects would be released:\n%s", len(released), expect.Text(result))
	}
}

func TestReleaseIsRefusedIfWhatWaitsForItTakesAlongAnObjectWithItsSecret(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	tenant := env.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-tenant}}")[0]
	owned := "ownerReferences: [{apiVersion: v1, kind: Namespace, name: $NS-tenant, uid: " + string(tenant.GetUID()) + "}]"
	env.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: stuck, namespace: $NS-tenant, finalizers: [example.com/hold]}}")
	env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login, " + owned + "}}")
	env.Apply("{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, finalizers: [$GROUP/cleanup], " + owned + "}, spec: {secretRef: {name: login}}}")
	env.Delete("namespace/$NS-tenant")
	env.Delete("$NS-tenant/configmap/stuck")

	result, _, err := finalizer.Release(t.Context(), expect.Client(t, env.Config()), expect.Targets(t, env.Expand("$NS-tenant"), "configmap/stuck"), finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}})

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Warning CleanupSkipped configmap/stuck\nBlocking StillNeeded secret/login: widget/main")
}

func TestReleaseIsRefusedIfAnOwnerThatWaitsForItThenTakesSomethingKept(t *testing.T) {
	env := kubetest.New(t)
	owner := env.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: db, finalizers: [example.com/db]}}")[0]
	owned := "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: db, uid: " + string(owner.GetUID()) + "}]"
	env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: data, annotations: {kubegone/keep: 'true'}, " + owned + "}}")
	env.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: owned, finalizers: [example.com/hold], " + owned + "}}")
	env.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: recorded, finalizers: [example.com/hold]}}")
	env.Patch("configmap/db", `{metadata: {annotations: {cleanup.kubegone/db: '{"finalizer":"example.com/db","state":"Waiting","awaits":[{"kind":"ConfigMap","namespace":"$NS","name":"recorded"}]}'}}}`)
	between := env.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: between, " + owned + "}}")[0]
	env.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: below, finalizers: [example.com/hold], ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: between, uid: " + string(between.GetUID()) + "}]}}")
	env.Delete("configmap/db")

	for _, child := range []string{"configmap/owned", "configmap/below", "configmap/recorded"} {
		env.Delete(child)
		result, _, err := release(t, env, child, "example.com/hold")
		expect.Status(t, result, err, kubegone.StatusRefused)
		expect.Findings(t, result.Findings, "Warning CleanupSkipped "+child+"\nBlocking Protected secret/data")
	}
}
