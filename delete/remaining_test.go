package delete_test

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/explain"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/manifest"
	"github.com/kubegone/kubegone/wait"
)

const markedInManifest = `annotations: {kubegone/keep: "true"}`

func selected(t *testing.T, env *kubetest.Env, selector string, documents ...string) []kubegone.Target {
	t.Helper()
	all, err := manifest.Read(strings.NewReader(env.Expand(stream(documents...))), "app.yaml", manifest.Options{Namespace: env.Namespace})
	if err != nil {
		t.Fatal(err)
	}
	chosen, err := all.Select(labels.SelectorFromSet(labels.Set{"tier": selector}))
	if err != nil {
		t.Fatal(err)
	}
	return chosen.Targets()
}

func TestAMarkerThatASelectionPassedOverHoldsForARetry(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("owner"))
	env.Apply(configMap("data", ownedBy(env, "configmap/owner")))
	asked := selected(t, env, "web", configMap("owner", "labels: {tier: web}"), configMap("data", markedInManifest))

	for range 3 {
		result, err := runOn(t, env, delete.Options{}, asked)
		expect.Status(t, result, err, kubegone.StatusRefused)
		asked = result.Remaining()
	}

	untouched(t, env, "configmap/owner", "configmap/data")
	if len(lists.Without(asked, refs.IsLink)) != 2 {
		t.Errorf("what remains is %v, want the owner and the marker", asked)
	}
}

func TestASelectionServesForExceptionsAndForFreeingNames(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("web"), configMap("data"), configMap("other")))
	web := selected(t, env, "web", configMap("web", "labels: {tier: web}"), configMap("data", markedInManifest))

	result, err := runOn(t, env, delete.Options{}, filtered(kubegone.Filter{Except: web}, targets(t, env, "configmaps web other")...))
	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "configmap/web")

	result, err = delete.FreeNames(t.Context(), expect.Client(t, env.Config()), web, delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "configmap/data")
}

func TestTheExceptionsOfATargetThatHasGoneHoldForARetry(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("data"), configMap("slow", held)))
	data := targets(t, env, "configmap/data")
	asked := append(filtered(kubegone.Filter{Except: data}, targets(t, env, "configmap/absent")...), targets(t, env, "configmap/slow")...)

	result, err := delete.Request(t.Context(), expect.Client(t, env.Config()), asked, delete.Options{Timeout: ample})

	again := result.Remaining()
	if err != nil || len(again) != 2 || !slices.Equal(again[0].Filter.Except, data) {
		t.Errorf("the error is %v, and what remains %+v", err, again)
	}
}

func TestAManifestsObjectThatHasComeBackRemains(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	putBack := expect.Once(kubegone.EventGone, func() { env.Apply(configMap("settings")) })

	result, err := runOn(t, env, delete.Options{Progress: putBack}, listed(t, env, configMap("settings")))
	expect.Status(t, result, err, kubegone.StatusStillPresent)

	result, err = runOn(t, env, delete.Options{}, result.Remaining())
	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/settings")
}

func TestAWaitCountsWhatAnAbsentMarkedTargetLeft(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("owner"))
	env.Apply(configMap("stuck", held, ownedBy(env, "configmap/owner")))
	env.Delete("configmap/owner")
	ctx, stop := expect.UntilBlocked(t, "stuck")

	result, err := wait.Gone(ctx, expect.Client(t, env.Config()), listed(t, env, configMap("owner", markedInManifest)), wait.Options{Timeout: ample, Progress: stop})

	expect.Status(t, result, err, kubegone.StatusStillPresent)
}

func TestAllThatWasNotSearchedRemains(t *testing.T) {
	env := kubetest.New(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	config := env.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return endsAt{"/pods", stop, next} })
	asked := append(targets(t, env, "deploy/one deploy/other"), kubegone.Target{Type: "jobs", Namespace: env.Namespace, LabelSelector: "app=web"})

	result, err := delete.Objects(ctx, expect.Client(t, config), asked, delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusUnverified)
	if got := unfiltered(result.Remaining()); !slices.Equal(got, asked) {
		t.Errorf("what remains is %v, want %v", got, asked)
	}
}

