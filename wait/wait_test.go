package wait_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	kdelete "github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/wait"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

const ample = 90 * time.Second

type outcomes = map[string]kubegone.Outcome

// whenBlocked returns options that act once the wait has stalled.
func whenBlocked(act func()) wait.Options {
	return wait.Options{Timeout: ample, Progress: expect.Once(kubegone.EventBlocked, act)}
}

func configMaps(env *kubetest.Env, n int) (names []string) {
	var documents []string
	for i := range n {
		names = append(names, fmt.Sprint("settings-", i))
		documents = append(documents, `{apiVersion: v1, kind: ConfigMap, metadata: {name: `+names[i]+`}}`)
	}
	env.Apply(strings.Join(documents, "\n---\n"))
	return names
}

func TestManyObjectsShareOneWatch(t *testing.T) {
	env := kubetest.New(t)
	names := configMaps(env, 30)
	config, requests := env.Audited()
	opts := whenBlocked(func() {
		for _, name := range names {
			env.Delete("configmap/" + name)
		}
	})

	result, err := wait.Gone(t.Context(), expect.Client(t, config), expect.Targets(t, env.Namespace, append([]string{"cm"}, names...)...), opts)

	expect.Status(t, result, err, kubegone.StatusDone)
	made := requests().Resource("configmaps")
	if watches, gets := len(made.Verb("watch")), len(made.Verb("get")); watches != 1 || gets > 3 || len(requests().Writes()) > 0 {
		t.Errorf("made %d watches, %d gets and %d writes", watches, gets, len(requests().Writes()))
	}
}

func TestGetAloneIsEnough(t *testing.T) {
	env := kubetest.New(t)
	names := configMaps(env, 5)
	client := expect.Client(t, env.Account("reader", kubetest.Allow("get", "configmaps")))
	opts := whenBlocked(func() {
		for _, name := range names {
			env.Delete("configmap/" + name)
		}
	})

	result, err := wait.Gone(t.Context(), client, expect.Targets(t, env.Namespace, append([]string{"cm"}, names...)...), opts)

	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestWhatMayNotBeReadIsRefusedAsInADeletion(t *testing.T) {
	env := kubetest.New(t)
	client := expect.Client(t, env.Account("stranger", kubetest.Allow("get", "pods")))
	job := expect.Targets(t, env.Namespace, "job/never-existed")

	_, deleting := kdelete.Objects(t.Context(), client, job, kdelete.Options{Timeout: ample})
	_, waiting := wait.Gone(t.Context(), client, job, wait.Options{Timeout: ample})
	_, completing := wait.Job(t.Context(), client, job[0], wait.Options{Timeout: ample})

	for _, err := range []error{deleting, waiting, completing} {
		causes := expect.Error[*kubegone.RefusedError](t, err).RootCauses()
		if causes[0].Reason != kubegone.ReasonForbidden || kubegone.Retriable(err) || !strings.Contains(err.Error(), "job/never-existed in namespace "+env.Namespace) {
			t.Errorf("got %v, with the causes %v", err, causes)
		}
	}
}

func TestACancellationDoesNotReadAsATimeout(t *testing.T) {
	env := kubetest.New(t)
	configMaps(env, 1)
	targets := expect.Targets(t, env.Namespace, "cm/settings-0")
	for _, when := range []string{"before the call", "during a request", "during the wait"} {
		ctx, cancel := context.WithCancel(t.Context())
		config := env.Config()
		switch when {
		case "before the call":
			cancel()
		case "during a request":
			config.Dial = func(context.Context, string, string) (net.Conn, error) {
				cancel()
				return nil, context.Canceled
			}
		}

		result, err := wait.Gone(ctx, expect.Client(t, config), targets, whenBlocked(cancel))

		said := err.Error() + "\n" + expect.Text(result)
		readsAsTimeout := regexp.MustCompile(`timeout:|timed out|in time|deadline|more time`).MatchString(said)
		if readsAsTimeout || !strings.HasPrefix(said, "canceled: ") || !errors.Is(err, context.Canceled) {
			t.Errorf("canceled %s, it says:\n%s", when, said)
		}
	}
}

func TestSuccessorIsNotWaitedFor(t *testing.T) {
	env := kubetest.New(t)
	configMaps(env, 1)
	opts := whenBlocked(func() {
		env.Delete("configmap/settings-0")
		configMaps(env, 1)
	})

	result, err := wait.Gone(t.Context(), expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, "cm/settings-0"), opts)

	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestObjectThatNobodyDeletesIsNotRequested(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(web)
	env.AwaitRunning("app=web", 1)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()

	result, err := wait.Gone(ctx, expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, "deployment/web"), wait.Options{Timeout: ample, FailFast: true})

	expect.Status(t, result, err, kubegone.StatusStillPresent)
	expect.Chain(t, result.Objects[0].Blockers, `NotRequested deployment/web`)
	if !errors.Is(err, context.DeadlineExceeded) || len(result.Objects) != 1 {
		t.Errorf("got %v with %d rows, want the context's deadline and only the target", err, len(result.Objects))
	}
}

