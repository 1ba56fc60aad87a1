package delete_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/finalizer"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

// widgetsPrune makes the widget a manager, which prunes what its spec lists.
const widgetsPrune = `inventories:
- group: $GROUP
  kind: Widget
  path: "spec.applied[]"
  format: "{namespace}/{name}/{group}/{kind}"
  prunesWhen: [{fields: {spec.prune: ["true"]}}]
  prunesUnless: [{fields: {spec.suspend: ["true"]}}]`

func manage(env *kubetest.Env, entries ...string) {
	env.Apply(widget("shop"))
	env.Patch("widget/shop", "{spec: {prune: true, applied: ["+strings.Join(entries, ", ")+"]}}")
}

func TestWhatItsOwnFieldsSpareIsNotExpectedToGo(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(configMap("retained"), configMap("pruned")))
	env.Patch("configmap/retained", "{data: {policy: Retain}}")
	manage(env, "/retained//ConfigMap", "/pruned//ConfigMap")

	result := planOf(t, env, widgetsPrune+"\n  sparesWhen: [{fields: {data.policy: [Retain]}}]", "widgets.$GROUP/shop")

	expect.Outcomes(t, result, outcomes{"configmap/pruned": kubegone.OutcomePlanned})
	if strings.Contains(expect.Text(result), "retained") {
		t.Errorf("the plan has what is retained:\n%s", expect.Text(result))
	}
}

func TestARequestWarnsThatASuspendedManagerSkipsItsCleanup(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	manage(env)
	env.Patch("widget/shop", "{metadata: {finalizers: [$GROUP/cleanup]}, spec: {suspend: true}}")

	result, _ := delete.Request(t.Context(), withCatalog(t, env, widgetsPrune), targets(t, env, "widgets.$GROUP/shop"), delete.Options{Timeout: ample})

	expect.Findings(t, result.Findings, "Warning CleanupSkipped widget/shop: is suspended")
}

func TestWhatAManagerPrunesIsShownAndWaitedFor(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{Cleanup: cleanup(func(string) error { env.Delete("configmap/settings"); return nil })})
	env.Apply(configMap("settings", "finalizers: [example.com/hold]"))
	manage(env, "/settings//ConfigMap", "$NS/absent//ConfigMap") // the first is in the manager's namespace
	client, set := withCatalog(t, env, widgetsPrune), targets(t, env, "widgets.$GROUP/shop")

	result, err := delete.Objects(t.Context(), client, set, delete.Options{Timeout: ample, DryRun: delete.DryRunServer})
	expect.Status(t, result, err, kubegone.StatusDone)
	if text := expect.Text(result); len(result.Objects) != 2 || !strings.Contains(text, "configmap/settings") {
		t.Errorf("the dry run does not show what is pruned:\n%s", text)
	}

	result, err = delete.Objects(t.Context(), client, set, delete.Options{Timeout: 2 * brief})
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"widget/shop": kubegone.OutcomeDeleted, "configmap/settings": kubegone.OutcomeStillPresent})
}

func TestWhatAnAbsentManagerTrackedCountsInAnyNamespace(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(namespace("$NS-app"), configMap("stuck", "namespace: $NS-app", held, "labels: {$GROUP/instance: shop}")))
	env.Delete("$NS-app/configmap/stuck")
	client := withCatalog(t, env, widgetsPrune+"\n  trackedBy: [{label: $GROUP/instance}]")

	for name, want := range map[string]bool{"shop": false, "other": true} {
		result, err := delete.Request(t.Context(), client, targets(t, env, "widgets.$GROUP/"+name), delete.Options{Timeout: ample})
		if err != nil || result.Done() != want {
			t.Errorf("widget/%s: %v\n%s", name, err, expect.Text(result))
		}
	}
}

