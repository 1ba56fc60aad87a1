package inventory

import (
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
)

// This file links a pod to its Deployment or CronJob by name, where the ReplicaSet or Job
// between them has gone or may not be read.

// cronJobSuffix is a time in minutes since 1970. A date such as 20261231 would be from before Kubernetes.
var cronJobSuffix = regexp.MustCompile(`-(2[4-9]|[3-9]\d)\d{6}$`)

// ownerByName returns the owner of an object's owner, where Kubernetes derives the one's
// name from the other's.
func ownerByName(object *apiclient.Object, owner metav1.OwnerReference) (*apiclient.Resource, string) {
	deployment, isHashed := strings.CutSuffix(owner.Name, "-"+object.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	switch kind := refs.OwnerKind(owner); {
	case kind == apiclient.ReplicaSets.GroupKind() && isHashed:
		return apiclient.Deployments, deployment
	case kind == apiclient.Jobs.GroupKind() && cronJobSuffix.MatchString(owner.Name):
		return apiclient.CronJobs, cronJobSuffix.ReplaceAllString(owner.Name, "")
	}
	return nil, ""
}

// addPodsByName has some workloads own their pods directly, if the kind between may not be listed.
func (inv *Inventory) addPodsByName(owners []*apiclient.Object) {
	var unlisted []*apiclient.Resource
	for _, gap := range inv.gaps {
		if gap.Type == graph.Owns && gap.Resource.Is(apiclient.ReplicaSets, apiclient.Jobs) && gap.Cause() == graph.Forbidden {
			unlisted = append(unlisted, gap.Resource)
		}
	}
	workloads := lists.Where(owners, func(owner *apiclient.Object) bool {
		return owner.UID != "" && owner.Is(apiclient.Deployments, apiclient.CronJobs)
	})
	if len(unlisted) == 0 || len(workloads) == 0 {
		return
	}
	for _, pods := range inv.byOwner {
		for _, pod := range pods {
			reference := metav1.GetControllerOfNoCopy(pod)
			if reference == nil || lists.None(unlisted, func(r *apiclient.Resource) bool { return r.GroupKind() == refs.OwnerKind(*reference) }) {
				continue
			}
			resource, name := ownerByName(pod, *reference)
			i := slices.IndexFunc(workloads, func(w *apiclient.Object) bool {
				return w.Name == name && w.Namespace == pod.Namespace && w.Is(resource)
			})
			if i >= 0 {
				inv.add(pod)
				inv.addEdge(graph.Edge{From: workloads[i].ID, To: pod.ID, Type: graph.Owns})
			}
		}
	}
}
