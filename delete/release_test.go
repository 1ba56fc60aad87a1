package delete_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/explain"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/preflight"
	"github.com/kubegone/kubegone/wait"
)

const firstRecord = "secret/sh.helm.release.v1.cart.v1"

func cart(env *kubetest.Env) []kubegone.Target {
	return []kubegone.Target{{HelmRelease: "cart", Namespace: env.Namespace}}
}

// hook returns the annotations of a hook.
func hook(event string, weight int, policy string) string {
	if policy != "" {
		policy = ", helm.sh/hook-delete-policy: '" + policy + "'"
	}
	return fmt.Sprintf("annotations: {helm.sh/hook: '%s', helm.sh/hook-weight: '%d'%s}", event, weight, policy)
}

func hookJob(name, annotations, podAnnotations, podSpec string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, %s}, spec: {backoffLimit: 0, template: {metadata: {annotations: {%s}},
  spec: {restartPolicy: Never, containers: [{name: main, image: registry.example.com/hook}], %s}}}}`, name, annotations, podAnnotations, podSpec)
}

func serviceAccount(name, metadata string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, %s}}", name, metadata)
}

func uninstalled(t *testing.T, env *kubetest.Env) {
	t.Helper()
	output, _ := env.TryHelm("status", "cart")
	if !strings.Contains(output, "release: not found") {
		t.Errorf("helm status says: %s", output)
	}
}

func TestReleaseGoesBetweenItsHooksAndItsRecordsLast(t *testing.T) {
	env := kubetest.New(t)
	chart := env.Chart(
		configMap("settings"), configMap("ledger", "annotations: {helm.sh/resource-policy: keep}"),
		hookJob("drain", hook("pre-delete", 5, "hook-succeeded"), "", "serviceAccountName: drainer"),
		serviceAccount("drainer", hook("pre-delete", -5, "hook-succeeded")),
		"{apiVersion: v1, kind: Pod, metadata: {name: notify, "+hook("post-delete", 0, "")+"}, spec: {restartPolicy: Never, containers: [{name: main, image: hook}]}}",
	)
	env.Helm("install", "cart", chart)
	env.Helm("upgrade", "cart", chart)
	config, requests := env.Audited()
	client := expect.Client(t, config)

	result, err := delete.Objects(t.Context(), client, cart(env), delete.Options{DryRun: delete.DryRunServer})
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"job/drain": kubegone.OutcomePlanned, firstRecord: kubegone.OutcomePlanned})
	result, err = explain.Why(t.Context(), client, cart(env), explain.Options{})
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"configmap/ledger": kubegone.OutcomeKept, firstRecord: kubegone.OutcomeStillPresent})

	result, err = delete.Objects(t.Context(), client, cart(env), delete.Options{Timeout: ample, Strict: true})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"job/drain": kubegone.OutcomeCompleted, "pod/notify": kubegone.OutcomeCompleted, "configmap/ledger": kubegone.OutcomeKept})
	var writes []string
	for _, request := range requests().Writes().Verb("create", "delete") {
		writes = append(writes, request.Verb+" "+strings.TrimPrefix(request.ObjectRef.Name, "sh.helm.release.v1."))
	}
	want := []string{"create drainer", "create drain", "delete drain", "delete drainer", "delete settings", "create notify", "delete cart.v1", "delete cart.v2"}
	if !slices.Equal(writes, want) {
		t.Errorf("wrote %q, want %q", writes, want)
	}
	uninstalled(t, env)

	result, err = delete.Objects(t.Context(), client, cart(env), delete.Options{Strict: true})
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"release/cart": kubegone.OutcomeAbsent})
	result, err = wait.Gone(t.Context(), client, cart(env), wait.Options{})
	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestFailedHookLeavesTheReleaseAndRunsAgain(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), hookJob("drain", hook("pre-delete", 0, "hook-succeeded"), simulate.ExitCodeAnnotation+": '3'", "")))

	var jobs []kubegone.Ref
	for range 2 {
		result, err := runOn(t, env, delete.Options{}, cart(env))
		expect.Status(t, result, err, kubegone.StatusJobFailed)
		jobs = append(jobs, expect.Row(t, result, "job/drain").Object)
		untouched(t, env, "configmap/settings", firstRecord, "job/drain")
	}
	if jobs[0] == jobs[1] {
		t.Error("the second run did not run the hook again")
	}
	output, err := env.TryHelm("upgrade", "cart", env.Chart(configMap("new")))
	if err == nil {
		t.Errorf("Helm upgraded a release that is being uninstalled: %s", output)
	}

	result, err := runOn(t, env, delete.Options{NoHooks: true}, cart(env))
	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "job/drain")
	uninstalled(t, env)
}

func TestPassingOverAFailedHookLeavesWhatIsMeantToStay(t *testing.T) {
	env := kubetest.New(t)
	failing := hookJob("drain", hook("pre-delete", 1, ""), simulate.ExitCodeAnnotation+": '1'", "")
	env.Helm("install", "cart", env.Chart(configMap("settings"), configMap("key", hook("pre-delete", 0, "")), configMap("script", hook("pre-delete", 0, "hook-failed")), failing))
	client := expect.Client(t, env.Config())
	result, err := delete.Objects(t.Context(), client, cart(env), delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusJobFailed)
	env.Patch("job/drain", "{metadata: {"+keep+"}}")

	result, err = delete.Objects(t.Context(), client, cart(env), delete.Options{Timeout: ample, NoHooks: true})

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "configmap/key", "job/drain")
	gone(t, env, "configmap/script")
}

func TestWhatOnlyASupersededRevisionHasIsNamedInAnyNamespace(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(namespace("$NS-other"))
	env.Helm("install", "cart", env.Chart(configMap("settings"), configMap("old", "namespace: $NS-other", "annotations: {helm.sh/resource-policy: keep}")))
	env.Helm("upgrade", "cart", env.Chart(configMap("settings")))
	env.Patch("$NS-other/configmap/old", "{metadata: {annotations: {helm.sh/resource-policy: null}}}")

	result, err := delete.Objects(t.Context(), expect.Client(t, env.Config()), cart(env), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning LeftBehind configmap/old")
}

func TestWhatAFailedRevisionLeftStaysOnceALaterOneHasSucceeded(t *testing.T) {
	t.Parallel()
	for name, isUninstalled := range map[string]bool{"deployed": false, "uninstalled with its history kept": true} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.Helm("install", "cart", env.Chart(configMap("settings")))
			failing := "{apiVersion: v1, kind: ConfigMap, metadata: {name: INVALID, " + hook("post-upgrade", 0, "") + "}}"
			output, err := env.TryHelm("upgrade", "cart", env.Chart(configMap("settings"), configMap("data"), failing))
			if err == nil {
				t.Fatal(output)
			}
			env.Helm("upgrade", "cart", env.Chart(configMap("settings")))
			if isUninstalled {
				env.Helm("uninstall", "cart", "--keep-history")
			}

			result, err := runOn(t, env, delete.Options{}, cart(env))

			expect.Status(t, result, err, kubegone.StatusDone)
			expect.Findings(t, result.Findings, "Warning LeftBehind configmap/data")
			untouched(t, env, "configmap/data")
		})
	}
}

func TestAMarkerCountsOnAListAndUnquotedOnItsItem(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart("{apiVersion: v1, kind: List, items: ["+configMap("ledger", "annotations: {kubegone/keep: true}")+"]}",
		"{apiVersion: v1, kind: List, metadata: {"+keep+"}, items: ["+configMap("journal")+"]}"))

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "configmap/ledger", "configmap/journal")
}

func TestWhatTwoFailedRollbacksLeftRunningGoes(t *testing.T) {
	t.Parallel()
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, immutable: %t, data: {version: %s}}"
	for name, firstHook := range map[string]string{"in their objects": "test", "in a hook first": "pre-rollback"} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			failing := "{apiVersion: v1, kind: ConfigMap, metadata: {name: INVALID, " + hook(firstHook, 0, "") + "}}"
			env.Helm("install", "cart", env.Chart(fmt.Sprintf(settings, false, "one"), failing))
			env.Helm("upgrade", "cart", env.Chart(fmt.Sprintf(settings, true, "two"), configMap("added")))
			for _, hooks := range []string{"--no-hooks=false", "--no-hooks"} {
				if output, err := env.TryHelm("rollback", "cart", "1", hooks); err == nil {
					t.Fatal(output)
				}
			}

			result, err := runOn(t, env, delete.Options{}, cart(env))

			expect.Status(t, result, err, kubegone.StatusDone)
			gone(t, env, "configmap/settings", "configmap/added")
		})
	}
}

// Helm leaves such a status behind when it is killed, or when it uninstalls after a failed upgrade.
func TestWhatAnOlderRevisionLeftStaysWhateverItsStatus(t *testing.T) {
	t.Parallel()
	for _, status := range []string{"pending-upgrade", "deployed"} {
		t.Run(status, func(t *testing.T) {
			env := kubetest.New(t)
			env.Helm("install", "cart", env.Chart(configMap("data", "annotations: {helm.sh/resource-policy: keep}")))
			env.Helm("upgrade", "cart", env.Chart(configMap("settings")))
			env.Patch(firstRecord, "{metadata: {labels: {status: "+status+"}}}")

			result, err := runOn(t, env, delete.Options{IgnoreKeep: true}, cart(env))

			expect.Status(t, result, err, kubegone.StatusDone)
			untouched(t, env, "configmap/data")
		})
	}
}

func TestAMarkerThatAHookHasOnlyInItsManifestRefusesItsNamespace(t *testing.T) {
	env := kubetest.New(t)
	chart := func(marker string) string {
		return env.Chart(namespace("$NS-data"), configMap("ledger", "namespace: $NS-data", "annotations: {helm.sh/hook: post-install"+marker+"}"))
	}
	env.Helm("install", "cart", chart(""))
	env.Helm("upgrade", "cart", chart(", helm.sh/resource-policy: keep"))

	env.CRD("Widget", kubetest.Namespaced)
	env.Apply(widget("shop"))
	env.Patch("widget/shop", "{spec: {release: cart, prune: true}}")

	for _, set := range [][]kubegone.Target{cart(env), targets(t, env, "widgets.$GROUP/shop")} {
		result, err := delete.Objects(t.Context(), withCatalog(t, env, widgetsUninstall), set, delete.Options{Timeout: ample, DryRun: delete.DryRunClient})

		expect.Status(t, result, err, kubegone.StatusRefused)
		expect.Findings(t, result.Findings[:1], "Blocking Protected configmap/ledger")
	}
}

func TestAnOldCustomResourceDoesNotStandInForAHook(t *testing.T) {
	t.Parallel()
	for name, annotation := range map[string]string{"kept": "kubegone/keep: 'true'", "never replaced": "helm.sh/hook-delete-policy: hook-failed"} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.CRD("Backup", kubetest.Namespaced)
			backup := "{apiVersion: $GROUP/v1, kind: Backup, metadata: {name: last, annotations: {helm.sh/hook: 'pre-install,pre-delete', " + annotation + "}}}"
			env.Helm("install", "cart", env.Chart(configMap("settings"), backup))

			result, err := runOn(t, env, delete.Options{}, cart(env))

			expect.Status(t, result, err, kubegone.StatusJobFailed)
			untouched(t, env, "configmap/settings", "backups.$GROUP/last")
		})
	}
}

func TestACustomResourceThatAnEarlierUninstallLeftIsNotReplacedUnlessItsPolicySaysSo(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Backup", kubetest.Namespaced)
	chart := env.Chart(configMap("settings"), "{apiVersion: $GROUP/v1, kind: Backup, metadata: {name: last, "+hook("pre-delete", 0, "hook-failed")+"}}")

	for _, want := range []kubegone.Status{kubegone.StatusDone, kubegone.StatusJobFailed} {
		env.Helm("install", "cart", chart)
		result, err := runOn(t, env, delete.Options{}, cart(env))

		expect.Status(t, result, err, want)
	}
}

func TestAHookThatIsNotAwaitedStaysEvenIfItMountsAClaim(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Workflow", kubetest.Namespaced)
	env.Helm("install", "cart", env.Chart(claim("data"), "{apiVersion: $GROUP/v1, kind: Workflow, metadata: {name: backup, "+hook("pre-delete", 0, "")+"},"+
		" spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}"))

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "workflows.$GROUP/backup")
}

func TestAnOldCopyOfAClaimDoesNotStandInForAHook(t *testing.T) {
	env := kubetest.New(t)
	clone := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: clone, " + hook("pre-install,pre-delete", 0, "") + "}," +
		" spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, dataSource: {kind: PersistentVolumeClaim, name: data}}}"
	env.Apply(clone)
	env.Helm("install", "cart", env.Chart(claim("data"), clone), "--no-hooks")

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusJobFailed)
	untouched(t, env, "pvc/data", "pvc/clone")
}

func TestAHookInAListIsNeverTakenForDone(t *testing.T) {
	env := kubetest.New(t)
	env.CRD("Backup", kubetest.Namespaced)
	backup := "{apiVersion: $GROUP/v1, kind: Backup, metadata: {name: last}}"
	failing := hookJob("drain", hook("pre-delete", 1, ""), simulate.ExitCodeAnnotation+": '1'", "")
	env.Helm("install", "cart", env.Chart(configMap("settings"), failing, "{apiVersion: v1, kind: List, metadata: {"+hook("pre-install,pre-delete", 0, "")+"}, items: ["+backup+"]}"))

	result, _ := runOn(t, env, delete.Options{}, cart(env))

	expect.Outcomes(t, result, outcomes{"backup/last": kubegone.OutcomeFailed})
	env.Delete("backups.$GROUP/last")
	for range 2 { // the second run replaces what the first created
		result, _ = runOn(t, env, delete.Options{}, cart(env))
		expect.Outcomes(t, result, outcomes{"job/drain": kubegone.OutcomeFailed})
	}
}

func TestAMarkerThatOnlyTheRecordHasKeepsItsObject(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("ledger", "annotations: {helm.sh/resource-policy: keep}")))
	env.Patch("configmap/ledger", `{"metadata": {"annotations": {"helm.sh/resource-policy": null}}}`)

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "configmap/ledger")
}

func TestHookThatCannotStartRefuses(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(serviceAccount("app", ""),
		hookJob("drain", hook("pre-delete", 0, ""), "", "serviceAccountName: nobody"),
		hookJob("notify", hook("post-delete", 0, ""), "", "serviceAccountName: app")))

	result, err := preflight.Run(t.Context(), expect.Client(t, env.Config()), cart(env), preflight.Options{})
	expect.Status(t, result, err, kubegone.StatusRefused)
	result, err = runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, `
		Blocking ReferenceMissing serviceaccount/nobody
		Blocking ReferenceMissing serviceaccount/app: goes with the release`)
	untouched(t, env, "serviceaccount/app", firstRecord)
}

func TestAHooksAccountThatHelmCreatedKeepsItsTokens(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), serviceAccount("operator", hook("pre-install,pre-delete", -5, "")),
		hookJob("drain", hook("pre-delete", 0, ""), "", "serviceAccountName: operator")))
	uid := env.Get("serviceaccount/operator").GetUID()

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"job/drain": kubegone.OutcomeCompleted})
	if env.Get("serviceaccount/operator").GetUID() != uid {
		t.Error("the account was replaced")
	}
}

func TestHalfUninstalledReleaseIsFinished(t *testing.T) {
	t.Parallel()
	for name, begin := range map[string]func(*testing.T, *kubetest.Env){
		"by kubegone": func(t *testing.T, env *kubetest.Env) {
			result, err := runOn(t, env, delete.Options{Order: delete.OrderNone, Timeout: 3 * brief, FailFast: true}, cart(env))
			expect.Status(t, result, err, kubegone.StatusStillPresent)
			expect.Outcomes(t, result, outcomes{"job/drain": kubegone.OutcomeCompleted, firstRecord: kubegone.OutcomeHeldBack})
		},
		"by Helm": func(t *testing.T, env *kubetest.Env) {
			env.DenyByPolicy("configmap", "DELETE", "there is a change freeze")
			output, err := env.TryHelm("uninstall", "cart")
			if err == nil {
				t.Fatal(output)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.Helm("install", "cart", env.Chart(configMap("settings", "finalizers: [example.com/hold]"), serviceAccount("app", ""),
				hookJob("drain", hook("pre-delete", 0, ""), "", "serviceAccountName: app")))
			begin(t, env)
			gone(t, env, "serviceaccount/app")
			env.RemoveFinalizers("configmap/settings", "example.com/hold")

			// The exception spares the test from lifting the policy.
			except := kubegone.Filter{Except: targets(t, env, "configmap/settings serviceaccount/default")}
			result, err := runOn(t, env, delete.Options{}, filtered(except, cart(env)...))

			expect.Status(t, result, err, kubegone.StatusDone)
			uninstalled(t, env)
		})
	}
}

func TestFailedUpgradeLeavesNothingOfEitherRevision(t *testing.T) {
	env := kubetest.New(t)
	const driver = "HELM_DRIVER=configmap"
	env.Helm(driver, "install", "cart", env.Chart(configMap("old")))
	output, err := env.TryHelm(driver, "upgrade", "cart", env.Chart(configMap("new"), configMap("Not_A_Name")))
	if err == nil {
		t.Fatal(output)
	}
	untouched(t, env, "configmap/old", "configmap/new")

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/old", "configmap/new", "configmap/sh.helm.release.v1.cart.v1", "configmap/sh.helm.release.v1.cart.v2")
}

func TestWhatIsNotTheReleasesStays(t *testing.T) {
	env := kubetest.New(t)
	chart := env.Chart(configMap("settings"), configMap("shared"))
	crd := env.Expand(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$GROUP}
spec: {group: $GROUP, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object} } }]}`)
	_ = os.Mkdir(filepath.Join(chart, "crds"), 0o700) // the next line reports a failure
	err := os.WriteFile(filepath.Join(chart, "crds", "widgets.yaml"), []byte(crd), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	env.Helm("install", "cart", chart)
	env.Helm("install", "till", env.Chart(configMap("shared")), "--take-ownership")

	result, err := runOn(t, env, delete.Options{DryRun: delete.DryRunClient}, listed(t, env, configMap("settings")))
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning CleanupSkipped release/cart: leaves out its hooks and its records")

	result, err = runOn(t, env, delete.Options{IgnoreKeep: true}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, `
		Warning Protected configmap/shared: Helm release till
		Warning LeftBehind customresourcedefinition/widgets.*`)
	gone(t, env, "configmap/settings", firstRecord)
	untouched(t, env, "configmap/shared", "crd/widgets.$GROUP", "secret/sh.helm.release.v1.till.v1")
}

