package explain_test

import (
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestPodWithinItsGracePeriod(t *testing.T) {
	s := newScene(t)
	s.pod("encoder", s.Node("busy", true), "terminationGracePeriodSeconds: 3600")
	s.Event("pod/encoder", "Warning", "Unhealthy", "Readiness probe failed")
	s.Delete("pod/encoder")

	end := s.Get("pod/encoder").GetDeletionTimestamp().UTC().Format(time.RFC3339)
	s.outlook(s.explains("pod/encoder", `GracePeriod pod/encoder: grace period of 1h ends in*at `+end), kubegone.OutlookProgressing)
}

func TestPodOnANodeInTrouble(t *testing.T) {
	s := newScene(t)
	s.pod("silent", s.Node("silent", false), "")
	s.Delete("pod/silent")
	s.outlook(s.explains("pod/silent", `NodeUnreachable node/$NS-silent: has stopped reporting`), kubegone.OutlookNeedsAction)

	s.pod("unready", s.Node("unready", true), "")
	s.PatchStatus("node/$NS-unready", `{status: {conditions: [{type: Ready, status: "False", message: network plugin is not ready}]}}`)
	s.Delete("pod/unready")
	s.outlook(s.explains("pod/unready", `NodeUnreachable node/$NS-unready: network plugin is not ready`), kubegone.OutlookUnknown)

	s.pod("homeless", "$NS-nowhere", "")
	s.Delete("pod/homeless")
	s.outlook(s.explains("pod/homeless", `NodeUnreachable node/$NS-nowhere: no longer exists`), kubegone.OutlookProgressing)
}

func TestPodThatItsKubeletCannotStop(t *testing.T) {
	s := newScene(t)
	s.pod("wedged", s.Node("live", true), "terminationGracePeriodSeconds: 1")
	s.Delete("pod/wedged")
	s.explains("pod/wedged", `KubeletFailing pod/wedged (inferred): has not been confirmed stopped`)

	s.Event("pod/wedged", "Warning", "FailedKillPod", "error killing pod: device or resource busy")
	result := s.explains("pod/wedged", `KubeletFailing pod/wedged: device or resource busy`)
	s.outlook(result, kubegone.OutlookNeedsAction)
	s.lastResort(result)
	s.AwaitGone("pod/wedged")
}

func TestPodWhoseCSIDriverIsGone(t *testing.T) {
	s := newScene(t)
	node := s.Node("live", true)
	s.Apply(volume)
	s.awaitPhase("pv/$NS", "Available")
	s.Apply(claim)
	s.awaitPhase("pvc/data", "Bound")
	s.Apply(`{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: ` + node + `}, spec: {drivers: [{name: disk.example.com, nodeID: a}]}}`)
	s.pod("writer", node, "terminationGracePeriodSeconds: 1, "+mountsClaim)
	s.Delete("pod/writer")
	s.explains("pod/writer", `KubeletFailing pod/writer (inferred): has not been confirmed stopped`)

	s.Patch("csinode/"+node, `{spec: {drivers: []}}`)
	s.lastResort(s.explains("pod/writer", `
		KubeletFailing pod/writer: until its volumes are unmounted
		  ControllerMissing csidriver/disk.example.com: is not registered on node $NS-live`))
	s.AwaitGone("pod/writer")
}

func TestNodeWhoseDrainABudgetStops(t *testing.T) {
	s := newScene(t)
	node := s.Node("old", true)
	s.pod("db", node, "")
	s.pod("free", node, "")
	s.Patch("pod/db", `{metadata: {labels: {app: db}}}`)
	s.PatchStatus("pod/db", `{status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`)
	s.Apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: quorum}, spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}}`)
	s.PatchStatus("pdb/quorum", `{status: {currentHealthy: 1, desiredHealthy: 1, expectedPods: 1, disruptionsAllowed: 0}}`)
	s.Patch("node/"+node, `{spec: {unschedulable: true}}`)
	s.AddFinalizer("node/"+node, "$GROUP/drain", "winch-operator")
	s.CRD("Winch", kubetest.Namespaced)
	machine := s.instance("Winch", "old", "winch-operator")
	s.report(machine, "winch-operator", `{nodeRef: {name: `+node+`}}`)
	s.lease("1a2b.$GROUP", "laptop_1", 0)

	for _, address := range []string{machine, "node/" + node} {
		s.Delete(address)
		s.outlook(s.explains(address, `
			FinalizerPending *
			  EvictionBlocked pod/db: cannot be evicted from node $NS-old
			    EvictionBlocked poddisruptionbudget/quorum: allows no disruption`), kubegone.OutlookNeedsAction)
	}
}
