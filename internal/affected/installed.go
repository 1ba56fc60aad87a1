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
		listed, err := s.policy.Staying.Add(ctx, s.View(), manager)
		s.doubtException(manager, err)
		why := guard.InstalledBy(manager)
		for _, object := range lists.Without(listed, func(object *apiclient.Object) bool { return done.Has(object.ID) }) {
			s.policy.Except(object, cmp.Or(s.policy.Exception(object), why))
			s.selection.Exceptions = append(s.selection.Exceptions, resolve.Exception{Object: object, Why: why})
			s.query.Others = append(s.query.Others, object)
		}
		done.Insert(manager.ID).Insert(apiclient.IDs(listed)...) // those that are managers have been followed
		found = found || len(listed) > 0 || s.policy.Staying.Has(manager)
	}
	s.keep(func(match resolve.Match) bool {
		return s.policy.Exception(match.Object) != "" && !match.Object.Terminating() && !match.IsRecord()
	})
	return found
}

// leftAlone returns the live exceptions, and the live matches that are left out and are not sure to go with a target.
func (s *Set) leftAlone(ctx context.Context, going graph.Cascade) (objects []*apiclient.Object) {
	for _, exception := range s.selection.Exceptions {
		objects = append(objects, exception.Object)
		kind := exception.Resource
		mayHaveNamesakes := exception.Absent && kind.Namespaced && kind.Can("list")
		if mayHaveNamesakes && s.View().Catalog().IsManager(kind.GroupKind(), kind.Categories) {
			namesakes, err := s.View().Thorough().ListMetadata(ctx, kind, apiclient.ByName(exception.Namespace, exception.Name))
			if apiclient.Inconclusive(err) {
				s.doubtException(exception.Object, err)
			}
			objects = append(objects, namesakes...)
		}
	}
	for _, match := range slices.Concat(s.kept, s.selection.Unchosen) {
		if !going.IsCertain(match.Object.ID) {
			objects = append(objects, match.Object)
		}
	}
	return lists.Where(objects, func(object *apiclient.Object) bool { return object.UID != "" && !object.Terminating() })
}

func (s *Set) doubtException(manager *apiclient.Object, err error) {
	if err != nil {
		s.unsearched = err
		s.call.Doubt(refs.Of(manager), err)
	}
}