func TestUnusableRecordDeletesNothing(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings")))

	for name, rules := range map[string]string{"blind": "get,delete", "reader": "get,list"} {
		account := env.Account(name, kubetest.Allow("get,list,delete", "configmaps"), kubetest.Allow(rules, "secrets"))
		result, err := delete.Objects(t.Context(), expect.Client(t, account), cart(env), delete.Options{Timeout: ample})
		expect.Status(t, result, err, kubegone.StatusRefused)
	}
	env.Patch(firstRecord, `{"stringData": {"release": "H4sIAAAA"}}`)
	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusInvalid)
	if !strings.Contains(result.Error, firstRecord+" in namespace "+env.Namespace+" is damaged") {
		t.Error(result.Error)
	}
	untouched(t, env, "configmap/settings", firstRecord)
}

func TestHooksBringTheirRBACUnderANamespacedRole(t *testing.T) {
	env := kubetest.New(t)
	const rbac = "apiVersion: rbac.authorization.k8s.io/v1"
	annotations := hook("pre-delete", 0, "hook-succeeded")
	env.Helm("install", "cart", env.Chart(configMap("settings"), serviceAccount("drain", annotations),
		"{"+rbac+", kind: Role, metadata: {name: drain, "+annotations+"}, rules: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]}",
		"{"+rbac+", kind: RoleBinding, metadata: {name: drain, "+annotations+"}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drain}, subjects: [{kind: ServiceAccount, name: drain}]}",
		hookJob("drain", annotations, "", "serviceAccountName: drain")))
	const verbs = "get,list,create,delete"
	account := env.Account("deployer", kubetest.Allow(verbs, "configmaps"), kubetest.Allow(verbs, "secrets"), kubetest.Allow(verbs, "serviceaccounts"),
		kubetest.Allow(verbs, "jobs.batch"), kubetest.Allow(verbs, "roles.rbac.authorization.k8s.io"), kubetest.Allow(verbs, "rolebindings.rbac.authorization.k8s.io"))

	result, err := delete.Objects(t.Context(), expect.Client(t, account), cart(env), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/settings", "role/drain", "rolebinding/drain", "job/drain", firstRecord)
}

func TestWhatAFailedRollbackLeftRunningGoesAndWhatNoRecordHasIsNamed(t *testing.T) {
	env := kubetest.New(t)
	settings := "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, immutable: %t, data: {version: %q} }"
	env.Helm("install", "cart", env.Chart(fmt.Sprintf(settings, false, "1")))
	env.Helm("upgrade", "cart", env.Chart(fmt.Sprintf(settings, true, "2"), configMap("added")))
	output, err := env.TryHelm("rollback", "cart", "1")
	if err == nil {
		t.Fatal(output)
	}
	env.Apply(configMap("forgotten", "annotations: {meta.helm.sh/release-name: cart, meta.helm.sh/release-namespace: $NS}"))
	// The first run gets no further than the lock, which replaces the status that tells of the failure.
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	_, _ = delete.Objects(ctx, expect.Client(t, env.Config()), cart(env), delete.Options{Progress: expect.Once(kubegone.EventStage, kill)})

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/settings", "configmap/added")
	expect.Findings(t, result.Findings, "Warning LeftBehind configmap/forgotten")
}

func TestAReleaseThatHelmIsStillInstallingGetsAWarning(t *testing.T) {
	env := kubetest.New(t)
	chart := env.Chart(configMap("settings"), hookJob("seed", hook("pre-install", 0, ""), simulate.RunTimeAnnotation+": 1h", ""))
	var installing sync.WaitGroup
	defer installing.Wait()
	installing.Go(func() { _, _ = env.TryHelm("install", "cart", chart) })
	env.AwaitRunning("job-name=seed", 1)
	defer finishJob(env, "seed")

	result, err := runOn(t, env, delete.Options{DryRun: delete.DryRunClient}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning Recreated release/cart: is pending-install")
}

func TestAHooksNamespaceStaysForItsClaim(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"),
		"{apiVersion: v1, kind: Namespace, metadata: {name: $NS-backup, "+hook("pre-delete", -1, "hook-succeeded")+" } }",
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: backup, namespace: $NS-backup, "+hook("pre-delete", 0, "")+
			" }, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }"))

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "namespace/$NS-backup", "$NS-backup/pvc/backup")
}