func TestWhatAnAbsentManagerLeftStuckCountsForASelector(t *testing.T) {
	t.Parallel()
	for name, marks := range map[string]string{"tracked": "$GROUP/instance: shop", "a pair of labels": "$GROUP/name: shop, $GROUP/namespace: $NS"} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.CRD("Widget", kubetest.Namespaced)
			env.Apply(stream(configMap("stuck", held, "labels: {"+marks+"}"), configMap("foreign", held, "labels: {example.org/name: cart, example.org/namespace: $NS}")))
			env.Delete("configmap/stuck")
			env.Delete("configmap/foreign")
			client := withCatalog(t, env, widgetsPrune+"\n  trackedBy: [{label: $GROUP/instance}]")
			all := kubegone.Target{Type: env.Expand("widgets.$GROUP"), Namespace: env.Namespace, All: true}

			result, err := delete.Request(t.Context(), client, []kubegone.Target{all}, delete.Options{Timeout: ample})
			expect.Status(t, result, err, kubegone.StatusPending)

			env.Apply(widget("shop"))
			all.Filter = &kubegone.Filter{Except: targets(t, env, "widgets.$GROUP/shop")}
			result, err = delete.Request(t.Context(), client, []kubegone.Target{all}, delete.Options{Timeout: ample})
			expect.Status(t, result, err, kubegone.StatusDone)
		})
	}
}

func TestAStuckMemberCountsForItsAbsentApplySet(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	digest := sha256.Sum256([]byte(env.Expand("shop.$NS.Widget.$GROUP")))
	env.Apply(configMap("stuck", held, "labels: {applyset.kubernetes.io/part-of: applyset-"+base64.RawURLEncoding.EncodeToString(digest[:])+"-v1}"))
	env.Delete("configmap/stuck")

	stillAwaits(t, env, targets(t, env, "widgets.$GROUP/shop"), "configmap/stuck")

	result, err := run(t, env, delete.Options{}, "widgets.$GROUP/other")
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestReleaseIsRefusedIfAManagerThenPrunesSomethingKept(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(configMap("stuck", held), configMap("ledger", keep)))
	manage(env, "/stuck//ConfigMap", "/ledger//ConfigMap")
	env.Delete("widget/shop")
	env.Delete("configmap/stuck")

	result, _, err := finalizer.Release(t.Context(), withCatalog(t, env, widgetsPrune), targets(t, env, "configmap/stuck"), finalizer.ReleaseOptions{Finalizers: []string{"example.com/hold"}})

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Warning CleanupSkipped configmap/stuck\nBlocking Protected configmap/ledger")
}

func TestReleaseIsRefusedIfTheManagerGoesOnToPruneSomethingKept(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(configMap("ledger", keep))
	manage(env, "/ledger//ConfigMap")
	env.Patch("widget/shop", "{metadata: {finalizers: [example.com/hook, example.com/prune]}}")
	env.Delete("widget/shop")
	client := withCatalog(t, env, strings.Replace(widgetsPrune, "prunesWhen: [{", "prunesWhen: [{finalizer: example.com/prune, ", 1))

	for name, want := range map[string]kubegone.Status{"example.com/hook": kubegone.StatusRefused, "example.com/prune": kubegone.StatusDone} {
		result, _, err := finalizer.Release(t.Context(), client, targets(t, env, "widgets.$GROUP/shop"), finalizer.ReleaseOptions{Finalizers: []string{name}, DryRun: true})
		expect.Status(t, result, err, want)
	}
}

func TestManagerIsRefusedWhileItWouldPruneSomethingKept(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.Apply(stream(namespace("$NS-data"), configMap("ledger", "namespace: $NS-data", "annotations: {helm.sh/resource-policy: keep}")))
	manage(env, "/$NS-data//Namespace")
	client, set := withCatalog(t, env, widgetsPrune), targets(t, env, "widgets.$GROUP/shop")

	result, err := delete.Objects(t.Context(), client, set, delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "widget/shop")

	result, err = delete.Objects(t.Context(), client, set, delete.Options{Timeout: ample, DryRun: delete.DryRunServer, IgnoreKeep: true})
	expect.Status(t, result, err, kubegone.StatusDone)
	if _, beyond, _ := strings.Cut(expect.Text(result), "outside the targets' namespaces"); !strings.Contains(beyond, "configmap/ledger") {
		t.Errorf("the dry run does not set apart what is pruned elsewhere:\n%s", expect.Text(result))
	}

	env.Patch("widget/shop", "{spec: {prune: false}}")
	result, err = delete.Objects(t.Context(), client, set, delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestManagerThatPrunesItsOwnControllerIsRefused(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	manage(env, "$NS-system/widget-operator/apps/Deployment")

	result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsPrune), targets(t, env, "widgets.$GROUP/shop"), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusRefused)
	if text := expect.Text(result); !strings.Contains(text, "would prune its own controller") || !strings.Contains(text, `"suspend":true`) {
		t.Errorf("the report does not say why, or what to do:\n%s", text)
	}
	untouched(t, env, "widget/shop")
}

