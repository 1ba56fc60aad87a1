package affected

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/resolve"
)

// This file leaves out the matches that would take an exception along, or that only inherit a label.

// keep moves the targets that pass a test to those that are kept.
func (s *Set) keep(stays func(resolve.Match) bool) {
	for _, match := range lists.Where(s.targets, stays) {
		s.kept, s.query.Others = append(s.kept, match), append(s.query.Others, match.Object)
	}
	s.targets = lists.Without(s.targets, stays)
	s.query.Roots = lists.Map(s.targets, func(match resolve.Match) *apiclient.Object { return match.Object })
}

// keepWhatTakesAnException leaves out the targets that own or contain an exception. One that
// would prune or reclaim it is left to the gate, which refuses.
func (s *Set) keepWhatTakesAnException() {
	cascade := s.graph.Cascade(s.query.RootIDs(), s.intent.Propagation)
	edges := []graph.EdgeType{graph.Contains, graph.Owns}
	if s.intent.Propagation == kubegone.PropagationOrphan {
		edges = edges[:1]
	}
	taken := map[apiclient.ID]resolve.Exception{}
	for _, object := range cascade.Objects {
		exception := resolve.Exception{Object: object, Why: s.policy.Exception(object)}
		if exception.Why != "" && s.graph.CanBeSaved(object.ID) {
			for _, id := range s.graph.Ancestors(object.ID, edges...) {
				taken[id] = cmp.Or(taken[id], exception)
			}
		}
	}
	takes := func(match resolve.Match) bool {
		return taken[match.Object.ID].Object != nil && !match.Object.Terminating() && !match.IsRecord()
	}
	s.call.Report(lists.Map(lists.Where(s.targets, takes), func(match resolve.Match) kubegone.Finding {
		exception := taken[match.Object.ID]
		why := "would take along " + refs.Of(exception.Object).String() + ", which " + exception.Why
		s.policy.Except(match.Object, why)
		return kubegone.Finding{
			Check: "keep", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonProtected, Object: match.Ref, Message: "stays, since it " + why,
			Remedy: remedy.Describe("If it is meant to go, move what has to stay out of it first.", match.Ref),
		}
	})...)
	s.keep(takes)
}

// controllers returns an object's controlling owner, and that one's in turn, as far as they
// could be read.
func (s *Set) controllers(object *apiclient.Object) (chain []*apiclient.Object) {
	for {
		object = s.graph.Controller(object.ID)
		if object == nil || slices.Contains(chain, object) {
			return chain
		}
		chain = append(chain, object)
	}
}

// isControlled reports whether a live object goes or stays with its controlling owner.
func (s *Set) isControlled(ctx context.Context, object *apiclient.Object) bool {
	reference := metav1.GetControllerOfNoCopy(object)
	if reference == nil || object.Terminating() {
		return false
	}
	chain := s.controllers(object)
	controlsItself := slices.Contains(apiclient.IDs(chain), object.ID)
	if len(chain) == 0 {
		isLost, _ := s.inventory.HasLostOwner(ctx, object, *reference)
		return !isLost // its owner could not be read
	}
	return !s.graph.IsGone(chain[0].ID) && !controlsItself
}

// keepWhatInheritsItsLabel leaves out what a selector chose only because it has the labels of
// an object that stays. Among all kinds that is any object that stays. With types it is one
// that is protected or left out, since the caller may mean the pods of a workload that goes on.
func (s *Set) keepWhatInheritsItsLabel() {
	cascade, leftOut := s.graph.Cascade(s.query.RootIDs(), s.intent.Propagation), sets.New[apiclient.ID]()
	for _, match := range s.selection.Unchosen {
		if !match.Target.AllKinds {
			leftOut.Insert(match.Object.ID)
		}
	}
	isSpared := func(object *apiclient.Object) bool { return leftOut.Has(object.ID) || s.policy.Protects(object) }
	s.keep(func(match resolve.Match) bool {
		isOfException := func(exception resolve.Exception) bool {
			return !exception.Absent && links.IsClaimOf(match.Object, exception.Object)
		}
		switch {
		case !match.ByLabel(), match.Object.Terminating():
			return false
		case slices.ContainsFunc(s.selection.Exceptions, isOfException): // even if StatefulSets cannot be listed
			return true
		}
		// Many operators own what they make without controlling it.
		if slices.ContainsFunc(s.graph.Ancestors(match.Object.ID, graph.Owns)[1:], func(id apiclient.ID) bool {
			owner := s.graph.Object(id)
			stays := !cascade.Has(id) && !s.graph.IsLeaving(id)
			return stays && isSpared(owner) && match.MayHaveLabelFrom(owner)
		}) {
			return true
		}
		sources := s.controllers(match.Object)
		for _, source := range match.LabelFrom {
			sources = slices.Concat(sources, []*apiclient.Object{source}, s.controllers(source))
		}
		staying := lists.Without(sources, func(source *apiclient.Object) bool { return cascade.Has(source.ID) || s.graph.IsLeaving(source.ID) })
		if match.Target.AllKinds {
			return match.LabelFromUnknown || slices.ContainsFunc(match.LabelFrom, func(source *apiclient.Object) bool {
				return slices.Contains(apiclient.IDs(staying), source.ID)
			})
		}
		return slices.ContainsFunc(staying, isSpared)
	})
}

// addUnchosen gives a row to each object that was left out and is going to stay, unless a
// selector's filter merely passed over it.
func (s *Set) addUnchosen() {
	for _, match := range s.selection.Unchosen {
		inheritsItsLabel := match.Target.AllKinds && s.graph.Object(match.Object.ID) != nil
		worthARow := match.Target.Name != "" || match.Target.HelmRelease != "" || inheritsItsLabel
		if worthARow && s.Item(match.Object.ID) == nil && !match.Object.Terminating() {
			s.call.Add(rowOf(match, kubegone.OutcomeKept))
		}
	}
}