func TestAReleaseIsRefusedIfItsNamespaceWouldTakeAHooksClaim(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(namespace("$NS-app"),
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: backup, namespace: $NS-app, "+hook("pre-delete", 0, "")+
			" }, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }"))

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, "Blocking DataLoss persistentvolumeclaim/backup")
}

func TestAFailedUpgradeLeavesWhatOnlyASupersededRevisionHad(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), configMap("ledger")))
	env.Patch("configmap/ledger", "{metadata: {annotations: {helm.sh/resource-policy: keep}}}")
	env.Helm("upgrade", "cart", env.Chart(configMap("settings")))
	env.Patch("configmap/ledger", "{metadata: {annotations: {helm.sh/resource-policy: null}}}")
	output, err := env.TryHelm("upgrade", "cart", env.Chart(configMap("settings"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: INVALID, "+hook("pre-upgrade", 0, "")+"}}"))
	if err == nil {
		t.Fatal(output)
	}

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "configmap/ledger")
}

func TestKeepGoingRunsNoHookOfAReleaseThatWaitsForARefusedObject(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), hookJob("wipe", hook("pre-delete", 0, ""), "", "")))
	env.Apply(configMap("db", keep, held))

	result, err := runOn(t, env, delete.Options{KeepGoing: true}, append(cart(env), targets(t, env, "configmap/db")...))

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Outcomes(t, result, outcomes{"configmap/settings": kubegone.OutcomeHeldBack, firstRecord: kubegone.OutcomeHeldBack})
	gone(t, env, "job/wipe")
}

