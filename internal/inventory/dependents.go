package inventory

import (
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// deletedOwner is an owner that is gone, and may have left dependents behind.
type deletedOwner struct {
	resource *apiclient.Resource
	// ref has no UID if the object was never seen.
	ref, target kubegone.Ref
	// everyKind says that it is worth listing every kind for.
	everyKind bool
}

// search is where to look for dependents in one namespace, or in all.
type search struct {
	everything bool
	kinds      []*apiclient.Resource
	// target answers for a search that fails.
	target kubegone.Ref
}

// addDependents adds what the garbage collector will delete once the items
// are gone, and what deleted owners have left for it.
func (b *builder) addDependents(ctx context.Context) {
	pool := slices.Concat(b.candidates(ctx), b.keptWithOwners(ctx), b.set.controlled)
	children := apiclient.ByOwner(pool)
	adopt := func(object *apiclient.Object, target kubegone.Ref) {
		if b.set.byID[object.ID] == nil && b.allOwnersGoing(ctx, object) {
			b.set.add(&Item{Object: object, Role: kubegone.RoleDependent, Parent: target})
		}
	}
	defer b.doubtUnreadOwner()
	left := b.leftBehind()
	for _, object := range pool {
		if target, ok := left(object); ok {
			adopt(object, target)
		}
	}
	for i := 0; i < len(b.set.Items); i++ { // grows as it goes
		if owner := b.set.Items[i]; b.cascades(owner) {
			for _, child := range children[owner.AsOwner()] {
				// An owner in another namespace is no owner to the garbage collector.
				if owner.Namespace == "" || owner.Namespace == child.Namespace {
					adopt(child, owner.target())
				}
			}
		}
	}
}

func (m *Item) target() kubegone.Ref {
	if m.Role == kubegone.RoleTarget {
		return m.Ref()
	}
	return m.Parent
}

func (b *builder) cascades(owner *Item) bool {
	orphaning := owner.Terminating() && slices.Contains(owner.Finalizers, wellknown.OrphanFinalizer)
	return !orphaning && (b.intent.Purpose != Explaining || owner.Role != kubegone.RoleTarget)
}

// allOwnersGoing reports whether no living owner keeps the object.
func (b *builder) allOwnersGoing(ctx context.Context, object *apiclient.Object) bool {
	return !slices.ContainsFunc(object.OwnerReferences, func(reference metav1.OwnerReference) bool {
		if owner := b.set.Owner(reference); owner != nil {
			return !b.cascades(owner)
		}
		_, err := b.readOwner(ctx, object, reference)
		return !cache.Absent(err)
	})
}

// readOwner reads an owner outside the set, and remembers a read that the server
// failed: it leaves open whether the dependent would go.
func (b *builder) readOwner(ctx context.Context, object *apiclient.Object, reference metav1.OwnerReference) (*apiclient.Object, error) {
	owner, err := b.call.View.Thorough().Owner(ctx, object, reference)
	if unread(err) {
		b.ownerErr.Store(&err)
	}
	return owner, err
}

func (b *builder) doubtUnreadOwner() {
	if err := b.ownerErr.Swap(nil); err != nil && len(b.set.Items) > 0 {
		b.doubt(b.set.Items[0].target(), *err)
	}
}

// leftBehind returns a test for objects whose owner is one of the deleted owners.
func (b *builder) leftBehind() func(*apiclient.Object) (kubegone.Ref, bool) {
	index := map[kubegone.Ref]deletedOwner{}
	for _, d := range b.deletedOwners {
		index[kubegone.Ref{Group: d.ref.Group, Kind: d.ref.Kind, Namespace: d.ref.Namespace, Name: d.ref.Name}] = d
	}
	return func(object *apiclient.Object) (kubegone.Ref, bool) {
		for _, owner := range object.OwnerReferences {
			kind := refs.OwnerKind(owner)
			for _, namespace := range []string{object.Namespace, ""} {
				d, known := index[kubegone.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: owner.Name}]
				if known && (d.ref.UID == "" || d.ref.UID == owner.UID) {
					return d.target, true
				}
			}
			// A Deployment's ReplicaSet goes at once, but its name is the Deployment's
			// and the hash that the pod still carries.
			hash := "-" + object.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
			if cut := len(owner.Name) - len(hash); kind == apiclient.ReplicaSets.GroupKind() && cut > 0 && owner.Name[cut:] == hash {
				if d, known := index[kubegone.Ref{Group: kind.Group, Kind: apiclient.Deployments.Kind, Namespace: object.Namespace, Name: owner.Name[:cut]}]; known {
					return d.target, true
				}
			}
		}
		return kubegone.Ref{}, false
	}
}

