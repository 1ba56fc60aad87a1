package delete_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

func namespace(name string) string {
	return "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}"
}

// withCatalog returns a client whose catalog has more entries.
func withCatalog(t *testing.T, env *kubetest.Env, entries string) *kubegone.Client {
	t.Helper()
	client, err := expect.Client(t, env.Config()).WithCatalog([]byte(env.Expand(entries)))
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestStuckObjectHoldsBackWhatIsLinkedToItAndNothingElse(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Provider", kubetest.Namespaced)
	env.Operator(simulate.Operator{Cleanup: cleanup(func(string) error { return errors.New("the provider is down") })})
	env.Apply(stream(namespace("$NS-vault"), namespace("$NS-preview"), configMap("settings", "namespace: $NS-preview"), widget("main"),
		`{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: $NS-vault}}`,
		`{apiVersion: $GROUP/v1, kind: Provider, metadata: {name: cloud}, spec: {credentialsSecretRef: {namespace: $NS-vault, name: login}}}`))
	env.Patch("widget/main", `{spec: {providerRef: {name: cloud}}}`)

	result, err := run(t, env, delete.Options{Timeout: 2 * brief}, "namespace $NS $NS-system $NS-vault $NS-preview")

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	env.AwaitGone("namespace/$NS-preview")
	untouched(t, env, "namespace/$NS", "namespace/$NS-system", "namespace/$NS-vault")
}

func TestReferrerGoesBeforeItsReferent(t *testing.T) {
	env := kubetest.New(t)
	env.Operator(simulate.Operator{})
	env.Apply(stream(widget("app"), widget("database"), widget("network")))
	env.Patch("widget/app", `{spec: {dependsOn: [{name: database}]}}`)
	env.Patch("widget/database", `{spec: {widgetRef: {name: network}}}`)

	planned, err := run(t, env, delete.Options{DryRun: delete.DryRunServer}, "widgets.$GROUP network database app")
	expect.Status(t, planned, err, kubegone.StatusDone)
	if text := expect.Text(planned); !strings.Contains(text, "after widget/app, which refers to it") {
		t.Errorf("the dry run does not give the link:\n%s", text)
	}

	config, requests := env.Audited()
	result, err := delete.Objects(t.Context(), expect.Client(t, config), targets(t, env, "widgets.$GROUP network database app"), delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusDone)
	if order := deleteOrder(requests()); !slices.Equal(order, []string{"widgets/app", "widgets/database", "widgets/network"}) {
		t.Errorf("deleted %v", order)
	}
}

func TestCallersOwnPairsAreKept(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("first"), `{apiVersion: v1, kind: Secret, metadata: {name: last}}`))
	client := withCatalog(t, env, `order: [{first: {kind: ConfigMap}, then: {kind: Secret, name: last}}]`)

	result, err := delete.Objects(t.Context(), client, targets(t, env, "secret/last configmap/first"), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	if got := fmt.Sprint(stagesOf(result)); got != "[[configmap/first] [secret/last]]" {
		t.Errorf("got stages %s", got)
	}
}

func TestPodGoesBeforeItsCSIDriver(t *testing.T) {
	env := kubetest.New(t)
	install := []string{
		`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: plugin}, spec: {selector: {matchLabels: {app: plugin}}, template: {metadata: {labels: {app: plugin}},
  spec: {containers: [{name: registrar, image: app, args: [--kubelet-registration-path=/var/lib/kubelet/plugins/disk.example.com/csi.sock]}]}}}}`,
		deployment("mounts", `volumes: [{name: data, csi: {driver: disk.example.com}}]`),
		deployment("unrelated", `volumes: [{name: data, csi: {driver: other.example.com}}]`),
	}
	env.Apply(stream(install...))
	env.AwaitRunning("app=mounts", 2)

	result, err := runOn(t, env, delete.Options{}, listed(t, env, install...))

	expect.Status(t, result, err, kubegone.StatusDone)
	if got := fmt.Sprint(stagesOf(result)); got != "[[deployment/mounts deployment/unrelated] [daemonset/plugin]]" {
		t.Errorf("got stages %s", got)
	}
	if after := expect.Row(t, result, "daemonset/plugin").After; !strings.HasPrefix(after, "pod/mounts-") {
		t.Errorf("the driver went after %q", after)
	}
}

