package affected

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file decides which of the objects that targets stand for are to go.

// choose resolves targets, and sorts out those that are missing or protect themselves.
func choose(ctx context.Context, c *operation.Call, targets []kubegone.Target, intent Intent) (*Set, error) {
	err := intent.validate()
	if err != nil {
		return nil, err
	}
	selection, err := resolve.Select(ctx, c, targets, !intent.observes)
	if err != nil {
		return nil, err
	}
	s := &Set{request: &request{
		call: c, intent: intent, selection: selection, policy: newPolicy(c.View.Catalog(), intent, selection),
		inventory: inventory.New(c.View, intent.Dependents), query: inventory.Query{Policy: intent.Propagation},
	}}
	s.policy.Approved, err = s.approved()
	if err != nil {
		return nil, err
	}
	if intent.Approved != nil {
		s.policy.Warned = intent.Approved.Findings
	}
	c.View.Focus(lists.Map(selection.Matches, func(match resolve.Match) string {
		if refs.IsNamespace(c.View.Catalog(), match.Ref) {
			return match.Ref.Name
		}
		return match.Ref.Namespace
	}))
	for _, exception := range selection.Exceptions {
		if !exception.Absent {
			s.query.Others = append(s.query.Others, exception.Object)
		}
	}
	// What a manifest marks is protected as an exception is, even where it cannot be listed or read.
	for _, match := range slices.Concat(selection.Matches, selection.Unchosen) {
		mayExist := match.Object != nil || apiclient.KindOf(match.Err) == apiclient.Forbidden
		if match.Target.KeepMarker != "" && match.Resource != nil && mayExist {
			object := cmp.Or(match.Object, apiclient.Named(match.Resource, match.Ref.Namespace, match.Ref.Name))
			s.policy.Mark(object, match.Target.KeepMarker)
			s.query.Others = append(s.query.Others, object)
		}
	}
	for _, match := range lists.Where(selection.Matches, resolve.Match.ByLabel) {
		s.query.Others = append(append(s.query.Others, match.Object), match.LabelFrom...)
	}
	s.graph = s.inventory.Read(ctx, inventory.Query{Others: s.query.Others})
	for _, mentions := range lists.GroupBy(selection.Matches, func(match resolve.Match) kubegone.Ref { return match.Ref }) {
		s.addMatch(ctx, slices.MaxFunc(mentions, func(a, b resolve.Match) int { return directness(a) - directness(b) }))
	}
	for _, selector := range selection.Selectors {
		s.addStandIn(selector)
	}
	return s, nil
}

// directness ranks the ways to ask for one object. A name outranks a manifest, and that a selector.
func directness(match resolve.Match) int {
	switch {
	case match.Target.FromManifest:
		return 1
	case match.Target.Name != "":
		return 2
	}
	return 0
}

func newPolicy(catalog *wellknown.Catalog, intent Intent, selection *resolve.Selection) *guard.Policy {
	policy := &guard.Policy{
		Catalog: catalog, IgnoreKeep: intent.IgnoreKeep || intent.observes, DeleteInstances: intent.DeleteInstances, AcceptGaps: intent.AcceptGaps,
		Named: sets.New[apiclient.ID](), Releases: sets.New[helm.ID](),
	}
	for _, match := range selection.Matches {
		if match.Target.HelmRelease == "" {
			policy.Named.Insert(refs.ID(match.Ref))
		} else {
			policy.Releases.Insert(helm.ID{Namespace: cmp.Or(match.Target.Namespace, match.Target.DefaultNamespace), Name: match.Target.HelmRelease})
		}
	}
	for _, release := range selection.Releases {
		policy.Releases.Insert(helm.ReleaseOf(&release.Latest().ObjectMeta))
	}
	for _, exception := range selection.Exceptions {
		policy.Except(exception.Object, exception.Why)
	}
	return policy
}

// rowOf returns a target's row, with the target that asks for the same again.
func rowOf(match resolve.Match, outcome kubegone.Outcome) kubegone.Row {
	again := match.Target
	if match.Object != nil && again.HelmRelease == "" {
		again = match.Ref.Target()
		again.Source, again.FromManifest, again.KeepMarker, again.Filter = match.Target.Source, match.Target.FromManifest, match.Target.KeepMarker, match.Target.Filter
	}
	if again.HelmRelease != "" {
		again.FromManifest, again.KeepMarker = false, ""
	}
	return kubegone.Row{Object: match.Ref, Role: kubegone.RoleTarget, Outcome: outcome, Err: match.Err, Target: &again}
}

