package affected

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/graph"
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
	candidates := slices.Concat(going.Objects, s.query.Others) // with those that a label may come from
	for _, manager := range s.leftAlone(ctx, going) {
		if done.Has(manager.ID) {
			continue
		}
		done.Insert(manager.ID)
		installed, err := inventory.Installed(ctx, s.View(), manager, candidates)
		s.doubtException(manager, err)
		why := "was installed by " + refs.Of(manager).String() + ", and that stays"
		for _, object := range lists.Where(installed, func(object *apiclient.Object) bool { return s.policy.Exception(object) == "" }) {
			s.policy.Except(object, why)
			s.selection.Exceptions = append(s.selection.Exceptions, resolve.Exception{Object: object, Why: why})
			s.query.Others, found = append(s.query.Others, object), true
		}
		done.Insert(apiclient.IDs(installed)...) // those that are managers have been followed
	}
	s.keep(func(match resolve.Match) bool {
		return s.policy.Exception(match.Object) != "" && !match.Object.Terminating() && !match.IsRecord()
	})
	return found
}

// leftAlone returns the live exceptions, and the live matches that are left out and do not go with a target.
func (s *Set) leftAlone(ctx context.Context, going graph.Cascade) (objects []*apiclient.Object) {
	for _, exception := range s.selection.Exceptions {
		objects = append(objects, exception.Object)
		kind := exception.Resource
		isInAnyNamespace := exception.Absent && exception.Namespace == "" && kind.Namespaced && kind.Can("list")
		if isInAnyNamespace && s.View().Catalog().IsManager(kind.GroupKind(), kind.Categories) {
			namesakes, err := s.View().Thorough().ListMetadata(ctx, kind, apiclient.ByName("", exception.Name))
			if apiclient.Inconclusive(err) {
				s.doubtException(exception.Object, err)
			}
			objects = append(objects, namesakes...)
		}
	}
	for _, match := range slices.Concat(s.kept, s.selection.Unchosen) {
		if !going.Has(match.Object.ID) {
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