// candidates lists the places where the items' dependents can be.
func (b *builder) candidates(ctx context.Context) []*apiclient.Object {
	b.set.DependentListErrors = nil
	searches := map[string]*search{}
	want := func(resource *apiclient.Resource, namespace string, target kubegone.Ref, everyKind bool) {
		everything := everyKind && (resource.Custom() || b.intent.Dependents == kubegone.DependentsAll)
		kinds := b.usualDependents(resource)
		if !everything && len(kinds) == 0 || b.set.DeletesNamespace(namespace) && b.intent.Purpose != Explaining {
			return // there are none, or they are all items already
		}
		if searches[namespace] == nil {
			searches[namespace] = &search{target: target}
		}
		place := searches[namespace]
		place.everything = place.everything || everything
		for _, kind := range kinds {
			if !slices.Contains(place.kinds, kind) {
				place.kinds = append(place.kinds, kind)
			}
		}
	}
	for _, item := range b.set.Items {
		// What is terminating takes its dependents along whatever a check says of them.
		if b.cascades(item) && (!b.checkOnly || !item.Terminating()) {
			want(item.Resource, item.Namespace, item.target(), true)
		}
	}
	for _, d := range b.deletedOwners {
		want(d.resource, d.ref.Namespace, d.target, d.everyKind)
	}
	b.widen(ctx, searches)

	namespaces := slices.Sorted(maps.Keys(searches))
	var pool []*apiclient.Object
	for i, listing := range parallel.Map(namespaces, func(namespace string) cache.Listing {
		if searches[namespace].everything {
			return b.call.View.Thorough().ListAll(ctx, namespace)
		}
		return b.call.View.Thorough().ListKinds(ctx, namespace, searches[namespace].kinds...)
	}) {
		b.set.DependentListErrors = append(b.set.DependentListErrors, listing.ListErrors...)
		b.doubtIfUnread(searches[namespaces[i]].target, listing.ListErrors)
		pool = append(pool, listing.Objects...)
	}
	return slices.DeleteFunc(pool, func(object *apiclient.Object) bool { return len(object.OwnerReferences) == 0 })
}

// usualDependents returns the kinds in which to look for what a built-in kind owns.
// Before a deletion, they include those whose loss would hurt most.
func (b *builder) usualDependents(owner *apiclient.Resource) []*apiclient.Resource {
	kinds := cache.ChildKinds(owner.GroupKind())
	switch {
	case b.intent.Purpose != Deleting:
		return kinds
	case !owner.Namespaced:
		return []*apiclient.Resource{apiclient.Namespaces, apiclient.CRDs}
	case len(kinds) > 0:
		return slices.Concat(kinds, []*apiclient.Resource{apiclient.Secrets, apiclient.ConfigMaps, apiclient.PVCs})
	}
	return nil
}

// widen leaves the search of single namespaces to one of the whole cluster, if there
// is to be one and the caller may make it.
func (b *builder) widen(ctx context.Context, searches map[string]*search) {
	whole := searches[""]
	if len(searches) < 2 || whole == nil || !whole.everything {
		return
	}
	if allowed, _ := b.call.View.CallerMay(ctx, cache.Access{Verb: "list", Resource: &apiclient.Resource{Group: "*", Name: "*"}}); allowed {
		clear(searches)
		searches[""] = whole
	}
}