func TestManagerThatPrunesCannotBeOrphaned(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.Apply(configMap("settings"))
	manage(env, "$NS/settings//ConfigMap")
	opts := delete.Options{Timeout: ample, Propagation: kubegone.PropagationOrphan}

	result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsPrune), targets(t, env, "widgets.$GROUP/shop"), opts)

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Blocking PolicyConflict widget/shop: prunes what it installed")
}

func TestWhatAManagerNoLongerPrunesIsNotWaitedFor(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.Apply(stream(namespace("$NS-data"), configMap("settings", "namespace: $NS-data")))
	manage(env, "/$NS-data//Namespace")
	stopPruning := func(context.Context, *kubegone.Result) error {
		env.Patch("widget/shop", "{spec: {prune: false}}")
		return nil
	}

	result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsPrune), targets(t, env, "widgets.$GROUP/shop"), delete.Options{Timeout: ample, Confirm: stopPruning})

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "$NS-data/configmap/settings")
}

func TestManagerThatPrunesInAnotherClusterHasToBeNamed(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	manage(env, "prod/data//PersistentVolumeClaim")
	env.Patch("widget/shop", "{spec: {cluster: edge}}")
	client := withCatalog(t, env, widgetsPrune+"\n  localWhen: [{fields: {spec.cluster: ['']}}]")

	result, err := delete.Objects(t.Context(), client, targets(t, env, "namespace/$NS"), delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "widget/shop")

	named := targets(t, env, "widgets.$GROUP/shop")
	plan, err := delete.Objects(t.Context(), client, named, delete.Options{Timeout: ample, DryRun: delete.DryRunServer})
	expect.Status(t, plan, err, kubegone.StatusDone)
	expect.Findings(t, plan.Findings, "Warning Protected widget/shop: 1 object in what seems to be another cluster")

	env.Patch("widget/shop", "{spec: {applied: [prod/data//PersistentVolumeClaim, prod/more//PersistentVolumeClaim]}}")
	result, err = delete.Objects(t.Context(), client, named, delete.Options{Timeout: ample, Plan: plan})
	expect.Status(t, result, err, kubegone.StatusRefused)

	env.Patch("widget/shop", "{spec: {applied: [prod/data//PersistentVolumeClaim]}}")
	result, err = delete.Objects(t.Context(), client, named, delete.Options{Timeout: ample, Plan: plan})
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestManagerOfAnotherClusterCanBeReleased(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	manage(env, "prod/data//PersistentVolumeClaim")
	env.Patch("widget/shop", "{spec: {cluster: edge}}")
	env.Delete("widget/shop")
	client := withCatalog(t, env, widgetsPrune+"\n  localWhen: [{fields: {spec.cluster: ['']}}]")

	result, _, err := finalizer.Release(t.Context(), client, targets(t, env, "widgets.$GROUP/shop"), finalizer.ReleaseOptions{
		Finalizers: env.Get("widget/shop").GetFinalizers(), Confirm: func(context.Context, *kubegone.Result) error { return nil },
	})

	expect.Status(t, result, err, kubegone.StatusDone)
}

// narrowly returns a client that may do anything with widgets, and nothing with what they prune.
func narrowly(t *testing.T, env *kubetest.Env) *kubegone.Client {
	t.Helper()
	account := env.Account("deployer", kubetest.Allow("get,list,watch,delete", "widgets.$GROUP"), kubetest.Allow("get,list,delete", "secrets"))
	client, err := expect.Client(t, account).WithCatalog([]byte(env.Expand(widgetsPrune)))
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestWhatAManagerListsIsProtectedByItsNameWhereItMayNotBeRead(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(claim("data"))
	manage(env, "/data//PersistentVolumeClaim")
	client, shop := narrowly(t, env), targets(t, env, "widgets.$GROUP/shop")
	dryRun := func(set []kubegone.Target, opts delete.Options, want kubegone.Status) *kubegone.Result {
		t.Helper()
		opts.Timeout, opts.DryRun = ample, delete.DryRunClient
		result, err := delete.Objects(t.Context(), client, set, opts)
		expect.Status(t, result, err, want)
		return result
	}

	if text := expect.Text(dryRun(shop, delete.Options{}, kubegone.StatusDone)); !strings.Contains(text, "objects that were not checked") {
		t.Errorf("nothing warns of the claim:\n%s", text)
	}
	dryRun(shop, delete.Options{Propagation: kubegone.PropagationOrphan}, kubegone.StatusRefused)
	excepting := []kubegone.Target{shop[0]}
	excepting[0].Filter = &kubegone.Filter{Except: targets(t, env, "pvc/data")}
	dryRun(excepting, delete.Options{}, kubegone.StatusRefused)

	env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: stack}}")
	env.Patch("widget/shop", "{metadata: {"+ownedBy(env, "secret/stack")+"}}")
	dryRun(targets(t, env, "secret/stack"), delete.Options{}, kubegone.StatusRefused)
}

