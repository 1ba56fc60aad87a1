package preflight_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/preflight"
)

func TestEverySpellingOfAKeepMarker(t *testing.T) {
	c := admin(t)
	for i, test := range []struct {
		metadata string
		keeps    bool
	}{
		{`annotations: {kubegone/keep: "true"}`, true},
		{`annotations: {kubegone/keep: " TRUE "}`, true},
		{`annotations: {kubegone/keep: ""}`, true},
		{`labels: {kubegone/keep: "yes"}`, true},
		{`annotations: {helm.sh/resource-policy: retain}`, true},
		{`annotations: {helm.sh/resource-policy: keep}`, true},
		{`annotations: {helm.sh/resource-policy: "Keep\n"}`, true},
		{`annotations: {argocd.argoproj.io/sync-options: Delete=false}`, true},
		{`annotations: {argocd.argoproj.io/sync-options: "Prune=false, delete=FALSE"}`, true},
		{`annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}`, true},
		{`labels: {kustomize.toolkit.fluxcd.io/prune: Disabled}`, true},
		{`annotations: {cli-utils.sigs.k8s.io/on-remove: keep}`, true},
		{`annotations: {client.lifecycle.config.k8s.io/deletion: detach}`, true},
		{`annotations: {kapp.k14s.io/delete-strategy: orphan}`, true},

		{`annotations: {kubegone/keep: "false"}`, false},
		{`annotations: {argocd.argoproj.io/sync-options: Prune=false}`, false},
		{`annotations: {kustomize.toolkit.fluxcd.io/prune: enabled}`, false},
		{`labels: {helm.sh/resource-policy: keep}`, false},
	} {
		object := fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: n%d, %s}}`, i, test.metadata)
		name := fmt.Sprint("configmap/n", i)
		c.Apply(object)
		t.Log(test.metadata)
		if !test.keeps {
			c.passes(name)
			continue
		}
		c.refuses("Blocking Protected "+name+": is marked to be kept", name)
		c.with(preflight.Options{IgnoreKeep: true}).passes(name)
		listed := c.run(expect.Manifest(t, c.Namespace, object), kubegone.StatusDone, "")
		expect.Outcomes(t, listed, map[string]kubegone.Outcome{name: kubegone.OutcomeKept})
	}
}

// ownedBy returns the metadata that makes an object a dependent.
func (c caller) ownedBy(address string, controller bool) string {
	c.t.Helper()
	owner := c.Get(address)
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: %t}]",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID(), controller)
}

func TestKeepMarkerInsideWhatIsDeleted(t *testing.T) {
	c := admin(t)
	c.CRD("Widget", kubetest.Namespaced)
	c.Apply(widget)
	c.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: keys, annotations: {kubegone/keep: "true"}, ` + c.ownedBy("widget/main", false) + `}}`)
	const kept = "Blocking Protected secret/keys: would go with "

	c.refuses(kept+"widget/main", "widgets.$GROUP/main")
	c.refuses(kept+"namespace/$NS", "namespace/$NS")
	c.with(preflight.Options{DeleteInstances: true}).refuses(kept+"customresourcedefinition/", "crd/widgets.$GROUP")
	c.with(preflight.Options{Propagation: kubegone.PropagationOrphan}).passes("widgets.$GROUP/main")
}

func TestCRDWithInstancesOutsideTheSet(t *testing.T) {
	c := admin(t)
	c.CRD("Widget", kubetest.Namespaced)
	c.Apply(widget)
	const crd = "crd/widgets.$GROUP"

	c.refuses("Blocking InstancesRemaining customresourcedefinition/widgets.$GROUP: 1 instance outside this deletion: widget/main", crd)
	c.passes(crd, "widgets.$GROUP/main")
	c.passes(crd, "namespace/$NS")
	c.with(preflight.Options{DeleteInstances: true}).passes(crd)
	c.as(c.ClusterAccount("crds", kubetest.Allow("get,delete", "customresourcedefinitions.apiextensions.k8s.io"))).
		refuses("Blocking InstancesRemaining customresourcedefinition/widgets.$GROUP: cannot be listed", crd)
}

func TestOrphaningThatCannotBeHonoured(t *testing.T) {
	c := admin(t)
	c.CRD("Widget", kubetest.Namespaced)
	c.Apply(settings)
	c.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: child, finalizers: [$GROUP/hold], ` +
		strings.Replace(c.ownedBy("configmap/settings", false), "controller: false", "blockOwnerDeletion: true", 1) + `}}`)
	orphaning := c.with(preflight.Options{Propagation: kubegone.PropagationOrphan, Checks: preflight.Checks{Only: []string{"policy"}}})

	orphaning.passes("configmap/settings")
	orphaning.refuses("Blocking PolicyConflict namespace/$NS: always takes its contents along", "namespace/$NS")
	orphaning.refuses("Blocking PolicyConflict customresourcedefinition/*: always takes its contents along", "crd/widgets.$GROUP")

	c.AddFinalizer("configmap/settings", "$GROUP/hold", "holder")
	c.DeleteWith("configmap/settings", metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationForeground)})
	orphaning.refuses("Blocking PolicyConflict configmap/settings: already being deleted along with its dependents", "configmap/settings")
}

func TestNamespacesThatCanNeverBeDeleted(t *testing.T) {
	c := admin(t)
	for _, name := range []string{"namespace/default", "namespace/kube-system", "namespace/kube-public"} {
		c.refuses("Blocking Protected "+name+": can never be deleted", name)
	}
}

func TestNamespaceWithAllOfAClusterScopedKind(t *testing.T) {
	c := admin(t)
	c.CRD("Zone", kubetest.ClusterScoped)
	c.Apply(`{apiVersion: $GROUP/v1, kind: Zone, metadata: {name: east, labels: {tier: test}}}`)
	zones := c.Expand("zones.$GROUP")

	c.run(c.all(zones), kubegone.StatusRefused, "Blocking PolicyConflict zone: namespace $NS does not narrow")
	c.run([]kubegone.Target{{Type: zones, Namespace: c.Namespace, LabelSelector: "tier=test"}}, kubegone.StatusRefused, "Blocking PolicyConflict zone")
	c.run([]kubegone.Target{{Type: zones, DefaultNamespace: c.Namespace, All: true}}, kubegone.StatusDone, "")
}

func TestObjectThatIsAlreadyBeingOrphaned(t *testing.T) {
	c := admin(t).with(only("policy"))
	c.Apply(settings)
	c.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: child, ` + c.ownedBy("configmap/settings", false) + `}}`)
	c.DenyByPolicy("configmap", "UPDATE", "this keeps the orphan finalizer on")
	c.DeleteWith("configmap/settings", metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationOrphan)})

	c.warns("Warning PolicyConflict configmap/settings: any dependents will stay", "configmap/settings")
}
