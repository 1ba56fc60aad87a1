package delete_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/faultproxy"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

// This file tests the order that pods, policies, definitions and annotations call for.

// plansInOrder makes a dry run of a manifest, and checks that each object's stage is before the next one's.
func plansInOrder(t *testing.T, env *kubetest.Env, set []kubegone.Target, objects ...string) *kubegone.Result {
	t.Helper()
	result, err := runOn(t, env, delete.Options{DryRun: delete.DryRunClient}, set)
	expect.Status(t, result, err, kubegone.StatusDone)
	for i := 1; i < len(objects); i++ {
		first, then := expect.Row(t, result, env.Expand(objects[i-1])), expect.Row(t, result, env.Expand(objects[i]))
		if first.Stage == 0 || first.Stage >= then.Stage {
			t.Errorf("%s has stage %d, and %s has %d", first.Object, first.Stage, then.Object, then.Stage)
		}
	}
	return result
}

func applied(t *testing.T, env *kubetest.Env, documents ...string) []kubegone.Target {
	t.Helper()
	env.Apply(stream(documents...))
	return listed(t, env, documents...)
}

const rbacV1 = "apiVersion: rbac.authorization.k8s.io/v1"

func TestAPodKeepsItsIdentityAndItsNodeAgent(t *testing.T) {
	env := kubetest.New(t)
	set := applied(t, env, serviceAccount("web", ""), "{"+rbacV1+", kind: Role, metadata: {name: web}}",
		"{"+rbacV1+", kind: RoleBinding, metadata: {name: web}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: web}, subjects: [{kind: ServiceAccount, name: web}]}",
		deployment("web", "serviceAccountName: web"),
		`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}},
  template: {metadata: {labels: {app: agent}}, spec: {hostNetwork: true, nodeSelector: {none: such}, containers: [{name: main, image: agent}]}}}}`)
	env.AwaitRunning("app=web", 2)

	for _, needed := range []string{"serviceaccount/web", "role/web", "rolebinding/web", "daemonset/agent"} {
		plansInOrder(t, env, set, "deployment/web", needed)
	}
}

func TestAnAggregatedRoleGoesBeforeThoseThatFeedIt(t *testing.T) {
	env := kubetest.New(t)
	set := applied(t, env, "{"+rbacV1+", kind: ClusterRole, metadata: {name: $NS-part, labels: {feeds: $NS}}}",
		"{"+rbacV1+", kind: ClusterRole, metadata: {name: $NS-whole}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {feeds: $NS}}]}}")

	plansInOrder(t, env, set, "clusterrole/$NS-whole", "clusterrole/$NS-part")
}

func TestAParameterGoesAfterItsBindingAndWhatThatGoverns(t *testing.T) {
	env := kubetest.New(t)
	apiVersion := "apiVersion: " + env.Resource("validatingadmissionpolicy").GroupVersion().String()
	set := applied(t, env, configMap("limits"), claim("data"),
		`{`+apiVersion+`, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {paramKind: {apiVersion: v1, kind: ConfigMap}, validations: [{expression: "true"}],
  matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
    resourceRules: [{operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [persistentvolumeclaims]}]}}}`,
		`{`+apiVersion+`, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS},
  spec: {policyName: $NS, validationActions: [Deny], paramRef: {name: limits, namespace: $NS, parameterNotFoundAction: Deny}}}`)

	plansInOrder(t, env, set, "validatingadmissionpolicybinding/$NS", "configmap/limits")
	plansInOrder(t, env, targets(t, env, "namespace/$NS"), "persistentvolumeclaim/data", "namespace/$NS")
}