func TestAManagerThatIsExceptedByItsNameProtectsWhatItInstalled(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(configMap("data", cartLabel), configMap("other"), configMap("member", "labels: {app: cart, applyset.kubernetes.io/part-of: $NS}")))
	env.Apply(configMap("parent", "labels: {applyset.kubernetes.io/id: $NS}", "annotations: {applyset.kubernetes.io/contains-group-kinds: ConfigMap}"))
	manage(env, "/data//ConfigMap")
	parent := kubegone.Target{Kind: "ConfigMap", DefaultNamespace: "elsewhere", Name: "parent"}
	misplaced := kubegone.Target{Group: env.Expand("$GROUP"), Kind: "Widget", Namespace: "elsewhere", DefaultNamespace: env.Namespace, Name: "shop"}
	set := labelled(env)
	set[0].Filter = &kubegone.Filter{Except: append(targets(t, env, "configmap/other"), misplaced, parent)}

	result, _ := delete.Objects(t.Context(), withCatalog(t, env, widgetsPrune), set, delete.Options{Timeout: ample})

	expect.Outcomes(t, result, outcomes{"configmap/data": kubegone.OutcomeKept, "configmap/member": kubegone.OutcomeKept})
}

func TestAnExceptedManagerProtectsTheClaimsOfAStatefulSetThatIsAbsentOrGoing(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(claim("data-db-0", cartLabel), claim("data-going-0", cartLabel), idleStatefulSet("going", held)))
	env.Delete("sts/going")
	manage(env, "/db/apps/StatefulSet", "/going/apps/StatefulSet")
	set := labelled(env)
	set[0].Filter = &kubegone.Filter{Except: targets(t, env, "widgets.$GROUP/shop")}

	result, _ := delete.Objects(t.Context(), withCatalog(t, env, widgetsPrune), set, delete.Options{Timeout: ample})

	expect.Outcomes(t, result, outcomes{"persistentvolumeclaim/data-db-0": kubegone.OutcomeKept, "persistentvolumeclaim/data-going-0": kubegone.OutcomeKept})
}

func idleStatefulSet(name string, metadata ...string) string {
	return `{apiVersion: apps/v1, kind: StatefulSet, metadata: {` + strings.Join(append(metadata, "name: "+name), ", ") + `}, spec: {replicas: 0,
  selector: {matchLabels: {app: cart}}, template: {metadata: {labels: {app: cart}}, spec: {containers: [{name: main, image: db}]}}}}`
}

func TestAKeptOwnerProtectsClaimsThatItDoesNotControlOrWhoseStatefulSetIsGoing(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("cluster", keep))
	owner := ownedBy(env, "configmap/cluster")
	env.ApplyAs("operator", stream(claim("logs", cartLabel, owner), claim("data-db-0", cartLabel), idleStatefulSet("db", held, strings.Replace(owner, "}]", ", controller: true}]", 1))))
	env.Delete("sts/db")

	result, _ := runOn(t, env, delete.Options{}, labelled(env))

	expect.Outcomes(t, result, outcomes{"persistentvolumeclaim/logs": kubegone.OutcomeKept, "persistentvolumeclaim/data-db-0": kubegone.OutcomeKept})
}