func TestKeepGoingRefusesAReleaseAsAWhole(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), serviceAccount("app", ""), hookJob("drain", hook("pre-delete", 0, ""), "", "")))
	env.Helm("install", "till", env.Chart(serviceAccount("till", "")))
	env.Apply(configMap("ledger", ownedBy(env, "configmap/settings"), `annotations: {kubegone/keep: "true"}`))
	both := append(cart(env), kubegone.Target{HelmRelease: "till", Namespace: env.Namespace})

	result, _ := runOn(t, env, delete.Options{KeepGoing: true, DryRun: delete.DryRunServer}, both)
	expect.Outcomes(t, result, outcomes{firstRecord: kubegone.OutcomeRefused, "serviceaccount/till": kubegone.OutcomePlanned})
	if strings.Contains(expect.Text(result), "drain") {
		t.Errorf("the plan has a hook of the refused release:\n%s", expect.Text(result))
	}

	result, err := runOn(t, env, delete.Options{KeepGoing: true, Dependents: kubegone.DependentsNone}, both)

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	gone(t, env, "serviceaccount/till", "secret/sh.helm.release.v1.till.v1", "job/drain")
	untouched(t, env, "serviceaccount/app", firstRecord)
}

func TestKeepGoingRefusesAReleaseWithAnObjectThatIsOffLimits(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), serviceAccount("app", "")))
	account := env.Account("deployer", kubetest.Allow("get,list,watch,delete", "configmaps"), kubetest.Allow("get,list,watch,delete", "secrets"))

	result, err := delete.Objects(t.Context(), expect.Client(t, account), cart(env), delete.Options{Timeout: ample, KeepGoing: true})

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "configmap/settings", firstRecord)
}