func TestInstancesGoBeforeTheDefinitionThatServesThem(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.CRD("CompositeController", kubetest.ClusterScoped)
	set := applied(t, env, `{apiVersion: $GROUP/v1, kind: Widget, metadata: {name: main, finalizers: [$GROUP/compositecontroller-widgets]}}`,
		`{apiVersion: $GROUP/v1, kind: CompositeController, metadata: {name: widgets}, spec: {parentResource: {apiVersion: $GROUP/v1, resource: widgets}}}`)

	result := plansInOrder(t, env, set, "widget/main", "compositecontroller/widgets")
	if after := expect.Row(t, result, "compositecontroller/widgets").After; !strings.Contains(after, "only while") {
		t.Errorf("the definition goes after %q", after)
	}

	result = plansInOrder(t, env, set[1:])
	expect.Findings(t, result.Findings, "Warning ControllerInUse compositecontroller/widgets: widget/main")
}

func TestOrderThatAnnotationsDeclare(t *testing.T) {
	t.Parallel()
	for name, annotations := range map[string]struct{ first, then string }{
		"depends-on": {first: "config.kubernetes.io/depends-on: /namespaces/$NS/ConfigMap/then"},
		"kapp":       {first: "kapp.k14s.io/change-group: app", then: "kapp.k14s.io/change-rule.a: delete after deleting app"},
		"sync waves": {then: `argocd.argoproj.io/sync-wave: "-1"`},
		"werf":       {then: `werf.io/delete-dependency-a: "state=absent,kind=ConfigMap,name=first"`},
	} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			set := applied(t, env, configMap("then", "annotations: {"+annotations.then+"}"), configMap("first", "annotations: {"+annotations.first+"}"))

			plansInOrder(t, env, set, "configmap/first", "configmap/then")
		})
	}
}

func TestABadOrCircularAnnotationIsNamed(t *testing.T) {
	env := kubetest.New(t)
	needs := func(name string) string {
		return "annotations: {config.kubernetes.io/depends-on: /namespaces/$NS/ConfigMap/" + name + "}"
	}
	set := applied(t, env, configMap("a", needs("b")), configMap("b", needs("a")), configMap("c", "annotations: {argocd.argoproj.io/sync-wave: late}"))

	expect.Findings(t, plansInOrder(t, env, set).Findings, `
		Warning PolicyConflict configmap/c: argocd.argoproj.io/sync-wave
		Warning PolicyConflict configmap/a: config.kubernetes.io/depends-on, which is part of a cycle`)
}

