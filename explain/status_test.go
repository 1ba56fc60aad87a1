package explain_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

const longAgo = `"2020-01-01T00:00:00Z"`

// report writes the status of an instance, as manager.
func (s scene) report(address, manager, status string) {
	s.t.Helper()
	kind, name, _ := strings.Cut(address, "/")
	patch, err := yaml.ToJSON([]byte("status: " + status))
	s.must(patch, err)
	s.must(s.Dynamic.Resource(s.Resource(kind)).Namespace(s.Namespace).
		Patch(s.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: manager}, "status"))
}

func TestStatusOfAnyShape(t *testing.T) {
	s := newScene(t)
	s.install("Ingot", "ingot-operator")
	statuses := map[string]string{
		"condition":       `{conditions: [{type: Ready, status: "False", reason: DeleteFailed, message: bucket b-1 has objects}]}`,
		"true-condition":  `{conditions: [{type: Deleting, status: "True", reason: Retrying, message: cannot go on; bucket b-1 has objects}]}`,
		"any-type":        `{conditions: [{type: Cloud.Recoverable, status: "True", message: "NotEmpty; bucket b-1 has objects"}]}`,
		"typed-message":   `{conditions: [{type: DeletionError, message: bucket b-1 has objects}]}`,
		"phase":           `{phase: Failed, message: bucket b-1 has objects}`,
		"phase-and-error": `{phase: DeleteFailed, lastError: bucket b-1 has objects}`,
		"error-list":      `{errors: [bucket b-1 has objects]}`,
		"nested":          `{phase: Failed, steps: {empty: {state: Error, description: bucket b-1 has objects}}}`,
	}
	for name := range statuses {
		s.Delete(s.instance("Ingot", name, "ingot-operator"))
	}
	s.tick()
	for name, status := range statuses {
		s.report("ingot.$GROUP/"+name, "ingot-operator", status)
		s.explains("ingot.$GROUP/"+name, fmt.Sprintf(`
			FinalizerPending ingot/%[1]s
			  CleanupFailing ingot/%[1]s: says*bucket b-1 has objects`, name))
	}
}

func TestSlowOperatorIsNotBlamed(t *testing.T) {
	s := newScene(t)
	s.install("Jig", "jig-operator")
	for name, c := range map[string]struct{ before, after, quoted string }{
		"silent":        {quoted: "its controller, deployment/jig-operator in namespace $NS, is running, and nothing has happened"},
		"progress":      {after: `{phase: Deleting, message: "3 of 9 volumes deleted, 0 errors"}`, quoted: "its status says: Deleting: 3 of 9"},
		"announcement":  {after: `{conditions: [{type: Active, status: "False", reason: Terminating, message: "Can't admit new work"}]}`, quoted: "says: Terminating"},
		"any-condition": {after: `{conditions: [{type: Held, status: "True", message: two tenants remain}]}`, quoted: "its Held condition says: two tenants remain"},
		"old-condition": {before: `{conditions: [{type: Ready, status: "False", reason: UpgradeFailed, message: release web timed out, lastTransitionTime: ` + longAgo + `}]}`, quoted: "before the delete: UpgradeFailed"},
		"old-error":     {before: `{lastError: backup quota exceeded}`, after: `{phase: Deleting}`, quoted: "says: Deleting*perhaps before the delete: backup quota exceeded"},
	} {
		jig := s.instance("Jig", name, "jig-operator")
		if c.before != "" {
			s.report(jig, "jig-operator", c.before)
			s.Event(jig, "Warning", "Slow", "disk is slow")
		}
		s.Delete(jig)
		if c.after != "" {
			s.tick()
			s.report(jig, "jig-operator", c.after)
		}
		s.blameless(s.explains(jig, "FinalizerPending jig/"+name+": "+c.quoted))
	}
}

func TestOwnErrorComesBeforeAGuessThatTheControllerIsMissing(t *testing.T) {
	s := newScene(t)
	s.CRD("Kiln", kubetest.Namespaced)
	kiln := s.instance("Kiln", "main", "kiln-operator")
	s.report(kiln, "kiln-operator", `{phase: Failed, message: cannot deprovision db-7730, lastUpdateTime: `+longAgo+`}`)
	s.tick()
	s.Delete(kiln)

	// What it said before the delete is no cause.
	s.names(s.explains(kiln, `
		FinalizerPending kiln/main: said before the delete*db-7730
		  ControllerMissing (inferred)`), "no workload looks like")

	// What writes after the delete is not missing, wherever it runs.
	s.tick()
	s.report(kiln, "kiln-operator", `{message: cannot deprovision db-7732}`)
	s.outlook(s.explains(kiln, `
		FinalizerPending kiln/main
		  CleanupFailing kiln/main: cannot deprovision db-7732`), kubegone.OutlookNeedsAction)
}

