package inventory

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
)

// Absent is a target that does not exist, or a selector. An earlier deletion may have
// removed what it stood for, and left dependents that are still to go.
type Absent struct {
	// StandIn is its place in the graph, which contains the owners that it may have been.
	// It has no name for a selector, and a UID only if the target is pinned to one.
	StandIn *apiclient.Object
	// Selector has to match what is left behind, if the stand-in has no name.
	Selector labels.Selector
	// Fields is its field selector, if it has one.
	Fields fields.Selector
}

func asAbsent(objects []*apiclient.Object) []Absent {
	return lists.Map(objects, func(object *apiclient.Object) Absent { return Absent{StandIn: object} })
}

// admits reports whether the field selector would have chosen an object. Of one that has gone, only
// the name and the namespace are known.
func (a Absent) admits(namespace, name string) bool {
	known := fields.Set{"metadata.namespace": namespace, "metadata.name": name}
	return a.Fields == nil || lists.All(a.Fields.Requirements(), func(r fields.Requirement) bool {
		return known.Has(r.Field) && (known[r.Field] == r.Value) == (r.Operator != selection.NotEquals)
	})
}

// standsFor reports whether it is, or would have chosen, the object that had a name.
func (a Absent) standsFor(namespace, name string) bool {
	return cmp.Or(a.StandIn.Name, name) == name && a.admits(namespace, name)
}

func isStandIn(object *apiclient.Object) bool { return object.UID == "" && object.Name != "" }

// addLeftBehind links each stand-in to the owners that it may have been, which it returns,
// and to what went with it in other ways.
func (inv *Inventory) addLeftBehind(ctx context.Context, absent []Absent, policy kubegone.Propagation) (owners []*apiclient.Object) {
	if len(absent) == 0 {
		return nil
	}
	byName := standInsOf(absent)
	for key, dependents := range inv.byOwner {
		for _, object := range dependents {
			reference := object.OwnerReferences[slices.IndexFunc(object.OwnerReferences, func(r metav1.OwnerReference) bool { return apiclient.OwnerKeyOf(r) == key })]
			standIn := byName.find(object, reference)
			if standIn == nil {
				continue
			}
			owner, err := inv.lostOwner(ctx, object, reference, standIn)
			if apiclient.Inconclusive(err) {
				inv.addGaps(graph.Gap{Of: standIn.ID, Resource: inv.FormerOwner(ctx, object, reference).Resource, Err: err})
				break
			}
			isByName := owner != nil && owner.Name != reference.Name
			mayBeOrphaned := isByName && policy == kubegone.PropagationOrphan && !object.Terminating()
			if owner == nil || mayBeOrphaned {
				continue
			}
			inv.addGone(owner)
			inv.addEdge(graph.Edge{From: standIn.ID, To: owner.ID, Type: graph.Contains})
			// Where only a name suggests the link, it says nothing of the owner's other dependents.
			isByPrefix := standIn.Resource.Custom() && strings.HasPrefix(reference.Name, standIn.Name+"-")
			if !isByName && !isByPrefix {
				owners = append(owners, owner)
				break
			}
			inv.add(object)
			owners = append(owners, object)
			if isByName {
				inv.addEdge(graph.Edge{From: owner.ID, To: object.ID, Type: graph.Owns})
			}
		}
	}
	for _, a := range absent {
		inv.addTakenAlong(ctx, a)
	}
	return owners
}

// HasLostOwner reports whether an owner has gone, or its whole kind has. The error is why that is not known.
func (inv *Inventory) HasLostOwner(ctx context.Context, object *apiclient.Object, reference metav1.OwnerReference) (bool, error) {
	resource, err := inv.view.Find(ctx, refs.OwnerKind(reference))
	if resource == nil {
		return err == nil, err
	}
	_, err = inv.view.Owner(ctx, object, reference)
	if cache.Absent(err) {
		return true, nil
	}
	return false, err
}

// lostOwner returns the owner that an object has lost, or nil. If its own may not be read, that is one
// which the stand-in shows to be absent, or the absent workload that its name shows.
func (inv *Inventory) lostOwner(ctx context.Context, object *apiclient.Object, reference metav1.OwnerReference, standIn *apiclient.Object) (*apiclient.Object, error) {
	isLost, err := inv.HasLostOwner(ctx, object, reference)
	isHidden := apiclient.KindOf(err) == apiclient.Forbidden
	isAbsent := func(kind schema.GroupKind, name string) bool {
		return isHidden && isStandIn(standIn) && standIn.Name == name && standIn.Resource.GroupKind() == kind
	}
	workloads, name := ownerByName(object, reference)
	switch {
	case isLost, isAbsent(refs.OwnerKind(reference), reference.Name):
		return inv.FormerOwner(ctx, object, reference), nil
	case !isHidden, workloads == nil:
		return nil, err
	}
	_, err = inv.view.MetadataOrListed(ctx, workloads, object.Namespace, name)
	if !cache.Absent(err) && !isAbsent(workloads.GroupKind(), name) {
		return nil, err
	}
	// Its own UID has gone with it, and the graph needs one.
	return apiclient.NewObject(workloads, metav1.ObjectMeta{Namespace: object.Namespace, Name: name, UID: reference.UID}), nil
}
