package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
)

// This file finds dependents. The server has no index by owner, so that takes a list of
// every kind wherever a dependent can be.

const (
	// manyNamespaces are better searched by one list across the cluster.
	manyNamespaces = 3
	// listsAcrossCluster is how many of those are under way at once, which bounds memory.
	listsAcrossCluster = 16
)

// kindSearch is how far one kind has been searched.
type kindSearch struct {
	resource *apiclient.Resource
	// wanted are the namespaces of the owners, with "" for cluster-scoped ones, and done
	// those for which the search has ended.
	wanted, done sets.Set[string]
	// occupied, once the kind has been listed across the cluster, holds the namespaces in
	// which that found anything. ClusterErr is why it could not be.
	occupied   sets.Set[string]
	clusterErr error
}

// search lists the kinds in which the owners can have dependents, and the whole cluster for some managers.
func (inv *Inventory) search(ctx context.Context, owners []*apiclient.Object, absent []Absent, managers []*apiclient.Object) {
	everyKind, someKinds := inv.whereToSearch(owners, absent)
	if len(managers) > 0 {
		everyKind.Insert("")
	}
	if everyKind.Len() > 0 {
		kinds, err := inv.view.Kinds(ctx)
		for namespace := range everyKind {
			if err != nil {
				inv.addGaps(graph.Gap{Type: graph.Owns, Namespace: namespace, Resource: &apiclient.Resource{}, Err: err})
				continue
			}
			for _, down := range inv.view.DownAPIs(ctx, kinds, namespace) {
				inv.addGaps(graph.Gap{Type: graph.Owns, Namespace: namespace, Resource: down.Resource, Err: down.Err})
			}
			someKinds[namespace] = cache.Deletable(kinds, namespace != "")
		}
	}
	for namespace, resources := range someKinds {
		for _, resource := range resources {
			key := resource.GroupResource()
			if inv.searches[key] == nil {
				inv.searches[key] = &kindSearch{resource: resource, wanted: sets.New[string](), done: sets.New[string]()}
			}
			inv.searches[key].wanted.Insert(namespace)
		}
	}

	due := lists.Where(slices.Collect(maps.Values(inv.searches)), func(s *kindSearch) bool { return s.done.Len() < s.wanted.Len() })
	atOnce := parallel.Default
	if slices.ContainsFunc(due, (*kindSearch).needsClusterList) {
		atOnce = listsAcrossCluster
	}
	var mu sync.Mutex
	byName := standInsOf(absent)
	parallel.Each(atOnce, due, func(s *kindSearch) {
		f := inv.searchKind(ctx, s, byName)
		mu.Lock()
		defer mu.Unlock()
		inv.addGaps(f.gaps...)
		for owner, owned := range apiclient.ByOwner(f.objects) {
			inv.byOwner[owner] = append(inv.byOwner[owner], owned...)
		}
		inv.terminating = append(inv.terminating, lists.Where(f.objects, (*apiclient.Object).Terminating)...)
		inv.marked = append(inv.marked, lists.Where(f.objects, inv.isMarked)...)
	})
	// A kind that could not be listed across the cluster may hide what those managers prune.
	for _, gap := range slices.Collect(maps.Values(inv.gaps)) {
		if gap.Type == graph.Owns && gap.Namespace == "" {
			inv.addGaps(lists.Map(managers, func(manager *apiclient.Object) graph.Gap {
				return graph.Gap{Type: graph.Prunes, Of: manager.ID, Resource: gap.Resource, Err: gap.Err}
			})...)
		}
	}
}

// whereToSearch returns the namespaces in which every kind has to be listed, and the kinds
// that are enough in the others.
func (inv *Inventory) whereToSearch(owners []*apiclient.Object, absent []Absent) (everyKind sets.Set[string], someKinds map[string][]*apiclient.Resource) {
	everyKind, someKinds = sets.New[string](), map[string][]*apiclient.Resource{}
	standIns := sets.New(Query{Absent: absent}.RootIDs()...)
	searched := sets.New[apiclient.Scope]()
	for _, owner := range owners {
		wentAtOnce := inv.gone.Has(owner.ID) && !standIns.Has(owner.ID)
		kinds := cache.ChildKinds(owner.Resource.GroupKind())
		switch {
		case inv.emptied.Has(owner.Namespace), owner.UID == "" && !standIns.Has(owner.ID):
			continue
		case wentAtOnce:
		case inv.dependents == kubegone.DependentsUsual && !owner.Resource.Custom():
			kinds = usualKinds(owner.Resource)
			inv.view.AddUnseen([]kubegone.Unseen{{Reason: kubegone.ReasonNotRequested, Verb: "list", Group: "*", Resource: "*", Namespace: owner.Namespace}})
		default:
			everyKind.Insert(owner.Namespace)
			continue
		}
		if !searched.Has(owner.Scope()) {
			someKinds[owner.Namespace] = append(someKinds[owner.Namespace], kinds...)
		}
		if !wentAtOnce {
			searched.Insert(owner.Scope())
		}
	}
	return everyKind, someKinds
}

// usualKinds returns where the quick search looks: in the kinds that an owner is known to
// own, and in those whose loss would hurt most.
func usualKinds(owner *apiclient.Resource) []*apiclient.Resource {
	kinds := cache.ChildKinds(owner.GroupKind())
	switch {
	case !owner.Namespaced:
		return []*apiclient.Resource{apiclient.Namespaces, apiclient.CRDs}
	case len(kinds) > 0:
		return slices.Concat(kinds, []*apiclient.Resource{apiclient.Secrets, apiclient.ConfigMaps, apiclient.PVCs})
	}
	return nil
}