func TestASelectorLeavesWhatAnExceptedManagerInstalled(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(configMap("data", cartLabel), configMap("old", cartLabel), widget("nested"), "{apiVersion: v1, kind: Secret, metadata: {name: between}}"))
	env.Apply(configMap("child", cartLabel, strings.Replace(ownedBy(env, "secret/between"), "}]", ", controller: true}]", 1)))
	env.Patch("widget/nested", "{spec: {applied: [/between//Secret]}}")
	manage(env, "/data//ConfigMap", "/nested/$GROUP/Widget")
	set := []kubegone.Target{{Type: "configmaps", Namespace: env.Namespace, LabelSelector: "app=cart"}}
	set[0].Filter = &kubegone.Filter{Except: targets(t, env, "widgets.$GROUP/shop")}

	for _, prunes := range []string{"true", "false"} {
		env.Patch("widget/shop", "{spec: {prune: "+prunes+"}}")
		result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsPrune), set, delete.Options{Timeout: ample})

		expect.Status(t, result, err, kubegone.StatusDone)
		expect.Outcomes(t, result, outcomes{"configmap/data": kubegone.OutcomeKept, "configmap/child": kubegone.OutcomeKept})
	}
	gone(t, env, "configmap/old")
}

func TestASelectorLeavesWhatTheManagersOfAnExceptedOwnerInstalled(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.CRD("WidgetSet", kubetest.Namespaced)
	env.Apply(stream(namespace("$NS-apps"), configMap("data", cartLabel), configMap("old", cartLabel), configMap("other")))
	owned := ""
	for _, name := range []string{"tenant", "shops"} {
		env.Apply("{apiVersion: $GROUP/v1, kind: WidgetSet, metadata: {namespace: $NS-apps, name: " + name + ", " + owned + "}}")
		owned = ownedBy(env, "$NS-apps/widgetset/"+name)
	}
	env.Apply(widget("shop", "namespace: $NS-apps", owned))
	env.Patch("$NS-apps/widget/shop", "{spec: {prune: true, applied: [$NS/data//ConfigMap]}}")
	set := []kubegone.Target{{Type: "configmaps", Namespace: env.Namespace, LabelSelector: "app=cart"}}
	kind := env.Expand("widgetsets.$GROUP")

	for _, exception := range []kubegone.Target{{Type: kind, Namespace: env.Expand("$NS-apps"), Name: "shops"}, {Type: kind, DefaultNamespace: env.Namespace, Name: "tenant"}} {
		set[0].Filter = &kubegone.Filter{Except: append(targets(t, env, "configmap/other"), exception)}
		result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsPrune), set, delete.Options{Timeout: ample, DryRun: delete.DryRunClient})

		expect.Status(t, result, err, kubegone.StatusDone)
		expect.Outcomes(t, result, outcomes{"configmap/data": kubegone.OutcomeKept, "configmap/old": kubegone.OutcomePlanned})
	}
}

func TestAnExceptedOwnerOfAnApplySetProtectsItsMembers(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("tenant"), configMap("member", "labels: {applyset.kubernetes.io/part-of: $NS}")))
	env.ApplyAs("operator", configMap("child", cartLabel, ownedBy(env, "configmap/member")))
	env.Apply(configMap("parent", "labels: {applyset.kubernetes.io/id: $NS}", "annotations: {applyset.kubernetes.io/contains-group-kinds: ConfigMap}", ownedBy(env, "configmap/tenant")))
	set := labelled(env)
	set[0].Filter = &kubegone.Filter{Except: targets(t, env, "configmap/tenant")}

	result, _ := runOn(t, env, delete.Options{}, set)

	expect.Outcomes(t, result, outcomes{"configmap/child": kubegone.OutcomeKept})
}