func TestAFinishedHookDoesNotHoldTheClaimThatItBackedUp(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(claim("data"), hookJob("backup", hook("pre-delete", 0, ""), "", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")))

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestAnOperatorOutlivesACleanupThatBeganDuringAJob(t *testing.T) {
	env := kubetest.New(t)
	var attempts atomic.Int32
	env.Operator(simulate.Operator{Cleanup: cleanup(func(string) error {
		if attempts.Add(1) < 10 {
			return errors.New("the provider is busy")
		}
		return nil
	})})
	env.ApplyAs("widget-operator", widget("outside"))
	opts := delete.Options{CleanupJobs: jobs(env, "wipe"), Progress: expect.Once(kubegone.EventJob, func() { env.Delete("widget/outside") })}

	result, err := runOn(t, env, opts, []kubegone.Target{{Type: "deploy", Namespace: env.Namespace + "-system", Name: "widget-operator"}})

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "widget/outside")
}

// failingOperator starts an operator whose cleanups never end, and returns its Deployment as a target.
func failingOperator(env *kubetest.Env) kubegone.Target {
	env.Operator(simulate.Operator{Cleanup: cleanup(func(string) error { return errors.New("the provider is down") })})
	return kubegone.Target{Type: "deploy", Namespace: env.Namespace + "-system", Name: "widget-operator"}
}

func TestACleanupThatWasSeenWaitingCountsWhileItsKindCannotBeListed(t *testing.T) {
	env := kubetest.New(t)
	operator := failingOperator(env)
	env.ApplyAs("widget-operator", widget("outside"))
	proxy, err := faultproxy.Start(env.Config())
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var lists atomic.Int32
	deleteIt := expect.Once(kubegone.EventJob, func() { env.Delete("widget/outside") })
	progress := func(ctx context.Context, event kubegone.Event) {
		deleteIt(ctx, event)
		if !strings.Contains(event.Message, "on their way out") {
			return
		}
		proxy.Inject(faultproxy.Before(func(faultproxy.Request) {
			if lists.Add(1) == 3 {
				stop()
			}
		}), faultproxy.Verb("list"), faultproxy.Resource("limitranges"))
		proxy.Inject(faultproxy.Status(http.StatusForbidden), faultproxy.Verb("list"), faultproxy.Resource("widgets"))
	}

	result, err := delete.Objects(ctx, expect.Client(t, proxy.Config()), []kubegone.Target{operator}, delete.Options{Timeout: ample, CleanupJobs: jobs(env, "wipe"), Progress: progress})

	if text := expect.Text(result); err == nil || strings.Count(text, "on their way out") != 1 {
		t.Errorf("want a failure that gives its cause once:\n%s", text)
	}
	untouched(t, env, "$NS-system/deployment/widget-operator")
}

func TestAnInstanceThatAppearsOutsideBetweenStagesIsWarnedOf(t *testing.T) {
	env := kubetest.New(t)
	operator := failingOperator(env)
	env.ApplyAs("widget-operator", widget("first"))
	arrive := expect.Once(kubegone.EventBlocked, func() {
		env.ApplyAs("widget-operator", widget("late"))
		env.RemoveFinalizers("widget/first")
	})

	result, err := runOn(t, env, delete.Options{Progress: arrive}, append(targets(t, env, "widgets.$GROUP/first"), operator))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning ControllerInUse deployment/widget-operator: widget/late")
}

func TestKeepGoingLeavesWhatARefusedControllerMayNeed(t *testing.T) {
	env := kubetest.New(t)
	operator := failingOperator(env)
	env.ApplyAs("widget-operator", widget("outside"))
	env.Delete("widget/outside")
	env.Apply(stream(configMap("login"), namespace("$NS-preview")))

	result, _ := runOn(t, env, delete.Options{KeepGoing: true}, append(targets(t, env, "configmap/login namespace/$NS-preview"), operator))

	expect.Outcomes(t, result, outcomes{"namespace/*": kubegone.OutcomeDeleted})
	untouched(t, env, "$NS-system/deployment/widget-operator", "configmap/login")
}

func TestAControllerThatStaysKeepsItsAccountForACleanupUnderWay(t *testing.T) {
	env := kubetest.New(t)
	operator := failingOperator(env)
	env.ApplyAs("widget-operator", widget("outside"))
	env.Delete("widget/outside")

	result, err := runOn(t, env, delete.Options{}, []kubegone.Target{{Type: "sa", Namespace: operator.Namespace, Name: operator.Name}})

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Blocking ControllerInUse serviceaccount/widget-operator: widget/outside")
}

func TestAControllerIsFoundToBeAtWorkWhereOnlyARoleBindingLetsIt(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(stream(namespace("$NS-system"), serviceAccount("widget-operator", "namespace: $NS-system"),
		strings.Replace(deployment("widget-operator", "serviceAccountName: widget-operator"), "metadata: {", "metadata: {namespace: $NS-system, ", 1),
		"{"+rbacV1+", kind: Role, metadata: {name: widgets}, rules: [{apiGroups: [$GROUP], resources: [widgets], verbs: [get, list, watch, update]}]}",
		"{"+rbacV1+", kind: RoleBinding, metadata: {name: widgets}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: widgets},"+
			" subjects: [{kind: ServiceAccount, namespace: $NS-system, name: widget-operator}]}"))
	env.ApplyAs("widget-operator", widget("outside"))
	env.Delete("widget/outside")

	result, err := run(t, env, delete.Options{}, "namespace/$NS-system")

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Blocking ControllerInUse deployment/widget-operator: widget/outside")
}

func TestANeedThatNoOrderMeetsIsWarnedOf(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.Apply(configMap("stack"))
	env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login, " + ownedBy(env, "configmap/stack") + "}}")
	env.ApplyAs("widget-operator", widget("main", ownedBy(env, "configmap/stack")))
	env.Patch("widget/main", "{spec: {secretRef: {name: login}}}")

	result, err := run(t, env, delete.Options{Strict: true}, "configmap/stack")

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Warning StillNeeded widget/main: goes no later, with configmap/stack")
	untouched(t, env, "configmap/stack")
}

