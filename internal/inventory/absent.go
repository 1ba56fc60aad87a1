package inventory

import (
	"context"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Absent is a target that does not exist, or a selector. An earlier deletion may have
// removed what it stood for, and left dependents that are still to go.
type Absent struct {
	// StandIn is its place in the graph, which contains the owners that it may have been.
	// It has no name for a selector, and a UID only if the target is pinned to one.
	StandIn *apiclient.Object
	// Selector has to match what is left behind, if the stand-in has no name.
	Selector labels.Selector
}

func isStandIn(object *apiclient.Object) bool { return object.UID == "" && object.Name != "" }

// addLeftBehind links each stand-in to the owners that it may have been, which it returns,
// and to what it pruned.
func (inv *Inventory) addLeftBehind(ctx context.Context, absent []Absent) (owners []*apiclient.Object) {
	if len(absent) == 0 {
		return nil
	}
	index := map[wellknown.ObjectName][]Absent{}
	for _, a := range absent {
		name := wellknown.ObjectName{GroupKind: a.StandIn.Resource.GroupKind(), Namespace: a.StandIn.Namespace, Name: a.StandIn.Name}
		index[name] = append(index[name], a)
	}
	// standIns returns those for an owner or manager of an object.
	standIns := func(object *apiclient.Object, kind schema.GroupKind, namespace, name string) (found []*apiclient.Object) {
		for _, place := range slices.Compact([]string{namespace, ""}) {
			for _, a := range slices.Concat(index[wellknown.ObjectName{GroupKind: kind, Namespace: place, Name: name}], index[wellknown.ObjectName{GroupKind: kind, Namespace: place}]) {
				if a.Selector == nil || a.Selector.Matches(labels.Set(object.Labels)) {
					found = append(found, a.StandIn)
				}
			}
		}
		return found
	}

	for key, dependents := range inv.byOwner {
		object := dependents[0]
		reference := object.OwnerReferences[slices.IndexFunc(object.OwnerReferences, func(r metav1.OwnerReference) bool { return apiclient.OwnerKeyOf(r) == key })]
		kind := refs.OwnerKind(reference)
		candidates := lists.Where(standIns(object, kind, object.Namespace, reference.Name), func(standIn *apiclient.Object) bool {
			return standIn.UID == "" // one with a UID is the owner itself
		})
		grandparentKind, grandparentName := ownerByName(object, kind, reference.Name)
		candidates = append(candidates, standIns(object, grandparentKind, object.Namespace, grandparentName)...)
		if len(candidates) == 0 {
			continue
		}
		_, err := inv.view.Owner(ctx, object, reference)
		if !cache.Absent(err) {
			continue
		}
		owner := inv.formerOwner(ctx, object, reference)
		inv.addGone(owner)
		inv.addEdge(graph.Edge{From: candidates[0].ID, To: owner.ID, Type: graph.Contains})
		owners = append(owners, owner)
	}

	for _, a := range absent {
		for _, object := range inv.terminating {
			if a.StandIn.Resource.Custom() && namesManager(object, a.StandIn) {
				inv.add(object)
				inv.addEdge(graph.Edge{From: a.StandIn.ID, To: object.ID, Type: graph.Prunes})
			}
		}
	}
	return owners
}

var cronJobSuffix = regexp.MustCompile(`-\d{8,}$`)

// ownerByName returns the owner of an object's owner, where Kubernetes derives the one's
// name from the other's. Both owners go at once, and leave only the pod.
func ownerByName(object *apiclient.Object, kind schema.GroupKind, name string) (schema.GroupKind, string) {
	deployment, isHashed := strings.CutSuffix(name, "-"+object.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	switch {
	case kind == apiclient.ReplicaSets.GroupKind() && isHashed:
		return apiclient.Deployments.GroupKind(), deployment
	case kind == apiclient.Jobs.GroupKind() && cronJobSuffix.MatchString(name):
		return apiclient.CronJobs.GroupKind(), cronJobSuffix.ReplaceAllString(name, "")
	}
	return schema.GroupKind{}, ""
}

// namesManager reports whether an object has a pair of labels, such as example.com/name and
// example.com/namespace, that name a manager.
func namesManager(object, manager *apiclient.Object) bool {
	for key, value := range object.Labels {
		prefix, isName := strings.CutSuffix(key, "name")
		namespace, paired := object.Labels[prefix+"namespace"]
		if isName && paired && value == manager.Name && namespace == manager.Namespace {
			return true
		}
	}
	return false
}
