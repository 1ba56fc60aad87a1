package delete_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

// planOf returns the dry run of some targets under a catalog.
func planOf(t *testing.T, env *kubetest.Env, catalog string, args ...string) *kubegone.Result {
	t.Helper()
	result, err := delete.Objects(t.Context(), withCatalog(t, env, catalog), targets(t, env, args...), delete.Options{Timeout: ample, DryRun: delete.DryRunClient})
	expect.Status(t, result, err, kubegone.StatusDone)
	return result
}

func stageOf(result *kubegone.Result, kind string) int {
	return result.Objects[slices.IndexFunc(result.Objects, func(row kubegone.Row) bool { return row.Object.Kind == kind })].Stage
}

func warnsOfANeed(result *kubegone.Result, name string) bool {
	return slices.ContainsFunc(result.Findings, func(f kubegone.Finding) bool { return f.Reason == kubegone.ReasonStillNeeded && f.Object.Name == name })
}

func TestANamespaceWaitsForAManagerThatPrunesThere(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.Apply(stream(namespace("$NS-app"), configMap("settings", "namespace: $NS-app")))
	manage(env, "$NS-app/settings//ConfigMap")

	result := planOf(t, env, widgetsPrune, "widgets.$GROUP/shop", "namespace/$NS-app")

	if stageOf(result, "Namespace") <= stageOf(result, "Widget") {
		t.Errorf("the namespace does not wait:\n%s", expect.Text(result))
	}
}

func TestAManagerKeepsItsHelmRecordsOrIsWarnedOf(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.Helm("install", "cart", env.Chart("{"+rbacV1+", kind: ClusterRole, metadata: {name: $NS}}"))
	env.Apply(stream(namespace("$NS-app"), widget("cart", "namespace: $NS-app"), widget("root", "namespace: $NS-app")))
	env.Patch("$NS-app/widget/cart", "{spec: {prune: true, release: cart, storage: $NS}}")
	env.Patch("$NS-app/widget/root", "{spec: {prune: true, applied: [/cart/$GROUP/Widget, /$NS//Namespace]}}")
	client := withCatalog(t, env, widgetsPrune+"\n  helmRelease: {name: spec.release, namespace: spec.storage}")
	dryRun := func(name string, more ...kubegone.Target) *kubegone.Result {
		manager := kubegone.Target{Type: env.Expand("widgets.$GROUP"), Namespace: env.Expand("$NS-app"), Name: name}
		result, _ := delete.Objects(t.Context(), client, append(more, manager), delete.Options{Timeout: ample, DryRun: delete.DryRunClient})
		return result
	}

	if result := dryRun("cart", targets(t, env, "namespace/$NS")...); stageOf(result, "Namespace") <= stageOf(result, "Widget") {
		t.Errorf("the namespace of the records does not wait:\n%s", expect.Text(result))
	}
	if result := dryRun("root"); !warnsOfANeed(result, "cart") {
		t.Errorf("nothing warns that the records may go first:\n%s", expect.Text(result))
	}
}

func TestAManagerThatPrunesAnObjectWithWhatTheCatalogSaysItNeedsIsWarnedOf(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.CRD("Gadget", kubetest.Namespaced)
	env.Apply(stream(widget("child"), "{apiVersion: $GROUP/v1, kind: Gadget, metadata: {name: team}}"))
	env.Patch("widget/child", "{spec: {project: team}}")
	manage(env, "/child/$GROUP/Widget", "/team/$GROUP/Gadget")

	result := planOf(t, env, widgetsPrune+"\nreferences: [{group: $GROUP, kind: Widget, path: spec.project, to: {group: $GROUP, kind: Gadget}}]", "widgets.$GROUP/shop")

	if !warnsOfANeed(result, "child") {
		t.Errorf("nothing warns that the project may go first:\n%s", expect.Text(result))
	}
}

func TestAManagerThatPrunesAnObjectWithItsConfigurationOrThatOnesSecretIsWarnedOf(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.CRD("Gadget", kubetest.Namespaced)
	env.Apply(stream(widget("child"), "{apiVersion: $GROUP/v1, kind: Gadget, metadata: {name: store}, spec: {secretRef: {name: token}}}", "{apiVersion: v1, kind: Secret, metadata: {name: token}}"))
	env.Apply("{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None}}")
	for _, sibling := range []string{"a", "b", "c"} {
		env.Apply(strings.ReplaceAll(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: stores.@.$GROUP}, spec: {group: @.$GROUP, scope: Namespaced,
  names: {plural: stores, kind: Gadget}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, "@", sibling))
	}
	env.Patch("widget/child", "{spec: {storeRef: {kind: Gadget, name: store}, serviceRef: {name: db}}}")

	for _, entry := range []string{"/store/$GROUP/Gadget", "/token//Secret", "/db//Service"} {
		manage(env, "/child/$GROUP/Widget", entry)
		if result := planOf(t, env, widgetsPrune, "widgets.$GROUP/shop"); !warnsOfANeed(result, "child") {
			t.Errorf("nothing warns that %s may go first:\n%s", entry, expect.Text(result))
		}
	}
}

