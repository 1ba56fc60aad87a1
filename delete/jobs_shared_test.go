package delete_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
	"github.com/kubegone/kubegone/internal/wellknown"
)

func finishJob(env *kubetest.Env, name string) {
	pod := env.AwaitRunning("job-name="+name, 1)[0]
	env.Patch("pod/"+pod.Name, `{metadata: {annotations: {`+simulate.RunTimeAnnotation+`: 0s}}}`)
}

// A jobRun is a deletion in the background, whose Job runs until it is finished.
type jobRun struct {
	t      *testing.T
	cancel func()
	// waiting is closed once it waits for another run's Job.
	waiting, ended chan struct{}
	result         *kubegone.Result
	err            error
}

func startJobRun(t *testing.T, env *kubetest.Env, config *rest.Config, target string, changes ...func(*delete.Options)) *jobRun {
	env.Apply(configMap(target))
	ctx, cancel := context.WithCancel(t.Context())
	r := &jobRun{t: t, cancel: cancel, waiting: make(chan struct{}), ended: make(chan struct{})}
	client, chosen := expect.Client(t, config), targets(t, env, "cm", target)
	opts := delete.Options{Timeout: ample, CleanupJobs: jobs(env, "wipe", annotated(simulate.RunTimeAnnotation, "1h"))}
	for _, change := range changes {
		change(&opts)
	}
	opts.Progress = func(_ context.Context, event kubegone.Event) {
		if strings.Contains(event.Message, "waiting for another run") {
			close(r.waiting)
		}
	}
	go func() {
		defer close(r.ended)
		r.result, r.err = delete.Objects(ctx, client, chosen, opts)
	}()
	t.Cleanup(func() { <-r.ended })
	return r
}

func (r *jobRun) ends(want kubegone.Status) *kubegone.Result {
	r.t.Helper()
	<-r.ended
	expect.Status(r.t, r.result, r.err, want)
	return r.result
}

// twoRuns returns a run that has created a Job, and one that waits for its name.
func twoRuns(t *testing.T, env *kubetest.Env) (first, second *jobRun) {
	t.Helper()
	first = startJobRun(t, env, env.Config(), "a")
	env.AwaitRunning("job-name=wipe", 1)
	second = startJobRun(t, env, env.Config(), "b")
	select {
	case <-second.waiting:
	case <-second.ended:
		t.Fatalf("the second run did not wait: %v", second.err)
	}
	return first, second
}

func TestTwoRunsEachRunTheirOwnJob(t *testing.T) {
	env := kubetest.New(t)
	first, second := twoRuns(t, env)
	pod := env.Pods("job-name=wipe")[0].UID

	finishJob(env, "wipe")
	ofFirst := expect.Row(t, first.ends(kubegone.StatusDone), "job/wipe")
	env.Await("a new pod alone", func() bool {
		pods := env.Pods("job-name=wipe")
		return len(pods) == 1 && pods[0].UID != pod
	})
	untouched(t, env, "configmap/b")
	finishJob(env, "wipe")

	ofSecond := expect.Row(t, second.ends(kubegone.StatusDone), "job/wipe")
	if ofSecond.Outcome != kubegone.OutcomeCompleted || ofSecond.Object == ofFirst.Object {
		t.Errorf("got %+v, want a Job of its own completed", ofSecond)
	}
	noJobLeft(t, env, "wipe")
}

func TestARunLeavesWhatAnothersJobOfAnyNameUses(t *testing.T) {
	env := kubetest.New(t)
	forBucket := func(name string) func(*delete.Options) {
		return func(opts *delete.Options) {
			opts.CleanupJobs[0].Name = name
			opts.CleanupObjects = []runtime.Object{&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "params"}, Data: map[string]string{"bucket": name}}}
		}
	}
	first := startJobRun(t, env, env.Config(), "a", forBucket("wipe-a"))
	env.AwaitRunning("job-name=wipe-a", 1)
	params := env.Get("configmap/params")
	env.Await("the first run to be well under way", func() bool { return time.Since(params.GetCreationTimestamp().Time) > 7*time.Second })

	second := startJobRun(t, env, env.Config(), "b", forBucket("wipe-b"))

	env.Await("the second run to wait, or to go ahead", func() bool {
		select {
		case <-second.waiting:
			return true
		default:
			return len(env.Pods("job-name=wipe-b")) > 0
		}
	})
	if env.Get("configmap/params").GetUID() != params.GetUID() {
		t.Error("the second run has replaced what the first one's Job uses")
	}
	finishJob(env, "wipe-a")
	first.ends(kubegone.StatusDone)
	finishJob(env, "wipe-b")
	second.ends(kubegone.StatusDone)
}

