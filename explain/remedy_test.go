package explain_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

func TestStartingTheControllerFinishesTheDeletion(t *testing.T) {
	s := newScene(t)
	operator := s.Operator(simulate.Operator{Kind: "Pawl"})
	s.Patch(operator.Namespace+"/deployment/"+operator.Name, `{spec: {replicas: 0}}`)
	s.Await("the operator to stop", func() bool { return len(s.PodsIn(operator.Namespace, "app="+operator.Name)) == 0 })
	pawl := s.instance("Pawl", "main", operator.Name)
	s.Delete(pawl)

	result := s.explains(pawl, `
		FinalizerPending pawl/main
		  ControllerNotReady deployment/pawl-operator: is scaled to zero`)
	if risk := result.RootCauses()[0].Remedy.Risk; !strings.Contains(risk, "destroys what those objects stand for") {
		t.Errorf("the risk of starting it is %q", risk)
	}
	s.fix(result)
	s.AwaitGone(pawl)
}

func TestSilentControllerIsNotGivenTimeForEver(t *testing.T) {
	s := newScene(t)
	s.Operator(simulate.Operator{Kind: "Ratchet", Sleepy: true})
	ratchets := []string{s.instance("Ratchet", "first", "ratchet-operator"), s.instance("Ratchet", "second", "ratchet-operator")}
	s.tick() // for the operator to see them alive
	for _, ratchet := range ratchets {
		s.Delete(ratchet)
	}

	const silent = `
		FinalizerPending ratchet/first: nothing has happened
		FinalizerPending ratchet/second: nothing has happened`
	var result *kubegone.Result
	s.Await("the outlook to change", func() bool {
		s.tick()
		result = s.explains(strings.Join(ratchets, " "), silent)
		return blockersOf(result)[1].Outlook == kubegone.OutlookUnknown
	})
	s.suggests(result, "kubegone why ratchet.$GROUP/first -n $NS --logs")
	s.logs = true
	s.fix(s.explains(strings.Join(ratchets, " "), silent))
	for _, ratchet := range ratchets {
		s.AwaitGone(ratchet)
	}
}

