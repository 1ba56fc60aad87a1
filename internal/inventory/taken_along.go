package inventory

import (
	"context"
	"maps"
	"slices"
	"strings"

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
				inv.absentTaker(ctx, a, types.NamespacedName{Name: namespace}, object) // addPrunedFrom goes on from there
			}
		}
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

// addPrunedFrom adds the terminating objects whose marks put their manager in one of some namespaces. It links
// them only once that has gone: until then they must not seem to go with it, and may need what it holds.
func (inv *Inventory) addPrunedFrom(members []*apiclient.Object) {
	namespaces := map[string]apiclient.ID{}
	for _, member := range members {
		if member.IsNamespace() && member.Name != "" {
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
			if inv.gone.Has(namespaces[name]) {
				inv.addEdge(graph.Edge{From: namespaces[name], To: object.ID, Type: graph.Prunes})
			}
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

// labelPairs returns what labels such as example.com/name and example.com/namespace name, by their prefix.
func labelPairs(object *apiclient.Object) map[string]types.NamespacedName {
	pairs := map[string]types.NamespacedName{}
	for key, name := range object.Labels {
		prefix, isName := strings.CutSuffix(key, "name")
		namespace, isPaired := object.Labels[prefix+"namespace"]
		if isName && isPaired && name != "" {
			pairs[prefix] = types.NamespacedName{Namespace: namespace, Name: name}
		}
	}
	return pairs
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
	for prefix, name := range labelPairs(object) {
		isOfTheKind := entry != nil && prefix == standIn.Resource.Group+"/"
		if isOfTheKind || standIn.Name != "" {
			names = append(names, name)
		}
	}
	if id := object.Labels[applySetPartOf]; id != "" && id == applySetIDOf(standIn) {
		names = append(names, types.NamespacedName{Namespace: standIn.Namespace, Name: standIn.Name})
	}
	return names
}