func unfiltered(targets []kubegone.Target) []kubegone.Target {
	return lists.Map(targets, func(target kubegone.Target) kubegone.Target {
		target.Filter = nil
		return target
	})
}

func TestASelectorRemainsInPlaceOfAMatchThatWasNotDeleted(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("owner", "labels: {app: web}"))
	env.Apply(serviceAccount("kept", markedInManifest+", "+ownedBy(env, "configmap/owner")))
	asked := []kubegone.Target{{Type: "configmaps", Namespace: env.Namespace, LabelSelector: "app=web"}}

	result, err := runOn(t, env, delete.Options{}, asked)

	expect.Status(t, result, err, kubegone.StatusRefused)

	env.Apply(configMap("later", "labels: {app: web}"))
	result, err = runOn(t, env, delete.Options{IgnoreKeep: true}, result.Remaining())

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/owner")
	untouched(t, env, "configmap/later")
}

func TestAWaitForWhatRemainsPassesOverWhatWasKept(t *testing.T) {
	env := kubetest.New(t)
	client := expect.Client(t, env.Config())
	env.Apply(stream(configMap("slow", held), configMap("listed"), configMap("live", markedInManifest), configMap("chosen", "labels: {app: web}", markedInManifest)))
	asked := listed(t, env, configMap("slow"), configMap("listed", markedInManifest), configMap("live"))
	asked = append(asked, kubegone.Target{Type: "configmaps", Namespace: env.Namespace, LabelSelector: "app=web"})
	result, err := delete.Request(t.Context(), client, asked, delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusPending)
	release := expect.Once(kubegone.EventStage, func() { env.Patch("configmap/slow", "{metadata: {finalizers: null}}") })

	result, err = wait.Gone(t.Context(), client, result.Remaining(), wait.Options{Timeout: ample, Progress: release})

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "configmap/listed", "configmap/live", "configmap/chosen")
}

func TestWhatAFilterLeftOutIsLeftOutByARetry(t *testing.T) {
	env := kubetest.New(t)
	provisioned(env, "data")
	env.Patch("pv/$NS", "{spec: {persistentVolumeReclaimPolicy: Retain}}")
	onlyVolumes := kubegone.Filter{Match: func(object *metav1.PartialObjectMetadata) bool { return object.Kind == "PersistentVolume" }}
	claims := kubegone.Target{Type: "pvc", Namespace: env.Namespace, All: true}

	for _, asked := range [][]kubegone.Target{targets(t, env, "pvc/data pv/$NS"), append(targets(t, env, "pv/$NS"), claims)} {
		asked = filtered(onlyVolumes, asked...)
		for range 3 {
			result, err := runOn(t, env, delete.Options{}, asked)
			expect.Status(t, result, err, kubegone.StatusRefused)
			asked = result.Remaining()
		}
	}

	untouched(t, env, "pv/$NS", "pvc/data")
}

func TestAMarkerRemainsAfterARepeatedRequest(t *testing.T) {
	env := kubetest.New(t)
	client := expect.Client(t, env.Config())
	env.Apply(stream(configMap("slow", held), configMap("data")))
	asked := listed(t, env, configMap("slow"), configMap("data", markedInManifest))

	for range 3 {
		result, err := delete.Request(t.Context(), client, asked, delete.Options{Timeout: ample})

		expect.Status(t, result, err, kubegone.StatusPending)
		if again := result.Remaining(); len(again) != 2 || again[0].UID == "" || again[1].KeepMarker == "" || !refs.ChoosesNothing(again[1]) {
			t.Errorf("what remains is %+v, want the slow object and the marker", again)
		}
	}
}