func TestWhatWentAheadOfItsOwnerIsDeletedOnceIfItComesBack(t *testing.T) {
	env := kubetest.New(t)
	var cleanups atomic.Int32
	create := func() {
		env.Apply(configMap("bundle", ownedBy(env, "configmap/stack")))
		env.ApplyAs("widget-operator", widget(fmt.Sprint("part-", cleanups.Load()), ownedBy(env, "configmap/bundle")))
	}
	env.Operator(simulate.Operator{Namespace: env.Namespace, Cleanup: cleanup(func(name string) error {
		if name == fmt.Sprint("part-", cleanups.Load()) && cleanups.Add(1) < 3 {
			create()
		}
		return nil
	})})
	env.Apply(configMap("stack"))
	env.Patch("deploy/widget-operator", "{metadata: {"+ownedBy(env, "configmap/stack")+"}}")
	create()
	env.AwaitGarbageCollector("widget")

	result, err := run(t, env, delete.Options{}, "configmap/stack")

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	if cleanups.Load() != 1 {
		t.Errorf("%d cleanups ran:\n%s", cleanups.Load(), expect.Text(result))
	}
}

func TestATerminatingInstanceWhoseControllerIsPrunedWithItIsWarnedOf(t *testing.T) {
	env := kubetest.New(t)
	operator := failingOperator(env)
	env.ApplyAs("widget-operator", widget("main"))
	env.Delete("widget/main")
	env.CRD("Bundle", kubetest.Namespaced)
	env.Apply("{apiVersion: $GROUP/v1, kind: Bundle, metadata: {name: all}, spec: {prune: true, applied: [/main/$GROUP/Widget, " + operator.Namespace + "/widget-operator/apps/Deployment]}}")
	client := withCatalog(t, env, strings.Replace(widgetsPrune, "kind: Widget", "kind: Bundle", 1))

	result, err := delete.Objects(t.Context(), client, targets(t, env, "bundles.$GROUP/all"), delete.Options{Timeout: ample, DryRun: delete.DryRunClient})

	expect.Status(t, result, err, kubegone.StatusDone)
	if text := expect.Text(result); !strings.Contains(text, "its cleanup may need deployment/widget-operator") {
		t.Errorf("nothing warns that it loses its controller:\n%s", text)
	}
}

func TestAnInstanceGoesAheadOfAnOwnerThatIsItsControllersAccount(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{Namespace: env.Namespace})
	env.ApplyAs("widget-operator", widget("main", ownedBy(env, "sa/widget-operator")))

	result, err := run(t, env, delete.Options{}, "sa/widget-operator deploy/widget-operator")

	expect.Status(t, result, err, kubegone.StatusDone)
	if expect.Row(t, result, "widget/main").Stage != 1 {
		t.Errorf("got stages %v, want the instance first", stagesOf(result))
	}
}

func TestAnInstanceGoesAheadOfAnOwnerOfTheNamespaceThatGivesItsControllerRights(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.Apply("{" + rbacV1 + ", kind: ClusterRole, metadata: {name: $NS-tenant}}")
	owned := ownedBy(env, "clusterrole/$NS-tenant")
	env.Apply(stream("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-tenant, "+owned+"}}",
		serviceAccount("widget-operator", ""), deployment("widget-operator", "serviceAccountName: widget-operator"),
		"{"+rbacV1+", kind: Role, metadata: {namespace: $NS-tenant, name: widgets}, rules: [{apiGroups: [$GROUP], resources: [widgets], verbs: [get, list, watch, update]}]}",
		"{"+rbacV1+", kind: RoleBinding, metadata: {namespace: $NS-tenant, name: widgets}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: widgets},"+
			" subjects: [{kind: ServiceAccount, namespace: $NS, name: widget-operator}]}"))
	env.ApplyAs("widget-operator", widget("main", "namespace: $NS-tenant", owned))

	plansInOrder(t, env, targets(t, env, "clusterrole/$NS-tenant"), "widget/main", "clusterrole/$NS-tenant")
}