func (s *Set) addMatch(ctx context.Context, match resolve.Match) {
	object := match.Object
	if object == nil {
		s.addMissing(ctx, match)
		return
	}
	excepted := s.policy.Exception(object) != ""
	if excepted && object.Terminating() {
		return // it can be called neither kept nor this call's to wait for
	}
	switch {
	case match.IsRecord(): // a release cannot go without it, so the gate refuses if it has to stay
		s.targets, s.query.Roots = append(s.targets, match), append(s.query.Roots, object)
	case excepted, s.skipsForItsMarker(match):
		s.kept, s.query.Others = append(s.kept, match), append(s.query.Others, object)
	case match.Target.AllKinds && s.isControlled(ctx, object):
		s.selection.Unchosen = append(s.selection.Unchosen, match)
		return
	default:
		s.targets, s.query.Roots = append(s.targets, match), append(s.query.Roots, object)
	}
	s.call.Include(rowOf(match, ""))
}

// skipsForItsMarker reports whether a match is left out without a refusal. That is so unless it
// was asked for by name. Whoever uninstalls a release leaves what is marked, too.
func (s *Set) skipsForItsMarker(match resolve.Match) bool {
	policy := *s.policy
	if match.Target.HelmRelease != "" {
		policy.IgnoreKeep = s.intent.IgnoreKeep
	}
	byName := match.Target.Name != "" && !match.Target.FromManifest
	return !byName && policy.KeepMarker(match.Object) != ""
}

// addMissing records a target that is not there, or could not be read.
func (s *Set) addMissing(ctx context.Context, match resolve.Match) {
	row := rowOf(match, kubegone.OutcomeAbsent)
	if match.Successor {
		row.Outcome = kubegone.OutcomeReplaced
	}
	switch kind := apiclient.KindOf(match.Err); {
	case kind == apiclient.Forbidden && match.IsMarkedInManifest() && !s.policy.IgnoreKeep:
		row.Outcome, row.Err = kubegone.OutcomeKept, nil
	case match.Err != nil:
		row.Outcome = kubegone.OutcomeUnverified
		row.Blockers = []kubegone.Blocker{diagnose.New(s.View(), nil).Unread(ctx, match.Ref, s.resourceOf(ctx, match), match.Err)}
		dryRunRefused := match.DeleteOnly && kind.Refusal()
		if kind == apiclient.Forbidden || dryRunRefused {
			refusal := operation.Finding(kubegone.SeverityBlocking, row.Blockers[0])
			refusal.Check = "admission"
			if kind == apiclient.Forbidden {
				refusal.Check = "rights"
			}
			row.Outcome, s.forbidden = kubegone.OutcomeRefused, append(s.forbidden, refusal)
		}
	case match.Target.HelmRelease != "" && match.Release == nil:
		s.addStandIn(match)
		// It may have contained its own namespace, and lost its records with that.
		_, err := s.View().Metadata(ctx, apiclient.Namespaces, "", match.Ref.Namespace)
		if cache.Absent(err) {
			s.query.Absent = append(s.query.Absent, inventory.Absent{StandIn: apiclient.Named(apiclient.Namespaces, "", match.Ref.Namespace)})
		}
	case match.Target.KeepMarker != "" && !s.intent.IgnoreKeep: // it was not to go, and nor is what it left
	default:
		s.addStandIn(match)
	}
	s.call.Add(row)
}

// addStandIn has the graph show what a selector, or a target that is not there, may have left behind.
func (s *Set) addStandIn(match resolve.Match) {
	ref := match.Ref
	unserved := &apiclient.Resource{Group: ref.Group, Version: ref.Version, Kind: ref.Kind, Namespaced: true}
	absent := inventory.Absent{StandIn: apiclient.NewObject(cmp.Or(match.Resource, unserved), metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID})}
	if ref.Name == "" {
		absent.Selector, _ = labels.Parse(match.Target.LabelSelector) // both have been validated
		absent.Fields, _ = fields.ParseSelector(match.Target.FieldSelector)
	}
	switch {
	case match.Unserved() && !unserved.Custom():
	case match.Successor && absent.StandIn.IsContainer(): // it would seem to contain what its successor does
	default:
		s.query.Absent = append(s.query.Absent, absent)
	}
}

// resourceOf returns a match's resource or, if its API is down, that API.
func (s *Set) resourceOf(ctx context.Context, match resolve.Match) *apiclient.Resource {
	if match.Resource != nil || apiclient.KindOf(match.Err) != apiclient.Unavailable || apiclient.BuiltinGroup(match.Ref.Group) {
		return match.Resource
	}
	kinds, err := s.View().Kinds(ctx)
	if err != nil {
		return nil
	}
	for _, down := range kinds.DownVersions() {
		if down.Group == match.Ref.Group && down.Version != "" {
			return &apiclient.Resource{Group: down.Group, Version: down.Version}
		}
	}
	return nil
}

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
		reference := metav1.GetControllerOfNoCopy(object)
		owners := lists.Map(s.graph.Parents(object.ID, graph.Owns), s.graph.Object)
		i := slices.IndexFunc(owners, func(owner *apiclient.Object) bool { return reference != nil && owner.UID == reference.UID })
		if i < 0 || slices.Contains(chain, owners[i]) {
			return chain
		}
		object, chain = owners[i], append(chain, owners[i])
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
		return !s.inventory.HasLostOwner(ctx, object, *reference) // its owner could not be read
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
