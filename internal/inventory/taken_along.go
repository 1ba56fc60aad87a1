package inventory

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
)

// This file finds the terminating objects that an absent target took along without owning them.

// addTakenAlong links a stand-in to the terminating objects whose marks name it. For a selector,
// they have to name one that has gone.
func (inv *Inventory) addTakenAlong(ctx context.Context, a Absent) {
	edgeType := graph.Prunes
	switch {
	case a.StandIn.Is(apiclient.ServiceAccounts):
		edgeType = graph.Collects
	case a.StandIn.IsNamespace():
		for _, object := range inv.terminating {
			for _, namespace := range inv.managersNamespaces(object) {
				inv.addAbsentTaker(ctx, a, types.NamespacedName{Name: namespace}, object) // addPrunedFrom goes on from there
			}
		}
		return
	case !a.StandIn.Resource.Custom():
		return
	}
	for _, object := range inv.terminating {
		for _, name := range inv.takersNamedBy(object, a.StandIn) {
			taker := inv.addAbsentTaker(ctx, a, name, object)
			if taker != nil {
				inv.add(object)
				inv.addEdge(graph.Edge{From: taker.ID, To: object.ID, Type: edgeType})
				break
			}
		}
	}
}

// addPrunedFrom links some namespaces to the terminating objects whose marks put their manager there.
func (inv *Inventory) addPrunedFrom(members []*apiclient.Object) {
	namespaces := map[string]apiclient.ID{}
	for _, member := range members {
		if isNamedNamespace(member) {
			namespaces[member.Name] = member.ID
		}
	}
	if len(namespaces) == 0 {
		return
	}
	known := lists.Map(lists.Without(inv.order, inv.gone.Has), func(id apiclient.ID) *apiclient.Object { return inv.objects[id] })
	for _, object := range append(lists.Where(known, (*apiclient.Object).Terminating), inv.terminating...) {
		for _, name := range lists.Where(inv.managersNamespaces(object), func(name string) bool { return namespaces[name] != "" }) {
			inv.see(object)
			inv.addEdge(graph.Edge{From: namespaces[name], To: object.ID, Type: graph.Prunes})
		}
	}
}

// managersNamespaces returns the other namespaces in which an object's marks put its managers.
func (inv *Inventory) managersNamespaces(object *apiclient.Object) []string {
	managers := slices.Collect(maps.Values(labelPairs(object)))
	for _, entry := range inv.view.Catalog().Inventories() {
		managers = append(managers, entry.Trackers(&metav1.ObjectMeta{}, object)...)
	}
	return lists.Where(lists.Map(managers, func(manager types.NamespacedName) string { return manager.Namespace }), func(namespace string) bool {
		return namespace != object.Namespace && len(content.IsDNS1123Label(namespace)) == 0
	})
}

// addAbsentTaker adds and returns what a stand-in stands for under a name, or nil if that is nothing or still exists.
func (inv *Inventory) addAbsentTaker(ctx context.Context, a Absent, name types.NamespacedName, object *apiclient.Object) *apiclient.Object {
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

// takersNamedBy returns the objects of a stand-in's kind that an object's marks may name.
func (inv *Inventory) takersNamedBy(object, standIn *apiclient.Object) []types.NamespacedName {
	if !standIn.Is(apiclient.ServiceAccounts) {
		return managersNamedBy(object, inv.view.Catalog().Inventory(standIn.Resource.GroupKind(), nil), standIn)
	}
	account := object.Annotations[corev1.ServiceAccountNameKey]
	if account == "" || !object.Is(apiclient.Secrets) {
		return nil
	}
	return []types.NamespacedName{{Namespace: object.Namespace, Name: account}}
}
