package simulate

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// schedule binds a pod to the first node that fits, or says that none does.
func (k *Kubelet) schedule(ctx context.Context, pod *corev1.Pod, memory *podMemory) error {
	if pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 || pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
		return nil
	}
	for _, node := range k.nodes {
		if fits(pod, node) {
			return k.client.CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
				ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
				Target:     corev1.ObjectReference{Kind: "Node", Name: node},
			}, metav1.CreateOptions{})
		}
	}
	message := fmt.Sprintf("0/%[1]d nodes are available: %[1]d node(s) didn't match Pod's node affinity/selector.", len(k.nodes))
	k.record(ctx, pod, memory, Event{
		Component: corev1.DefaultSchedulerName, Type: corev1.EventTypeWarning, Reason: "FailedScheduling", Message: message,
	})
	status := pod.Status.DeepCopy()
	setCondition(status, corev1.PodScheduled, corev1.ConditionFalse, corev1.PodReasonUnschedulable, message)
	return k.report(ctx, pod, *status)
}

// fits honours the nodeSelector, and the affinity to a node's name by which a
// DaemonSet places its pods.
func fits(pod *corev1.Pod, node string) bool {
	if !labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(nodeLabels(node))) {
		return false
	}
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return true
	}
	excludes := func(name corev1.NodeSelectorRequirement) bool {
		return slices.Contains(name.Values, node) != (name.Operator == corev1.NodeSelectorOpIn)
	}
	terms := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	return slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchFields, excludes)
	})
}
