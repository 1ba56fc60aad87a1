package explain_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
)

// child creates a ConfigMap that is a blocking dependent of another.
func (s scene) child(name, owner string) {
	s.t.Helper()
	s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}}`, name, s.ownedBy("configmap/"+owner)))
}

// awaitCollector waits until the garbage collector has seen every ConfigMap so far.
func (s scene) awaitCollector() {
	s.t.Helper()
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: stray, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: nobody, uid: none}]}}`)
	s.AwaitGone("configmap/stray")
}

func TestForegroundAtAnyDepth(t *testing.T) {
	s := newScene(t)
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}`)
	s.child("b", "a")
	s.child("c", "b")
	s.child("d", "c")
	s.AddFinalizer("configmap/d", "$GROUP/drain", "rasp-operator")
	s.awaitCollector()
	s.deleteBy(metav1.DeletePropagationForeground, "configmap/a")

	s.lastResort(s.explains("configmap/a", `
		DependentsRemaining configmap/a
		  DependentsRemaining configmap/b
		    DependentsRemaining configmap/c
		      FinalizerPending configmap/d
		        ControllerMissing (inferred)`))
	s.AwaitGone("configmap/a")
}

func TestBackgroundLeftover(t *testing.T) {
	s := newScene(t)
	s.deploy("web", 1, "app")
	pod := s.AwaitRunning("app=web", 1)[0].Name
	s.AddFinalizer("pod/"+pod, "$GROUP/drain", "sander-operator")
	s.Delete("deployment/web")

	result := s.explains("deployment/web", `
		FinalizerPending pod/web-*: added by sander-operator
		  ControllerMissing (inferred)`)
	if row := result.Objects[len(result.Objects)-1]; row.Role != kubegone.RoleDependent || row.Parent.Name != "web" {
		t.Errorf("the pod is a %s of %s, want a dependent of deployment/web", row.Role, row.Parent)
	}
}

func TestChildrenThatAreRebuilt(t *testing.T) {
	s := newScene(t)
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}`)
	s.child("first", "owner")
	s.AddFinalizer("configmap/first", "$GROUP/hold", "tongs-operator")
	s.awaitCollector()
	s.deleteBy(metav1.DeletePropagationForeground, "configmap/owner")
	s.tick()
	s.tick()
	// The finalizer holds still a moment that would be over at once.
	s.ApplyAs("tongs-operator", `{apiVersion: v1, kind: ConfigMap, metadata: {name: second, finalizers: [$GROUP/hold], `+s.ownedBy("configmap/owner")+`}}`)
	s.awaitCollector()
	s.RemoveFinalizers("configmap/first")

	result := s.explains("configmap/owner", `
		DependentsRemaining configmap/owner
		  Recreated configmap/second (inferred): created after its owner was deleted, by tongs-operator
		  FinalizerPending configmap/second
		    ControllerMissing (inferred)`)
	s.suggests(result, "kubectl delete configmap/owner -n $NS --cascade=background --wait=false")
	s.fix(result)
	s.AwaitGone("configmap/owner")
}

func TestOrphaningThatIsRefused(t *testing.T) {
	s := newScene(t)
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}`)
	s.child("kept", "owner")
	s.awaitCollector()
	s.DeadWebhook("configmap", "UPDATE")
	s.deleteBy(metav1.DeletePropagationOrphan, "configmap/owner")

	result := s.explains("configmap/owner", `
		DependentsRemaining configmap/owner: to remove it as the owner of 1 configmap
		  DependentsRemaining configmap/kept
		    WebhookUnavailable validatingwebhookconfiguration/*: the update that removes the owner reference
		      WebhookUnavailable service/dead-backend`)
	s.lastResort(result)
	s.AwaitGone("configmap/owner")
}

func TestOwnersInACycle(t *testing.T) {
	s := newScene(t)
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}`)
	s.child("b", "a")
	s.child("a", "b")
	s.awaitCollector()
	// The garbage collector breaks a cycle by an update.
	s.DenyByPolicy("configmap", "UPDATE", "frozen")
	s.deleteBy(metav1.DeletePropagationForeground, "configmap/a")
	s.deleteBy(metav1.DeletePropagationForeground, "configmap/b")

	s.fix(s.explains("configmap/a", `
		DependentsRemaining configmap/a
		  DependentsRemaining configmap/b
		    DependentsRemaining configmap/a: closes a cycle`))
	s.AwaitGone("configmap/a")
}

func TestDependentOfAStuckOwner(t *testing.T) {
	s := newScene(t)
	s.held("owner", "vise-operator")
	s.child("part", "owner")
	s.explains("configmap/part", `NotRequested configmap/part`)

	s.Delete("configmap/owner")
	s.explains("configmap/part", `
		OwnerRemaining configmap/part
		  FinalizerPending configmap/owner
		    ControllerMissing (inferred)`)
}
