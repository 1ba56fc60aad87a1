package finalizer_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

const twoWidgets = `
{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: resize, finalizers: [example.com/undeploy]}}
---
{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: notify, finalizers: [example.com/undeploy]}}`

func release(t *testing.T, env *kubetest.Env, target, name string, changes ...func(*finalizer.ReleaseOptions)) (*kubegone.Result, []*unstructured.Unstructured, error) {
	t.Helper()
	opts := finalizer.ReleaseOptions{Finalizers: []string{name}, Timeout: 90 * time.Second}
	for _, change := range changes {
		change(&opts)
	}
	return finalizer.Release(t.Context(), expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, env.Expand(target)), opts)
}

func TestReleaseRemovesOnlyWhatIsNamedFromWhatIsTerminating(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.com/a, example.com/b]}, data: {bucket: b-17}}`)

	result, _, err := release(t, env, "cm/held", "example.com/a")
	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, `Blocking NotRequested configmap/held`)

	env.Delete("cm/held")
	result, _, err = release(t, env, "cm/held", "example.com/typo")
	expect.Status(t, result, err, kubegone.StatusInvalid)

	result, before, err := release(t, env, "cm/held", "example.com/b")
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, `Warning CleanupSkipped configmap/held: example.com/b without its cleanup`)
	if left := env.Get("cm/held").GetFinalizers(); !slices.Equal(left, []string{"example.com/a"}) || result.Objects[0].Outcome != kubegone.OutcomeReleased {
		t.Errorf("the object is %s, with %v", result.Objects[0].Outcome, left)
	}
	if bucket, _, _ := unstructured.NestedString(before[0].Object, "data", "bucket"); bucket != "b-17" || len(before[0].GetFinalizers()) != 2 {
		t.Errorf("got back %v, which is not the object as it was", before[0])
	}

	for _, want := range []kubegone.Outcome{kubegone.OutcomeDeleted, kubegone.OutcomeAbsent} {
		result, _, err = release(t, env, "cm/held", "example.com/a")
		expect.Status(t, result, err, kubegone.StatusDone)
		expect.Outcomes(t, result, map[string]kubegone.Outcome{"configmap/held": want})
	}
}

func TestReleaseChangesNothingUnlessAllIsAgreedAndSaved(t *testing.T) {
	env := kubetest.New(t)
	const held = `{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.com/a]}}`
	env.Apply(held)
	env.Delete("cm/held")
	no := errors.New("no")
	for want, change := range map[kubegone.Status][]func(*finalizer.ReleaseOptions){
		kubegone.StatusDone: {func(o *finalizer.ReleaseOptions) { o.DryRun = true }},
		kubegone.StatusFailed: {
			func(o *finalizer.ReleaseOptions) {
				o.Confirm = func(context.Context, *kubegone.Result) error { return no }
			},
			func(o *finalizer.ReleaseOptions) {
				o.Backup = func(context.Context, *unstructured.Unstructured) error { return no }
			},
		},
	} {
		for _, change := range change {
			result, _, err := release(t, env, "cm/held", "example.com/a", change)
			expect.Status(t, result, err, want)
			if !env.Exists("cm/held") {
				t.Fatal("the object was released")
			}
		}
	}

	// What takes the name while the person thinks is not what they agreed to.
	result, _, err := release(t, env, "cm/held", "example.com/a", func(o *finalizer.ReleaseOptions) {
		o.Confirm = func(context.Context, *kubegone.Result) error {
			env.RemoveFinalizers("cm/held")
			env.Apply(held)
			env.Delete("cm/held")
			return nil
		}
	})
	expect.Status(t, result, err, kubegone.StatusRefused)
	if !env.Exists("cm/held") {
		t.Error("the successor was released")
	}
}

func TestReleaseFreesADeadlockedCRDAndLeavesNoGhosts(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(twoWidgets)
	env.Delete("crd/widgets.$GROUP")
	env.Await("the instances to be terminating", func() bool { return env.Terminating("widget/resize") && env.Terminating("widget/notify") })

	result, _, err := release(t, env, "crd/widgets.$GROUP", "customresourcecleanup.apiextensions.k8s.io")
	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, `Blocking InstancesRemaining customresourcedefinition/*: 2 widgets`)

	result, before, err := release(t, env, "crd/widgets.$GROUP", "example.com/undeploy")
	expect.Status(t, result, err, kubegone.StatusDone)
	if len(before) != 2 || env.Exists("crd/widgets.$GROUP") {
		t.Fatalf("released %d objects, and the CRD is %s", len(before), result.Objects[0].Outcome)
	}
	env.CRD("Widget", kubetest.Namespaced)
	if env.Exists("widget/resize") || env.Exists("widget/notify") {
		t.Error("an instance came back with the CRD")
	}
}

func TestReleaseOfANamespace(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-old}, spec: {finalizers: [example.com/billing, kubernetes]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: held, namespace: $NS-old, finalizers: [example.com/a]}}`)
	env.Delete("namespace/$NS-old")
	env.Await("the contents to be terminating", func() bool { return env.Terminating("$NS-old/cm/held") })

	result, _, err := release(t, env, "namespace/$NS-old", "kubernetes")
	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, `Blocking ContentRemaining namespace/*: configmap`)

	blind := expect.Client(t, env.ClusterAccount("blind", kubetest.Allow("get", "namespaces"), kubetest.Allow("update", "namespaces/finalize")))
	result, _, err = finalizer.Release(t.Context(), blind, expect.Targets(t, "", "namespace", env.Namespace+"-old"), finalizer.ReleaseOptions{Finalizers: []string{"kubernetes"}})
	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, `Blocking Forbidden namespace/*: cannot be listed`)

	result, _, err = release(t, env, "namespace/$NS-old", "example.com/a", func(o *finalizer.ReleaseOptions) { o.Finalizers = append(o.Finalizers, "example.com/billing") })
	expect.Status(t, result, err, kubegone.StatusDone)
	if env.Exists("namespace/$NS-old") {
		t.Error("the namespace is still there")
	}
}

func TestReleaseRefusesProtectionWhileTheThingIsInUse(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {storageClassName: $NS, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /srv/example}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: $NS, volumeName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: writer}, spec: {containers: [{name: main, image: app}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}`)
	env.AwaitRunning("", 1)
	env.Await("the volume to be bound", func() bool {
		phase, _, _ := unstructured.NestedString(env.Get("pv/$NS").Object, "status", "phase")
		return phase == "Bound"
	})
	env.Delete("pvc/data")
	env.Delete("pv/$NS")

	result, _, err := release(t, env, "pvc/data", "kubernetes.io/pvc-protection")
	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, `Blocking VolumeInUse persistentvolumeclaim/data: pod/writer`)

	result, _, err = release(t, env, "pv/$NS", "kubernetes.io/pv-protection")
	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, `Blocking VolumeBound persistentvolume/*: persistentvolumeclaim/data`)
}

func TestReleaseNamesTheWebhookThatStandsInItsWay(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.com/a]}}`)
	webhook := env.DeadWebhook("configmap", "UPDATE")
	env.Delete("cm/held")

	result, _, err := release(t, env, "cm/held", "example.com/a")

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Chain(t, result.Objects[0].Blockers, `WebhookUnavailable configmap/held: `+webhook)
}

func TestReleaseThatIsRefusedAfterItsDryRunSaysThatNothingChanged(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.com/a]}}`)
	env.Delete("cm/held")

	result, _, err := release(t, env, "cm/held", "example.com/a", func(o *finalizer.ReleaseOptions) {
		o.Backup = func(context.Context, *unstructured.Unstructured) error {
			env.DenyByPolicy("configmap", "UPDATE", "frozen")
			return nil
		}
		o.Progress = func(_ context.Context, event kubegone.Event) {
			if event.Type == kubegone.EventStage {
				t.Errorf("it announces %q", event.Message)
			}
		}
	})

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Chain(t, result.Objects[0].Blockers, `AdmissionDenied validatingadmissionpolicy/*: frozen`)
}

func TestEveryReleaseWaitsForTheDependentsOfWhatWasFreed(t *testing.T) {
	env := kubetest.New(t)
	owner := env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: site, finalizers: [example.com/first]}}`)[0]
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: child, finalizers: [example.com/other],
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: site, uid: ` + string(owner.GetUID()) + `}]}}`)
	env.Delete("configmap/site")

	for _, target := range []string{"namespace/" + env.Namespace, "configmap/site"} {
		ctx, stop := context.WithCancel(t.Context())
		untilBlocked := func(_ context.Context, event kubegone.Event) {
			if event.Type == kubegone.EventBlocked && !env.Exists("configmap/site") {
				stop()
			}
		}
		targets := expect.Targets(t, env.Namespace, target)
		result, _, err := finalizer.Release(ctx, expect.Client(t, env.Config()), targets, finalizer.ReleaseOptions{Finalizers: []string{"example.com/first"}, Progress: untilBlocked})
		stop()

		expect.Status(t, result, err, kubegone.StatusStillPresent)
		expect.Outcomes(t, result, map[string]kubegone.Outcome{"secret/child": kubegone.OutcomeStillPresent})
	}
}

func TestReleaseOfANamespaceWaitsForItsVolumes(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: stuck, finalizers: [example.com/hold]}}`)
	env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, annotations: {pv.kubernetes.io/provisioned-by: disk.example.com}},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete, csi: {driver: disk.example.com, volumeHandle: a},
  claimRef: {namespace: $NS, name: data, uid: 11111111-1111-1111-1111-111111111111}}}`)
	env.Delete("namespace/$NS")
	env.Await("the volume and the ConfigMap", func() bool {
		return env.Terminating("configmap/stuck") && env.Get("pv/$NS").Object["status"].(map[string]any)["phase"] == "Released"
	})
	provision := func(_ context.Context, event kubegone.Event) {
		if event.Type == kubegone.EventGone && event.Object.Kind == "Namespace" {
			env.Delete("pv/$NS")
		}
	}

	targets := expect.Targets(t, "", "namespace/"+env.Namespace)
	result, _, err := finalizer.Release(t.Context(), expect.Client(t, env.Config()), targets, finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}, Progress: provision})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, map[string]kubegone.Outcome{"persistentvolume/*": kubegone.OutcomeDeleted})
}