func TestReleaseThatAFilterLeavesIsNotCalledKeptIfItsNamespaceGoes(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings")))
	young := filtered(kubegone.Filter{OlderThan: time.Hour}, cart(env)...)

	for want, set := range map[bool][]kubegone.Target{true: young, false: append(targets(t, env, "namespace/$NS"), young...)} {
		result, err := runOn(t, env, delete.Options{DryRun: delete.DryRunServer}, set)
		expect.Status(t, result, err, kubegone.StatusDone)
		if strings.Contains(expect.Text(result), "would be kept") != want {
			t.Errorf("the report is:\n%s", expect.Text(result))
		}
	}
}

func TestKeepGoingKeepsTheNamespaceOfARefusedReleasesRecords(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(namespace("$NS-app"))
	env.Helm("install", "cart", env.Chart(configMap("settings", "namespace: "+env.Namespace+"-app")))
	freeze := preflight.Check{Name: "freeze", Run: func(context.Context, *preflight.Set) ([]kubegone.Finding, error) {
		settings := kubegone.Ref{Version: "v1", Kind: "ConfigMap", Namespace: env.Namespace + "-app", Name: "settings", UID: env.Get("$NS-app/configmap/settings").GetUID()}
		return []kubegone.Finding{{Severity: kubegone.SeverityBlocking, Object: settings, Message: "is frozen", Remedy: kubegone.Remedy{Text: "Wait.", Command: "date", Risk: "None."}}}, nil
	}}
	opts := delete.Options{KeepGoing: true, Checks: preflight.Checks{Extra: []preflight.Check{freeze}}}

	result, err := runOn(t, env, opts, append(cart(env), targets(t, env, "namespace/$NS")...))

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Outcomes(t, result, outcomes{firstRecord: kubegone.OutcomeRefused})
	untouched(t, env, "namespace/$NS", firstRecord)
}

func TestTheRecordsStayIfAnObjectComesBackDuringAPostDeleteHook(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), hookJob("sweep", hook("post-delete", 0, ""), "", "")))
	config, putBack := env.Config(), sync.OnceFunc(func() { env.ApplyAs("deployer", configMap("settings")) })
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/jobs") && !r.URL.Query().Has("dryRun") {
				putBack()
			}
			return next.RoundTrip(r)
		})
	})

	result, err := delete.Objects(t.Context(), expect.Client(t, config), cart(env), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	untouched(t, env, firstRecord, "configmap/settings")
}

func TestTheHookObjectsOfEarlierRevisionsAreNamed(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("settings"), configMap("migration", hook("pre-install", 0, "")+" ")))
	env.Helm("upgrade", "cart", env.Chart(configMap("settings")))

	result, err := runOn(t, env, delete.Options{}, cart(env))

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Findings(t, result.Findings, "Warning LeftBehind configmap/migration")
}
