package delete_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/preflight"
)

// provisioned makes a claim, and binds it to the volume $NS, whose provisioner adds no finalizer
// and never deletes a disk.
func provisioned(env *kubetest.Env, name string) {
	env.Apply(claim(name))
	provisionVolume(env, name)
}

func provisionVolume(env *kubetest.Env, name string) {
	env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, annotations: {pv.kubernetes.io/provisioned-by: example.com/block}},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete, csi: {driver: block.example.com, volumeHandle: a}, claimRef: {namespace: $NS, name: ` + name + `}}}`)
	awaitPhase(env, "Bound")
	env.Await("the claim to know", func() bool { return env.Get("pvc/" + name).GetAnnotations()["pv.kubernetes.io/bind-completed"] != "" })
}

func awaitPhase(env *kubetest.Env, phase string) {
	env.Await("the volume to be "+phase, func() bool { return env.Get("pv/$NS").Object["status"].(map[string]any)["phase"] == phase })
}

// failsForTheVolume runs a deletion until the volume is known to hold it up.
func failsForTheVolume(t *testing.T, env *kubetest.Env, set []kubegone.Target) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	progress := func(_ context.Context, event kubegone.Event) {
		if event.Type == kubegone.EventBlocked && event.Object.Kind == "PersistentVolume" {
			cancel()
		}
	}
	result, err := delete.Objects(ctx, expect.Client(t, env.Config()), set, delete.Options{Timeout: ample, Progress: progress})
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"persistentvolume/*": kubegone.OutcomeStillPresent})
	if strings.Contains(expect.Text(result), "It is gone.") {
		t.Errorf("the data is said to be lost while its volume remains:\n%s", expect.Text(result))
	}
	untouched(t, env, "pv/$NS")
}

func TestAVolumeThatIsToBeReclaimedIsAwaitedByEveryRun(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")

	failsForTheVolume(t, env, targets(t, env, "pvc/data"))
	awaitPhase(env, "Released")
	failsForTheVolume(t, env, targets(t, env, "pvc/data"))
	failsForTheVolume(t, env, []kubegone.Target{{Type: "pvc", Namespace: env.Namespace, All: true}})
	failsForTheVolume(t, env, []kubegone.Target{{Type: "pvc", Namespace: env.Namespace, FieldSelector: "metadata.name=data"}})
	env.Patch("pv/$NS", "{metadata: {"+cartLabel+"}}")
	failsForTheVolume(t, env, []kubegone.Target{{Type: "pvc", Namespace: env.Namespace, LabelSelector: "app=cart"}})
	failsForTheVolume(t, env, labelled(env))
	env.Patch("pv/$NS", "{metadata: {labels: {app: $NS}}}")
	failsForTheVolume(t, env, filtered(kubegone.Filter{OlderThan: time.Hour}, kubegone.Target{AllKinds: true, AllNamespaces: true, LabelSelector: "app=" + env.Namespace}))

	result, err := runOn(t, env, delete.Options{}, []kubegone.Target{{Type: "pvc", Namespace: env.Namespace, FieldSelector: "metadata.name!=data"}})
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestAVolumeCountsForASelectorOfItsAbsentNamespace(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, annotations: {pv.kubernetes.io/provisioned-by: example.com/block}}, spec: {accessModes: [ReadWriteOnce],
  capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete, csi: {driver: block.example.com, volumeHandle: a}, claimRef: {namespace: $NS-old, name: data, uid: gone}}}`)
	awaitPhase(env, "Released")

	failsForTheVolume(t, env, []kubegone.Target{{Type: "namespaces", FieldSelector: env.Expand("metadata.name=$NS-old")}})

	result, err := runOn(t, env, delete.Options{}, []kubegone.Target{{Type: "namespaces", FieldSelector: env.Expand("metadata.name=$NS-other")}})
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestAVolumeThatIsLeftToItsProvisionerGoesWithNothingButItsClaim(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.CRD("Widget", kubetest.Namespaced)
	manage(env, "/$NS//PersistentVolume", "/data//PersistentVolumeClaim")
	opts := delete.Options{Timeout: ample, Checks: preflight.Checks{Skip: []string{"finalizers", "data"}}}
	result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsPrune), targets(t, env, "widgets.$GROUP/shop"), opts)
	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Blocking VolumeBound persistentvolume/*: along with widget/shop")

	env.Apply("{" + rbacV1 + ", kind: ClusterRole, metadata: {name: $NS}}")
	env.Patch("pv/$NS", "{metadata: {"+ownedBy(env, "clusterrole/$NS")+"}}")
	for _, set := range []string{"clusterrole/$NS", "clusterrole/$NS pvc/data", "clusterrole/$NS pvc/data pv/$NS"} {
		result, err = run(t, env, delete.Options{}, set)
		expect.Status(t, result, err, kubegone.StatusRefused)
	}

	failsForTheVolume(t, env, targets(t, env, "pvc/data"))
	result, err = run(t, env, delete.Options{}, "clusterrole/$NS pvc/data")
	expect.Status(t, result, err, kubegone.StatusRefused)
}

func TestAClaimIsRefusedIfItsVolumeWasDeletedFirst(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Delete("pv/$NS")

	for _, set := range []string{"pvc/data", "namespace/$NS", "pvc/data pv/$NS"} {
		result, err := run(t, env, delete.Options{}, set)
		expect.Status(t, result, err, kubegone.StatusRefused)
		expect.Findings(t, result.Findings, "Blocking VolumeBound persistentvolume/*: was deleted before persistentvolumeclaim/data\nWarning CleanupSkipped persistentvolume/*")
	}
	untouched(t, env, "pvc/data")

	env.Apply(deployment("db", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"))
	env.AwaitRunning("app=db", 2)
	env.Delete("pvc/data")
	for _, set := range []string{"deployment/db", "namespace/$NS"} {
		result, err := run(t, env, delete.Options{}, set)
		expect.Status(t, result, err, kubegone.StatusRefused)
	}

	env.Patch("pv/$NS", `{spec: {persistentVolumeReclaimPolicy: Retain}}`)
	result, err := run(t, env, delete.Options{}, "deployment/db pvc/data")
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestAVolumeThatIsATargetIsLeftToItsProvisioner(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")

	result, err := run(t, env, delete.Options{}, "pv/$NS")
	expect.Status(t, result, err, kubegone.StatusRefused)

	failsForTheVolume(t, env, targets(t, env, "pvc/data pv/$NS"))
	awaitPhase(env, "Released")
	failsForTheVolume(t, env, targets(t, env, "pv/$NS"))

	env.Patch("pv/$NS", `{spec: {persistentVolumeReclaimPolicy: Retain}}`)
	result, err = run(t, env, delete.Options{}, "pv/$NS")
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestAVolumeCountsForTheAbsentWorkloadThatItsClaimWasNamedAfter(t *testing.T) {
	t.Parallel()
	const long = "payments-staging-eu-west-transaction-import-worker"
	for name, c := range map[string]struct {
		claim  string
		target kubegone.Target
	}{
		"all StatefulSets":     {"data-db-0", kubegone.Target{Type: "sts", All: true}},
		"an instance":          {"data-orders-1", kubegone.Target{Type: "widgets.$GROUP", Name: "orders"}},
		"a long name":          {long + "-54f7fd7ds65k-scratch", kubegone.Target{Type: "deploy", Name: long}},
		"a kind that has gone": {"data-orders-1", kubegone.Target{Group: "absent.example.com", Version: "v1", Kind: "Store", Name: "orders"}},
		"a name that was cut":  {(long + "-for-refunds")[:58] + "x7k2p-scratch", kubegone.Target{Type: "deploy", Name: long + "-for-refunds"}},
		"a pod":                {"build-scratch", kubegone.Target{Type: "pod", Name: "build"}},
		"a Deployment":         {"web-6d4b75cb6d-x7k2p-scratch", kubegone.Target{Type: "deploy", Name: "web"}},
	} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			provisioned(env, c.claim)
			env.Delete("pvc/" + c.claim)
			awaitPhase(env, "Released")
			env.CRD("Widget", kubetest.Namespaced)
			c.target.Type, c.target.Namespace = env.Expand(c.target.Type), env.Namespace

			failsForTheVolume(t, env, []kubegone.Target{c.target})

			result, err := run(t, env, delete.Options{}, "deploy/build sts/other pod/scratch")
			expect.Status(t, result, err, kubegone.StatusDone)
		})
	}
}

// provisioner is the Deployment disks, which may delete volumes.
var provisioner = stream(serviceAccount("disks", ""), deployment("disks", "serviceAccountName: disks"),
	`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS}, subjects: [{kind: ServiceAccount, namespace: $NS, name: disks}],
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:persistent-volume-provisioner"}}`)

func TestAProvisionerIsRefusedBesideThePodThatHoldsATerminatingClaim(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Apply(stream(provisioner, deployment("db", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")))
	env.AwaitRunning("app=db", 2)
	env.Delete("pvc/data")

	result, err := run(t, env, delete.Options{}, "deploy/db deploy/disks")
	expect.Status(t, result, err, kubegone.StatusRefused)

	failsForTheVolume(t, env, targets(t, env, "deploy/db deploy/disks pvc/data"))
	untouched(t, env, "deploy/disks")
	awaitPhase(env, "Released")
	result, err = run(t, env, delete.Options{DryRun: delete.DryRunClient}, "deploy/disks")
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning ControllerInUse deployment/disks: may clean up after")
}

func TestAProvisionerIsRefusedOnceAClaimOfItsOwnHasBeenDeleted(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Patch("pv/$NS", "{metadata: {annotations: {pv.kubernetes.io/provisioned-by: example.com/local-path}}}")
	env.Apply(stream(provisioner, deployment("local-path-provisioner", "serviceAccountName: disks")))
	dryRun := delete.Options{DryRun: delete.DryRunClient}

	result, err := run(t, env, dryRun, "deploy/local-path-provisioner")
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning ControllerInUse deployment/local-path-provisioner: is needed to clean up after")

	env.AddFinalizer("pvc/data", "example.com/hold", "kubetest")
	env.Delete("pvc/data")
	result, err = run(t, env, dryRun, "deploy/local-path-provisioner")
	expect.Status(t, result, err, kubegone.StatusRefused)

	// Neither of the rights that would remain lets it delete the volume.
	env.Apply(stream("{"+rbacV1+", kind: ClusterRole, metadata: {name: $NS-resize}, rules: [{apiGroups: [''], resources: [persistentvolumes], verbs: [patch]},"+
		" {apiGroups: [''], resources: [persistentvolumes], resourceNames: [other], verbs: [delete]}]}",
		"{"+rbacV1+", kind: ClusterRoleBinding, metadata: {name: $NS-resize}, subjects: [{kind: ServiceAccount, namespace: $NS, name: disks}],"+
			" roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS-resize}}"))
	result, err = run(t, env, dryRun, "clusterrolebinding/$NS")
	expect.Status(t, result, err, kubegone.StatusRefused)
}

func TestAProvisionerOutlivesItsVolumeInEveryRun(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Apply(stream(provisioner, configMap("teardown")))

	failsForTheVolume(t, env, targets(t, env, "pvc/data deploy/disks sa/disks configmap/teardown clusterrolebinding/$NS"))
	awaitPhase(env, "Released")
	failsForTheVolume(t, env, targets(t, env, "pvc/data deploy/disks"))

	untouched(t, env, "deploy/disks", "sa/disks", "configmap/teardown", "clusterrolebinding/$NS")
}

func TestAVolumeGoesBeforeTheIdentityOfAProvisionerThatStays(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Apply(stream(provisioner, "{apiVersion: v1, kind: Secret, metadata: {name: login}}"))

	failsForTheVolume(t, env, targets(t, env, "pvc/data sa/disks secret/login clusterrolebinding/$NS"))

	untouched(t, env, "sa/disks", "secret/login", "clusterrolebinding/$NS")
}

// provisionersLock returns a Role and its binding, which let the provisioner hold a Lease.
func provisionersLock(metadata string) string {
	metadata = ", metadata: {name: disks, " + metadata + "}"
	return stream("{"+rbacV1+", kind: Role"+metadata+", rules: [{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [update]}]}",
		"{"+rbacV1+", kind: RoleBinding"+metadata+", roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: disks}, subjects: [{kind: ServiceAccount, namespace: $NS, name: disks}]}")
}

func TestAVolumeGoesBeforeANamespaceInWhichItsProvisionerHasRights(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Apply(stream(provisioner, namespace("$NS-lock"), provisionersLock("namespace: $NS-lock")))

	for _, first := range []string{"pvc/data", "pvc/data", "pv/$NS"} {
		failsForTheVolume(t, env, targets(t, env, first+" namespace/$NS-lock"))

		untouched(t, env, "namespace/$NS-lock", "$NS-lock/rolebinding/disks")
	}
}

func TestAClaimGoesAheadOfAnOwnerOfTheNamespaceInWhichItsProvisionerHasRights(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Apply("{" + rbacV1 + ", kind: ClusterRole, metadata: {name: $NS}}")
	owned := ownedBy(env, "clusterrole/$NS")
	env.Apply(stream(provisioner, "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-lock, "+owned+"}}", provisionersLock("namespace: $NS-lock")))
	env.Patch("pvc/data", "{metadata: {"+owned+"}}")

	failsForTheVolume(t, env, targets(t, env, "clusterrole/$NS"))

	untouched(t, env, "namespace/$NS-lock", "$NS-lock/rolebinding/disks")
}

func TestAClaimThatIsPrunedWithItsProvisionerIsWarnedOf(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Apply(provisioner)
	env.CRD("Widget", kubetest.Namespaced)
	manage(env, "/data//PersistentVolumeClaim", "/disks/apps/Deployment")

	result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsPrune), targets(t, env, "widgets.$GROUP/shop"), delete.Options{Timeout: ample, DryRun: delete.DryRunClient})

	expect.Status(t, result, err, kubegone.StatusDone)
	if text := expect.Text(result); !strings.Contains(text, "its cleanup may need deployment/disks") {
		t.Errorf("nothing warns that the disk loses its provisioner:\n%s", text)
	}
}

func TestAClaimGoesAheadOfAnOwnerThatOwnsWhatItsVolumeNeeds(t *testing.T) {
	t.Parallel()
	const mount = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
	for _, needed := range []string{"deploy/disks", "secret/login", "sa/disks"} {
		t.Run(needed, func(t *testing.T) {
			env := kubetest.New(t)
			provisioned(env, "data")
			env.Apply(stream(provisioner, configMap("stack"), "{apiVersion: v1, kind: Secret, metadata: {name: login}}",
				deployment("db", mount), "{apiVersion: v1, kind: Pod, metadata: {name: tool, labels: {app: db}}, spec: {containers: [{name: main, image: app}], "+mount+"}}"))
			env.Patch("pv/$NS", "{metadata: {annotations: {volume.kubernetes.io/provisioner-deletion-secret-namespace: $NS, volume.kubernetes.io/provisioner-deletion-secret-name: login}}}")
			env.AwaitRunning("app=db", 3)
			for _, address := range []string{"pvc/data", "deploy/db", "pod/tool", needed} {
				env.Patch(address, "{metadata: {"+ownedBy(env, "configmap/stack")+"}}")
			}

			failsForTheVolume(t, env, targets(t, env, "configmap/stack"))

			untouched(t, env, needed)
		})
	}
}

func TestAnOwnerWaitsInEveryRunForTheVolumeOfAClaimThatWentAheadOfIt(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "shop-data")
	env.CRD("Stack", kubetest.Namespaced)
	env.Apply(stream(provisioner, "{apiVersion: $GROUP/v1, kind: Stack, metadata: {name: shop}}"))
	for _, address := range []string{"pvc/shop-data", "deploy/disks"} {
		env.Patch(address, "{metadata: {"+ownedBy(env, "stack/shop")+"}}")
	}

	for range 2 {
		failsForTheVolume(t, env, targets(t, env, "stacks.$GROUP/shop"))

		awaitPhase(env, "Released")
		untouched(t, env, "stack/shop", "deploy/disks")
	}
}

func TestAReleasedVolumeDoesNotHoldBackAnOwnerOfNothingThatItNeeds(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "shop-old")
	env.Delete("pvc/shop-old")
	awaitPhase(env, "Released")
	env.CRD("Stack", kubetest.Namespaced)
	env.Apply("{apiVersion: $GROUP/v1, kind: Stack, metadata: {name: shop}}")
	env.Apply(configMap("settings", ownedBy(env, "stack/shop")))

	failsForTheVolume(t, env, targets(t, env, "pvc/shop-old stacks.$GROUP/shop"))
	untouched(t, env, "stack/shop") // the volume is the named claim's, and may need what else goes

	result, _ := run(t, env, delete.Options{Timeout: brief}, "stacks.$GROUP/shop")

	expect.Outcomes(t, result, outcomes{"stack/shop": kubegone.OutcomeDeleted})
}

func TestTheStorageClassOfAProvisionerWithoutCSIOutlivesAReleasedVolume(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com/folders}",
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, annotations: {pv.kubernetes.io/provisioned-by: example.com/folders},
  finalizers: [external-provisioner.volume.kubernetes.io/finalizer]},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete, storageClassName: $NS, nfs: {server: 127.0.0.1, path: /data},
  claimRef: {namespace: $NS, name: data, uid: 0b5e3c1a-0000-4000-8000-000000000000}}}`))
	awaitPhase(env, "Released")

	result, err := run(t, env, delete.Options{}, "storageclass/$NS")

	expect.Status(t, result, err, kubegone.StatusRefused)
}

func TestAClaimGoesAheadOfAnOwnerThatOwnsItsProvisionersRole(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Apply("{" + rbacV1 + ", kind: ClusterRole, metadata: {name: $NS}}")
	env.Apply("{" + rbacV1 + ", kind: ClusterRole, metadata: {name: $NS-disks, " + ownedBy(env, "clusterrole/$NS") + "}, rules: [{apiGroups: [''], resources: [persistentvolumes], verbs: [delete]}]}")
	env.Patch("pvc/data", "{metadata: {"+ownedBy(env, "clusterrole/$NS")+"}}")

	failsForTheVolume(t, env, targets(t, env, "clusterrole/$NS"))

	untouched(t, env, "clusterrole/$NS-disks")
}

func TestAClaimGoesAheadOfAnOwnerThatItsVolumeNeeds(t *testing.T) {
	t.Parallel()
	for _, owner := range []string{"secret/login", "deploy/disks", "clusterrolebinding/$NS"} {
		t.Run(owner, func(t *testing.T) {
			env := kubetest.New(t)
			provisioned(env, "data")
			env.Apply(stream(provisioner, "{apiVersion: v1, kind: Secret, metadata: {name: login}}"))
			env.Patch("pv/$NS", "{metadata: {annotations: {volume.kubernetes.io/provisioner-deletion-secret-namespace: $NS, volume.kubernetes.io/provisioner-deletion-secret-name: login}}}")
			env.Patch("pvc/data", "{metadata: {"+ownedBy(env, owner)+"}}")
			env.AddFinalizer("secret/login", "example.com/in-use", "kubetest")

			failsForTheVolume(t, env, targets(t, env, owner))

			awaitPhase(env, "Released")
			result, err := run(t, env, delete.Options{Strict: true}, owner)
			expect.Status(t, result, err, kubegone.StatusRefused)
			untouched(t, env, owner)
		})
	}
}

func TestTheSecretThatDeletesADiskOutlivesItsVolume(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login}}")
	env.Patch("pv/$NS", "{metadata: {annotations: {volume.kubernetes.io/provisioner-deletion-secret-namespace: $NS, volume.kubernetes.io/provisioner-deletion-secret-name: login}}}")

	failsForTheVolume(t, env, targets(t, env, "namespace/$NS"))

	gone(t, env, "pvc/data")
	result, err := run(t, env, delete.Options{}, "secret/login")
	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "secret/login")
}

func TestAStaticVolumeIsLeftToItsDriverWithTheSecretThatDetachesIt(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(claim("data"), "{apiVersion: v1, kind: Secret, metadata: {name: attach}}"))
	env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete,
  claimRef: {namespace: $NS, name: data}, csi: {driver: block.example.com, volumeHandle: a, controllerPublishSecretRef: {namespace: $NS, name: attach}}}}`)
	awaitPhase(env, "Bound")
	result, err := run(t, env, delete.Options{}, "pv/$NS")
	expect.Status(t, result, err, kubegone.StatusRefused)

	failsForTheVolume(t, env, targets(t, env, "namespace/$NS pv/$NS"))

	gone(t, env, "pvc/data")
	untouched(t, env, "pv/$NS", "secret/attach")
}

func TestADeletionSecretThatOnlyTheStorageClassNamesOutlivesItsVolume(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Apply(stream(namespace("$NS-system"), "{apiVersion: v1, kind: Secret, metadata: {name: data-login, namespace: $NS-system}}",
		`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com/block, parameters: {
  csi.storage.k8s.io/provisioner-secret-name: '${pvc.name}-login', csi.storage.k8s.io/provisioner-secret-namespace: $NS-system}}`))
	env.Patch("pv/$NS", "{spec: {storageClassName: $NS}}")

	failsForTheVolume(t, env, targets(t, env, "namespace/$NS namespace/$NS-system"))

	for _, needed := range []string{"namespace/$NS-system", "storageclass/$NS"} {
		result, err := run(t, env, delete.Options{}, needed)
		expect.Status(t, result, err, kubegone.StatusRefused)
	}
	untouched(t, env, "$NS-system/secret/data-login")
}

func TestTheSecretOfAProvisionerWithoutCSIOutlivesItsVolume(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream("{apiVersion: v1, kind: Secret, metadata: {name: login}}",
		"{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com/nfs, parameters: {serverSecretName: login, serverSecretNamespace: $NS}}",
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, annotations: {pv.kubernetes.io/provisioned-by: example.com/nfs}},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete, storageClassName: $NS, nfs: {server: 127.0.0.1, path: /data},
  claimRef: {namespace: $NS-old, name: data, uid: 0b5e3c1a-0000-4000-8000-000000000000}}}`))
	awaitPhase(env, "Released")

	result, err := run(t, env, delete.Options{}, "secret/login")

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "secret/login")
}

func TestANamespaceThatIsMadeAgainIsNotWhatTheOldOneLeft(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, annotations: {pv.kubernetes.io/provisioned-by: example.com/block}},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete, csi: {driver: block.example.com, volumeHandle: a},
  claimRef: {namespace: $NS-old, name: data, uid: 0b5e3c1a-0000-4000-8000-000000000000}}}`)
	awaitPhase(env, "Released")
	deployAgain := expect.Once(kubegone.EventBlocked, func() {
		env.Apply(stream("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-old}}", configMap("settings", "namespace: $NS-old")))
		env.Delete("pv/$NS")
	})

	result, err := run(t, env, delete.Options{Progress: deployAgain}, "namespace/$NS-old")

	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestAVolumeThatIsBoundDuringTheCallIsAwaited(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(claim("late"))
	env.AddFinalizer("pvc/late", "example.com/hold", "kubetest")
	bind := expect.Once(kubegone.EventBlocked, func() {
		env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, annotations: {pv.kubernetes.io/provisioned-by: example.com/block}},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete, csi: {driver: block.example.com, volumeHandle: a},
  claimRef: {namespace: $NS, name: late, uid: ` + string(env.Get("pvc/late").GetUID()) + `}}}`)
		env.RemoveFinalizers("pvc/late")
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	result, err := delete.Objects(ctx, expect.Client(t, env.Config()), targets(t, env, "pvc/late"), delete.Options{Timeout: ample, Progress: func(ctx context.Context, event kubegone.Event) {
		bind(ctx, event)
		if event.Type == kubegone.EventBlocked && event.Object.Kind == "PersistentVolume" {
			cancel()
		}
	}})

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"persistentvolume/*": kubegone.OutcomeStillPresent})
}

func TestTheVolumeOfAnOwnedClaimThatIsBoundDuringTheCallIsAwaited(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("owner", held))
	env.Apply(claim("data", ownedBy(env, "configmap/owner")))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	bind := expect.Once(kubegone.EventRequested, func() {
		provisionVolume(env, "data")
		env.Patch("configmap/owner", "{metadata: {finalizers: null}}")
	})
	progress := func(ctx context.Context, event kubegone.Event) {
		bind(ctx, event)
		if event.Type == kubegone.EventBlocked && event.Object.Kind == "PersistentVolume" {
			stop()
		}
	}

	result, err := delete.Objects(ctx, expect.Client(t, env.Config()), targets(t, env, "configmap/owner"), delete.Options{Timeout: ample, Progress: progress})

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"persistentvolume/*": kubegone.OutcomeStillPresent})
}

func TestAVolumeIsAwaitedIfItsClaimGoesBetweenTwoReads(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(claim("job-scratch", held, "ownerReferences: [{apiVersion: v1, kind: Pod, name: job, uid: gone}]"))
	env.Await("the garbage collector", func() bool { return env.Terminating("pvc/job-scratch") })
	env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, annotations: {pv.kubernetes.io/provisioned-by: example.com/block}}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi},
  persistentVolumeReclaimPolicy: Delete, csi: {driver: block.example.com, volumeHandle: a}, claimRef: {namespace: $NS, name: job-scratch, uid: ` + string(env.Get("pvc/job-scratch").GetUID()) + `}}}`)
	awaitPhase(env, "Bound")
	letGo := sync.OnceFunc(func() { env.Patch("pvc/job-scratch", "{metadata: {finalizers: null}}") })
	config := env.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if strings.HasSuffix(r.URL.Path, "/job-scratch") {
				letGo()
			}
			return response, err
		})
	})

	result, _ := delete.Request(t.Context(), expect.Client(t, config), targets(t, env, "pod/job"), delete.Options{Timeout: ample})

	expect.Outcomes(t, result, outcomes{"persistentvolume/*": kubegone.OutcomeRequested})
}

func TestAPlanThatKeptAVolumesDataDoesNotLoseIt(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Patch("pv/$NS", "{spec: {persistentVolumeReclaimPolicy: Retain}}")
	plan, _ := run(t, env, delete.Options{DryRun: delete.DryRunClient}, "pvc/data pv/$NS")
	env.Patch("pv/$NS", "{spec: {persistentVolumeReclaimPolicy: Delete}}")

	result, err := run(t, env, delete.Options{Plan: plan}, "pvc/data pv/$NS")

	expect.Status(t, result, err, kubegone.StatusRefused)
	result, err = delete.Request(t.Context(), expect.Client(t, env.Config()), targets(t, env, "pvc/data pv/$NS"), delete.Options{Plan: plan, Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "pvc/data", "pv/$NS")
	plan, _ = run(t, env, delete.Options{DryRun: delete.DryRunClient}, "pvc/data pv/$NS")
	result, err = delete.Request(t.Context(), expect.Client(t, env.Config()), targets(t, env, "pvc/data pv/$NS"), delete.Options{Plan: plan, Timeout: ample})
	expect.Findings(t, result.Findings, "Warning DataLoss persistentvolumeclaim/data")
	if err != nil || !expect.Row(t, result, "persistentvolumeclaim/data").DeleteSent {
		t.Errorf("a plan that shows the loss gives %v:\n%s", err, expect.Text(result))
	}
}

func TestAPlanBindsTheDataOfAClaimThatOnlyAPodHolds(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Patch("pv/$NS", "{spec: {persistentVolumeReclaimPolicy: Retain}}")
	env.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: db, labels: {app: db}},
  spec: {containers: [{name: main, image: db}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}`)
	env.AwaitRunning("app=db", 1)
	env.Delete("pvc/data")
	plan, _ := run(t, env, delete.Options{DryRun: delete.DryRunClient}, "pod/db")
	widerPlan, _ := run(t, env, delete.Options{DryRun: delete.DryRunClient}, "namespace/$NS")
	env.Patch("pv/$NS", "{spec: {persistentVolumeReclaimPolicy: Delete}}")

	result, err := run(t, env, delete.Options{Plan: widerPlan}, "namespace/$NS")
	expect.Status(t, result, err, kubegone.StatusRefused)
	result, err = run(t, env, delete.Options{Plan: plan}, "pod/db")

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, lists.Where(result.Findings, func(f kubegone.Finding) bool { return f.Check == "plan" }), "Blocking NotInPlan persistentvolume/"+env.Namespace)
	plan, _ = run(t, env, delete.Options{DryRun: delete.DryRunClient}, "pod/db")
	result, err = run(t, env, delete.Options{Plan: plan}, "pod/db")
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestAPlanShowsBothFatesOfAVolumeThatMayYetBeBound(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, annotations: {pv.kubernetes.io/provisioned-by: example.com/block}},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, storageClassName: other, persistentVolumeReclaimPolicy: Delete, csi: {driver: block.example.com, volumeHandle: a}}}`)
	env.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: $NS, volumeName: $NS}}`)
	plan, _ := run(t, env, delete.Options{DryRun: delete.DryRunClient}, "pvc/data pv/$NS")

	result, err := run(t, env, delete.Options{Plan: plan, DryRun: delete.DryRunClient}, "pvc/data pv/$NS")

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, plan.Findings, "Warning CleanupSkipped persistentvolume/"+env.Namespace+"\nWarning DataLoss persistentvolumeclaim/data: if the two are bound")
}

func TestAPlanBindsDataWhicheverChecksAreChosen(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Patch("pv/$NS", "{spec: {persistentVolumeReclaimPolicy: Retain}}")
	opts := delete.Options{DryRun: delete.DryRunClient, Strict: true, Checks: preflight.Checks{Only: []string{"rights"}}}
	keeps, _ := run(t, env, opts, "pvc/data pv/$NS")
	env.Patch("pv/$NS", "{spec: {persistentVolumeReclaimPolicy: Delete}}")
	loses, _ := run(t, env, opts, "pvc/data pv/$NS")
	expect.Findings(t, loses.Findings, "Warning DataLoss persistentvolumeclaim/data")

	for plan, want := range map[*kubegone.Result]kubegone.Status{keeps: kubegone.StatusRefused, loses: kubegone.StatusDone} {
		opts.Plan = plan
		result, err := run(t, env, opts, "pvc/data pv/$NS")
		expect.Status(t, result, err, want)
	}
}

func TestAKeptVolumeProtectsAClaimThatOnlyItsOwnRecordBinds(t *testing.T) {
	env := kubetest.New(t)
	pending := env.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}, storageClassName: $NS}}`)[0]
	env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, ` + keep + `}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, storageClassName: $NS,
  persistentVolumeReclaimPolicy: Delete, csi: {driver: block.example.com, volumeHandle: a}, claimRef: {namespace: $NS, name: data, uid: ` + string(pending.GetUID()) + `}}}`)

	result, err := run(t, env, delete.Options{}, "pvc/data")

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "pvc/data")
}

func TestAVolumeThatMayNotBeReadIsRefused(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Patch("pv/$NS", "{metadata: {annotations: null}}")

	for i, verbs := range []string{"delete", "list,delete"} {
		client := expect.Client(t, env.ClusterAccount(fmt.Sprint("caller-", i), kubetest.Allow(verbs, "persistentvolumes")))
		result, err := delete.Objects(t.Context(), client, targets(t, env, "pv/$NS"), delete.Options{Timeout: brief})

		expect.Status(t, result, err, kubegone.StatusRefused)
		untouched(t, env, "pv/$NS")
	}

	env.Apply("{" + rbacV1 + ", kind: ClusterRole, metadata: {name: $NS}}")
	env.Patch("pv/$NS", "{metadata: {"+ownedBy(env, "clusterrole/$NS")+"}}")
	owner := env.ClusterAccount("owner", kubetest.Allow("list", "persistentvolumes"), kubetest.Allow("get,delete", "clusterroles.rbac.authorization.k8s.io"))
	result, err := delete.Objects(t.Context(), expect.Client(t, owner), targets(t, env, "clusterrole/$NS"), delete.Options{Timeout: brief})
	expect.Status(t, result, err, kubegone.StatusRefused)
}
