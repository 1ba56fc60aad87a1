package explain_test

import (
	"strings"
	"testing"

	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
)

func TestReferentThatIsMissing(t *testing.T) {
	s := newScene(t)
	s.install("Trunnion", "trunnion-operator")
	s.ApplyAs("trunnion-operator", `{apiVersion: $GROUP/v1, kind: Trunnion, metadata: {name: main, finalizers: [$GROUP/cleanup]},
  spec: {serviceAccountName: reconciler, extraSecretRef: {name: spare, optional: true}}}`)
	const trunnion = "trunnion.$GROUP/main"
	s.Delete(trunnion)
	s.blameless(s.explains(trunnion, `
		FinalizerPending trunnion/main
		  ReferenceMissing serviceaccount/reconciler (inferred): spec.serviceAccountName names it`))

	s.report(trunnion, "trunnion-operator", `{error: cannot impersonate reconciler}`)
	s.fix(s.explains(trunnion, `
		FinalizerPending trunnion/main: cannot impersonate
		  ReferenceMissing serviceaccount/reconciler`))
	s.explains(trunnion, `
		FinalizerPending trunnion/main
		  CleanupFailing trunnion/main`)
}

func TestReferentThatCannotBeCreatedAgain(t *testing.T) {
	s := newScene(t)
	s.CRD("Wedge", kubetest.Namespaced)
	s.ApplyAs("shim-operator", `{apiVersion: $GROUP/v1, kind: Wedge, metadata: {name: main, finalizers: [$GROUP/cleanup]}, spec: {serviceAccountName: reconciler}}`)
	s.Delete("wedge/main")
	s.Delete("namespace/$NS")
	s.tick()
	s.report("wedge.$GROUP/main", "shim-operator", `{error: cannot impersonate reconciler}`)

	result := s.explains("wedge.$GROUP/main", `
		FinalizerPending wedge/main
		  ReferenceMissing serviceaccount/reconciler`)
	if strings.Contains(expect.Text(result), "kubectl create") {
		t.Error("it suggests creating an object in a terminating namespace")
	}
	s.fix(result)
	s.AwaitGone("wedge/main")
}

func TestReferrerThatHoldsAnInUseFinalizer(t *testing.T) {
	s := newScene(t)
	s.install("Flavor", "flavor-operator")
	s.CRD("Queue", kubetest.Namespaced)
	s.ApplyAs("flavor-operator", `
{apiVersion: $GROUP/v1, kind: Flavor, metadata: {name: spot, finalizers: [$GROUP/resource-in-use]}}
---
{apiVersion: $GROUP/v1, kind: Queue, metadata: {name: research}, spec: {groups: [{flavors: [{name: spot}]}]}}
---
{apiVersion: $GROUP/v1, kind: Queue, metadata: {name: namesake}, spec: {queueName: spot}}`)
	s.Delete("flavor/spot")

	s.fix(s.explains("flavor.$GROUP/spot", `
		FinalizerPending flavor/spot
		  InUse queue/research: spec.groups[].flavors[]`))
	s.explains("flavor.$GROUP/spot", `FinalizerPending flavor/spot: is running`)
}

func TestManagersStuckChild(t *testing.T) {
	s := newScene(t)
	s.Apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kustomizations.kustomize.toolkit.fluxcd.io}
spec:
  group: kustomize.toolkit.fluxcd.io
  scope: Namespaced
  names: {kind: Kustomization, plural: kustomizations}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`)
	s.ApplyAs("kustomize-controller", `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: app, finalizers: [finalizers.fluxcd.io]},
  spec: {prune: true}, status: {inventory: {entries: [{id: "`+s.Namespace+`_child__ConfigMap", v: v1}]}}}`)
	for _, name := range []string{"child", "unmanaged"} {
		s.ApplyAs("archivist", `{apiVersion: v1, kind: ConfigMap, metadata: {name: `+name+`, finalizers: [archive.example.org/export],
  labels: {kustomize.toolkit.fluxcd.io/name: app, kustomize.toolkit.fluxcd.io/namespace: $NS}}}`)
		s.Delete("configmap/" + name)
	}
	s.Delete("kustomization/app")

	s.lastResort(s.explains("kustomization/app", `
		FinalizerPending kustomization/app
		  FinalizerPending configmap/child
		    ControllerMissing (inferred): archivist`))
	s.AwaitGone("configmap/child")
}

func TestDefinitionThatIsMissing(t *testing.T) {
	s := newScene(t)
	s.CRD("Recipe", kubetest.ClusterScoped)
	s.ApplyAs("cook", `{apiVersion: v1, kind: ConfigMap, metadata: {name: dinner, finalizers: [$GROUP/recipe-soup]}}`)
	s.Delete("configmap/dinner")
	s.explains("configmap/dinner", `
		FinalizerPending configmap/dinner
		  ReferenceMissing recipe/soup: does not exist`)

	s.Apply(`{apiVersion: $GROUP/v1, kind: Recipe, metadata: {name: soup}}`)
	s.explains("configmap/dinner", `
		FinalizerPending configmap/dinner
		  ControllerMissing (inferred)`)
}

func TestUsersThatOnlyTheControllerOrTheFinalizersNamePointsTo(t *testing.T) {
	s := newScene(t)
	s.install("Vault", "vault-operator")
	s.CRD("Shelf", kubetest.Namespaced)
	s.ApplyAs("vault-operator", `
{apiVersion: $GROUP/v1, kind: Vault, metadata: {name: guarded, finalizers: [$GROUP/vault-protection]}}
---
{apiVersion: $GROUP/v1, kind: Shelf, metadata: {name: upper}, spec: {vaultRef: guarded}}
---
{apiVersion: $GROUP/v1, kind: Shelf, metadata: {name: lower}}`)
	s.Delete("vault/guarded")
	talkative := s.instance("Vault", "talkative", "vault-operator")
	s.Delete(talkative)
	s.tick()
	s.report(talkative, "vault-operator", `{conditions: [{type: DeletionIsBlocked, status: "True", message: "not until its dependents are gone: Shelf: [lower]"}]}`)

	s.explains(talkative, `
		FinalizerPending vault/talkative: its dependents
		  InUse shelf/lower (inferred)`)
	s.explains("vault.$GROUP/guarded", `
		FinalizerPending vault/guarded
		  InUse shelf/upper (inferred): spec.vaultRef`)
}
