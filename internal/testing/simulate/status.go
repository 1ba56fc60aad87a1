package simulate

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Each status below is the same whenever it is computed from a pod that already
// has it, so that reporting it does not set off another report.

func runningStatus(pod *corev1.Pod) corev1.PodStatus {
	return newStatus(pod, corev1.PodRunning, func(container *corev1.ContainerStatus) {
		container.State.Running = &corev1.ContainerStateRunning{StartedAt: startTime(pod)}
		container.Ready, container.Started = true, ptr.To(true)
	})
}

func exitedStatus(pod *corev1.Pod, code int32) corev1.PodStatus {
	phase := corev1.PodSucceeded
	if code != 0 {
		phase = corev1.PodFailed
	}
	return newStatus(pod, phase, func(container *corev1.ContainerStatus) {
		container.State = exited(pod, code)
		container.State.Terminated.FinishedAt = metav1.Now() // a finished pod is reported only once
	})
}

func crashLoopStatus(pod *corev1.Pod, code int32) corev1.PodStatus {
	return newStatus(pod, corev1.PodRunning, func(container *corev1.ContainerStatus) {
		container.State.Waiting = &corev1.ContainerStateWaiting{
			Reason:  "CrashLoopBackOff",
			Message: fmt.Sprintf("back-off 10s restarting failed container=%s pod=%s", container.Name, describe(pod)),
		}
		container.LastTerminationState, container.RestartCount = exited(pod, code), 1
	})
}

func blockedStatus(pod *corev1.Pod, obstacles map[string]obstacle) corev1.PodStatus {
	blockedInit := slices.IndexFunc(pod.Spec.InitContainers, func(container corev1.Container) bool {
		_, blocked := obstacles[container.Name]
		return blocked
	})
	wait := func(container *corev1.ContainerStatus) {
		waiting := corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
		if obstacle, blocked := obstacles[container.Name]; blocked {
			waiting = obstacle.waiting
		} else if blockedInit >= 0 {
			waiting.Reason = "PodInitializing"
		}
		container.State, container.Ready = corev1.ContainerState{Waiting: &waiting}, false
	}
	status := newStatus(pod, corev1.PodPending, wait)
	if blockedInit >= 0 {
		for i := blockedInit; i < len(status.InitContainerStatuses); i++ {
			wait(&status.InitContainerStatuses[i])
		}
	}
	return withConditions(status)
}

// newStatus describes a pod whose init containers have succeeded and whose
// other containers are as set leaves them.
func newStatus(pod *corev1.Pod, phase corev1.PodPhase, set func(*corev1.ContainerStatus)) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.Phase, status.StartTime = phase, ptr.To(startTime(pod))
	status.ContainerStatuses = containerStatuses(pod.Spec.Containers, set)
	status.InitContainerStatuses = containerStatuses(pod.Spec.InitContainers, func(container *corev1.ContainerStatus) {
		container.State, container.Ready = exited(pod, 0), true
	})
	if phase == corev1.PodPending {
		return status
	}
	return withConditions(status)
}

func containerStatuses(containers []corev1.Container, set func(*corev1.ContainerStatus)) []corev1.ContainerStatus {
	statuses := make([]corev1.ContainerStatus, len(containers))
	for i, container := range containers {
		statuses[i] = corev1.ContainerStatus{Name: container.Name, Image: container.Image, Started: ptr.To(false)}
		set(&statuses[i])
		for _, ended := range []*corev1.ContainerStateTerminated{statuses[i].State.Terminated, statuses[i].LastTerminationState.Terminated} {
			if ended != nil && container.TerminationMessagePolicy != corev1.TerminationMessageFallbackToLogsOnError {
				ended.Message = ""
			}
		}
	}
	return statuses
}

// withConditions derives a pod's conditions from its containers.
func withConditions(status corev1.PodStatus) corev1.PodStatus {
	derive := func(kind corev1.PodConditionType, containers []corev1.ContainerStatus, reason string) {
		if slices.ContainsFunc(containers, func(container corev1.ContainerStatus) bool { return !container.Ready }) {
			setCondition(&status, kind, corev1.ConditionFalse, reason, "")
		} else {
			setCondition(&status, kind, corev1.ConditionTrue, "", "")
		}
	}
	unready := "ContainersNotReady"
	switch status.Phase {
	case corev1.PodSucceeded:
		unready = "PodCompleted"
	case corev1.PodFailed:
		unready = "PodFailed"
	}
	setCondition(&status, corev1.PodScheduled, corev1.ConditionTrue, "", "")
	derive(corev1.PodInitialized, status.InitContainerStatuses, "ContainersNotInitialized")
	derive(corev1.ContainersReady, status.ContainerStatuses, unready)
	derive(corev1.PodReady, status.ContainerStatuses, unready)
	return status
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, value corev1.ConditionStatus, reason, message string) {
	i := slices.IndexFunc(status.Conditions, func(condition corev1.PodCondition) bool { return condition.Type == kind })
	if i < 0 {
		i = len(status.Conditions)
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind})
	}
	condition := &status.Conditions[i]
	if condition.Status != value {
		condition.LastTransitionTime = metav1.Now()
	}
	condition.Status, condition.Reason, condition.Message = value, reason, message
}

func exited(pod *corev1.Pod, code int32) corev1.ContainerState {
	reason, log := "Completed", ""
	if code != 0 {
		reason, log = "Error", pod.Annotations[LogAnnotation]
	}
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: code, Reason: reason, Message: log, StartedAt: startTime(pod), FinishedAt: startTime(pod),
	}}
}

func startTime(pod *corev1.Pod) metav1.Time { return ptr.Deref(pod.Status.StartTime, metav1.Now()) }
