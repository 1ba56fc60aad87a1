package simulate

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// CleanupFailed is the reason of the Ready=False condition and the Warning
// event in which an Operator reports an error from Cleanup.
const CleanupFailed = "CleanupFailed"

// An Operator simulates the controller of one namespaced custom kind. It puts
// its finalizer on each instance, and takes it off a terminating one once
// Cleanup has succeeded.
//
// It runs in this process, but is as mortal as a real one: it works only while
// its ServiceAccount and a ready, non-terminating pod of its Deployment exist,
// and only with that account's rights.
type Operator struct {
	// Name is that of the Deployment and the ServiceAccount, and the operator's
	// field manager. Its pods have the label app=Name.
	Name string
	// Namespace is where the operator lives. It serves all namespaces.
	Namespace string
	// Group and Kind name the custom kind, whose version is v1.
	Group, Kind string
	// Rules are cluster-wide rights that Cleanup needs.
	Rules []rbacv1.PolicyRule
	// Cleanup is called for a terminating instance, with the configuration of
	// the operator's account, until it returns nil. It may be called again after
	// that, and for several instances at once. Nil means nothing to clean up.
	Cleanup func(ctx context.Context, account *rest.Config, instance *unstructured.Unstructured) error
	// Sleepy makes the operator miss the change that starts an instance's
	// deletion. It acts at the next change to that instance.
	Sleepy bool
}

// Finalizer returns the operator's finalizer, Group/cleanup.
func (o Operator) Finalizer() string { return o.Group + "/cleanup" }

// Resource returns the resource of the operator's kind.
func (o Operator) Resource() schema.GroupVersionResource {
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: o.Group, Version: "v1", Kind: o.Kind})
	return plural
}

// Start runs the operator until stop is called, which waits for it to end. It
// idles while its Manifest is not installed. The administrator's configuration
// serves to see whether the operator is alive, and to impersonate its account.
func (o Operator) Start(admin *rest.Config) (stop func(), err error) {
	admin = rest.CopyConfig(admin)
	admin.UserAgent, admin.QPS, admin.WarningHandler = o.Name, -1, rest.NoWarnings{}
	r := &runningOperator{Operator: o, account: rest.CopyConfig(admin)}
	r.account.Impersonate.UserName = "system:serviceaccount:" + o.Namespace + ":" + o.Name
	if r.admin, err = kubernetes.NewForConfig(admin); err != nil {
		return nil, err
	}
	if r.client, err = kubernetes.NewForConfig(r.account); err != nil {
		return nil, err
	}
	custom, err := dynamic.NewForConfig(r.account)
	if err != nil {
		return nil, err
	}
	r.instances = custom.Resource(o.Resource())

	goroutines := newGoroutines()
	runController(goroutines, r.instances, &controller[*unstructured.Unstructured, instanceMemory]{reconcile: r.reconcile, accepts: r.accepts})
	return goroutines.stop, nil
}

type runningOperator struct {
	Operator

	admin     kubernetes.Interface
	account   *rest.Config
	client    kubernetes.Interface
	instances dynamic.NamespaceableResourceInterface
}

type instanceMemory struct{ reportedFailure string }

func (r *runningOperator) accepts(previous, latest *unstructured.Unstructured) bool {
	deletionBegins := latest.GetDeletionTimestamp() != nil && (previous == nil || previous.GetDeletionTimestamp() == nil)
	return !r.Sleepy || !deletionBegins
}

func (r *runningOperator) reconcile(ctx context.Context, instance *unstructured.Unstructured, memory *instanceMemory) (time.Duration, error) {
	finalizers := instance.GetFinalizers()
	terminating, held := instance.GetDeletionTimestamp() != nil, slices.Contains(finalizers, r.Finalizer())
	if terminating != held {
		return 0, nil // living and held, or terminating and released
	}
	if !r.alive(ctx) {
		return retryDelay, nil
	}
	if !terminating {
		return 0, r.setFinalizers(ctx, instance, append(finalizers, r.Finalizer()))
	}
	if r.Cleanup != nil {
		failure := r.Cleanup(ctx, rest.CopyConfig(r.account), instance.DeepCopy())
		if !r.alive(ctx) {
			return retryDelay, nil
		}
		if failure != nil {
			return retryDelay, r.reportFailure(ctx, instance, memory, failure.Error())
		}
	}
	return 0, r.setFinalizers(ctx, instance, slices.DeleteFunc(finalizers, func(name string) bool { return name == r.Finalizer() }))
}

func (r *runningOperator) alive(ctx context.Context) bool {
	// Impersonation works for a deleted account, whereas its token would not.
	if _, err := r.admin.CoreV1().ServiceAccounts(r.Namespace).Get(ctx, r.Name, metav1.GetOptions{}); err != nil {
		return false
	}
	pods, err := r.admin.CoreV1().Pods(r.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "app=" + r.Name})
	return err == nil && slices.ContainsFunc(pods.Items, Serving)
}

// Serving reports whether a pod is running, ready and not terminating.
func Serving(pod corev1.Pod) bool {
	ready := slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
	return ready && pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}

func (r *runningOperator) setFinalizers(ctx context.Context, instance *unstructured.Unstructured, finalizers []string) error {
	instance = instance.DeepCopy()
	instance.SetFinalizers(finalizers)
	_, err := r.instances.Namespace(instance.GetNamespace()).Update(ctx, instance, metav1.UpdateOptions{FieldManager: r.Name})
	return err
}

func (r *runningOperator) reportFailure(ctx context.Context, instance *unstructured.Unstructured, memory *instanceMemory, message string) error {
	if message == memory.reportedFailure {
		return nil
	}
	instance = instance.DeepCopy()
	instance.Object["status"] = map[string]any{"conditions": []any{map[string]any{
		"type": "Ready", "status": string(metav1.ConditionFalse), "reason": CleanupFailed, "message": message,
		"lastTransitionTime": metav1.Now().ToUnstructured(),
	}}}
	if _, err := r.instances.Namespace(instance.GetNamespace()).UpdateStatus(ctx, instance, metav1.UpdateOptions{FieldManager: r.Name}); err != nil {
		return err
	}
	memory.reportedFailure = message
	event := Event{Component: r.Name, Type: corev1.EventTypeWarning, Reason: CleanupFailed, Message: message}
	return event.Record(ctx, r.client, instance.GroupVersionKind(), instance)
}