// failsAgain retries with what remains, and expects the same status each time.
func failsAgain(t *testing.T, env *kubetest.Env, asked []kubegone.Target, stuck string) {
	t.Helper()
	for range 3 {
		ctx, stop := expect.UntilBlocked(t, stuck)
		result, err := delete.Objects(ctx, expect.Client(t, env.Config()), asked, delete.Options{Timeout: ample, Progress: stop})
		expect.Status(t, result, err, kubegone.StatusStillPresent)
		asked = result.Remaining()
	}
}

func TestALeftoverThatOnlyItsLabelLinksFailsEveryRetry(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("top", cartLabel))
	env.Apply(configMap("middle", cartLabel, ownedBy(env, "configmap/top")))
	env.Apply(serviceAccount("stuck", cartLabel+", "+held+", "+ownedBy(env, "configmap/middle")))

	failsAgain(t, env, labelled(env), "stuck")
}

func TestAVolumeOfANamespaceThatHasGoneFailsEveryRetry(t *testing.T) {
	env := kubetest.New(t)
	const namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-old}}`
	old := env.Apply(namespace)[0]
	env.Delete("namespace/$NS-old")
	env.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, annotations: {pv.kubernetes.io/provisioned-by: example.com/block}},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete, csi: {driver: block.example.com, volumeHandle: a},
    claimRef: {namespace: $NS-old, name: data, uid: gone}}}`)
	env.AwaitGone("namespace/$NS-old")
	awaitPhase(env, "Released")

	failsAgain(t, env, []kubegone.Target{{HelmRelease: "cart", Namespace: old.GetName()}}, env.Namespace)
	env.Apply(namespace)
	failsAgain(t, env, []kubegone.Target{{Kind: "Namespace", Name: old.GetName(), UID: old.GetUID()}}, env.Namespace)

	untouched(t, env, "namespace/$NS-old", "pv/$NS")
}

func TestWhatRemainsOfAStoredReportCannotBeDeleted(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("owner"))
	env.Apply(configMap("data", ownedBy(env, "configmap/owner")))
	result, _ := runOn(t, env, delete.Options{}, listed(t, env, configMap("owner"), configMap("data", markedInManifest)))
	data, _ := json.Marshal(result)
	var stored kubegone.Result
	if err := json.Unmarshal(data, &stored); err != nil {
		t.Fatal(err)
	}

	result, err := runOn(t, env, delete.Options{}, stored.Remaining())

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "configmap/owner", "configmap/data")
}

func TestAVolumeOfAReleaseThatHasGoneFailsEveryRetry(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(claim("data"), configMap("dropped")))
	env.Helm("upgrade", "cart", env.Chart(claim("data")))
	provisionVolume(env, "data")
	ctx, stop := expect.UntilBlocked(t, env.Namespace)
	uninstall := expect.Once(kubegone.EventStage, func() { env.Helm("uninstall", "cart") })
	progress := func(ctx context.Context, event kubegone.Event) {
		uninstall(ctx, event)
		if !env.Exists("pvc/data") {
			stop(ctx, event)
		}
	}
	release := []kubegone.Target{{HelmRelease: "cart", Namespace: env.Namespace}}

	result, err := wait.Gone(ctx, expect.Client(t, env.Config()), release, wait.Options{Timeout: ample, Progress: progress})

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	failsAgain(t, env, result.Remaining(), env.Namespace)
	env.Helm("install", "cart", env.Chart(configMap("new")))
	failsAgain(t, env, result.Remaining(), env.Namespace)
	untouched(t, env, "configmap/new")
}

