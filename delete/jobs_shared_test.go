package delete_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/delete"
	"github.com/kubegone/kubegone/internal/testing/expect"
	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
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

func startJobRun(t *testing.T, env *kubetest.Env, config *rest.Config, target string) *jobRun {
	env.Apply(configMap(target))
	ctx, cancel := context.WithCancel(t.Context())
	r := &jobRun{t: t, cancel: cancel, waiting: make(chan struct{}), ended: make(chan struct{})}
	client, chosen := expect.Client(t, config), targets(t, env, "cm", target)
	opts := delete.Options{Timeout: ample, CleanupJobs: jobs(env, "wipe", annotated(simulate.RunTimeAnnotation, "1h"))}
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