const web = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: app}]}}}}`

func TestDependentsThatAreOrphanedMeanwhileAreNotWaitedFor(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(web)
	env.AwaitRunning("app=web", 1)
	opts := whenBlocked(func() {
		env.DeleteWith("deployment/web", metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationOrphan)})
	})

	result, err := wait.Gone(t.Context(), expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, "deployment/web"), opts)

	expect.Status(t, result, err, kubegone.StatusDone)
	if len(result.Objects) != 1 {
		t.Errorf("the report speaks of objects that stay:\n%s", expect.Text(result))
	}
}

func TestJob(t *testing.T) {
	t.Parallel()
	const job = `{apiVersion: batch/v1, kind: Job, metadata: {name: wipe}, spec: {backoffLimit: 0, template: {
  metadata: {annotations: {%s}}, spec: {restartPolicy: Never, %s containers: [{name: main, image: %s}]}}}}`
	for name, c := range map[string]struct{ annotation, field, image, chain string }{
		"completes": {image: "app"},
		"fails": {annotation: simulate.ExitCodeAnnotation + `: "2"`, image: "app", chain: `
			JobFailed job/wipe
			  ContainerFailing pod/wipe-*: exited with code 2`},
		"has no such image": {image: "registry.example.com/missing/wipe", chain: `
			JobPending job/wipe
			  ImagePullFailing pod/wipe-*: registry.example.com/missing/wipe`},
		"has no account": {field: "serviceAccountName: wiper,", image: "app", chain: `JobFailed job/wipe: cannot create its pod*wiper`},
	} {
		t.Run(name, func(t *testing.T) {
			env := kubetest.New(t)
			env.Apply(fmt.Sprintf(job, c.annotation, c.field, c.image))

			result, err := wait.Job(t.Context(), expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, "job/wipe")[0], wait.Options{Timeout: ample})

			if c.chain == "" {
				expect.Status(t, result, err, kubegone.StatusDone)
				expect.Outcomes(t, result, outcomes{"job/wipe": kubegone.OutcomeCompleted})
				return
			}
			expect.Status(t, result, err, kubegone.StatusJobFailed)
			failed := expect.Error[*kubegone.JobFailedError](t, err)
			if expect.Chain(t, failed.Job.Blockers, c.chain); failed.Err != nil {
				t.Errorf("waited until %v", failed.Err)
			}
		})
	}
	t.Run("vanishes or never was", func(t *testing.T) {
		env := kubetest.New(t)
		env.Apply(fmt.Sprintf(job, simulate.RunTimeAnnotation+": 1h", "", "app"))
		client, target := expect.Client(t, env.Config()), expect.Targets(t, env.Namespace, "job/wipe")[0]

		result, err := wait.Job(t.Context(), client, target, whenBlocked(func() {
			env.DeleteWith("job/wipe", metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationBackground)})
		}))
		expect.Status(t, result, err, kubegone.StatusJobFailed)
		expect.Chain(t, result.Objects[0].Blockers, `JobFailed job/wipe: was deleted`)

		result, err = wait.Job(t.Context(), client, target, wait.Options{})
		expect.Status(t, result, err, kubegone.StatusJobFailed)
		expect.Chain(t, result.Objects[0].Blockers, `JobFailed job/wipe: does not exist`)

		result, err = wait.Job(t.Context(), client, expect.Targets(t, env.Namespace, "sa/default")[0], wait.Options{})
		expect.Status(t, result, err, kubegone.StatusInvalid)
	})
}
