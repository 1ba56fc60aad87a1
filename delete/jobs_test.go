package delete_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/internal/wellknown"
)

func jobs(env *kubetest.Env, name string, changes ...func(*corev1.PodTemplateSpec)) []*batchv1.Job {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, Name: name}}
	job.Spec.BackoffLimit = new(int32)
	job.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "registry.example.com/wipe"}}}
	for _, change := range changes {
		change(&job.Spec.Template)
	}
	return []*batchv1.Job{job}
}

func annotated(key, value string) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) { pod.Annotations = map[string]string{key: value} }
}

func noJobLeft(t *testing.T, env *kubetest.Env, name string) {
	t.Helper()
	gone(t, env, "job/"+name)
	env.Await("the Job's pods to go", func() bool { return len(env.Pods("job-name="+name)) == 0 })
}

func TestACleanupObjectStaysIfItIsMarkedByTheEnd(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	objects := []runtime.Object{
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "labelled", Labels: map[string]string{"kubegone/keep": "true"}}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "later"}}, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "plain"}},
	}
	mark := expect.Once(kubegone.EventJob, func() { env.Patch("secret/later", "{metadata: {"+keep+"}}") })

	result, err := run(t, env, delete.Options{CleanupJobs: jobs(env, "backup"), CleanupObjects: objects, Progress: mark}, "configmap/settings")

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "secret/labelled", "secret/later")
	gone(t, env, "secret/plain")
}

// whenHeld acts whenever a call says that it is waiting, while an object is terminating.
func whenHeld(env *kubetest.Env, address string, act func()) kubegone.Progress {
	return func(_ context.Context, event kubegone.Event) {
		if event.Type == kubegone.EventBlocked && env.Exists(address) && env.Terminating(address) {
			act()
		}
	}
}

func TestACleanupObjectsFinalizerEndsBeforeWhatItMayNeedGoes(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	objects := []runtime.Object{
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "admin"}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "login", Finalizers: []string{"example.com/hold"}}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "later"}},
	}
	opts := delete.Options{CleanupJobs: jobs(env, "dump"), CleanupObjects: objects}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	opts.Timeout, opts.Progress = ample, whenHeld(env, "configmap/login", stop)

	result, err := delete.Objects(ctx, expect.Client(t, env.Config()), targets(t, env, "configmap/settings"), opts)

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Outcomes(t, result, outcomes{"configmap/login": kubegone.OutcomeStillPresent, "configmap/settings": kubegone.OutcomeHeldBack})
	untouched(t, env, "secret/admin", "secret/later", "configmap/settings")

	ctx, stop = context.WithCancel(t.Context())
	defer stop()
	opts.Progress = whenHeld(env, "configmap/login", stop)
	result, err = delete.Objects(ctx, expect.Client(t, env.Config()), targets(t, env, "configmap/settings"), opts)
	expect.Status(t, result, err, kubegone.StatusStillPresent)
	untouched(t, env, "secret/admin", "secret/later", "configmap/settings")

	finish := func() { env.Patch("configmap/login", "{metadata: {finalizers: null}}") }
	finish()
	opts.Timeout, opts.Progress = ample, whenHeld(env, "configmap/login", finish)
	result, err = run(t, env, opts, "configmap/settings")
	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "secret/admin", "secret/later", "configmap/login", "configmap/settings")
}

// failsUntilHeld deletes configmap/settings, and expects that to be held back for configmap/bucket in a namespace.
func failsUntilHeld(t *testing.T, env *kubetest.Env, namespace string, opts delete.Options) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	progress := opts.Progress
	opts.Timeout, opts.Progress = ample, func(ctx context.Context, event kubegone.Event) {
		if progress != nil {
			progress(ctx, event)
		}
		whenHeld(env, namespace+"/configmap/bucket", stop)(ctx, event)
	}

	result, err := delete.Objects(ctx, expect.Client(t, env.Config()), targets(t, env, "configmap/settings"), opts)

	if err == nil {
		t.Errorf("it succeeded:\n%s", expect.Text(result))
	}
	expect.Outcomes(t, result, outcomes{"configmap/bucket": kubegone.OutcomeStillPresent})
	untouched(t, env, "configmap/settings")
}