func TestALeftoverThatOnlyAGoneDependentLinksFailsEveryRetry(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("top", held))
	env.Apply(configMap("middle", ownedBy(env, "configmap/top")))
	env.Apply(serviceAccount("stuck", held+", "+ownedBy(env, "configmap/middle")))
	isLive := kubegone.Filter{Match: func(object *metav1.PartialObjectMetadata) bool { return object.DeletionTimestamp == nil }}
	client, asked := expect.Client(t, env.Config()), filtered(isLive, targets(t, env, "configmap/top")...)
	for range 2 {
		result, err := delete.Request(t.Context(), client, asked, delete.Options{Timeout: ample})
		expect.Status(t, result, err, kubegone.StatusPending)
		asked = result.Remaining()
	}
	untouched(t, env, "configmap/middle", "serviceaccount/stuck")

	env.Patch("configmap/top", "{metadata: {finalizers: null}}")
	env.AwaitGone("configmap/middle")

	failsAgain(t, env, asked, "stuck")
}

func TestAWaitsMatchesAreDeletedOnlyAsItsSelectorWould(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("kept", cartLabel, markedInManifest), configMap("other", cartLabel)))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result, _ := wait.Gone(ctx, expect.Client(t, env.Config()), labelled(env), wait.Options{Timeout: ample, Progress: expect.Once(kubegone.EventStage, cancel)})

	result, err := runOn(t, env, delete.Options{}, result.Remaining())

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "configmap/kept")
	gone(t, env, "configmap/other")
}

func TestAReleaseThatWasUpgradedMeanwhileRemains(t *testing.T) {
	env := kubetest.New(t)
	chart := env.Chart(configMap("settings"))
	env.Helm("install", "cart", chart)
	result, _ := runOn(t, env, delete.Options{DryRun: delete.DryRunClient}, []kubegone.Target{{HelmRelease: "cart", Namespace: env.Namespace}})
	env.Helm("upgrade", "cart", chart)

	result, err := runOn(t, env, delete.Options{}, result.Remaining())

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/settings")
}

func TestAFilterChoosesAReleaseAgainThatWasLocked(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("stuck", held)))
	isDeployed := func(record *metav1.PartialObjectMetadata) bool { return record.Labels["status"] == "deployed" }

	failsAgain(t, env, filtered(kubegone.Filter{Match: isDeployed}, kubegone.Target{HelmRelease: "cart", Namespace: env.Namespace}), "stuck")
}

func TestARetryOnlyAwaitsWhatAReleaseHasLeft(t *testing.T) {
	env := kubetest.New(t)
	env.Helm("install", "cart", env.Chart(configMap("top", held)))
	env.Apply(configMap("middle", ownedBy(env, "configmap/top")))
	env.Apply(serviceAccount("stuck", held+", "+ownedBy(env, "configmap/middle")))
	client, asked := expect.Client(t, env.Config()), []kubegone.Target{{HelmRelease: "cart", Namespace: env.Namespace}}
	var sizes []int

	for round := range 6 {
		result, err := delete.Request(t.Context(), client, asked, delete.Options{Timeout: ample})
		if err != nil || result.Done() {
			t.Fatalf("the call ended with %v:\n%s", err, expect.Text(result))
		}
		if role := expect.Row(t, result, "serviceaccount/stuck").Role; role != kubegone.RoleDependent {
			t.Errorf("the dependent has become a %s", role)
		}
		if round == 0 {
			env.Patch("configmap/top", "{metadata: {finalizers: null}}")
			env.AwaitGone("configmap/middle")
		}
		asked = result.Remaining()
		sizes = append(sizes, len(asked))
	}

	untouched(t, env, "secret/sh.helm.release.v1.cart.v1")
	if sizes[5] != sizes[2] {
		t.Errorf("what remains keeps growing: %v", sizes)
	}
}

func TestADependentThatWasNotShownLeadsToItsLeftoversAndSparesNothing(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("top"))
	env.Apply(configMap("middle", ownedBy(env, "configmap/top")))
	env.Apply(serviceAccount("stuck", held+", "+ownedBy(env, "configmap/middle")))
	env.Apply(configMap("free", ownedBy(env, "configmap/top"), markedInManifest))
	result, err := run(t, env, delete.Options{}, "configmap/top")
	expect.Status(t, result, err, kubegone.StatusRefused)
	env.Patch("configmap/free", "{metadata: {ownerReferences: null}}")
	env.Delete("configmap/top")
	env.AwaitGone("configmap/middle")

	failsAgain(t, env, result.Remaining(), "stuck")

	result, _ = delete.Request(t.Context(), expect.Client(t, env.Config()), result.Remaining(), delete.Options{Timeout: ample})
	if slices.ContainsFunc(result.Objects, func(row kubegone.Row) bool { return row.Object.Name == "free" }) {
		t.Errorf("a former dependent is still part of the call:\n%s", expect.Text(result))
	}
}

