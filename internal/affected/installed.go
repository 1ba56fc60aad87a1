package affected

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/resolve"
)

// This file protects what belongs to a manager that the call leaves alone. That would put its objects back, but not their data.

// exceptWhatManagersInstalled makes exceptions of the objects of each manager that is left alone, other
// than those that are done, and reports whether there were any. If they cannot be read, nothing may go.
func (s *Set) exceptWhatManagersInstalled(ctx context.Context, done sets.Set[apiclient.ID]) (found bool) {
	if len(s.selection.Exceptions)+len(s.kept)+len(s.selection.Unchosen) == 0 {
		return false
	}
	going := s.graph.Cascade(s.query.RootIDs(), s.intent.Propagation)
	for _, manager := range s.leftAlone(ctx, going) {
		if done.Has(manager.ID) {
			continue
		}
		listed, absent, err := s.policy.Staying.Add(ctx, s.View(), manager)
		s.doubtException(manager, err)
		why := guard.InstalledBy(manager)
		for _, object := range lists.Without(listed, func(object *apiclient.Object) bool { return done.Has(object.ID) }) {
			s.policy.Except(object, cmp.Or(s.policy.Exception(object), why))
			s.selection.Exceptions = append(s.selection.Exceptions, resolve.Exception{Object: object, Why: why})
			s.query.Others = append(s.query.Others, object)
		}
		// The claims of a StatefulSet outlive it, and the manager will put it back.
		for _, set := range lists.Where(absent, func(object *apiclient.Object) bool { return object.Is(apiclient.StatefulSets) }) {
			s.selection.Exceptions, found = append(s.selection.Exceptions, resolve.Exception{Object: set, Why: why, Absent: true}), true
		}
		done.Insert(manager.ID).Insert(apiclient.IDs(listed)...) // those that are managers have been followed
		found = found || len(listed) > 0 || s.policy.Staying.Has(manager)
	}
	s.keep(func(match resolve.Match) bool {
		return s.policy.Exception(match.Object) != "" && !match.Object.Terminating() && !match.IsRecord()
	})
	return found
}

// leftAlone returns the live exceptions. It adds the live matches that are left out, and the managers
// below any of these, unless they are sure to go with a target.
func (s *Set) leftAlone(ctx context.Context, going graph.Cascade) (objects []*apiclient.Object) {
	for _, exception := range s.selection.Exceptions {
		objects = append(objects, exception.Object)
		if exception.Absent {
			objects = append(objects, s.managersNamedLike(ctx, exception.Object)...)
		}
	}
	for _, match := range slices.Concat(s.kept, s.selection.Unchosen) {
		if !going.IsCertain(match.Object.ID) {
			objects = append(objects, match.Object)
		}
	}
	return lists.Where(append(objects, s.managersBelow(ctx, objects, going)...), isLive)
}

func isLive(object *apiclient.Object) bool { return object.UID != "" && !object.Terminating() }

// managersBelow returns the managers that stay with an exception, or with another of some objects, as applications do with their set.
func (s *Set) managersBelow(ctx context.Context, objects []*apiclient.Object, going graph.Cascade) (managers []*apiclient.Object) {
	lines, err := inventory.OwnedManagers(ctx, s.View(), objects)
	if err != nil {
		s.doubtException(objects[0], err)
	}
	ids := sets.New(apiclient.IDs(objects)...)
	isLeftAlone := func(owner *apiclient.Object) bool {
		isChosen := ids.Has(owner.ID) || s.policy.Exception(owner) != ""
		return isChosen && !owner.Terminating()
	}
	for _, line := range lines {
		isBelowOne := slices.ContainsFunc(line[1:], isLeftAlone) || slices.ContainsFunc(line, s.namesUnreadException)
		if isBelowOne && !going.IsCertain(line[0].ID) {
			managers = append(managers, line[0])
		}
	}
	return managers
}

// managersNamedLike returns the managers that an exception protects by its name alone.
func (s *Set) managersNamedLike(ctx context.Context, exception *apiclient.Object) []*apiclient.Object {
	kind := exception.Resource
	if !kind.Namespaced || !kind.Can("list") {
		return nil
	}
	query := apiclient.ByName(exception.Namespace, exception.Name)
	if !s.View().Catalog().IsManager(kind.GroupKind(), kind.Categories) {
		query = apiclient.Query{Namespace: exception.Namespace, Labels: inventory.ApplySetID} // a parent may be of any kind
	}
	managers, err := s.View().Thorough().ListMetadata(ctx, kind, query)
	if apiclient.Inconclusive(err) {
		s.doubtException(exception, err)
	}
	return lists.Where(managers, func(manager *apiclient.Object) bool { return manager.Name == exception.Name })
}

func (s *Set) doubtException(manager *apiclient.Object, err error) {
	if err != nil {
		s.unsearched = err
		s.call.Doubt(refs.Of(manager), err)
	}
}