func TestAnExceptedOwnerThatMayNotBeReadProtectsWhatIsBelowIt(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(configMap("installed", cartLabel), configMap("old", cartLabel), "{apiVersion: v1, kind: Secret, metadata: {name: owner, "+cartLabel+"}}"))
	env.ApplyAs("operator", configMap("owned", cartLabel, ownedBy(env, "secret/owner")))
	manage(env, "/installed//ConfigMap")
	env.Patch("widget/shop", "{metadata: {"+ownedBy(env, "secret/owner")+"}}")
	client, err := expect.Client(t, env.Account("tenant", kubetest.Allow("*", "configmaps"), kubetest.Allow("get,list", "widgets.$GROUP"))).WithCatalog([]byte(env.Expand(widgetsPrune)))
	if err != nil {
		t.Fatal(err)
	}
	set := []kubegone.Target{{Type: "configmaps", Namespace: env.Namespace, LabelSelector: "app=cart", Filter: &kubegone.Filter{Except: targets(t, env, "secret/owner")}}}

	result, err := delete.Objects(t.Context(), client, set, delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/installed": kubegone.OutcomeKept, "configmap/owned": kubegone.OutcomeKept, "configmap/old": kubegone.OutcomeDeleted})
}

func TestAManagerIsNotTrustedToLeaveAnInstanceWhatItOwnsAndNeeds(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(widget("db"))
	env.Patch("widget/db", "{spec: {secretRef: {name: login}}}")
	env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login, " + ownedBy(env, "widget/db") + "}}")
	manage(env, "/db/$GROUP/Widget")

	result, _ := delete.Objects(t.Context(), withCatalog(t, env, widgetsPrune), targets(t, env, "widgets.$GROUP/shop"), delete.Options{Timeout: ample, DryRun: delete.DryRunClient})

	if !slices.ContainsFunc(result.Findings, func(f kubegone.Finding) bool { return f.Reason == kubegone.ReasonStillNeeded && f.Object.Name == "db" }) {
		t.Errorf("nothing warns that the Secret may go first:\n%s", expect.Text(result))
	}
}