func TestATerminatingMatchThatHasCeasedToMatchFailsEveryRetry(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("stuck", cartLabel, held))
	env.Delete("configmap/stuck")
	ctx, stop := expect.UntilBlocked(t, "stuck")
	result, _ := wait.Gone(ctx, expect.Client(t, env.Config()), labelled(env), wait.Options{Timeout: ample, Progress: stop})
	env.Patch("configmap/stuck", "{metadata: {labels: null}}")

	failsAgain(t, env, result.Remaining(), "stuck")

	why, err := explain.Why(t.Context(), expect.Client(t, env.Config()), result.Remaining(), explain.Options{})
	expect.Status(t, why, err, kubegone.StatusStillPresent)
	result, err = delete.Request(t.Context(), expect.Client(t, env.Config()), result.Remaining(), delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusPending)
	if text := expect.Text(result); !strings.HasPrefix(text, "Under way: configmap/stuck") {
		t.Errorf("the report says:\n%s", text)
	}
}

func TestAMarkerHoldsForARetryOnceItsObjectIsReplaced(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("owner"))
	data := configMap("data", ownedBy(env, "configmap/owner"))
	env.Apply(data)
	result, err := runOn(t, env, delete.Options{}, listed(t, env, configMap("owner"), configMap("data", markedInManifest)))
	expect.Status(t, result, err, kubegone.StatusRefused)
	env.Delete("configmap/data")
	env.Apply(data)

	result, err = runOn(t, env, delete.Options{}, result.Remaining())

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "configmap/owner", "configmap/data")
}

func TestAManifestsObjectThatCameBackBetweenCallsFailsEveryRetry(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings", held))
	result, err := delete.Request(t.Context(), expect.Client(t, env.Config()), listed(t, env, configMap("settings")), delete.Options{Timeout: ample})
	expect.Status(t, result, err, kubegone.StatusPending)
	env.Patch("configmap/settings", "{metadata: {finalizers: null}}")
	env.Apply(configMap("settings"))

	for range 2 {
		result, err = runOn(t, env, delete.Options{}, result.Remaining())
		expect.Status(t, result, err, kubegone.StatusStillPresent)
	}

	untouched(t, env, "configmap/settings")
}

func TestARetryAwaitsAMatchThatAnotherTargetOnlyMayTake(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`{apiVersion: v1, kind: Service, metadata: {name: cart}, spec: {clusterIP: None}}`)
	env.Apply(`{apiVersion: v1, kind: Endpoints, metadata: {name: cart, ` + cartLabel + `, ` + held + `}}`)
	env.Delete("endpoints/cart")
	asked := append(targets(t, env, "service/cart"), kubegone.Target{Type: "endpoints", Namespace: env.Namespace, LabelSelector: "app=cart"})
	ctx, stop := expect.UntilBlocked(t, "cart")
	result, _ := wait.Gone(ctx, expect.Client(t, env.Config()), asked, wait.Options{Timeout: ample, Progress: stop})
	env.Patch("endpoints/cart", "{metadata: {labels: null}}")

	result, _ = delete.Request(t.Context(), expect.Client(t, env.Config()), result.Remaining(), delete.Options{Timeout: ample})

	if row := expect.Row(t, result, "endpoints/cart"); row.Outcome != kubegone.OutcomeRequested {
		t.Errorf("the match is %s:\n%s", row.Outcome, expect.Text(result))
	}
}
