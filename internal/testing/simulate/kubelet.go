package simulate

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// DefaultNode is the node that a Kubelet runs when it is given none.
const DefaultNode = "simulated-node"

const kubeletComponent = "kubelet"

// A Kubelet simulates the kubelets of some nodes, and a scheduler for them.
//
// Pods are bound to the first node that their nodeSelector allows, and become
// Running and Ready. Those with restartPolicy Never or OnFailure then succeed.
// Terminating pods are removed after a short while. The annotations of this
// package change that for one pod, and its images decide whether it starts:
// see [PrivateImagePath] and [MissingImagePath]. A Secret or ConfigMap that a
// container's environment needs must exist. Volumes, resources, taints and
// probes are ignored.
//
// Pods bound to any other node are left alone, so that tests can script them.
type Kubelet struct {
	client     kubernetes.Interface
	nodes      []string
	goroutines *goroutines
}

// podMemory is what the kubelet knows of a pod beyond its status, whose times
// are too coarse for tests.
type podMemory struct {
	started, stopping time.Time
	recorded          map[Event]bool
}

// StartKubelet registers the nodes and runs them until Stop. The context bounds
// only the start. A cluster should have one Kubelet, as it is the scheduler too.
func StartKubelet(ctx context.Context, config *rest.Config, nodes ...string) (*Kubelet, error) {
	if len(nodes) == 0 {
		nodes = []string{DefaultNode}
	}
	config = rest.CopyConfig(config)
	config.UserAgent, config.QPS, config.WarningHandler = kubeletComponent, -1, rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		if err := RegisterNode(ctx, client, node, true); err != nil {
			return nil, fmt.Errorf("registering node %s: %w", node, err)
		}
	}
	k := &Kubelet{client: client, nodes: slices.Clone(nodes), goroutines: newGoroutines()}
	for _, node := range nodes {
		k.goroutines.run(func(ctx context.Context) { Heartbeat(ctx, client, node) })
	}
	runController(k.goroutines, client.CoreV1().Pods(metav1.NamespaceAll), &controller[*corev1.Pod, podMemory]{reconcile: k.reconcile})
	return k, nil
}

// Stop ends the simulation and waits for it. Nodes and pods stay as they are.
func (k *Kubelet) Stop() { k.goroutines.stop() }

func (k *Kubelet) reconcile(ctx context.Context, pod *corev1.Pod, memory *podMemory) (time.Duration, error) {
	if pod.Spec.NodeName == "" {
		return 0, k.schedule(ctx, pod, memory)
	}
	if !slices.Contains(k.nodes, pod.Spec.NodeName) {
		return 0, nil
	}
	script, err := scriptOf(pod)
	if err != nil {
		k.record(ctx, pod, memory, warning("InvalidSimulation", err.Error()))
	}
	switch {
	case pod.DeletionTimestamp != nil:
		return k.terminate(ctx, pod, memory, script)
	case finished(pod):
		return 0, nil
	case memory.started.IsZero():
		return k.startContainers(ctx, pod, memory)
	default:
		return k.supervise(ctx, pod, memory, script)
	}
}

// startContainers starts the pod's containers, or reports why they cannot start.
func (k *Kubelet) startContainers(ctx context.Context, pod *corev1.Pod, memory *podMemory) (time.Duration, error) {
	obstacles, err := k.obstacles(ctx, pod)
	if err != nil {
		return 0, err
	}
	if len(obstacles) == 0 {
		if err := k.report(ctx, pod, runningStatus(pod)); err != nil {
			return 0, err
		}
		memory.started = time.Now()
		return 0, nil
	}
	// Events go first, so that whoever sees the status finds them too.
	for _, obstacle := range obstacles {
		k.record(ctx, pod, memory, obstacle.events...)
	}
	return startRetry, k.report(ctx, pod, blockedStatus(pod, obstacles))
}

// supervise ends the containers of a running pod when its script says so.
func (k *Kubelet) supervise(ctx context.Context, pod *corev1.Pod, memory *podMemory, script script) (time.Duration, error) {
	restarts := pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
	if restarts && script.exitCode == 0 {
		return 0, k.report(ctx, pod, runningStatus(pod))
	}
	if left := script.runTime - time.Since(memory.started); left > 0 {
		return left, nil
	}
	if !restarts {
		return 0, k.report(ctx, pod, exitedStatus(pod, script.exitCode))
	}
	for _, container := range pod.Spec.Containers {
		message := fmt.Sprintf("Back-off restarting failed container %s in pod %s", container.Name, describe(pod))
		k.record(ctx, pod, memory, warning("BackOff", message))
	}
	return 0, k.report(ctx, pod, crashLoopStatus(pod, script.exitCode))
}

// terminate stops the pod's containers and then confirms its deletion.
func (k *Kubelet) terminate(ctx context.Context, pod *corev1.Pod, memory *podMemory, script script) (time.Duration, error) {
	grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
	if finished(pod) {
		if grace == 0 {
			return 0, nil // only finalizers hold it now
		}
		options := metav1.NewDeleteOptions(0)
		options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
		if err := k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options); !apierrors.IsNotFound(err) {
			return 0, err
		}
		return 0, nil
	}
	if script.cannotStop {
		k.record(ctx, pod, memory, warning("FailedKillPod", fmt.Sprintf(
			`error killing pod: failed to "KillContainer" for %q with KillContainerError: `+
				`"rpc error: code = DeadlineExceeded desc = context deadline exceeded"`, pod.Spec.Containers[0].Name)))
		return 0, nil
	}
	if memory.stopping.IsZero() {
		memory.stopping = time.Now()
	}
	if left := min(script.stopTime, grace) - time.Since(memory.stopping); left > 0 {
		return left, nil
	}
	const terminatedBySignal = 143
	return 0, k.report(ctx, pod, exitedStatus(pod, terminatedBySignal))
}

func (k *Kubelet) report(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(pod.Status, status) {
		return nil
	}
	pod = pod.DeepCopy()
	pod.Status = status
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// record stores those of the events that are new for the pod. As with a real
// kubelet, one that is refused, say by a terminating namespace, is lost.
func (k *Kubelet) record(ctx context.Context, pod *corev1.Pod, memory *podMemory, events ...Event) {
	if memory.recorded == nil {
		memory.recorded = map[Event]bool{}
	}
	for _, event := range events {
		if !memory.recorded[event] {
			memory.recorded[event] = true
			_ = event.Record(ctx, k.client, corev1.SchemeGroupVersion.WithKind("Pod"), pod)
		}
	}
}

func normal(reason, message string) Event {
	return Event{Component: kubeletComponent, Type: corev1.EventTypeNormal, Reason: reason, Message: message}
}

func warning(reason, message string) Event {
	return Event{Component: kubeletComponent, Type: corev1.EventTypeWarning, Reason: reason, Message: message}
}

// describe names a pod as the kubelet does in its messages.
func describe(pod *corev1.Pod) string {
	return fmt.Sprintf("%s_%s(%s)", pod.Name, pod.Namespace, pod.UID)
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