func TestANamespaceStaysForWhatAKeptManagerInstalledThere(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	set := applied(t, env, namespace("$NS-app"), widget("shop", keep))
	env.Apply(configMap("data", "namespace: $NS-app"))
	env.Patch("widget/shop", "{spec: {applied: [$NS-app/data//ConfigMap]}}")

	result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsPrune), set, delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning Protected namespace/*: was installed by widget/shop")
	untouched(t, env, "namespace/$NS-app", "$NS-app/configmap/data")
}

func TestASelectorTakesWhatAManagerThatGoesHasInstalled(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(configMap("data", cartLabel), "{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: shop, "+cartLabel+"}, spec: {applied: [/data//ConfigMap]}}"))

	result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsPrune), labelled(env), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "widget/shop", "configmap/data")
}

func TestWhatAManagerInstalledStaysHoweverThatIsLeftAlone(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(namespace("$NS-system"), configMap("data", cartLabel), configMap("far", cartLabel), configMap("set", cartLabel, keep)))
	env.Apply(stream(widget("owned", cartLabel, strings.Replace(ownedBy(env, "configmap/set"), "}]", ", controller: true}]", 1)), widget("anywhere", "namespace: $NS-system")))
	env.Patch("widget/owned", "{spec: {applied: [/data//ConfigMap]}}")
	env.Patch("$NS-system/widget/anywhere", "{spec: {applied: [$NS/far//ConfigMap]}}")
	set := labelled(env)
	set[0].Filter = &kubegone.Filter{Except: listed(t, env, widget("anywhere"), configMap("set"))}

	result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsPrune), set, delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/data": kubegone.OutcomeKept, "configmap/far": kubegone.OutcomeKept})
}

func TestNothingGoesWhileAnExceptedManagersObjectsCannotBeRead(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(configMap("old", cartLabel))
	manage(env, "elsewhere/data//ConfigMap")
	config := env.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if strings.Contains(r.URL.Path, "/namespaces/elsewhere/") {
				return &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody, Request: r}, nil
			}
			return next.RoundTrip(r)
		})
	})
	client, _ := expect.Client(t, config).WithCatalog([]byte(env.Expand(widgetsPrune)))

	for _, selector := range []string{"app=cart", "app=none"} {
		set := []kubegone.Target{{Type: "configmaps", Namespace: env.Namespace, LabelSelector: selector, Filter: &kubegone.Filter{Except: targets(t, env, "widgets.$GROUP/shop")}}}
		result, err := delete.Objects(t.Context(), client, set, delete.Options{Timeout: brief / 3})
		expect.Status(t, result, err, kubegone.StatusUnverified)
	}
	untouched(t, env, "configmap/old")
}

func TestWhatAManagerLeftStuckCountsForItsNamespace(t *testing.T) {
	t.Parallel()
	for name, marks := range map[string]string{
		"a pair of labels": "labels: {example.com/claim-name: shop, example.com/claim-namespace: $NS-old}",
		"tracked":          "annotations: {argocd.argoproj.io/tracking-id: '$NS-old_shop:/ConfigMap:$NS/stuck'}",
	} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.Apply(stream(namespace("$NS-old"), configMap("stuck", held, marks)))
			env.Delete("configmap/stuck")
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			set := targets(t, env, "namespace/$NS-old")

			result, err := delete.Objects(ctx, expect.Client(t, env.Config()), set, delete.Options{Timeout: ample, Progress: func(_ context.Context, event kubegone.Event) {
				if event.Type == kubegone.EventBlocked && strings.Contains(expect.Text(event.Result), "configmap/stuck in") {
					stop()
				}
			}})

			expect.Status(t, result, err, kubegone.StatusStillPresent)
			stillAwaits(t, env, set, "configmap/stuck")
			stillAwaits(t, env, []kubegone.Target{{Type: "namespaces", FieldSelector: env.Expand("metadata.name=$NS-old")}}, "configmap/stuck")
		})
	}
}

const widgetsUninstall = widgetsPrune + "\n  helmRelease: {name: spec.release, namespace: metadata.namespace}"

func TestAManagerMayUninstallAReleaseThatItHasYetToName(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Helm("install", "cart", env.Chart(configMap("ledger", keep+" ")))
	manage(env)
	client, set := withCatalog(t, env, widgetsUninstall), targets(t, env, "widgets.$GROUP/shop")

	for status, want := range map[string]kubegone.Status{"deployed": kubegone.StatusDone, "pending-install": kubegone.StatusRefused} {
		env.Patch(firstRecord, "{metadata: {labels: {status: "+status+"}}}")
		result, err := delete.Objects(t.Context(), client, set, delete.Options{Timeout: ample, DryRun: delete.DryRunClient})
		expect.Status(t, result, err, want)
	}
}

func TestAnExceptedManagerKeepsWhatNamesItOrItsHelmRelease(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(widget("new"), configMap("early", "labels: {app: cart, $GROUP/name: new, $GROUP/namespace: $NS}")))
	env.Patch("widget/new", "{spec: {applied: [/earlier//ConfigMap]}}")
	env.Apply(stream("{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: shop}, spec: {release: cart}}", configMap("old", cartLabel),
		configMap("data", cartLabel, "annotations: {meta.helm.sh/release-name: cart, meta.helm.sh/release-namespace: $NS}")))
	set := labelled(env)
	set[0].Filter = &kubegone.Filter{Except: targets(t, env, "widgets.$GROUP shop new")}

	result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsUninstall), set, delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"configmap/data": kubegone.OutcomeKept, "configmap/early": kubegone.OutcomeKept, "configmap/old": kubegone.OutcomeDeleted})
}

func TestWhatAManagerPrunesWithoutHavingListedItIsAwaited(t *testing.T) {
	t.Parallel()
	label := func(env *kubetest.Env) {
		env.Apply(configMap("stuck", "namespace: $NS-app", held, "labels: {$GROUP/name: shop, $GROUP/namespace: $NS}"))
	}
	const throughOwner = "by its labels, through its owner"
	for name, arrange := range map[string]func(*kubetest.Env){
		"by its labels": label,
		throughOwner:    label,
		"by a release that is being installed": func(env *kubetest.Env) {
			env.Helm("install", "cart", env.Chart(configMap("stuck", "namespace: $NS-app", held)))
			env.Patch(firstRecord, "{metadata: {labels: {status: pending-install}}}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.Operator(simulate.Operator{Cleanup: cleanup(func(string) error { env.Delete("$NS-app/configmap/stuck"); return nil })})
			env.Apply(namespace("$NS-app"))
			arrange(env)
			manage(env)
			set := targets(t, env, "widgets.$GROUP/shop")
			if name == throughOwner {
				env.Apply(configMap("stack"))
				env.Patch("widget/shop", "{metadata: {"+ownedBy(env, "configmap/stack")+"}}")
				set = targets(t, env, "configmap/stack")
			}
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			progress := func(_ context.Context, event kubegone.Event) {
				if event.Type == kubegone.EventBlocked && strings.Contains(expect.Text(event.Result), "configmap/stuck in") && !env.Exists("widget/shop") {
					stop()
				}
			}

			result, err := delete.Objects(ctx, withCatalog(t, env, widgetsUninstall), set, delete.Options{Timeout: ample, Progress: progress})

			expect.Status(t, result, err, kubegone.StatusStillPresent)
			expect.Outcomes(t, result, outcomes{"configmap/stuck": kubegone.OutcomeStillPresent})
		})
	}
}

func TestTheVolumeOfAClaimThatATerminatingManagerHasPrunedIsAwaited(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	provisioned(env, "data")
	manage(env, "/data//PersistentVolumeClaim")
	env.Delete("widget/shop")
	env.Delete("pvc/data")
	awaitPhase(env, "Released")

	for _, stillPrunes := range []string{"true", "false"} {
		env.Patch("widget/shop", "{spec: {prune: "+stillPrunes+"}}")
		result, _ := delete.Request(t.Context(), withCatalog(t, env, widgetsPrune), targets(t, env, "widgets.$GROUP/shop"), delete.Options{Timeout: ample})

		expect.Outcomes(t, result, outcomes{"persistentvolume/*": kubegone.OutcomeRequested})
	}
}

func TestThePodOfAnInstanceThatWasPrunedWithItsCRDIsAwaited(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(deployment("orders"))
	pod := "pod/" + env.AwaitRunning("app=orders", 2)[0].Name
	env.AddFinalizer(pod, "example.com/hold", "kubetest")
	manage(env, "/orders/gone.$GROUP/Database")
	env.Delete("widget/shop")
	env.Delete("deployment/orders")
	env.Await("the garbage collector", func() bool { return env.Terminating(pod) })

	result, _ := delete.Request(t.Context(), withCatalog(t, env, widgetsPrune), targets(t, env, "widgets.$GROUP/shop"), delete.Options{Timeout: ample})

	expect.Outcomes(t, result, outcomes{pod: kubegone.OutcomeRequested})
}

func TestAPodThatIsMadeDuringTheCallBelowWhatAManagerPrunesIsAwaited(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ pruned, entry string }{
		"a workload":  {strings.Replace(deployment("orders"), "replicas: 2", "replicas: 0", 1), "/orders/apps/Deployment"},
		"an instance": {"{apiVersion: $GROUP/v1, kind: Gadget, metadata: {name: orders}}", "/orders/$GROUP/Gadget"},
	} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.CRD("Widget", kubetest.Namespaced)
			env.CRD("Gadget", kubetest.Namespaced)
			env.Apply(c.pruned)
			manage(env, c.entry)
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			var pod string
			prune := expect.Once(kubegone.EventRequested, func() {
				env.Apply(deployment("orders", "terminationGracePeriodSeconds: 1")) // a new ReplicaSet
				pod = "pod/" + env.AwaitRunning("app=orders", 2)[0].Name
				env.AddFinalizer(pod, "example.com/hold", "kubetest")
				if env.Exists("gadget/orders") {
					env.Delete("gadget/orders")
				}
				env.Delete("deployment/orders")
				env.Await("the garbage collector", func() bool { return env.Terminating(pod) })
				env.Patch("widget/shop", "{metadata: {finalizers: null}}")
			})
			progress := func(ctx context.Context, event kubegone.Event) {
				prune(ctx, event)
				if event.Type == kubegone.EventBlocked && strings.Contains(expect.Text(event.Result), "example.com/hold") {
					stop()
				}
			}

			result, err := delete.Objects(ctx, withCatalog(t, env, widgetsPrune), targets(t, env, "widgets.$GROUP/shop"), delete.Options{Timeout: ample, Progress: progress})

			expect.Status(t, result, err, kubegone.StatusStillPresent)
			expect.Outcomes(t, result, outcomes{pod: kubegone.OutcomeStillPresent})
		})
	}
}
