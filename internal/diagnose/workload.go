package diagnose

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/text"
)

const crashLoop = "CrashLoopBackOff"

// unready explains a workload that has no ready pod.
func (e *Explainer) unready(ctx context.Context, reason kubegone.Reason, w *controller.Workload) []kubegone.Blocker {
	ref := refs.Of(w.Object)
	b := kubegone.Blocker{
		Reason: reason, Object: ref, Message: "has no ready pod", Outlook: kubegone.OutlookUnknown,
		Remedy: remedy.Describe("Find out why its pods do not become ready, and get it running.", ref),
	}
	if w.Replicas != nil && *w.Replicas == 0 {
		b.Message, b.Outlook = "is scaled to zero", kubegone.OutlookNeedsAction
		b.Remedy = remedy.On("Scale it up again.", "It also resumes whatever it was stopped for.", "kubectl scale", ref, "--replicas=1")
		if reason == kubegone.ReasonControllerNotReady {
			b.Remedy.Risk = cleanupRuns
		}
		return []kubegone.Blocker{b}
	}
	pods, err := w.Pods(ctx, e.view)
	ready := slices.ContainsFunc(pods, serving)
	if err != nil {
		ready = w.Ready > 0 || w.Is(apiclient.Pods)
	}
	if ready {
		return nil
	}
	for _, condition := range w.Conditions {
		if condition.Type == "ReplicaFailure" && condition.Status == "True" {
			b.Message, b.Outlook = "cannot create its pods: "+text.Clip(condition.Message), kubegone.OutlookNeedsAction
			b.Remedy = PodRefused(ref, condition.Message)
		}
	}
	return []kubegone.Blocker{because(b, e.firstTrouble(ctx, pods)...)}
}

func serving(pod corev1.Pod) bool {
	ready := podCondition(&pod, corev1.PodReady)
	return pod.DeletionTimestamp == nil && ready != nil && ready.Status == corev1.ConditionTrue
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return &pod.Status.Conditions[i]
	}
	return nil
}

func containers(spec *corev1.PodSpec) []corev1.Container {
	return slices.Concat(spec.InitContainers, spec.Containers)
}

func hasFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// firstTrouble explains one of the pods, since replicas fail alike.
func (e *Explainer) firstTrouble(ctx context.Context, pods []corev1.Pod) []kubegone.Blocker {
	for i := range pods[:min(mostCauses, len(pods))] {
		if b, troubled := e.podTrouble(ctx, &pods[i]); troubled {
			return []kubegone.Blocker{b}
		}
	}
	return nil
}

// podTrouble explains a pod that ought to run and does not.
func (e *Explainer) podTrouble(ctx context.Context, pod *corev1.Pod) (kubegone.Blocker, bool) {
	object := apiclient.NewObject(apiclient.Pods, pod.ObjectMeta)
	ref := refs.Of(object)
	if pod.Status.Phase == corev1.PodSucceeded {
		return kubegone.Blocker{}, false
	}
	for _, container := range containerStatuses(pod) {
		if b, troubled := e.containerTrouble(ctx, pod, ref, container); troubled {
			return b, true
		}
	}
	if c := podCondition(pod, corev1.PodScheduled); c != nil && c.Status == corev1.ConditionFalse {
		return kubegone.Blocker{
			Reason: kubegone.ReasonUnschedulable, Object: ref, Message: "fits no node: " + text.Clip(c.Message),
			Outlook: kubegone.OutlookUnknown, // an autoscaler may yet add one
			Remedy:  remedy.Describe("Free or add a node that suits it, or relax its requests and selectors.", ref),
		}, true
	}
	b := kubegone.Blocker{
		Reason: kubegone.ReasonContainerFailing, Object: ref, Outlook: kubegone.OutlookNeedsAction,
		Remedy: remedy.Describe("Fix what its status and events complain of.", ref),
	}
	if pod.Status.Phase == corev1.PodFailed {
		b.Message = join("has failed", text.Clip(join(pod.Status.Reason, pod.Status.Message)))
		return b, true
	}
	if node, dead := e.DeadNode(ctx, pod.Spec.NodeName); dead {
		return node, true
	}
	if pod.Status.Phase == corev1.PodPending {
		for _, event := range e.view.Warnings(ctx, object) {
			if event.Reason == "FailedMount" || event.Reason == "FailedAttachVolume" || event.Reason == "FailedCreatePodSandBox" {
				b.Message, b.Outlook = "cannot start: "+text.Clip(event.Message), kubegone.OutlookUnknown
				return because(b, e.MissingReferences(ctx, pod.Namespace, &pod.Spec)...), true
			}
		}
	}
	return b, false
}

func (e *Explainer) containerTrouble(ctx context.Context, pod *corev1.Pod, ref kubegone.Ref, c corev1.ContainerStatus) (kubegone.Blocker, bool) {
	b := kubegone.Blocker{Reason: kubegone.ReasonContainerFailing, Object: ref, Outlook: kubegone.OutlookNeedsAction}
	exit := func(state *corev1.ContainerStateTerminated) string {
		return join(fmt.Sprintf("container %s exited with code %d (%s)", c.Name, state.ExitCode, text.Clip(state.Reason)), e.lastWords(ctx, pod, c))
	}
	readLog := func(advice string, flags ...string) kubegone.Remedy {
		r := remedy.Logs(advice, ref, append([]string{"--container=" + c.Name}, flags...)...)
		if e.view.QuotesLogs {
			return r
		}
		return remedy.ReadLogs.With(r)
	}
	if ended := c.State.Terminated; ended != nil && ended.ExitCode != 0 {
		b.Message, b.Remedy = "has failed: "+exit(ended), readLog("Fix what makes it fail.")
		return b, true
	}
	if c.State.Waiting == nil {
		return b, false
	}
	switch waiting := c.State.Waiting; waiting.Reason {
	case "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
		return e.cannotPull(ctx, pod, ref, c, kubegone.OutlookNeedsAction), true
	case "ErrImagePull", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
		return e.cannotPull(ctx, pod, ref, c, kubegone.OutlookUnknown), true // one failure may be a hiccup
	case crashLoop:
		b.Message = "keeps crashing (" + crashLoop + ")"
		if last := c.LastTerminationState.Terminated; last != nil {
			b.Message += ": " + exit(last)
		}
		b.Remedy = readLog("Fix what makes it crash.", "--previous")
		return b, true
	case "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
		b.Message = fmt.Sprintf("cannot start container %s: %s", c.Name, text.Clip(join(waiting.Reason, waiting.Message)))
		b.Remedy = remedy.Describe("Fix what the kubelet complains of.", ref)
		return because(b, e.MissingReferences(ctx, pod.Namespace, &pod.Spec)...), true
	}
	return b, false
}
