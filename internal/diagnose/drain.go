package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// drain explains the pods that are left on the node which an object is, or stands for.
func (e *Explainer) drain(ctx context.Context, s subject) []survivor {
	const mostNodes = 10
	name := e.nodeOf(ctx, s.Object)
	if name == "" || !e.view.Admit("drained nodes", name, mostNodes) {
		return nil
	}
	node, err := cache.Get[corev1.Node](ctx, e.view, apiclient.Nodes, "", name)
	if err != nil {
		return nil
	}
	// A controller closes a node to new pods before it drains it.
	closed := node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoSchedule })
	if !s.Is(apiclient.Nodes) && !closed {
		return nil
	}
	pods, _ := cache.List[corev1.Pod](ctx, e.view, apiclient.Pods, apiclient.Query{Fields: "spec.nodeName=" + name})
	var left []survivor
	for i := range pods {
		pod := &pods[i]
		object := e.live.Latest(apiclient.NewObject(apiclient.Pods, pod.ObjectMeta))
		switch {
		case object == nil, !isDrained(pod):
		case object.Terminating():
			left = append(left, survivor{refs.Of(object), e.explain(ctx, object, s.trail)})
		default:
			budgets := e.refusingBudgets(ctx, pod, refs.Of(object))
			if len(budgets) > 0 {
				b := kubegone.Blocker{Reason: kubegone.ReasonEvictionBlocked, Object: refs.Of(object), Message: "cannot be evicted from node " + name, Inferred: !closed}
				left = append(left, survivor{b.Object, []kubegone.Blocker{because(b, budgets...)}})
			}
		}
	}
	return left
}

// nodeOf returns the name of a Node, or of the node that a machine's status names.
func (e *Explainer) nodeOf(ctx context.Context, object *apiclient.Object) string {
	if object.Is(apiclient.Nodes) {
		return object.Name
	}
	if !object.Resource.Custom() {
		return ""
	}
	whole, err := cache.Whole[cache.Untyped](ctx, e.view, object)
	if err != nil {
		return ""
	}
	// Many objects name a node that they merely run on. A machine has a provider's ID too.
	field := func(path wellknown.Path) string { return path.First(whole.Fields) }
	if field("spec.providerID")+field("status.providerID") == "" {
		return field("status.nodeRef.name")
	}
	return cmp.Or(field("status.nodeRef.name"), field("status.nodeName"))
}

// isDrained reports whether a drain waits for the pod.
func isDrained(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	ofDaemonSet := owner != nil && owner.Kind == apiclient.DaemonSets.Kind
	return !mirror && !ofDaemonSet && !hasFinished(pod)
}

// refusingBudgets returns the PodDisruptionBudgets for which the server would
// refuse to evict a pod.
func (e *Explainer) refusingBudgets(ctx context.Context, pod *corev1.Pod, ref kubegone.Ref) []kubegone.Blocker {
	if pod.Status.Phase == corev1.PodPending {
		return nil
	}
	all, _ := cache.List[policyv1.PodDisruptionBudget](ctx, e.view, apiclient.DisruptionBudgets, apiclient.Query{})
	object := apiclient.NewObject(apiclient.Pods, pod.ObjectMeta)
	var budgets []*policyv1.PodDisruptionBudget
	for i, budget := range all {
		if budget.Namespace == pod.Namespace && budget.Spec.Selector != nil && cache.Selects(budget.Spec.Selector, object) {
			budgets = append(budgets, &all[i])
		}
	}
	var blockers []kubegone.Blocker
	for _, budget := range budgets {
		status := budget.Status
		b := kubegone.Blocker{
			Reason: kubegone.ReasonEvictionBlocked, Object: refs.Of(apiclient.NewObject(apiclient.DisruptionBudgets, budget.ObjectMeta)), Outlook: kubegone.OutlookNeedsAction,
			Message: fmt.Sprintf("allows no disruption: %d of its %d pods are healthy, and it requires %d", status.CurrentHealthy, status.ExpectedPods, status.DesiredHealthy),
		}
		b.Remedy = remedy.Describe("Run one more replica on another node, or lower what the budget requires.", b.Object)
		switch {
		case len(budgets) > 1:
			b.Message, b.Remedy.Text = "selects a pod that another budget selects too, and such a pod is never evicted", "Change the selectors so that they do not overlap."
		case status.DisruptionsAllowed > 0, !serving(*pod) && mayEvictUnready(budget):
			continue
		case status.CurrentHealthy < status.ExpectedPods:
			b.Outlook, b.Remedy.Text = kubegone.OutlookUnknown, "Get its other pods healthy, or lower what the budget requires."
		}
		b.Remedy.LastResort = ptr.To(remedy.Delete("Delete the pod, which does not ask the budget.", ref, "The application falls below the availability that the budget protects."))
		blockers = append(blockers, b)
	}
	return blockers
}

func mayEvictUnready(budget *policyv1.PodDisruptionBudget) bool {
	always := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, policyv1.IfHealthyBudget) == policyv1.AlwaysAllow
	healthy := budget.Status.DesiredHealthy > 0 && budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy
	return always || healthy
}