func TestOwnerGoesBeforeTheChildrenThatItsSelectorMatched(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(deployment("web"))
	env.Patch("deployment/web", `{metadata: {labels: {app: web}}}`)
	env.AwaitRunning("app=web", 2)
	config, requests := env.Audited()
	set := []kubegone.Target{{Type: "pods"}, {Type: "replicasets"}, {Type: "deployments"}}
	for i := range set {
		set[i].Namespace, set[i].LabelSelector = env.Namespace, "app=web"
	}

	result, err := delete.Objects(t.Context(), expect.Client(t, config), set, delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	if order := deleteOrder(requests()); order[0] != "deployments/web" || len(result.Objects) != 4 || len(env.Pods("")) > 0 {
		t.Errorf("deleted %v, and reported:\n%s", order, expect.Text(result))
	}
}

func TestDenialIsWaitedOutOnlyIfAnotherTargetCanEndIt(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Database", kubetest.Namespaced)
	env.Apply(stream(configMap("usage"), configMap("bystander"), `{apiVersion: $GROUP/v1, kind: Database, metadata: {name: main}}`))
	env.Webhook("database", "DELETE", func(*admissionv1.AdmissionRequest) error {
		if env.Exists("configmap/usage") {
			return errors.New(`it is in use by ConfigMap "usage"`)
		}
		return nil
	})

	result, err := run(t, env, delete.Options{}, "databases.$GROUP/main configmap/bystander")
	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "configmap/bystander")

	result, err = run(t, env, delete.Options{}, "databases.$GROUP/main configmap/usage")
	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "database/main")
}

func TestInstanceThatWasNotNamedGoesByItsCRD(t *testing.T) {
	env := kubetest.New(t)
	var sawTheCRDGo atomic.Bool
	operator := env.Operator(simulate.Operator{Cleanup: cleanup(func(string) error {
		sawTheCRDGo.Store(env.Terminating("crd/widgets.$GROUP"))
		return nil
	})})
	env.Apply(widget("main"))
	config, requests := env.Audited()

	result, err := delete.Objects(t.Context(), expect.Client(t, config), listed(t, env, operator.Manifest()), delete.Options{Timeout: ample, DeleteInstances: true})

	expect.Status(t, result, err, kubegone.StatusDone)
	if order := deleteOrder(requests()); !sawTheCRDGo.Load() || slices.Contains(order, "widgets/main") {
		t.Errorf("the cleanup saw its CRD go: %t; deleted %v", sawTheCRDGo.Load(), order)
	}
}

func TestKeepGoingRefusesOnlyWhatIsLinkedToARefusal(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("ledger", "annotations: {helm.sh/resource-policy: keep}"), namespace("$NS-preview")))

	result, err := run(t, env, delete.Options{}, "namespace $NS $NS-preview")
	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "namespace/$NS-preview")

	result, err = run(t, env, delete.Options{KeepGoing: true}, "namespace $NS $NS-preview")
	if err == nil || expect.Row(t, result, env.Expand("namespace/$NS")).Outcome != kubegone.OutcomeRefused {
		t.Errorf("the refusal is not reported:\n%s", expect.Text(result))
	}
	gone(t, env, "namespace/$NS-preview")
	untouched(t, env, "namespace/$NS", "configmap/ledger")
}

func TestKeepGoingPlansNothingInARefusedNamespace(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("ledger", "annotations: {helm.sh/resource-policy: keep}"), namespace("$NS-preview")))

	result, _ := run(t, env, delete.Options{KeepGoing: true, DryRun: delete.DryRunServer}, "namespace $NS $NS-preview")

	expect.Outcomes(t, result, outcomes{env.Expand("namespace/$NS-preview"): kubegone.OutcomePlanned})
	if slices.ContainsFunc(result.Objects, func(row kubegone.Row) bool { return row.Object.Namespace == env.Namespace }) {
		t.Errorf("the plan is:\n%s", expect.Text(result))
	}
}

func TestKeepGoingPlansNothingThatWaitsForARefusedObject(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("ledger", keep, "finalizers: [example.com/backup]"), configMap("login"), namespace("$NS-preview"), configMap("far", "namespace: $NS-preview")))
	set := append(targets(t, env, "configmap ledger login"), expect.Targets(t, env.Expand("$NS-preview"), "configmap/far")...)

	plan, _ := runOn(t, env, delete.Options{KeepGoing: true, DryRun: delete.DryRunServer}, set)
	result, _ := runOn(t, env, delete.Options{KeepGoing: true}, set)

	expect.Outcomes(t, plan, outcomes{"configmap/login": kubegone.OutcomeHeldBack, "configmap/far": kubegone.OutcomePlanned})
	expect.Outcomes(t, result, outcomes{"configmap/login": kubegone.OutcomeHeldBack, "configmap/far": kubegone.OutcomeDeleted})
}

func TestKeepGoingLeavesWhatAppearsInARefusedNamespace(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("ledger", "annotations: {helm.sh/resource-policy: keep}"), namespace("$NS-preview")))
	appear := expect.Once(kubegone.EventRequested, func() { env.Apply(configMap("late", "finalizers: [example.com/hold]")) })

	_, _ = run(t, env, delete.Options{KeepGoing: true, Progress: appear}, "namespace $NS $NS-preview")

	gone(t, env, "namespace/$NS-preview")
	untouched(t, env, "configmap/late")
}