func TestANamespaceWaitsForWhatAManagerThereHasPrunedAndThatNeedsIt(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(namespace("$NS-team"), "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: $NS-team}}",
		widget("db", "labels: {example.com/claim-name: db, example.com/claim-namespace: $NS-team}")))
	env.Patch("widget/db", "{spec: {secretRef: {name: login, namespace: $NS-team}}}")
	env.Delete("widget/db")

	stillAwaits(t, env, targets(t, env, "namespace/$NS-team"), "widget/db")

	untouched(t, env, "namespace/$NS-team", "$NS-team/secret/login")
}

func TestWhatAnUnlistedObjectInAKeptNamespaceLeftIsAwaited(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{Cleanup: cleanup(func(string) error { env.Delete("configmap/top"); return nil })})
	env.Apply(configMap("top", shopsMarks))
	env.Apply(configMap("stuck", held, ownedBy(env, "configmap/top")))
	manage(env)
	set := filtered(kubegone.Filter{Except: targets(t, env, "namespace/$NS")}, targets(t, env, "widgets.$GROUP/shop")...)

	result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsMark), set, delete.Options{Timeout: 2 * brief})

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"configmap/stuck": kubegone.OutcomeStillPresent})
}

func TestAManagerWaitsForAnotherThatMayNeedWhatItPrunes(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.Apply(stream(namespace("$NS-app"), configMap("settings", "namespace: $NS-app"), widget("apps"), "{apiVersion: v1, kind: Secret, metadata: {name: cluster}}", `{`+rbacV1+`, kind: RoleBinding,
  metadata: {name: tenant, namespace: $NS-app}, roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: ServiceAccount, namespace: $NS, name: tenant}]}`))
	env.Patch("widget/apps", "{spec: {prune: true, serviceAccountName: tenant, applied: [$NS-app/settings//ConfigMap]}}")

	env.Apply(stream("{apiVersion: v1, kind: Service, metadata: {name: sealed}, spec: {clusterIP: None}}", "{"+rbacV1+", kind: ClusterRole, metadata: {name: $NS}}"))
	env.Apply(stream(deployment("store"), claim("store"), "{apiVersion: v1, kind: Service, metadata: {name: store}, spec: {clusterIP: None}}"))
	env.Patch("secret/cluster", "{metadata: {"+ownedBy(env, "service/sealed")+"}}")

	for _, entry := range []string{
		"/$NS-app//Namespace", "$NS-app/tenant/rbac.authorization.k8s.io/RoleBinding", "/cluster//Secret", "/sealed//Service", "/$NS/rbac.authorization.k8s.io/ClusterRole",
		"/store/apps/Deployment", "/store//PersistentVolumeClaim", "/store//Service",
	} {
		manage(env, entry)
		result := planOf(t, env, widgetsPrune, "widgets.$GROUP/apps", "widgets.$GROUP/shop")
		if result.Objects[0].Stage != 1 || result.Objects[1].Stage != 2 {
			t.Errorf("the manager of %s does not wait:\n%s", entry, expect.Text(result))
		}
	}

	manage(env, "/$NS-app//Namespace", "/apps/$GROUP/Widget")
	if result := planOf(t, env, widgetsPrune, "widgets.$GROUP/shop"); !warnsOfANeed(result, "apps") {
		t.Errorf("nothing warns that the namespace may go first:\n%s", expect.Text(result))
	}
}

func TestManagersInOneNamespaceStillWaitForAFinalizerThere(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.Apply(stream(widget("apps"), widget("db"), configMap("settings"), "{apiVersion: v1, kind: Secret, metadata: {name: one}}", "{apiVersion: v1, kind: Secret, metadata: {name: other}}"))
	manage(env, "/one//Secret")

	for _, entry := range []string{"/settings//ConfigMap", "/other//Secret"} {
		env.Patch("widget/apps", "{spec: {prune: true, applied: [/db/$GROUP/Widget, "+entry+"]}}")
		result := planOf(t, env, widgetsPrune, "widgets.$GROUP/apps", "widgets.$GROUP/shop")
		if result.Objects[0].Stage != 1 || result.Objects[1].Stage != 2 {
			t.Errorf("beside %s, the Secret's manager does not wait:\n%s", entry, expect.Text(result))
		}
	}
}

func TestAFinalizersNeedOutranksThatOfAManager(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.Apply(stream(namespace("$NS-app"), widget("apps"), widget("db", "namespace: $NS-app"), configMap("settings", "namespace: $NS-app"), "{apiVersion: v1, kind: Secret, metadata: {name: chat}}"))
	env.Patch("widget/apps", "{spec: {prune: true, applied: [$NS-app/db/$GROUP/Widget, /chat//Secret]}}")
	manage(env, "$NS-app/settings//ConfigMap")

	result := planOf(t, env, widgetsPrune, "widgets.$GROUP/apps", "widgets.$GROUP/shop")

	if result.Objects[0].Stage != 1 || result.Objects[1].Stage != 2 {
		t.Errorf("the settings do not wait:\n%s", expect.Text(result))
	}
}
