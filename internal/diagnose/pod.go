package diagnose

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/text"
)

// killTime is how long a healthy kubelet may take, after the grace period, to
// kill the containers and report it.
const killTime = 4 * time.Second

// stopping explains a terminating pod that its kubelet has not confirmed stopped.
func (e *Explainer) stopping(ctx context.Context, s subject) []kubegone.Blocker {
	if s.Grace() == 0 {
		return nil
	}
	ref := refs.Of(s.Object)
	force := ptr.To(remedy.On("If you know that its containers have stopped, remove the pod's record.", "If they still run, a replacement runs beside them, and both may write to the same data.",
		"kubegone delete", ref, "--force"))
	b := kubegone.Blocker{
		Reason: kubegone.ReasonKubeletFailing, Object: ref, Outlook: kubegone.OutlookUnknown, Inferred: true,
		Message: "has not been confirmed stopped, though its grace period ended " + text.Duration(e.now.Sub(s.DeletionTimestamp.Time)) + " ago",
		Remedy:  remedy.Describe("Check the kubelet and the container runtime on the pod's node.", ref),
	}
	b.Remedy.LastResort = force
	if e.deep(s.Object) {
		if pod, err := cache.Whole[corev1.Pod](ctx, e.view, s.Object); err == nil {
			if node, dead := e.DeadNode(ctx, pod.Spec.NodeName); dead {
				node.Remedy.LastResort = force
				return []kubegone.Blocker{node}
			}
			driver, missing := e.driverMissing(ctx, pod)
			if missing {
				driver.Remedy.LastResort = force
				b.Inferred, b.Message = false, "cannot go until its volumes are unmounted"
				return []kubegone.Blocker{because(b, driver)}
			}
			b.Remedy.Text = "Check the kubelet and the container runtime on node " + pod.Spec.NodeName + "."
		}
		for _, event := range e.view.Warnings(ctx, s.Object) {
			if event.Reason == "FailedKillPod" {
				b.Message, b.Inferred = "cannot be stopped by its kubelet: "+text.Clip(event.Message), event.Last.Before(s.DeletedAt())
				b.Outlook = kubegone.OutlookNeedsAction
				return []kubegone.Blocker{b}
			}
		}
	}
	if e.now.Before(s.DeletionTimestamp.Add(killTime)) {
		b = gracePeriod(s.Object, e.now)
	}
	return []kubegone.Blocker{b}
}

func gracePeriod(pod *apiclient.Object, now time.Time) kubegone.Blocker {
	ref, end := refs.Of(pod), pod.DeletionTimestamp.Time
	b := kubegone.Blocker{
		Reason: kubegone.ReasonGracePeriod, Object: ref, Outlook: kubegone.OutlookProgressing,
		Message: fmt.Sprintf("is stopping; its grace period of %s ends in %s, at %s",
			text.Duration(pod.Grace()), text.Duration(end.Sub(now)), end.UTC().Format(time.RFC3339)),
		Remedy: remedy.Wait("Wait until then; it goes sooner if its containers exit.", ref, fmt.Sprintf("--timeout=%dm", int(max(0, end.Sub(now)).Minutes())+2)),
	}
	shorten := remedy.Delete("Cut the grace period short.", ref, "Its containers are killed before they have finished their work.", "--now")
	b.Remedy.LastResort = &shorten
	return b
}

// DeadNode explains a node whose kubelet will not report on its pods.
func (e *Explainer) DeadNode(ctx context.Context, name string) (kubegone.Blocker, bool) {
	const mostNodes = 50
	if name == "" || !e.view.Admit("nodes", name, mostNodes) {
		return kubegone.Blocker{}, false
	}
	ref := refs.To(apiclient.Nodes, "", name)
	b := kubegone.Blocker{Reason: kubegone.ReasonNodeUnreachable, Object: ref, Outlook: kubegone.OutlookNeedsAction}
	node, err := cache.Get[corev1.Node](ctx, e.view, apiclient.Nodes, "", name)
	if cache.Absent(err) {
		b.Message, b.Outlook = "no longer exists, so nothing confirms whether its pods run or have stopped", kubegone.OutlookProgressing
		b.Remedy = remedy.Look("Wait about a minute: Kubernetes removes the pods of a missing node by itself.",
			"kubectl", "get", "pods", "--all-namespaces", "--field-selector=spec.nodeName="+name)
		return b, true
	}
	if err != nil {
		return b, false
	}
	b.Object.UID, b.Message = node.UID, "has never reported, so nothing confirms whether its pods run or have stopped"
	if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }); i >= 0 {
		ready := node.Status.Conditions[i]
		if ready.Status == corev1.ConditionTrue {
			return b, false
		}
		b.Message = join("has stopped reporting, so nothing confirms whether its pods run or have stopped", text.Clip(ready.Message))
		if ready.Status == corev1.ConditionFalse {
			// Its kubelet said so itself, and may still do its work.
			b.Message, b.Outlook = join("is not ready, so it may be unable to start or stop pods", text.Clip(ready.Message)), kubegone.OutlookUnknown
		}
	}
	b.Remedy = remedy.Describe("Bring the node back. If it is switched off for good, delete the Node object, and its pods go with it.", ref)
	if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService }) {
		b.Outlook, b.Remedy.Text = kubegone.OutlookProgressing, "Wait: the node is marked out of service, so Kubernetes removes its pods by itself."
	}
	return b, true
}