func (s *kindSearch) needsClusterList() bool {
	missing := s.wanted.Difference(s.done)
	tried := s.occupied != nil || s.clusterErr != nil
	isWide := missing.Has("") || missing.Len() >= manyNamespaces
	return !tried && isWide
}

// searchKind returns the objects of one kind that may matter to the owners.
func (inv *Inventory) searchKind(ctx context.Context, s *kindSearch, absent standIns) (f found) {
	missing := s.wanted.Difference(s.done)
	if s.needsClusterList() {
		f.objects, s.clusterErr = inv.listAcrossCluster(ctx, s, absent)
		if s.clusterErr == nil {
			s.occupied = sets.New(lists.Map(f.objects, (*apiclient.Object).GetNamespace)...)
			missing = nil
		}
	}
	s.done = s.wanted.Clone()
	for _, namespace := range sets.List(missing) {
		err := s.clusterErr
		mayListOne := s.occupied == nil && !apiclient.Inconclusive(err)
		worthAsking := s.occupied.Has(namespace) || mayListOne
		if namespace != "" && worthAsking {
			var objects []*apiclient.Object
			objects, err = inv.view.ListWhere(ctx, s.resource, namespace, inv.applying.String(), inv.mayFollowAnother)
			f.objects = append(f.objects, objects...)
		}
		inv.view.RecordUnseen(ctx, "list", s.resource, namespace, err)
		if err != nil {
			f.gaps = append(f.gaps, graph.Gap{Type: graph.Owns, Namespace: namespace, Resource: s.resource, Err: err})
		}
	}
	return f
}

// listAcrossCluster keeps what the owners that are known so far can take along. Of each
// other namespace it keeps one object, which shows that a later search has to look there.
func (inv *Inventory) listAcrossCluster(ctx context.Context, s *kindSearch, absent standIns) ([]*apiclient.Object, error) {
	kinds, err := inv.view.Kinds(ctx)
	if err != nil {
		return nil, err
	}
	sampled := sets.New[string]()
	return inv.view.ListWhere(ctx, s.resource, "", inv.applying.String(), func(object *apiclient.Object) bool {
		if !inv.mayFollowAnother(object) {
			return false
		}
		isFirst := !sampled.Has(object.Namespace)
		sampled.Insert(object.Namespace)
		followsFromAfar := object.Terminating() || cache.HasClusterScopedOwner(kinds, object) || absent.mayHaveLeft(object) || inv.isMarked(object)
		return isFirst || s.wanted.Has(object.Namespace) || followsFromAfar
	})
}

func (inv *Inventory) mayFollowAnother(object *apiclient.Object) bool {
	return len(object.OwnerReferences) > 0 || object.Terminating() || inv.isMarked(object)
}

// addDependents adds what the searches found below the owners, and its other owners.
func (inv *Inventory) addDependents(ctx context.Context, owners []*apiclient.Object) {
	var dependents []*apiclient.Object
	seen := sets.New[apiclient.ID]()
	for ; len(owners) > 0; owners = owners[1:] {
		for _, dependent := range inv.byOwner[owners[0].AsOwner()] {
			if !seen.Has(dependent.ID) {
				seen.Insert(dependent.ID)
				dependents, owners = append(dependents, dependent), append(owners, dependent)
			}
		}
	}
	slices.SortFunc(dependents, apiclient.Compare)
	inv.add(dependents...)
	inv.readOwners(ctx, dependents)
}

// readOwners adds the owners of some objects, and theirs in turn. One that does not exist
// is added as gone. One that cannot be read is left out, and so is not known to stay.
func (inv *Inventory) readOwners(ctx context.Context, objects []*apiclient.Object) {
	type answer struct {
		of        *apiclient.Object
		reference metav1.OwnerReference
		owner     *apiclient.Object
		err       error
		// isByName says that the owner may not be read, and the answer is about its own.
		isByName bool
	}
	for len(objects) > 0 {
		known := sets.New[apiclient.OwnerKey]()
		for _, object := range inv.objects {
			known.Insert(object.AsOwner())
		}
		var answers []*answer
		for _, object := range objects {
			for _, reference := range object.OwnerReferences {
				if !known.Has(apiclient.OwnerKeyOf(reference)) && !inv.ownersRead.Has(object.ID) {
					answers = append(answers, &answer{of: object, reference: reference})
				}
			}
			inv.ownersRead.Insert(object.ID)
		}
		parallel.Each(parallel.Default, answers, func(a *answer) {
			a.owner, a.err = inv.view.Owner(ctx, a.of, a.reference)
			resource, name := ownerByName(a.of, a.reference)
			if apiclient.KindOf(a.err) == apiclient.Forbidden && resource != nil {
				a.owner, a.err = inv.view.MetadataOrListed(ctx, resource, a.of.Namespace, name)
				a.isByName = true
			}
		})
		objects = nil
		for _, a := range answers {
			switch {
			case a.owner != nil:
				inv.add(a.owner)
				objects = append(objects, a.owner)
				if a.isByName {
					inv.addEdge(graph.Edge{From: a.owner.ID, To: a.of.ID, Type: graph.Owns})
				}
			case cache.Absent(a.err) && !a.isByName:
				inv.addGone(inv.FormerOwner(ctx, a.of, a.reference))
			case apiclient.Inconclusive(a.err):
				inv.addGaps(graph.Gap{Of: a.of.ID, Resource: a.of.Resource, Err: a.err})
			}
		}
	}
}

// FormerOwner returns as much of an owner as a reference tells.
func (inv *Inventory) FormerOwner(ctx context.Context, object *apiclient.Object, reference metav1.OwnerReference) *apiclient.Object {
	kind := refs.OwnerKind(reference)
	resource, _ := inv.view.Find(ctx, kind)
	return apiclient.Former(cmp.Or(resource, apiclient.Unserved(kind)), object.Namespace, reference)
}