func TestWhatAJobLeavesInItsOwnNamespaceGoesBeforeWhatItMayNeed(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	scratch, job := env.Namespace+"-scratch", jobs(env, "dump")
	job[0].Namespace = scratch
	opts := delete.Options{
		CleanupJobs:    job,
		CleanupObjects: []runtime.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: scratch}}, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "admin"}}},
		Progress:       expect.Once(kubegone.EventJob, func() { env.Apply(configMap("bucket", "namespace: "+scratch, held)) }),
	}

	for range 2 {
		failsUntilHeld(t, env, scratch, opts)
		untouched(t, env, scratch+"/secret/admin", "namespace/"+scratch)
	}
}

func TestTheTargetsWaitForAFinalizerAtAnyDepthBelowAJob(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	makeBucket := expect.Once(kubegone.EventJob, func() {
		env.Apply(configMap("between", ownedBy(env, "job/dump")))
		env.Apply(configMap("bucket", held, ownedBy(env, "configmap/between")))
	})

	failsUntilHeld(t, env, "$NS", delete.Options{CleanupJobs: jobs(env, "dump"), Progress: makeBucket})
}

func TestReplacingAJobWaitsForWhatItOwned(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	env.Apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: dump, labels: {` + wellknown.CleanupJobLabel + `: "true"}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: dump}]}}}}`)
	env.Apply(configMap("bucket", held, ownedBy(env, "job/dump")))

	for range 2 {
		failsUntilHeld(t, env, "$NS", delete.Options{CleanupJobs: jobs(env, "dump")})
	}
}

func TestReplacingAnObjectThatStallsKeepsWhatWasCreatedBeforeIt(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("settings"), configMap("bucket", held, "labels: {"+wellknown.CleanupJobLabel+": 'true'}")))
	objects := []runtime.Object{&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "admin"}}, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "bucket"}}}

	failsUntilHeld(t, env, "$NS", delete.Options{CleanupJobs: jobs(env, "dump"), CleanupObjects: objects})

	untouched(t, env, "secret/admin")
}

func TestARetryWaitsForWhatAClusterScopedObjectOwnedInAnyNamespace(t *testing.T) {
	env := kubetest.New(t)
	owner := "ownerReferences: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: $NS, uid: gone-$NS}]"
	env.Apply(stream(configMap("settings"), namespace("$NS-other"), configMap("bucket", "namespace: $NS-other", held, owner)))
	env.Await("the garbage collector", func() bool { return env.Terminating("$NS-other/configmap/bucket") })
	objects := []runtime.Object{&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: env.Namespace}}}

	failsUntilHeld(t, env, "$NS-other", delete.Options{CleanupJobs: jobs(env, "dump"), CleanupObjects: objects})
}

func TestTheTargetsWaitForTheVolumeOfAJobsClaim(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	provisioned(env, "scratch")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	adopt := expect.Once(kubegone.EventJob, func() { env.Patch("pvc/scratch", "{metadata: {"+ownedBy(env, "job/dump")+"}}") })
	opts := delete.Options{Timeout: ample, CleanupJobs: jobs(env, "dump"), Progress: func(ctx context.Context, event kubegone.Event) {
		adopt(ctx, event)
		if event.Type == kubegone.EventBlocked && !env.Exists("pvc/scratch") {
			stop()
		}
	}}

	result, _ := delete.Objects(ctx, expect.Client(t, env.Config()), targets(t, env, "configmap/settings"), opts)

	expect.Outcomes(t, result, outcomes{"persistentvolume/*": kubegone.OutcomeStillPresent})
	untouched(t, env, "configmap/settings")
}

func TestAClaimThatStaysKeepsWhatDeletesItsDisk(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	provisioned(env, "backup")
	env.Patch("pv/$NS", "{metadata: {annotations: {volume.kubernetes.io/provisioner-deletion-secret-namespace: $NS, volume.kubernetes.io/provisioner-deletion-secret-name: login}}}")
	parameters := map[string]string{"csi.storage.k8s.io/provisioner-secret-name": "of-class"}
	objects := []runtime.Object{
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "login"}}, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "other"}},
		&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: env.Namespace}, Provisioner: "example.com/block", Parameters: parameters},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "of-class"}}, env.Get("pvc/backup"),
	}

	result, err := run(t, env, delete.Options{CleanupJobs: jobs(env, "dump"), CleanupObjects: objects}, "configmap/settings")

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "secret/login", "secret/of-class", "storageclass/$NS")
	gone(t, env, "secret/other")

	env.Apply(configMap("settings"))
	result, err = run(t, env, delete.Options{CleanupJobs: jobs(env, "dump"), CleanupObjects: objects[:1]}, "configmap/settings")
	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "secret/login")
}

func TestAHookDoesNotReplaceWhatIsMarkedInItsManifestOrIsAnotherReleases(t *testing.T) {
	env := kubetest.New(t)
	const hooks = "helm.sh/hook: 'pre-install,pre-delete'"
	taken := configMap("taken", "annotations: {"+hooks+"}")
	env.Helm("install", "cart", env.Chart(configMap("app"), taken, configMap("marked", "annotations: {"+hooks+"}")))
	env.Helm("upgrade", "cart", env.Chart(configMap("app"), taken, configMap("marked", "annotations: {"+hooks+", kubegone/keep: 'true'}")))
	env.Patch("configmap/taken", "{metadata: {labels: {app.kubernetes.io/managed-by: Helm}, annotations: {meta.helm.sh/release-name: other, meta.helm.sh/release-namespace: $NS}}}")
	uids := func() [2]types.UID {
		return [2]types.UID{env.Get("configmap/taken").GetUID(), env.Get("configmap/marked").GetUID()}
	}
	before := uids()

	result, err := delete.Objects(t.Context(), expect.Client(t, env.Config()), cart(env), delete.Options{Timeout: ample})

	expect.Status(t, result, err, kubegone.StatusDone)
	if uids() != before {
		t.Errorf("one was replaced: %s became %s", before, uids())
	}
}

func TestAMarkedCleanupJobGetsNoTTL(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	job := jobs(env, "save")
	job[0].Labels = map[string]string{"kubegone/keep": "true"}
	hasTTL := true
	look := expect.Once(kubegone.EventJob, func() { _, hasTTL = env.Get("job/save").Object["spec"].(map[string]any)["ttlSecondsAfterFinished"] })

	result, err := run(t, env, delete.Options{CleanupJobs: job, Progress: look}, "configmap/settings")

	expect.Status(t, result, err, kubegone.StatusDone)
	untouched(t, env, "job/save")
	if hasTTL {
		t.Error("the Job was created with a TTL, which only a caller who may patch it can remove")
	}
}

func TestAnAbortedCallChecksEveryKindBeforeItRemovesItsJob(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	saveAndAbort := expect.Once(kubegone.EventBlocked, func() {
		env.Apply(serviceAccount("snapshot", keep+", "+ownedBy(env, "job/backup")))
		cancel()
	})
	opts := delete.Options{CleanupJobs: jobs(env, "backup", annotated(simulate.RunTimeAnnotation, "1h")), Progress: saveAndAbort}

	result, err := delete.Objects(ctx, expect.Client(t, env.Config()), targets(t, env, "configmap/settings"), opts)

	expect.Status(t, result, err, kubegone.StatusJobFailed)
	untouched(t, env, "job/backup", "serviceaccount/snapshot")
}

func TestAPlanLetsWhatACleanupObjectHasMadeGoWithIt(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	opts := delete.Options{CleanupJobs: jobs(env, "wipe"), CleanupObjects: []runtime.Object{&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "login"}}}}
	opts.Confirm = func(context.Context, *kubegone.Result) error { return nil }
	opts.Progress = expect.Once(kubegone.EventJob, func() {
		env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: fetched, " + ownedBy(env, "configmap/login") + "}}")
	})

	result, err := run(t, env, opts, "configmap/settings")

	expect.Status(t, result, err, kubegone.StatusDone)
	gone(t, env, "configmap/login")
	env.AwaitGone("secret/fetched")
}

func TestTwoCleanupObjectsOfOneNameHaveToBeEqual(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	script := func(text string) runtime.Object {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "script"}, Data: map[string]string{"run": text}}
	}

	for _, c := range []struct {
		second string
		want   kubegone.Status
	}{{"deregister", kubegone.StatusInvalid}, {"backup", kubegone.StatusDone}} {
		result, err := run(t, env, delete.Options{CleanupJobs: jobs(env, "wipe"), CleanupObjects: []runtime.Object{script("backup"), script(c.second)}}, "configmap/settings")
		expect.Status(t, result, err, c.want)
	}
}

func TestARequestRunsTheCleanupOnceForWhatSomebodyElseHasDeleted(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings", held))
	env.Delete("configmap/settings")
	client := expect.Client(t, env.Config())

	for _, want := range []bool{true, false} {
		result, err := delete.Request(t.Context(), client, targets(t, env, "configmap/settings"), delete.Options{Timeout: ample, CleanupJobs: jobs(env, "wipe")})

		expect.Status(t, result, err, kubegone.StatusPending)
		if ran := slices.ContainsFunc(result.Objects, func(row kubegone.Row) bool { return row.Outcome == kubegone.OutcomeCompleted }); ran != want {
			t.Errorf("the Job ran: %t, want %t", ran, want)
		}
	}
}

func TestARepeatedRequestRunsACleanupThatHasChanged(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings", held))
	client := expect.Client(t, env.Config())

	for _, step := range []struct {
		script, image string
		runs          bool
	}{{"a", "one", true}, {"a", "one", false}, {"b", "one", true}, {"b", "two", true}, {"b", "two", false}} {
		script := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "script"}, Data: map[string]string{"run": step.script}}
		wipe := jobs(env, "wipe", func(pod *corev1.PodTemplateSpec) { pod.Spec.Containers[0].Image += ":" + step.image })

		result, err := delete.Request(t.Context(), client, targets(t, env, "configmap/settings"), delete.Options{Timeout: ample, CleanupJobs: wipe, CleanupObjects: []runtime.Object{script}})

		expect.Status(t, result, err, kubegone.StatusPending)
		if ran := slices.ContainsFunc(result.Objects, func(row kubegone.Row) bool { return row.Outcome == kubegone.OutcomeCompleted }); ran != step.runs {
			t.Errorf("%+v: the Job ran: %t", step, ran)
		}
	}
}

func TestARepeatedRequestDoesNotRunTheCleanupForWhatIsHeldBack(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("first", held), configMap("second")))
	client, set := expect.Client(t, env.Config()), targets(t, env, "configmap/first configmap/second")
	opts := delete.Options{Timeout: ample, CleanupJobs: jobs(env, "wipe")}
	result, err := delete.Request(t.Context(), client, set, opts)
	expect.Outcomes(t, result, outcomes{"job/wipe": kubegone.OutcomeCompleted, "configmap/second": kubegone.OutcomeHeldBack})
	if err != nil {
		t.Fatal(err)
	}
	env.RemoveFinalizers("configmap/first")

	result, err = delete.Request(t.Context(), client, set, opts)

	expect.Status(t, result, err, kubegone.StatusDone)
	if len(result.Objects) != len(set) {
		t.Errorf("the Job ran again:\n%s", expect.Text(result))
	}
}

func TestACleanupInAMissingNamespaceIsNotSkippedForATerminatingTarget(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings", held))
	env.Delete("configmap/settings")
	misplaced := jobs(env, "wipe")
	misplaced[0].Namespace += "-misspelt"

	result, err := run(t, env, delete.Options{CleanupJobs: misplaced}, "configmap/settings")

	expect.Status(t, result, err, kubegone.StatusRefused)
}

func TestCleanupJobsRunBeforeAnythingIsDeleted(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	config, requests := env.Audited()
	opts := delete.Options{Timeout: ample, CleanupJobs: append(jobs(env, "first"), jobs(env, "second")...)}

	result, err := delete.Objects(t.Context(), expect.Client(t, config), targets(t, env, "configmap/settings"), opts)

	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"job/first": kubegone.OutcomeCompleted, "job/second": kubegone.OutcomeCompleted, "configmap/settings": kubegone.OutcomeDeleted})
	if order := deleteOrder(requests()); !slices.Equal(order, []string{"jobs/second", "jobs/first", "configmaps/settings"}) {
		t.Errorf("deleted %v", order)
	}
	noJobLeft(t, env, "second")
	if opts.CleanupJobs[0].Labels != nil {
		t.Error("the caller's Job was changed")
	}
}

func TestFailedCleanupJobLeavesTheTargetsAlone(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))

	log := strings.Repeat("starting up\n", 100) + "the confirmation flag is off\n"
	failing := func(pod *corev1.PodTemplateSpec) {
		pod.Annotations = map[string]string{simulate.ExitCodeAnnotation: "3", simulate.LogAnnotation: log}
	}

	result, err := run(t, env, delete.Options{CleanupJobs: jobs(env, "wipe", failing)}, "configmap/settings")

	expect.Status(t, result, err, kubegone.StatusJobFailed)
	expect.Chain(t, expect.Row(t, result, "configmap/settings").Blockers, `
		StillNeeded configmap/settings
		  JobFailed job/wipe: BackoffLimitExceeded
		    ContainerFailing pod/wipe-*: exited with code 3`)
	if strings.Contains(expect.Text(result), "confirmation flag") {
		t.Error("the report quotes a log that nobody asked for")
	}
	untouched(t, env, "configmap/settings")
	noJobLeft(t, env, "wipe")
	env.Paste(result.RootCauses()[0].Remedy.Command) // which must not need the pod
}

func TestUnfinishedCleanupJobIsRemovedWhenTheCallEnds(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	slow := jobs(env, "wipe", annotated(simulate.RunTimeAnnotation, "1h"))

	result, err := run(t, env, delete.Options{Timeout: 2 * brief, CleanupJobs: slow}, "configmap/settings")

	expect.Status(t, result, err, kubegone.StatusJobFailed)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v does not say that time ran out", err)
	}
	noJobLeft(t, env, "wipe")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result, err = delete.Objects(ctx, expect.Client(t, env.Config()), targets(t, env, "configmap/settings"),
		delete.Options{CleanupJobs: slow, Progress: expect.Once(kubegone.EventBlocked, cancel)})

	expect.Status(t, result, err, kubegone.StatusJobFailed)
	noJobLeft(t, env, "wipe")
	untouched(t, env, "configmap/settings")
}

func TestLeftoverJobIsReplacedOnlyIfItIsOursAndHasEnded(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	leftover := jobs(env, "wipe", annotated(simulate.RunTimeAnnotation, "1h"))[0]
	if _, err := env.Clientset.BatchV1().Jobs(env.Namespace).Create(t.Context(), leftover, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}

	result, err := run(t, env, delete.Options{CleanupJobs: jobs(env, "wipe")}, "configmap/settings")
	expect.Status(t, result, err, kubegone.StatusJobFailed)
	expect.Chain(t, expect.Row(t, result, "job/wipe").Blockers, `JobFailed job/wipe: kubegone did not create`)
	untouched(t, env, "job/wipe", "configmap/settings")

	if remaining := result.Remaining(); len(remaining) != 1 || remaining[0].Name != "settings" {
		t.Errorf("%v remain, want the target alone", remaining)
	}

	env.Patch("job/wipe", `{metadata: {labels: {`+wellknown.CleanupJobLabel+`: from-another-run}}}`)
	result, err = run(t, env, delete.Options{Timeout: brief, CleanupJobs: jobs(env, "wipe")}, "configmap/settings")
	expect.Status(t, result, err, kubegone.StatusJobFailed)
	expect.Chain(t, expect.Row(t, result, "job/wipe").Blockers, `JobPending job/wipe: still running`)
	untouched(t, env, "job/wipe", "configmap/settings")

	finishJob(env, "wipe")
	result, err = run(t, env, delete.Options{CleanupJobs: jobs(env, "wipe")}, "configmap/settings")
	expect.Status(t, result, err, kubegone.StatusDone)
	noJobLeft(t, env, "wipe")
}

func TestCleanupJobIsPreflightedAndPlanned(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	config, requests := env.Audited()
	client := expect.Client(t, config)
	noAccount := jobs(env, "wipe", func(pod *corev1.PodTemplateSpec) { pod.Spec.ServiceAccountName = "wiper" })

	result, err := delete.Objects(t.Context(), client, targets(t, env, "configmap/settings"), delete.Options{CleanupJobs: noAccount})
	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, `Blocking ReferenceMissing serviceaccount/wiper`)

	result, err = delete.Objects(t.Context(), client, targets(t, env, "configmap/settings"), delete.Options{CleanupJobs: jobs(env, "wipe"), DryRun: delete.DryRunServer})
	expect.Status(t, result, err, kubegone.StatusDone)
	expect.Outcomes(t, result, outcomes{"job/wipe": kubegone.OutcomePlanned})
	if writes := requests().Writes(); len(writes) > 0 {
		t.Errorf("made %d writes", len(writes))
	}
}

func TestCallerWhoMayNotCreateACleanupJobIsRefusedBeforeAnyRuns(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("settings"), `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}`))
	config := env.Account("deployer", kubetest.Allow("*", "configmaps"), kubetest.Allow("*", "jobs.batch"))
	both := append(jobs(env, "here"), jobs(env, "there")...)
	both[1].Namespace += "-other"

	result, err := delete.Objects(t.Context(), expect.Client(t, config), targets(t, env, "configmap/settings"), delete.Options{Timeout: ample, CleanupJobs: both})

	expect.Status(t, result, err, kubegone.StatusRefused)
	expect.Findings(t, result.Findings, `Blocking Forbidden job/there: cannot create`)
	if writes := env.RequestsBy(config).Writes(); len(writes) > 0 {
		t.Errorf("made %d writes", len(writes))
	}
}

func TestCleanupJobDoesNotRunForARefusedTarget(t *testing.T) {
	t.Parallel()
	const marker = `{metadata: {annotations: {kubegone/keep: "true"}}}`
	for name, opts := range map[string]func(*kubetest.Env) delete.Options{
		"when the call keeps going": func(env *kubetest.Env) delete.Options {
			env.Patch("configmap/ledger", marker)
			return delete.Options{KeepGoing: true}
		},
		"when it is marked during the question": func(env *kubetest.Env) delete.Options {
			return delete.Options{Confirm: func(context.Context, *kubegone.Result) error {
				env.Patch("configmap/ledger", marker)
				return nil
			}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.Apply(stream(configMap("ledger"), configMap("scratch")))
			options := opts(env)
			options.Timeout, options.CleanupJobs = ample, jobs(env, "wipe")
			config, requests := env.Audited()

			result, err := delete.Objects(t.Context(), expect.Client(t, config), targets(t, env, "configmap ledger scratch"), options)

			expect.Status(t, result, err, kubegone.StatusRefused)
			if len(requests().Writes()) > 0 {
				t.Errorf("the call wrote %v", requests().Writes())
			}
		})
	}
}

func TestCleanupJobDoesNotRunForATargetsSuccessor(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("ledger"), configMap("scratch")))
	replace := func(context.Context, *kubegone.Result) error {
		env.Delete("configmap/ledger")
		env.Apply(configMap("ledger"))
		return nil
	}

	result, err := run(t, env, delete.Options{CleanupJobs: jobs(env, "wipe"), Confirm: replace}, "configmap ledger scratch")

	expect.Status(t, result, err, kubegone.StatusRefused)
	untouched(t, env, "configmap/ledger", "configmap/scratch")
	if len(result.Objects) != 2 {
		t.Errorf("the Job ran:\n%s", expect.Text(result))
	}
}

func TestASettingThatTheCatalogKnowsExplainsAFailedJobWithoutItsLog(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(stream(configMap("settings"), `{apiVersion: v1, kind: ConfigMap, metadata: {name: confirm}, data: {uninstall: "no"}}`))
	client := withCatalog(t, env, `pauseFields: [{kind: ConfigMap, name: confirm, job: wipe, when: [{fields: {data.uninstall: ["no"]}}], says: says no}]`)
	opts := delete.Options{Timeout: ample, CleanupJobs: jobs(env, "wipe", annotated(simulate.ExitCodeAnnotation, "1"))}

	result, err := delete.Objects(t.Context(), client, targets(t, env, "configmap/settings"), opts)

	expect.Status(t, result, err, kubegone.StatusJobFailed)
	expect.Chain(t, expect.Row(t, result, "job/wipe").Blockers, `
		JobFailed job/wipe
		  JobFailed configmap/confirm: says no, so job/wipe refuses to run`)
}