func TestDenialOfOneObjectDoesNotLapseWithItsNamesakes(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Database", kubetest.Namespaced)
	env.Apply(stream(configMap("main"), `{apiVersion: $GROUP/v1, kind: Database, metadata: {name: main}}`))
	env.Webhook("database", "DELETE", func(*admissionv1.AdmissionRequest) error {
		return errors.New(env.Expand(`resource Database/$NS/main was blocked: "main" is protected`))
	})

	result, err := run(t, env, delete.Options{}, "databases.$GROUP/main configmap/main")

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "configmap/main")
}

func TestChildWhoseOwnerHasGoneStillHoldsItsOperatorBack(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Bundle", kubetest.Namespaced)
	env.Operator(simulate.Operator{Cleanup: cleanup(func(name string) error {
		if name == "slow" {
			return errors.New("the disk is busy")
		}
		return nil
	})})
	env.Apply(stream(`{apiVersion: $GROUP/v1, kind: Bundle, metadata: {name: shop}}`,
		namespace("$NS-other"), widget("quick", "namespace: $NS-other"), configMap("settings", "namespace: $NS-other")))
	env.Apply(widget("slow", ownedBy(env, "bundle/shop")))
	set := listed(t, env, `{apiVersion: $GROUP/v1, kind: Bundle, metadata: {name: shop}}`, widget("quick", "namespace: $NS-other"),
		configMap("settings", "namespace: $NS-other"), `{apiVersion: apps/v1, kind: Deployment, metadata: {name: widget-operator, namespace: $NS-system}}`)

	result, err := runOn(t, env, delete.Options{Timeout: 2 * brief}, set)

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	gone(t, env, "$NS-other/configmap/settings")
	untouched(t, env, "$NS-system/deployment/widget-operator")
}

func TestControllersRBACInAnotherNamespaceOutlivesItsInstances(t *testing.T) {
	env := kubetest.New(t)
	operator := env.Operator(simulate.Operator{})
	others := []string{
		widget("main"), configMap("settings", "namespace: $NS-leases"),
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: election, namespace: $NS-leases}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: election, namespace: $NS-leases},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: election}, subjects: [{kind: ServiceAccount, namespace: $NS-system, name: widget-operator}]}`,
	}
	env.Apply(namespace("$NS-leases"))
	env.Apply(stream(others...))

	result, err := runOn(t, env, delete.Options{DryRun: delete.DryRunServer}, listed(t, env, append(others, operator.Manifest())...))

	expect.Status(t, result, err, kubegone.StatusDone)
	if got := fmt.Sprint(stagesOf(result)[0]); got != "[configmap/settings widget/main]" {
		t.Errorf("the first stage has %s", got)
	}
}

func TestASecretOutlivesWhatMayReachItThroughAConfiguration(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Widget", kubetest.Namespaced)
	env.CRD("Subnet", kubetest.Namespaced)
	env.Apply(stream(namespace("$NS-login"), "{apiVersion: v1, kind: Secret, metadata: {name: cloud, namespace: $NS-login}}"))
	for provider, secret := range map[string]string{"first": "other", "second": "cloud"} {
		env.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: providerconfigs.` + provider + `.$GROUP}, spec: {group: ` + provider + `.$GROUP,
  scope: Cluster, names: {plural: providerconfigs, kind: ProviderConfig},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
		env.Apply("{apiVersion: " + provider + ".$GROUP/v1, kind: ProviderConfig, metadata: {name: $NS}, spec: {secretRef: {namespace: $NS-login, name: " + secret + "}}}")
	}
	var subnets []string
	for i := range 9 {
		env.Apply(fmt.Sprintf("{apiVersion: $GROUP/v1, kind: Subnet, metadata: {name: s%d}}", i))
		subnets = append(subnets, fmt.Sprintf("{name: s%d}", i))
	}

	for name, others := range map[string][]string{"few": nil, "many": subnets, env.Namespace: nil} { // the last is a namesake of its configuration
		env.Apply(widget(name))
		env.Patch("widget/"+name, "{spec: {forProvider: {subnetRefs: ["+strings.Join(others, ", ")+"]}, providerConfigRef: {name: $NS}}}")
		set := append(targets(t, env, "widgets.$GROUP/"+name), kubegone.Target{Kind: "Secret", Namespace: env.Namespace + "-login", Name: "cloud"})

		result, _ := delete.Objects(t.Context(), expect.Client(t, env.Config()), set, delete.Options{Timeout: ample, DryRun: delete.DryRunClient})

		if got := expect.Row(t, result, "secret/cloud").Stage; got != 2 {
			t.Errorf("with %s references, the Secret is in stage %d:\n%s", name, got, expect.Text(result))
		}
	}
}
