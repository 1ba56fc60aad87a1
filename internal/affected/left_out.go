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

// namesUnreadException reports whether an object has an owner that is excepted, and that the caller may not read.
func (s *Set) namesUnreadException(object *apiclient.Object) bool {
	return slices.ContainsFunc(object.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return slices.ContainsFunc(s.selection.Exceptions, func(exception resolve.Exception) bool {
			named := exception.Object
			isUnread := named.UID == "" && !exception.Absent
			return isUnread && named.Name == owner.Name && named.Resource.Kind == owner.Kind && s.policy.Exception(apiclient.Named(named.Resource, object.Namespace, owner.Name)) != ""
		})
	})
}

// isControlled reports whether a live object stays with its controlling owner, or goes with one that is matched too.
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
	mayStay := !s.graph.IsLeaving(chain[0].ID) || slices.ContainsFunc(chain, s.policy.Protects)
	ownerDecides := mayStay || s.policy.Named.HasAny(apiclient.IDs(chain)...)
	return ownerDecides && !s.graph.IsGone(chain[0].ID) && !controlsItself
}

// keepWhatInheritsItsLabel leaves out what a selector chose only because it has the labels of
// an object that stays. Among all kinds that is any object that stays. With types it is one
// that is protected or left out, since the caller may mean the pods of a workload that goes on.
func (s *Set) keepWhatInheritsItsLabel() {
	spared := sets.New[apiclient.ID]()
	for _, match := range s.selection.Unchosen {
		if !match.Target.AllKinds {
			spared.Insert(match.Object.ID)
		}
	}
	// What is kept may have passed the label on in turn.
	for before := -1; before != len(s.targets); {
		before = len(s.targets)
		rule := inheritance{s, s.graph.Cascade(s.query.RootIDs(), s.intent.Propagation), spared}
		kept := len(s.kept)
		s.keep(rule.keeps)
		for _, match := range s.kept[kept:] {
			spared.Insert(match.Object.ID)
		}
	}
}

// inheritance judges matches by what stays if the present targets go.
type inheritance struct {
	*Set
	going  graph.Cascade
	spared sets.Set[apiclient.ID]
}

func (in inheritance) stays(object *apiclient.Object) bool {
	isMeantToBeSaved := in.policy.Protects(object) && in.graph.CanBeSaved(object.ID)
	goesAnyway := in.graph.IsLeaving(object.ID) && !isMeantToBeSaved
	return !in.going.IsCertain(object.ID) && !goesAnyway
}

// isMeantToStay reports whether an object stays because it is protected or left out.
func (in inheritance) isMeantToStay(object *apiclient.Object) bool {
	isChosen := in.spared.Has(object.ID) || in.policy.Protects(object)
	return isChosen && in.stays(object)
}

// isSpared reports whether an object stays because it is meant to, or one above it is.
func (in inheritance) isSpared(object *apiclient.Object) bool {
	return in.stays(object) && slices.ContainsFunc(append(in.owners(object), object), in.isMeantToStay)
}

// owners returns all that are above an object, since many operators own what they make without controlling it.
func (in inheritance) owners(object *apiclient.Object) []*apiclient.Object {
	return lists.Map(in.graph.Ancestors(object.ID, graph.Owns)[1:], in.graph.Object)
}

func (in inheritance) isBelowUnreadException(object *apiclient.Object) bool {
	return in.namesUnreadException(object) || slices.ContainsFunc(in.owners(object), in.namesUnreadException)
}

func (in inheritance) keeps(match resolve.Match) bool {
	isOfException := func(exception resolve.Exception) bool {
		set := exception.Object
		if set.UID != "" && !match.LabelFromUnknown {
			return set.Is(apiclient.StatefulSets) && slices.Contains(apiclient.IDs(match.LabelFrom), set.ID)
		}
		// One that is absent may be in any namespace.
		return links.IsClaimOf(match.Object, apiclient.Named(set.Resource, cmp.Or(set.Namespace, match.Object.Namespace), set.Name))
	}
	gaveTheLabel := func(owner *apiclient.Object) bool {
		staysAmongAll := match.Target.AllKinds && in.stays(owner) && match.WouldSelect(owner)
		counts := staysAmongAll || in.isMeantToStay(owner)
		return counts && match.MayHaveLabelFrom(owner)
	}
	sourceMayStay := match.LabelFromUnknown || slices.ContainsFunc(match.LabelFrom, in.stays)
	switch {
	case !match.ByLabel(), match.Object.Terminating():
		return false
	case slices.ContainsFunc(in.selection.Exceptions, isOfException): // even if that is terminating, or StatefulSets cannot be listed
		return true
	case slices.ContainsFunc(in.owners(match.Object), gaveTheLabel):
		return true
	case match.Target.AllKinds && sourceMayStay:
		return true
	case slices.ContainsFunc(append([]*apiclient.Object{match.Object}, match.LabelFrom...), in.isBelowUnreadException):
		return true
	}
	sources := in.controllers(match.Object)
	for _, source := range match.LabelFrom {
		sources = slices.Concat(sources, []*apiclient.Object{source}, in.controllers(source))
		if in.graph.IsLeaving(source.ID) { // any owner may be about to make it again
			sources = append(sources, in.owners(source)...)
		}
	}
	return slices.ContainsFunc(sources, in.isSpared)
}

// warnOfKeptInVain names the objects that are left alone, and will follow an owner that somebody has deleted.
func (s *Set) warnOfKeptInVain() {
	kept := lists.Map(s.kept, func(match resolve.Match) *apiclient.Object { return match.Object })
	dependents := lists.Where(Objects(s.items[len(s.Targets()):]), s.policy.Protects)
	for _, alike := range lists.GroupBy(slices.Concat(kept, dependents), func(object *apiclient.Object) apiclient.ID { return object.ID }) {
		object, id, ref := alike[0], alike[0].ID, refs.Of(alike[0])
		followsOwner := s.graph.IsLeaving(id) && s.graph.CanBeSaved(id) && len(s.graph.Parents(id, graph.Owns)) > 0
		if !followsOwner || s.intent.observes {
			continue
		}
		f := kubegone.Finding{
			Check: "keep", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonProtected, Object: ref,
			Message: "is left alone, but will go with its owner, which is being deleted",
			Remedy:  remedy.Describe("To keep it, remove its owner reference.", ref),
		}
		// An operator may except a child only to use it until its parent goes, but a marker means for good.
		if s.policy.KeepMarker(object) != "" {
			f.Reason, f.Remedy.Text = kubegone.ReasonDataLoss, f.Remedy.Text+" If it is meant to go, remove its keep marker."
		}
		s.call.Report(f)
	}
}

// addUnchosen gives a row to each object that was left out and is going to stay, unless a
// selector's filter merely passed over it.
func (s *Set) addUnchosen() {
	for _, match := range s.selection.Unchosen {
		outlivesItsSource := len(s.itemsWith(apiclient.IDs(match.LabelFrom))) > 0
		isExpectedToGo := outlivesItsSource || s.graph.Object(match.Object.ID) != nil
		inheritsItsLabel := match.Target.AllKinds && isExpectedToGo
		worthARow := match.Target.Name != "" || match.Target.HelmRelease != "" || inheritsItsLabel
		if worthARow && s.Item(match.Object.ID) == nil && !match.Object.Terminating() {
			s.call.Add(rowOf(match, kubegone.OutcomeKept))
		}
	}
}
