package inventory

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
)

// This file finds the terminating objects that an absent target took along without owning them.

// addTakenAlong links a stand-in to the terminating objects whose marks name it. For a selector,
// they have to name one that has gone.
func (inv *Inventory) addTakenAlong(ctx context.Context, a Absent) {
	edgeType := graph.Prunes
	switch {
	case a.StandIn.Is(apiclient.ServiceAccounts):
		edgeType = graph.Collects
	case a.StandIn.IsNamespace() && a.StandIn.Name != "":
		inv.addPrunedFrom(a.StandIn)
		return
	case !a.StandIn.Resource.Custom():
		return
	}
	for _, object := range inv.terminating {
		for _, name := range inv.takersNamedBy(object, a.StandIn) {
			taker := inv.absentTaker(ctx, a, name, object)
			if taker != nil {
				inv.add(object)
				inv.addEdge(graph.Edge{From: taker.ID, To: object.ID, Type: edgeType})
				break
			}
		}
	}
}

// addPrunedFrom links an absent namespace to the terminating objects whose labels put their manager there.
func (inv *Inventory) addPrunedFrom(namespace *apiclient.Object) {
	for _, entry := range inv.view.Catalog().Inventories() {
		for _, object := range inv.terminating {
			if object.Labels[cmp.Or(entry.NamespaceLabel, entry.Manager.Group+"/namespace")] == namespace.Name {
				inv.add(object)
				inv.addEdge(graph.Edge{From: namespace.ID, To: object.ID, Type: graph.Prunes})
			}
		}
	}
}

// absentTaker returns what a stand-in stands for under a name, or nil if that is nothing or still exists.
func (inv *Inventory) absentTaker(ctx context.Context, a Absent, name types.NamespacedName, object *apiclient.Object) *apiclient.Object {
	isEverywhere := a.StandIn.Name == "" && a.StandIn.Namespace == ""
	inPlace := isEverywhere || a.StandIn.Namespace == name.Namespace
	switch {
	case !inPlace, !a.standsFor(name.Namespace, name.Name):
		return nil
	case a.StandIn.Name != "":
		return a.StandIn
	case a.Selector == nil, !a.Selector.Matches(labels.Set(object.Labels)):
		return nil
	case a.StandIn.Resource.Namespaced && name.Namespace == "": // it could be in any
		return nil
	}
	taker := apiclient.Named(a.StandIn.Resource, name.Namespace, name.Name)
	_, err := inv.view.MetadataOrListed(ctx, taker.Resource, taker.Namespace, taker.Name)
	if apiclient.Inconclusive(err) {
		inv.addGaps(graph.Gap{Of: a.StandIn.ID, Resource: taker.Resource, Err: err})
	}
	if !cache.Absent(err) {
		return nil
	}
	inv.addGone(taker)
	inv.addEdge(graph.Edge{From: a.StandIn.ID, To: taker.ID, Type: graph.Contains})
	return taker
}

// takersNamedBy returns the objects of a stand-in's kind that an object's marks may name. A mark
// that says nothing of the kind counts only for a stand-in that has a name.
func (inv *Inventory) takersNamedBy(object, standIn *apiclient.Object) (names []types.NamespacedName) {
	if standIn.Is(apiclient.ServiceAccounts) {
		account := object.Annotations[corev1.ServiceAccountNameKey]
		if object.Is(apiclient.Secrets) && account != "" {
			names = append(names, types.NamespacedName{Namespace: object.Namespace, Name: account})
		}
		return names
	}
	entry := inv.view.Catalog().Inventory(standIn.Resource.GroupKind(), nil)
	if entry != nil {
		names = entry.Trackers(standIn, object)
	}
	// A pair of labels such as example.com/name and example.com/namespace.
	for key, name := range object.Labels {
		prefix, isName := strings.CutSuffix(key, "name")
		namespace, isPaired := object.Labels[prefix+"namespace"]
		isOfTheKind := entry != nil && prefix == standIn.Resource.Group+"/"
		isTelling := isOfTheKind || standIn.Name != ""
		if isName && isPaired && isTelling && name != "" {
			names = append(names, types.NamespacedName{Namespace: namespace, Name: name})
		}
	}
	if id := object.Labels[applySetPartOf]; id != "" && id == applySetIDOf(standIn) {
		names = append(names, types.NamespacedName{Namespace: standIn.Namespace, Name: standIn.Name})
	}
	return names
}