func TestOneControllersWordsAreNotAnothers(t *testing.T) {
	s := newScene(t)
	s.CRD("Lathe", kubetest.Namespaced)
	lathe := s.instance("Lathe", "main", "lathe-operator")
	s.AddFinalizer(lathe, "archive.example.com/export", "archivist")
	s.Delete(lathe)
	s.tick()
	s.report(lathe, "lathe-operator", `{error: cannot delete the spindle}`)

	s.explains(lathe, `
		FinalizerPending lathe/main: added by lathe-operator
		  CleanupFailing lathe/main: cannot delete the spindle
		FinalizerPending lathe/main: added by archivist
		  ControllerMissing (inferred): no workload looks like archivist`)
}

func TestWarningEventsOfACustomKind(t *testing.T) {
	s := newScene(t)
	s.CRD("Mitre", kubetest.Namespaced)
	mitre := s.instance("Mitre", "main", "mitre-operator")
	s.Delete(mitre)
	s.tick()
	s.Event(mitre, "Warning", "PolicyViolation", "label team is required")
	s.explains(mitre, `
		FinalizerPending mitre/main: label team is required
		  ControllerMissing (inferred)`)

	own := simulate.Event{Component: "mitre-operator", Type: "Warning", Reason: "Reconcile", Message: "the token is too old"}
	object := s.Get(mitre)
	s.must(nil, own.Record(t.Context(), s.Clientset, object.GroupVersionKind(), object))
	s.explains(mitre, `
		FinalizerPending mitre/main
		  CleanupFailing mitre/main: the token is too old`)
}

func TestPausedObject(t *testing.T) {
	s := newScene(t)
	s.install("Notch", "notch-operator")
	notch := s.instance("Notch", "main", "notch-operator")
	s.Patch(notch, `{metadata: {annotations: {crossplane.io/paused: "true"}}}`)
	s.Delete(notch)

	result := s.explains(notch, `
		FinalizerPending notch/main
		  FinalizerPending notch/main (inferred): is paused by the annotation crossplane.io/paused`)
	s.suggests(result, "kubectl annotate notch.$GROUP/main -n $NS crossplane.io/paused-")
	s.fix(result)
	s.explains(notch, `FinalizerPending notch/main: is running`)
}

func TestNormalEventsAfterTheDelete(t *testing.T) {
	s := newScene(t)
	s.install("Oar", "oar-operator")
	oar := s.instance("Oar", "main", "oar-operator")
	say := func(reason, message string) {
		object := s.Get(oar)
		event := simulate.Event{Component: "oar-operator", Type: "Normal", Reason: reason, Message: message}
		s.must(nil, event.Record(t.Context(), s.Clientset, object.GroupVersionKind(), object))
	}
	say("Retrying", "the first backup failed")
	s.Delete(oar)
	s.tick()
	say("Waiting", "two tenants remain")
	s.blameless(s.explains(oar, `FinalizerPending oar/main: an event says: Waiting: two tenants remain`))

	say("Retrying", "access denied to the vault")
	s.explains(oar, `
		FinalizerPending oar/main
		  CleanupFailing oar/main: access denied to the vault`)
}

func TestWarningEventOfABuiltInKind(t *testing.T) {
	s := newScene(t)
	s.Apply(`{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {ports: [{port: 80}]}}`)
	s.AddFinalizer("service/front", "service.kubernetes.io/load-balancer-cleanup", "cloud-controller-manager")
	s.Delete("service/front")
	s.tick()
	s.Event("service/front", "Warning", "Unrelated", "somebody else's trouble")
	s.blameless(s.explains("service/front", `
		FinalizerPending service/front: the cloud provider's service controller removes it
		  ControllerMissing (inferred): has not answered the delete`))

	s.Event("service/front", "Normal", "DeletingLoadBalancer", "Deleting load balancer")
	s.outlook(s.explains("service/front", `FinalizerPending service/front: has been at work`), kubegone.OutlookProgressing)

	s.Event("service/front", "Warning", "SyncLoadBalancerFailed", "failed to delete load balancer: sg-1 is in use")
	s.explains("service/front", `
		FinalizerPending service/front
		  CleanupFailing service/front: a Warning event says: SyncLoadBalancerFailed*sg-1 is in use`)
}

func TestLostRaceIsNoFailure(t *testing.T) {
	s := newScene(t)
	s.install("Plumb", "plumb-operator")
	plumb := s.instance("Plumb", "main", "plumb-operator")
	s.Delete(plumb)
	s.tick()
	s.Event(plumb, "Warning", "FinalizerError", "the object has been modified; please apply your changes to the latest version")
	s.blameless(s.explains(plumb, `FinalizerPending plumb/main: is running`))
}
