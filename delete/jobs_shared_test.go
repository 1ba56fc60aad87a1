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
	// joined is closed once it waits for another run's Job.
	joined, ended chan struct{}
	result        *kubegone.Result
	err           error
}

func startJobRun(t *testing.T, env *kubetest.Env, config *rest.Config, target string) *jobRun {
	env.Apply(configMap(target))
	ctx, cancel := context.WithCancel(t.Context())
	r := &jobRun{t: t, cancel: cancel, joined: make(chan struct{}), ended: make(chan struct{})}
	client, chosen := expect.Client(t, config), targets(t, env, "cm", target)
	opts := delete.Options{Timeout: ample, CleanupJobs: jobs(env, "wipe", annotated(simulate.RunTimeAnnotation, "1h"))}
	opts.Progress = func(_ context.Context, event kubegone.Event) {
		if strings.Contains(event.Message, "which another run started") {
			close(r.joined)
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

// shareJob returns a run that has created a Job, and one that has joined it.
func shareJob(t *testing.T, env *kubetest.Env, joinAs *rest.Config) (creator, joiner *jobRun) {
	t.Helper()
	creator = startJobRun(t, env, env.Config(), "a")
	env.AwaitRunning("job-name=wipe", 1)
	joiner = startJobRun(t, env, joinAs, "b")
	select {
	case <-joiner.joined:
	case <-joiner.ended:
		t.Fatalf("the second run did not join: %v", joiner.err)
	}
	return creator, joiner
}

func TestTwoRunsSeeTheirSharedJobComplete(t *testing.T) {
	env := kubetest.New(t)
	creator, joiner := shareJob(t, env, env.Config())
	uid := env.Get("job/wipe").GetUID()

	finishJob(env, "wipe")

	for _, r := range []*jobRun{creator, joiner} {
		row := expect.Row(t, r.ends(kubegone.StatusDone), "job/wipe")
		if row.Outcome != kubegone.OutcomeCompleted || row.Object.UID != uid {
			t.Errorf("got %+v, want the one Job completed", row)
		}
	}
	noJobLeft(t, env, "wipe")
}

func TestAnAbortedRunLeavesASharedJobRunning(t *testing.T) {
	for _, who := range []string{"creator", "joiner"} {
		t.Run(who, func(t *testing.T) {
			env := kubetest.New(t)
			aborted, other := shareJob(t, env, env.Config())
			if who == "joiner" {
				aborted, other = other, aborted
			}

			aborted.cancel()

			if remaining := aborted.ends(kubegone.StatusJobFailed).Remaining(); len(remaining) != 1 {
				t.Errorf("%v remain, want the target alone", remaining)
			}
			untouched(t, env, "job/wipe")
			finishJob(env, "wipe")
			other.ends(kubegone.StatusDone)
		})
	}
}

func TestARunThatCannotMarkAJobAsSharedStartsItAgain(t *testing.T) {
	env := kubetest.New(t)
	creator, joiner := shareJob(t, env, env.Account("deployer", kubetest.Allow("get,delete", "configmaps"), kubetest.Allow("create,get,delete", "jobs.batch")))
	first := env.Pods("job-name=wipe")[0].UID

	creator.cancel()

	creator.ends(kubegone.StatusJobFailed)
	env.Await("a new pod alone", func() bool {
		pods := env.Pods("job-name=wipe")
		return len(pods) == 1 && pods[0].UID != first
	})
	finishJob(env, "wipe")
	expect.Outcomes(t, joiner.ends(kubegone.StatusDone), outcomes{"job/wipe": kubegone.OutcomeCompleted})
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
