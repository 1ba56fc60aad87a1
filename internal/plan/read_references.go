package plan

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// references follows the links by name that lead to the items of a set.
type references struct {
	*reader
	byName map[string][]*apiclient.Object
	read   parallel.Memo[apiclient.ID, linksRead]
	// looksOutside says that the order, or a conflict, could depend on objects outside the set.
	looksOutside bool
	// mayBeCustom holds, for links without their names, whether they fit a custom kind.
	mayBeCustom parallel.Memo[links.Link, bool]
}

type linksRead struct {
	links []links.Link
	err   error
}

// readReferences puts a referrer before what it refers to, where one of the two has a
// finalizer, and a manager before what it would put back. Whole objects are read only
// of those with finalizers, and of the kinds that could refer to them.
func (r *reader) readReferences(ctx context.Context) {
	s := &references{reader: r, byName: map[string][]*apiclient.Object{}}
	groups, referrerKinds := sets.New[string](), sets.New[wellknown.Kind]()
	for _, item := range r.withFinalizers {
		for _, kind := range r.view.Catalog().Referrers(item.Resource.GroupKind()) {
			referrerKinds.Insert(wellknown.Kind(kind))
		}
		if item.Resource.Custom() {
			groups.Insert(item.Resource.Group)
		}
	}
	mayMatter := func(item *affected.Item) bool {
		kind := item.Resource.GroupKind()
		sameProject := item.Resource.Custom() && slices.ContainsFunc(groups.UnsortedList(), func(group string) bool { return links.SameProject(group, kind.Group) })
		refers := slices.ContainsFunc(referrerKinds.UnsortedList(), func(referrer wellknown.Kind) bool { return referrer.Is(kind) })
		return r.hasFinalizer(item.ID) || sameProject || refers || r.view.Catalog().Inventory(kind, item.Finalizers) != nil
	}
	referrers := lists.Where(r.items, mayMatter)
	// One DELETE has no order, but may take a dependent along with what that needs.
	mayConflict := !r.finalizersHoldTheRest() && slices.ContainsFunc(affected.Objects(r.items), isSupport)
	s.looksOutside = len(r.Targets()) > 1 || r.needsOthers() || mayConflict
	hasNoOrder := r.isOneDelete() && !mayConflict
	if len(referrers) == 0 || hasNoOrder {
		return
	}
	for _, item := range r.items {
		s.byName[item.Name] = append(s.byName[item.Name], item.Object)
	}
	parallel.Each(parallel.Default, referrers, func(item *affected.Item) {
		if ctx.Err() != nil {
			return // nothing more will be deleted
		}
		if r.hasFinalizer(item.ID) {
			s.neededBy(ctx, item)
		}
		s.heldBy(ctx, item)
	})
}

// hasFinalizer needs no lock, since no rule changes it.
func (r *reader) hasFinalizer(id apiclient.ID) bool {
	return r.nodes[id] != nil && r.nodes[id].HasFinalizer
}

func (s *references) linksOf(ctx context.Context, object *apiclient.Object) linksRead {
	return s.read.Get(object.ID, func() linksRead {
		found, err := s.view.Links(ctx, object)
		if cache.Absent(err) {
			err = nil
		}
		return linksRead{found, err}
	})
}

// neededBy links an object with a finalizer to what it refers to, directly or through
// custom resources, which need not be in the set: a configuration names its Secret.
func (s *references) neededBy(ctx context.Context, item *affected.Item) {
	const mostFollowed = 8
	var needed []apiclient.ID
	followed, isUnread := []*apiclient.Object{item.Object}, false
	for i := 0; i < min(len(followed), mostFollowed); i++ {
		read := s.linksOf(ctx, followed[i])
		isUnread = isUnread || read.err != nil
		for _, link := range lists.Where(read.links, func(link links.Link) bool { return link.Type == links.LooksIn }) {
			s.needs(item, link.Namespace)
		}
		for _, link := range lists.Where(read.links, func(link links.Link) bool { return link.Type == links.RefersTo }) {
			for _, referent := range s.referents(ctx, item, link) {
				seen := slices.ContainsFunc(followed, func(other *apiclient.Object) bool { return other.ID == referent.ID })
				if referent.Resource.Custom() && !seen && !s.hasFinalizer(referent.ID) {
					followed = append(followed, referent)
				}
				if s.Item(referent.ID) != nil && referent.ID != item.ID {
					needed = append(needed, referent.ID)
					s.needs(item, namespaceOf(referent))
				}
			}
		}
	}
	if isUnread || len(followed) > mostFollowed {
		s.edit(item.ID, func(n *Node) { n.NeedsAll = true })
	}
	s.link(RefersTo, []apiclient.ID{item.ID}, needed...)
}

// referents returns the items that a link may mean and, unless one of them is plainly it, the custom
// resources outside the set that could lead on to another namespace of it.
func (s *references) referents(ctx context.Context, item *affected.Item, link links.Link) []*apiclient.Object {
	inSet := link.Among(s.byName[link.Name])
	isPlainlyMeant := func(object *apiclient.Object) bool {
		return object.Resource.Group == link.Group() && link.Fit(object.Resource.GroupKind()) == links.FitsExactly
	}
	if slices.ContainsFunc(inSet, isPlainlyMeant) {
		return inSet
	}
	shape := link
	shape.Name = ""
	fitsCustomKind := func() bool {
		kinds := s.view.KindsFor(ctx, link)
		return len(kinds) > 0 && kinds[0].Custom() && link.Fit(kinds[0].GroupKind()) >= links.FitsPartly
	}
	if !s.looksOutside || !s.mayBeCustom.Get(shape, fitsCustomKind) {
		return inSet
	}
	referents, err := s.view.Referents(ctx, link)
	if err != nil && !cache.Absent(err) {
		s.edit(item.ID, func(n *Node) { n.NeedsAll = true })
	}
	return append(inSet, referents...)
}

// heldBy links an item to what it manages, and to the objects whose finalizers it may
// keep in use.
func (s *references) heldBy(ctx context.Context, item *affected.Item) {
	var managed, inUse []apiclient.ID
	for _, link := range s.linksOf(ctx, item.Object).links {
		for _, other := range link.Among(s.byName[link.Name]) {
			switch {
			case other.ID == item.ID:
			case link.Type == links.Manages:
				managed = append(managed, other.ID)
			case s.hasFinalizer(other.ID) && !s.hasFinalizer(item.ID):
				inUse = append(inUse, other.ID)
			}
		}
	}
	s.link(Manages, []apiclient.ID{item.ID}, managed...)
	s.link(KeepsInUse, []apiclient.ID{item.ID}, inUse...)
}

// readHolds puts an object before those that package finalizer holds for its cleanup. They cannot
// go before it does, so it is left to no owner that is among them.
func (r *reader) readHolds(context.Context) {
	byName := map[wellknown.AwaitedObject]apiclient.ID{}
	for _, item := range r.withFinalizers {
		byName[wellknown.AwaitedObject{Group: item.Resource.Group, Kind: item.Resource.Kind, Namespace: item.Namespace, Name: item.Name}] = item.ID
	}
	for _, item := range r.withFinalizers {
		for _, finalizer := range item.Finalizers {
			record, _ := wellknown.ReadCleanup(item.Annotations, finalizer)
			held := lists.Where(lists.Map(record.Needs, func(need wellknown.AwaitedObject) apiclient.ID { return byName[need] }), r.hasFinalizer)
			r.link(Holds, []apiclient.ID{item.ID}, held...)
			r.goAheadOf([]apiclient.ID{item.ID}, held)
		}
	}
}