func TestAControllerThatStaysKeepsItsLastRightToCleanUp(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	binding := func(kind, name, subject string) string {
		return "{" + rbacV1 + ", kind: " + kind + ", metadata: {name: " + name + "}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}, subjects: [" + subject + "]}"
	}
	env.Apply(stream(serviceAccount("widget-operator", ""), deployment("widget-operator", "serviceAccountName: widget-operator"),
		"{"+rbacV1+", kind: ClusterRole, metadata: {name: $NS}, rules: [{apiGroups: [$GROUP], resources: [widgets], verbs: [get, list, watch, update]}]}",
		binding("ClusterRoleBinding", "$NS", "{kind: Group, apiGroup: rbac.authorization.k8s.io, name: 'system:serviceaccounts:$NS'}"),
		binding("RoleBinding", "widgets", "{kind: ServiceAccount, namespace: $NS, name: widget-operator}")))
	env.ApplyAs("widget-operator", widget("outside"))
	env.Delete("widget/outside")

	for set, want := range map[string]kubegone.Status{
		"clusterrole/$NS": kubegone.StatusRefused,
		"clusterrolebinding/$NS rolebinding/widgets": kubegone.StatusRefused,
		"clusterrolebinding/$NS":                     kubegone.StatusRefused, // it watches every namespace
		"rolebinding/widgets":                        kubegone.StatusDone,
	} {
		result, err := run(t, env, delete.Options{DryRun: delete.DryRunClient}, set)
		expect.Status(t, result, err, want)
	}
}

func TestAControllerThatStaysKeepsEveryRightThatNoOtherRoleGives(t *testing.T) {
	env := kubetest.New(t)
	operator := failingOperator(env)
	grant := func(kind, name, rule string) string {
		metadata := ", metadata: {namespace: " + operator.Namespace + ", name: $NS-" + name + "}"
		return stream("{"+rbacV1+", kind: "+kind+metadata+", rules: ["+rule+"]}",
			"{"+rbacV1+", kind: "+kind+"Binding"+metadata+", roleRef: {apiGroup: rbac.authorization.k8s.io, kind: "+kind+", name: $NS-"+name+"},"+
				" subjects: [{kind: ServiceAccount, namespace: "+operator.Namespace+", name: widget-operator}]}")
	}
	env.Apply(stream(grant("ClusterRole", "secrets", "{apiGroups: [''], resources: [secrets], verbs: [get]}"),
		grant("ClusterRole", "spare", "{apiGroups: [$GROUP], resources: [widgets], verbs: [get]}"),
		grant("Role", "leader", "{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [update]}")))
	env.ApplyAs("widget-operator", widget("outside"))
	env.Delete("widget/outside")

	for target, want := range map[string]kubegone.Status{
		"clusterrole/$NS-secrets": kubegone.StatusRefused,
		"role/$NS-leader":         kubegone.StatusRefused,
		"rolebinding/$NS-leader":  kubegone.StatusRefused,
		"clusterrole/$NS-spare":   kubegone.StatusDone,
	} {
		result, err := runOn(t, env, delete.Options{DryRun: delete.DryRunClient}, expect.Targets(t, operator.Namespace, env.Expand(target)))
		expect.Status(t, result, err, want)
	}
}