func TestOneReleaseForSeveralSecrets(t *testing.T) {
	s := newScene(t)
	for _, name := range []string{"a", "b", "bystander"} {
		s.ApplyAs("sprag-operator", fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, finalizers: [$GROUP/cleanup]}}`, name))
		s.Delete("secret/" + name)
	}
	s.lastResort(s.explains("secret/a secret/b", `
		FinalizerPending secret/a
		  ControllerMissing (inferred)
		FinalizerPending secret/b
		  ControllerMissing (inferred)`))
	s.AwaitGone("secret/a")
	s.AwaitGone("secret/b")
	if !s.Exists("secret/bystander") {
		t.Error("the release went beyond the objects that it was said for")
	}
}

func TestRemedyForAnObjectThatIsGoneNamesTheLeak(t *testing.T) {
	s := newScene(t)
	s.Operator(simulate.Operator{Kind: "Tappet"})
	s.ApplyAs("tappet-operator", `{apiVersion: $GROUP/v1, kind: Tappet, metadata: {name: main, finalizers: [$GROUP/cleanup]}, spec: {suspend: true}}`)

	result, err := delete.Objects(t.Context(), s.client, s.targets("tappet.$GROUP/main"), delete.Options{Timeout: patience})
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, `Warning CleanupSkipped tappet/main`)
	if remedy := result.Findings[0].Remedy; remedy.Command != "" || !strings.Contains(remedy.Text, "remove that by hand") {
		t.Errorf("the remedy is %+v", remedy)
	}
}

// Each case leaves an object stuck, and the command of its first cause has to make it go.
func TestTheFixEndsTheDeletion(t *testing.T) {
	for name, c := range map[string]struct {
		arrange       func(s scene)
		target, chain string
	}{
		"nobody has deleted it": {
			func(s scene) { s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: idle}}`) },
			"configmap/idle", `NotRequested configmap/idle`,
		},
		"a claim's finalizer on another kind": {
			func(s scene) {
				s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, finalizers: [kubernetes.io/pvc-protection]}}`)
				s.Delete("configmap/copy")
			},
			"configmap/copy", `ControllerMissing configmap/copy: in metadata.finalizers, where nothing ever removes it`,
		},
		"a finalizer of the spec in a namespace's metadata": {
			func(s scene) {
				s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-x, finalizers: [kubernetes]}}`)
				s.Delete("namespace/$NS-x")
			},
			"namespace/$NS-x", `ControllerMissing namespace/$NS-x: kubernetes in metadata.finalizers`,
		},
		"a finalizer of the metadata in a namespace's spec": {
			func(s scene) {
				s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-x}, spec: {finalizers: [foregroundDeletion]}}`)
				s.Delete("namespace/$NS-x")
			},
			"namespace/$NS-x", `ControllerMissing namespace/$NS-x: foregroundDeletion in spec.finalizers`,
		},
		"an owner's version that is not served": {
			func(s scene) {
				s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: child, ownerReferences: [{apiVersion: apps/v1beta1, kind: Deployment, name: old, uid: gone}]}}`)
			},
			"configmap/child", `KindNotServed configmap/child: apps/v1beta1, which is not served`,
		},
		"a namespace controller that is asleep": {
			func(s scene) {
				s.pod("queue", s.Node("busy", true), "terminationGracePeriodSeconds: 604800")
				s.Delete("namespace/$NS")
				s.Await("the controller to delete the pod", func() bool {
					return s.Terminating("pod/queue") && s.Get("namespace/$NS").Object["status"].(map[string]any)["conditions"] != nil
				})
				// Its own write of the conditions brings it back once more, after 5s.
				s.linger()
				s.linger()
				s.DeleteWith("pod/queue", *metav1.NewDeleteOptions(0))
				s.Await("the namespace to be overdue", func() bool {
					s.tick()
					result, _ := s.why("namespace/$NS")
					return strings.Contains(result.Error, "it sleeps")
				})
			},
			"namespace/$NS", "", // what is left in it depends on the version
		},
		"a policy whose parameter went with the namespace": {
			func(s scene) {
				s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: limits}}` + "\n---\n" + claim)
				s.pod("writer", s.Node("storage", true), mountsClaim)
				s.Apply(fmt.Sprintf(parameterizedPolicy, s.Resource("validatingadmissionpolicy").GroupVersion()))
				s.Delete("pvc/data")
				s.Delete("configmap/limits")
				s.Await("the policy to refuse", func() bool {
					_, err := s.Clientset.CoreV1().PersistentVolumeClaims(s.Namespace).
						Patch(s.t.Context(), "data", types.MergePatchType, []byte("{}"), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
					return err != nil
				})
				s.DeleteWith("pod/writer", *metav1.NewDeleteOptions(0))
				s.Delete("namespace/$NS")
			},
			"pvc/data", `
			FinalizerPending persistentvolumeclaim/data
			  AdmissionDenied validatingadmissionpolicybinding/$NS: its parameter configmap/limits does not exist`,
		},
		"a controller whose account is gone": {
			func(s scene) {
				operator := s.Operator(simulate.Operator{Kind: "Gudgeon"})
				s.Delete(operator.Namespace + "/serviceaccount/" + operator.Name)
				s.Await("the account to go", func() bool { return !s.Exists(operator.Namespace + "/serviceaccount/" + operator.Name) })
				s.tick()
				s.Delete(s.instance("Gudgeon", "main", operator.Name))
			},
			"gudgeon.$GROUP/main", `
			FinalizerPending gudgeon/main
			  ControllerForbidden deployment/gudgeon-operator: no longer exists`,
		},
		"a cleanup that has to create something in a terminating namespace": {
			func(s scene) {
				s.CRD("Grommet", kubetest.Namespaced)
				s.Delete(s.instance("Grommet", "main", "grommet-operator"))
				s.tick()
				s.report("grommet.$GROUP/main", "grommet-operator", `{error: unable to create new content in namespace shop because it is being terminated}`)
			},
			"grommet.$GROUP/main", `
			FinalizerPending grommet/main
			  CleanupFailing grommet/main`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			c.arrange(s)
			result, _ := s.why(c.target)
			if c.chain != "" {
				result = s.explains(c.target, c.chain)
			}
			s.fix(result)
			s.AwaitGone(c.target)
		})
	}
}

const parameterizedPolicy = `
apiVersion: %[1]s
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [persistentvolumeclaims]}]
  validations: [{expression: "true"}]
---
apiVersion: %[1]s
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny], paramRef: {name: limits, parameterNotFoundAction: Deny}}`
