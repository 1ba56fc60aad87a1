package diagnose

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
)

// UnfinishedPod explains a pod that has to run to its end, and has not succeeded.
func (e *Explainer) UnfinishedPod(ctx context.Context, pod *corev1.Pod) kubegone.Blocker {
	trouble, troubled := e.podTrouble(ctx, pod)
	if !troubled {
		ref := refs.Of(apiclient.NewObject(apiclient.Pods, pod.ObjectMeta))
		return kubegone.Blocker{
			Reason: kubegone.ReasonJobPending, Object: ref, Message: "has not finished", Outlook: kubegone.OutlookProgressing,
			Remedy: remedy.Logs("Give it more time; its logs show how far it is.", ref),
		}
	}
	restarts := pod.Status.Phase != corev1.PodFailed && hasRun(pod)
	if restarts && trouble.Reason == kubegone.ReasonContainerFailing {
		trouble.Outlook = kubegone.OutlookUnknown
	}
	return trouble
}

// NeededToStart returns the ServiceAccount, Secrets and ConfigMaps that a pod cannot
// start without.
func NeededToStart(namespace string, spec *corev1.PodSpec) []kubegone.Ref {
	var needed []kubegone.Ref
	if spec.ServiceAccountName != "" && spec.ServiceAccountName != "default" { // that one is put back
		needed = append(needed, refs.To(apiclient.ServiceAccounts, namespace, spec.ServiceAccountName))
	}
	for _, reference := range referencesOf(spec) {
		needed = append(needed, refs.To(reference.resource, namespace, reference.name))
	}
	return needed
}
