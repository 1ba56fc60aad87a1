package simulate

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	"k8s.io/client-go/kubernetes"
)

const (
	heartbeatPeriod = 10 * time.Second
	leaseSeconds    = 40
)

// RegisterNode creates a Node: either Ready, or as the control plane marks one
// whose kubelet has fallen silent. A ready node stays so only with [Heartbeat].
func RegisterNode(ctx context.Context, client kubernetes.Interface, name string, ready bool) error {
	now := metav1.Now()
	condition := corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue,
		Reason: "KubeletReady", Message: "kubelet is posting ready status",
		LastHeartbeatTime: now, LastTransitionTime: now,
	}
	if !ready {
		condition.Status = corev1.ConditionUnknown
		condition.Reason, condition.Message = "NodeStatusUnknown", "Kubelet stopped posting node status."
	}
	_, err := client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: nodeLabels(name)},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{condition}},
	}, metav1.CreateOptions{})
	return err
}

// Heartbeat renews a node's Lease until ctx ends.
func Heartbeat(ctx context.Context, client kubernetes.Interface, node string) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		lease := coordinationapply.Lease(node, corev1.NamespaceNodeLease).WithSpec(coordinationapply.LeaseSpec().
			WithHolderIdentity(node).WithLeaseDurationSeconds(leaseSeconds).WithRenewTime(metav1.NowMicro()))
		// A lease outlasts several missed beats, so the next one is the retry.
		_, _ = client.CoordinationV1().Leases(corev1.NamespaceNodeLease).
			Apply(ctx, lease, metav1.ApplyOptions{FieldManager: kubeletComponent, Force: true})
	}, heartbeatPeriod)
}

func nodeLabels(name string) map[string]string {
	return map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}
}
