package kubetest

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/testing/simulate"
)

// Pods returns the pods in the test's namespace that match a label selector.
func (e *Env) Pods(selector string) []corev1.Pod {
	e.t.Helper()
	return e.PodsIn(e.Namespace, selector)
}

// PodsIn is like Pods, in another namespace.
func (e *Env) PodsIn(namespace, selector string) []corev1.Pod {
	e.t.Helper()
	pods, err := e.Clientset.CoreV1().Pods(e.Expand(namespace)).List(e.ctx, metav1.ListOptions{LabelSelector: selector})
	e.must(err, "listing pods")
	return pods.Items
}

// AwaitRunning waits until at least count pods that match a label selector are
// running, ready and not terminating, and returns them.
func (e *Env) AwaitRunning(selector string, count int) []corev1.Pod {
	e.t.Helper()
	return e.AwaitRunningIn(e.Namespace, selector, count)
}

// AwaitRunningIn is like AwaitRunning, in another namespace.
func (e *Env) AwaitRunningIn(namespace, selector string, count int) []corev1.Pod {
	e.t.Helper()
	var running []corev1.Pod
	e.Await("running pods that match "+selector, func() bool {
		running = slices.DeleteFunc(e.PodsIn(namespace, selector), func(pod corev1.Pod) bool { return !simulate.Serving(pod) })
		if count == 0 {
			return len(running) == 0
		}
		return len(running) >= count
	})
	return running
}

// Node creates the node $NS-name and returns that full name. No kubelet looks
// after the pods that name it, so the test scripts them with PatchStatus. A
// ready node has heartbeats until the test ends; any other has gone silent.
func (e *Env) Node(name string, ready bool) string {
	e.t.Helper()
	name = e.Namespace + "-" + name
	e.must(simulate.RegisterNode(e.ctx, e.Clientset, name, ready), "creating node "+name)
	if ready {
		ctx, stop := context.WithCancel(e.ctx)
		var heartbeats sync.WaitGroup
		heartbeats.Go(func() { simulate.Heartbeat(ctx, e.Clientset, name) })
		e.t.Cleanup(func() {
			stop()
			heartbeats.Wait()
		})
	}
	return name
}

// Operator installs a simulated operator, runs it until the test ends, and
// waits for its pod. It returns the operator with its defaults filled in: kind
// Widget of the test's group, name widget-operator, namespace $NS-system.
//
// The operator adds its finalizer to a new instance only after a moment. A test
// that deletes at once should list $GROUP/cleanup in the instance itself.
func (e *Env) Operator(operator simulate.Operator) simulate.Operator {
	e.t.Helper()
	operator.Kind = cmp.Or(operator.Kind, "Widget")
	operator.Group = e.Expand(cmp.Or(operator.Group, "$GROUP"))
	operator.Name = cmp.Or(operator.Name, strings.ToLower(operator.Kind)+"-operator")
	operator.Namespace = e.Expand(cmp.Or(operator.Namespace, "$NS-system"))
	e.Apply(operator.Manifest())
	e.awaitRBAC(accountUser(operator.Namespace, operator.Name), "", []rbacv1.PolicyRule{
		Allow("watch", operator.Resource().GroupResource().String()),
	})
	stop, err := operator.Start(e.Config())
	e.must(err, "starting "+operator.Name)
	e.t.Cleanup(stop)
	e.AwaitRunningIn(operator.Namespace, "app="+operator.Name, 1)
	return operator
}