func TestACleanupsNamespaceStaysForWhatOthersHavePutThere(t *testing.T) {
	t.Parallel()
	for address, object := range map[string]string{
		"pvc/backup":       claim("backup", "namespace: $NS-jobs"),
		"pvc/owned":        claim("owned", "namespace: $NS-jobs", "ownerReferences: [{apiVersion: example.org/v1, kind: Backup, name: last, uid: last, controller: true}]"),
		"configmap/params": configMap("params", "namespace: $NS-jobs", "annotations: {"+wellknown.CleanupJobRunAnnotation+": other.1}"),
	} {
		t.Run(address, func(t *testing.T) {
			env := kubetest.New(t)
			run := startJobRun(t, env, env.Config(), "a", func(opts *delete.Options) {
				opts.CleanupObjects = []runtime.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: env.Namespace + "-jobs"}}}
			})
			env.AwaitRunning("job-name=wipe", 1)
			env.Apply(object)
			finishJob(env, "wipe")

			expect.Findings(t, run.ends(kubegone.StatusDone).Findings, "Warning LeftBehind namespace/*")
			untouched(t, env, "namespace/$NS-jobs", "$NS-jobs/"+address)
		})
	}
}

func TestWhatAKilledRunLeftIsReplacedWithAllThatItTakesAlong(t *testing.T) {
	env := kubetest.New(t)
	const mark = wellknown.CleanupJobRunAnnotation + ": killed.1"
	env.Apply(stream(configMap("settings"), serviceAccount("wiper", "annotations: {"+mark+"}"),
		"{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: token, annotations: {kubernetes.io/service-account.name: wiper, "+mark+"}}}"))
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "wiper"}}

	result, err := run(t, env, delete.Options{CleanupJobs: jobs(env, "wipe"), CleanupObjects: []runtime.Object{account}}, "configmap/settings")

	expect.Status(t, result, err, kubegone.StatusDone)
}

func TestAnAbortedRunLeavesAnothersJobRunning(t *testing.T) {
	env := kubetest.New(t)
	first, second := twoRuns(t, env)

	second.cancel()

	if remaining := second.ends(kubegone.StatusJobFailed).Remaining(); len(remaining) != 1 {
		t.Errorf("%v remain, want the target alone", remaining)
	}
	untouched(t, env, "job/wipe", "configmap/b")
	finishJob(env, "wipe")
	first.ends(kubegone.StatusDone)
}

// olderServer renames the field hostname in what is created, so that the server
// does not know it.
type olderServer struct{ next http.RoundTripper }

func (o olderServer) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodPost {
		return o.next.RoundTrip(request)
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(`"hostname"`), []byte(`"tomorrow"`))))
	return o.next.RoundTrip(request)
}

func TestACleanupJobThatWouldLoseAFieldIsRefused(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(configMap("settings"))
	config := env.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return olderServer{next} })
	opts := delete.Options{Timeout: ample, CleanupJobs: jobs(env, "wipe", func(pod *corev1.PodTemplateSpec) { pod.Spec.Hostname = "wiper" })}
	refused := func() {
		t.Helper()
		result, err := delete.Objects(t.Context(), expect.Client(t, config), targets(t, env, "cm/settings"), opts)
		expect.Status(t, result, err, kubegone.StatusRefused)
		expect.Findings(t, result.Findings, `Blocking AdmissionDenied job/wipe: drops spec.template.spec.hostname`)
	}

	refused()
	if _, err := env.Clientset.BatchV1().Jobs(env.Namespace).Create(t.Context(), jobs(env, "wipe")[0], metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	refused() // while the name is taken, too
	untouched(t, env, "configmap/settings")
}
