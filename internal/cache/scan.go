package cache

import (
	"cmp"
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/parallel"
)

// scannedAtOnce is how many kinds a scan lists at a time, which bounds its memory.
const scannedAtOnce = 6

// scanned is what a scan saw of one kind, by namespace.
type scanned map[string]*scannedScope

type scannedScope struct {
	seen int
	kept []*apiclient.Object
}

// scan is what [View.Scan] saw.
type scan struct {
	namespace string
	kinds     map[schema.GroupKind]scanned
	failures  map[schema.GroupKind]error
	// ownedByClusterScoped are the objects with such an owner, whether kept or not.
	ownedByClusterScoped []*apiclient.Object
}

// Scan is like ListAll, but returns only the objects that keep accepts, and holds few
// others in memory. Keep is called for one object at a time. Listed is the number of
// kinds that could be listed.
//
// From then on the view lists a kind in a namespace again only if the scan passed
// over some of its objects there. So it is for a call that looks once, and nothing
// else may use the view until it returns.
func (v *View) Scan(ctx context.Context, namespace string, keep func(*apiclient.Object) bool) (listing Listing, listed int) {
	kinds, err := v.Kinds(ctx)
	if err != nil {
		return Listing{ListErrors: []ListError{{&apiclient.Resource{}, err}}}, 0
	}
	s := &scan{namespace: namespace, kinds: map[schema.GroupKind]scanned{}, failures: map[schema.GroupKind]error{}}
	var mu sync.Mutex
	parallel.Each(scannedAtOnce, Deletable(kinds, namespace != ""), func(resource *apiclient.Resource) {
		found := scanned{}
		owned, err := v.ListWhere(ctx, resource, namespace, "scan", func(object *apiclient.Object) bool {
			mu.Lock()
			defer mu.Unlock()
			found.add(object, keep(object))
			return HasClusterScopedOwner(kinds, object)
		})
		v.RecordUnseen(ctx, "list", resource, namespace, err)
		mu.Lock()
		defer mu.Unlock()
		s.ownedByClusterScoped = append(s.ownedByClusterScoped, owned...)
		if err != nil {
			s.failures[resource.GroupKind()] = err
			listing.ListErrors = append(listing.ListErrors, ListError{resource, err})
			return
		}
		s.kinds[resource.GroupKind()] = found
		for _, scope := range found {
			slices.SortFunc(scope.kept, apiclient.Compare)
			scope.kept = slices.CompactFunc(scope.kept, sameObject)
			listing.Objects = append(listing.Objects, scope.kept...)
		}
	})
	slices.SortFunc(s.ownedByClusterScoped, apiclient.Compare)
	s.ownedByClusterScoped = slices.CompactFunc(s.ownedByClusterScoped, sameObject)
	v.scan = s
	slices.SortFunc(listing.Objects, apiclient.Compare)
	listing.ListErrors = append(listing.ListErrors, v.DownAPIs(ctx, kinds, namespace)...)
	return listing, len(s.kinds)
}

func sameObject(a, b *apiclient.Object) bool { return a.ID == b.ID }

// HasClusterScopedOwner reports whether any of an object's owners is of a cluster-scoped kind.
func HasClusterScopedOwner(kinds *apiclient.Kinds, object *apiclient.Object) bool {
	return slices.ContainsFunc(object.OwnerReferences, func(reference metav1.OwnerReference) bool {
		owner := kinds.Find(refs.OwnerKind(reference))
		return owner != nil && !owner.Namespaced
	})
}

// PossibleDependents returns the objects of every kind that an owner in a namespace, or
// a cluster-scoped one, may own. A scan of the cluster has seen the latter already.
func (v *View) PossibleDependents(ctx context.Context, namespace string) []*apiclient.Object {
	if namespace == "" && v.scan != nil && v.scan.namespace == "" {
		return slices.Clone(v.scan.ownedByClusterScoped)
	}
	return v.ListAll(ctx, namespace).Objects
}

func (s scanned) add(object *apiclient.Object, keep bool) {
	scope := s[object.Namespace]
	if scope == nil {
		scope = &scannedScope{}
		s[object.Namespace] = scope
	}
	scope.seen++
	if keep {
		scope.kept = append(scope.kept, object)
	}
}

// scope returns what the scan saw of a kind in one namespace, or nil if it did not look.
func (s *scan) scope(resource *apiclient.Resource, namespace string) *scannedScope {
	if !s.covers(resource, namespace) {
		return nil
	}
	found, listed := s.kinds[resource.GroupKind()]
	switch {
	case !listed:
		return nil
	case found[namespace] == nil:
		return &scannedScope{}
	}
	return found[namespace]
}

func (s *scan) covers(resource *apiclient.Resource, namespace string) bool {
	return s != nil && resource.Namespaced == (namespace != "") && cmp.Or(s.namespace, namespace) == namespace
}

// list answers for a kind in one namespace, if the scan kept all that it saw there,
// or failed in a way that asking again would not mend.
func (s *scan) list(resource *apiclient.Resource, query apiclient.Query) (objects []*apiclient.Object, known bool, err error) {
	if query != (apiclient.Query{Namespace: query.Namespace}) || !s.covers(resource, query.Namespace) {
		return nil, false, nil
	}
	scope := s.scope(resource, query.Namespace)
	if scope == nil {
		err = s.failures[resource.GroupKind()]
		return nil, err != nil, err
	}
	return scope.kept, len(scope.kept) == scope.seen, nil
}

// alone returns how many objects of a kind and namespace get requests of their own
// before one request speaks for the rest. After a scan that is fewer than usual,
// unless the namespace has so many that their list is long.
func (v *View) alone(object *apiclient.Object, usual int) int {
	const rowsPerRequest = 100
	scope := v.scan.scope(object.Resource, object.Namespace)
	if scope == nil {
		return usual
	}
	return min(usual, 1+scope.seen/rowsPerRequest)
}