func TestAControllerKeepsItsRightsInAThirdNamespaceUnlessEachNamespaceGivesThem(t *testing.T) {
	env := kubetest.New(t)
	operator := failingOperator(env)
	grant := func(namespace, resource string) string {
		metadata := ", metadata: {namespace: " + namespace + ", name: operator}"
		return stream("{"+rbacV1+", kind: Role"+metadata+", rules: [{apiGroups: ['*'], resources: ["+resource+"], verbs: [update]}]}",
			"{"+rbacV1+", kind: RoleBinding"+metadata+", roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator},"+
				" subjects: [{kind: ServiceAccount, namespace: "+operator.Namespace+", name: widget-operator}]}")
	}
	env.Apply(stream(namespace("$NS-lock"), grant("$NS-lock", "leases"), namespace("$NS-tenant"), grant("$NS-tenant", "services"), grant("$NS", "services")))
	env.ApplyAs("widget-operator", widget("main"))
	role := []kubegone.Target{{Type: "role", Namespace: env.Expand("$NS-lock"), Name: "operator"}}
	lock := targets(t, env, "namespace/$NS-lock")
	env.Apply(stream("{"+rbacV1+", kind: ClusterRole, metadata: {name: $NS-wide}, rules: [{apiGroups: ['*'], resources: [leases], verbs: [update]}]}",
		"{"+rbacV1+", kind: ClusterRoleBinding, metadata: {name: $NS-wide}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS-wide},"+
			" subjects: [{kind: ServiceAccount, namespace: "+operator.Namespace+", name: widget-operator}]}"))

	plansInOrder(t, env, append(targets(t, env, "widgets.$GROUP/main"), role...), "widget/main", "role/operator")
	plansInOrder(t, env, append(targets(t, env, "widgets.$GROUP/main"), lock...), "widget/main", env.Expand("namespace/$NS-lock"))

	env.Delete("clusterrolebinding/$NS-wide")
	env.Delete("widget/main")
	for _, set := range [][]kubegone.Target{role, lock} {
		result, err := runOn(t, env, delete.Options{}, set)
		expect.Status(t, result, err, kubegone.StatusRefused)
	}
	result, err := run(t, env, delete.Options{DryRun: delete.DryRunClient}, "namespace/$NS-tenant")
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestForegroundPropagationTrustsNoOwnerToKeepWhatACleanupNeeds(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.ApplyAs("widget-operator", widget("main"))
	env.Patch("widget/main", "{spec: {secretRef: {name: login}}}")
	env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login, " + ownedBy(env, "widget/main") + "}}")

	result, err := run(t, env, delete.Options{Strict: true, Propagation: kubegone.PropagationForeground}, "widgets.$GROUP/main")

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Warning StillNeeded widget/main: which foreground propagation would delete at once")
}

func TestUnderForegroundPropagationAnInstanceGoesAheadOfItsOperatorsOwner(t *testing.T) {
	env := kubetest.New(t)
	operator := failingOperator(env)
	env.Apply(`{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: $NS, ` + held + `}, handler: platform}`)
	owned := ownedBy(env, "runtimeclass/$NS")
	env.Patch(operator.Namespace+"/deployment/widget-operator", "{metadata: {"+owned+"}}")
	env.ApplyAs("widget-operator", widget("main", owned))

	result, err := run(t, env, delete.Options{DryRun: delete.DryRunClient, Propagation: kubegone.PropagationForeground}, "runtimeclass/$NS")

	expect.Status(t, result, err, kubegone.StatusDone)
	if instance, owner := expect.Row(t, result, "widget/main"), expect.Row(t, result, "runtimeclass/*"); instance.Stage != 1 || owner.Stage != 2 {
		t.Errorf("the instance has stage %d, and its owner %d", instance.Stage, owner.Stage)
	}
}

func TestKeepGoingLeavesWhatAnInstanceThatMayNotBeReadMayNeed(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	set := applied(t, env, widget("main"), configMap("login"))
	account := env.Account("deployer", kubetest.Allow("get,list,delete", "configmaps"))

	result, err := delete.Objects(t.Context(), expect.Client(t, account), set, delete.Options{Timeout: ample, KeepGoing: true})

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "configmap/login")
}
