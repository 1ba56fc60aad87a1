package explain_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/explain"
	"github.com/kubegone/kubegone/internal/wellknown"
)

const (
	claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], storageClassName: $NS, resources: {requests: {storage: 1Gi}}}}`
	volume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS},
  spec: {accessModes: [ReadWriteOnce], storageClassName: $NS, capacity: {storage: 1Gi}, csi: {driver: disk.example.com, volumeHandle: $NS}}}`
	mountsClaim = `volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]`
)

func (s scene) awaitPhase(address, want string) {
	s.t.Helper()
	s.Await(address+" to be "+want, func() bool {
		phase, _, _ := unstructured.NestedString(s.Get(address).Object, "status", "phase")
		return phase == want
	})
}

func TestClaimUsedByPods(t *testing.T) {
	s := newScene(t)
	s.Apply(claim)
	node := s.Node("storage", true)
	s.pod("finished", node, mountsClaim)
	s.PatchStatus("pod/finished", `{status: {phase: Succeeded}}`)
	s.pod("writer", node, mountsClaim)
	s.pod("unscheduled", `""`, `nodeSelector: {gpu: "yes"}, `+mountsClaim)
	s.Delete("pvc/data")

	result := s.explains("pvc/data", `
		FinalizerPending persistentvolumeclaim/data: kubernetes.io/pvc-protection
		  VolumeInUse pod/finished: has finished, but counts as using the claim
		  VolumeInUse pod/writer: uses the claim`)
	s.suggests(result, "kubegone delete pod/finished -n $NS")
	s.fix(result)
	s.PatchStatus("pod/writer", `{status: {phase: Succeeded}}`) // as its kubelet would, once it is deleted
	s.Paste(result.RootCauses()[1].Remedy.Command)
	s.AwaitGone("pvc/data")
}

func TestVolumeToClaimToPodToNode(t *testing.T) {
	s := newScene(t)
	s.Apply(volume)
	s.awaitPhase("pv/$NS", "Available")
	s.Apply(claim)
	s.awaitPhase("pvc/data", "Bound")
	s.pod("writer", s.Node("lost", false), mountsClaim)
	s.Delete("pv/$NS")
	s.explains("pv/$NS", `
		FinalizerPending persistentvolume/$NS
		  VolumeBound persistentvolumeclaim/data`)

	s.Delete("pvc/data")
	s.Delete("pod/writer")
	result := s.explains("pv/$NS", `
		FinalizerPending persistentvolume/$NS
		  VolumeBound persistentvolumeclaim/data
		    FinalizerPending persistentvolumeclaim/data
		      VolumeInUse pod/writer
		        NodeUnreachable node/$NS-lost`)
	s.lastResort(result)
	s.AwaitGone("pv/$NS")
}

func TestVolumeThatIsStillAttached(t *testing.T) {
	s := newScene(t)
	s.Apply(volume)
	s.AddFinalizer("pv/$NS", "external-attacher/disk-example-com", "csi-attacher")
	s.ApplyAs("csi-attacher", `{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: $NS, finalizers: [external-attacher/disk-example-com]},
  spec: {attacher: disk.example.com, nodeName: `+s.Node("lost", false)+`, source: {persistentVolumeName: $NS}}}`)
	s.Delete("pv/$NS")
	s.explains("pv/$NS", `
		FinalizerPending persistentvolume/$NS: external-attacher/disk-example-com
		  VolumeAttached volumeattachment/$NS: attached to node $NS-lost
		    NodeUnreachable node/$NS-lost (inferred)`)

	s.PatchStatus("volumeattachment/$NS", `{status: {attached: true, detachError: {message: disk is busy, time: `+longAgo+`}}}`)
	s.tick()
	s.Delete("volumeattachment/$NS")
	s.explains("pv/$NS", `
		FinalizerPending persistentvolume/$NS
		  VolumeAttached volumeattachment/$NS
		    FinalizerPending volumeattachment/$NS: disk is busy
		      NodeUnreachable node/$NS-lost (inferred)
		      ControllerMissing (inferred)`)
}

func TestClaimThatIsBeingSnapshotted(t *testing.T) {
	s := newScene(t)
	s.Apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: volumesnapshots.snapshot.storage.k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in"}
spec:
  group: snapshot.storage.k8s.io
  scope: Namespaced
  names: {kind: VolumeSnapshot, plural: volumesnapshots}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {name: done}, spec: {source: {persistentVolumeClaimName: data}}, status: {readyToUse: true}}
---
{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {name: nightly}, spec: {source: {persistentVolumeClaimName: data}}}
---
` + claim)
	s.AddFinalizer("pvc/data", "snapshot.storage.kubernetes.io/pvc-as-source-protection", "snapshot-controller")
	s.Delete("pvc/data")
	s.outlook(s.explains("pvc/data", `
		FinalizerPending persistentvolumeclaim/data
		  VolumeInUse volumesnapshot/nightly: is not ready`), kubegone.OutlookProgressing)

	s.Patch("volumesnapshot/nightly", `{status: {error: {message: snapshot quota reached}}}`)
	s.explains("pvc/data", `
		FinalizerPending persistentvolumeclaim/data
		  VolumeInUse volumesnapshot/nightly: snapshot quota reached`)
}

func TestVolumeWhoseDiskStays(t *testing.T) {
	s := newScene(t)
	s.Apply(volume)
	s.Patch("pv/$NS", `{metadata: {annotations: {pv.kubernetes.io/provisioned-by: disk.example.com}}, spec: {persistentVolumeReclaimPolicy: Delete}}`)
	s.awaitPhase("pv/$NS", "Available")
	s.Apply(claim)
	s.awaitPhase("pvc/data", "Bound")
	s.suggests(s.explains("pv/$NS", `
		NotRequested persistentvolume/$NS
		  VolumeBound persistentvolumeclaim/data`), "kubegone delete persistentvolumeclaim/data -n $NS")
	s.Delete("pvc/data")

	s.explains("pv/$NS", `VolumeReleased persistentvolume/$NS: for disk.example.com to delete its disk`)
	s.Event("pv/$NS", "Warning", "VolumeFailedDelete", "the disk has snapshots")
	const chain = `
		VolumeReleased persistentvolume/$NS
		  CleanupFailing persistentvolume/$NS: the disk has snapshots`
	results := []*kubegone.Result{s.explains("pv/$NS", chain), s.explains("pvc/data", chain), s.scans(explain.ScanOptions{Namespace: s.Namespace}, "snapshots")}

	s.AddFinalizer("pv/$NS", wellknown.ProvisionerFinalizer, "csi-provisioner")
	s.Delete("pv/$NS")
	results = append(results, s.explains("pv/$NS", `
		FinalizerPending persistentvolume/$NS
		  VolumeReleased persistentvolume/$NS
		    CleanupFailing persistentvolume/$NS: the disk has snapshots`))
	for _, result := range results {
		if fix := result.RootCauses()[0].Remedy; fix.Action.Verb != "describe" || fix.LastResort != nil {
			t.Errorf("the remedy for the only record of a disk is %+v", fix)
		}
	}
}
