package simulate_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/testing/kubetest"
	"github.com/kubegone/kubegone/internal/testing/simulate"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

func applyPod(env *kubetest.Env, annotations, spec string) {
	env.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: main, annotations: {%s}}, spec: {%s}}`, annotations, spec))
}

const container = `containers: [{name: main, image: app}]`

// state sums a pod up in a word, as kubectl does.
func state(pod corev1.Pod) string {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.State.Waiting != nil {
			return status.State.Waiting.Reason
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return condition.Reason
		}
	}
	return string(pod.Status.Phase)
}

func awaitEvent(t *testing.T, env *kubetest.Env, reason string) {
	t.Helper()
	env.Await("the event "+reason, func() bool {
		events, err := env.Clientset.CoreV1().Events(env.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
		return err == nil && len(events.Items) > 0
	})
}

func TestPodReachesItsStateAndCanBeDeleted(t *testing.T) {
	t.Parallel()
	const fails = simulate.ExitCodeAnnotation + `: "3"`
	for _, test := range []struct{ state, event, annotations, spec string }{
		{state: "Running", spec: container},
		{state: "Succeeded", spec: container + `, restartPolicy: Never`},
		{state: "Failed", annotations: fails, spec: container + `, restartPolicy: Never`},
		{state: "CrashLoopBackOff", event: "BackOff", annotations: fails, spec: container},
		{state: "Unschedulable", event: "FailedScheduling", spec: container + `, nodeSelector: {disk: ssd}`},
		{state: "ImagePullBackOff", event: "BackOff", spec: container + `, initContainers: [{name: init, image: example.com/missing/app}]`},
		{state: "CreateContainerConfigError", event: "Failed", spec: `containers: [{name: main, image: app, envFrom: [{secretRef: {name: absent}}]}]`},
	} {
		t.Run(test.state, func(t *testing.T) {
			env := kubetest.New(t)
			applyPod(env, test.annotations, test.spec)
			env.Await(test.state, func() bool { return state(env.Pods("")[0]) == test.state })
			if test.event != "" {
				awaitEvent(t, env, test.event)
			}
			env.Delete("pod/main")
			env.AwaitGone("pod/main")
		})
	}
}

func TestJobCompletesOnceItsPullSecretExists(t *testing.T) {
	env := kubetest.New(t)
	env.Apply(`
apiVersion: batch/v1
kind: Job
metadata: {name: cleanup}
spec:
  template:
    spec:
      restartPolicy: Never
      imagePullSecrets: [{name: registry}]
      containers: [{name: main, image: example.com/private/app}]
`)
	awaitEvent(t, env, "FailedToRetrieveImagePullSecret")
	env.Await("the back-off", func() bool { return state(env.Pods("")[0]) == "ImagePullBackOff" })

	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: registry}}`)
	awaitEvent(t, env, "Completed")
}

func TestPodThatCannotStopStaysUntilItCan(t *testing.T) {
	env := kubetest.New(t)
	applyPod(env, simulate.CannotStopAnnotation+`: "true"`, container)
	env.AwaitRunning("", 1)
	env.Delete("pod/main")
	awaitEvent(t, env, "FailedKillPod")

	env.Patch("pod/main", `{metadata: {annotations: null}}`)
	env.AwaitGone("pod/main")
}

func TestPodOnAnotherNodeIsLeftAlone(t *testing.T) {
	env := kubetest.New(t)
	applyPod(env, "", container+", nodeName: "+env.Node("worker", true))
	env.Delete("pod/main")

	env.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: later}, spec: {` + container + `}}`)
	env.AwaitRunning("", 1)
	env.Delete("pod/later")
	env.AwaitGone("pod/later")

	if pods := env.Pods(""); len(pods) != 1 || state(pods[0]) != "Pending" {
		t.Errorf("got %v, want one untouched pod", pods)
	}
}
