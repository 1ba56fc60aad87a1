package explain_test

import (
	"testing"
	"time"

	"github.com/kubegone/kubegone"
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
	s.outlook(s.explains("pod/wedged", `KubeletFailing pod/wedged: device or resource busy`), kubegone.OutlookNeedsAction)
}
