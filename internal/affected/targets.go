package affected

import (
	"cmp"
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/inventory"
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
	// What a manifest marks is protected as an exception is, even where it cannot be listed or read.
	for _, match := range slices.Concat(selection.Matches, selection.Unchosen) {
		mayExist := match.Object != nil || match.Successor || apiclient.KindOf(match.Err) == apiclient.Forbidden
		if match.Target.KeepMarker != "" && match.Resource != nil && mayExist {
			named := apiclient.Named(match.Resource, match.Ref.Namespace, match.Ref.Name)
			s.policy.Markers[named.ID] = match.Target.KeepMarker
			s.query.Others = append(s.query.Others, cmp.Or(match.Object, named))
		}
	}
	for _, exception := range selection.Exceptions {
		if !exception.Absent {
			s.query.Others = append(s.query.Others, exception.Object)
		}
	}
	for _, match := range lists.Where(selection.Matches, resolve.Match.ByLabel) {
		s.query.Others = append(append(s.query.Others, match.Object), match.LabelFrom...)
	}
	s.graph = s.inventory.Read(ctx, inventory.Query{Others: s.query.Others})
	s.addLostOwners(ctx)
	for _, mentions := range lists.GroupBy(selection.Matches, func(match resolve.Match) kubegone.Ref { return match.Ref }) {
		s.addMatch(ctx, slices.MaxFunc(mentions, func(a, b resolve.Match) int { return directness(a) - directness(b) }))
	}
	for _, selector := range selection.Selectors {
		s.addStandIn(selector)
	}
	return s, nil
}

// addLostOwners takes the owners that have gone for absent targets, where a filter among all kinds has
// passed over their dependents. A filter is about targets, and not about what those leave behind.
func (s *Set) addLostOwners(ctx context.Context) {
	added := sets.New[types.UID]()
	for _, match := range lists.Where(s.selection.Unchosen, func(match resolve.Match) bool { return match.Target.AllKinds }) {
		for _, reference := range lists.Without(match.Object.OwnerReferences, func(r metav1.OwnerReference) bool { return added.Has(r.UID) }) {
			isLost, err := s.inventory.HasLostOwner(ctx, match.Object, reference)
			owner := s.inventory.FormerOwner(ctx, match.Object, reference)
			missing := resolve.Match{Target: match.Target, Ref: refs.Of(owner), Resource: owner.Resource, Err: err}
			// The garbage collector leaves the dependents of a kind that is not served.
			mayFollow := match.Object.Terminating() || owner.Resource.Can("delete")
			switch {
			case apiclient.Inconclusive(err):
				s.addMissing(ctx, missing)
			case isLost && mayFollow:
				s.query.Absent = append(s.query.Absent, inventory.Absent{StandIn: owner})
				s.call.Add(rowOf(missing, kubegone.OutcomeAbsent))
			default:
				continue
			}
			added.Insert(reference.UID)
		}
	}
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
		Spares: intent.Spares, Named: sets.New[apiclient.ID](), Releases: sets.New[helm.ID](), Markers: graph.Markers{},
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
		maps.Copy(policy.Markers, release.Markers)
	}
	for _, exception := range selection.Exceptions {
		policy.Except(exception.Object, exception.Why)
	}
	return policy
}

// rowOf returns a target's row.
func rowOf(match resolve.Match, outcome kubegone.Outcome) kubegone.Row {
	asked := match.Target
	if asked.HelmRelease != "" { // these are about the one object
		asked.FromManifest, asked.KeepMarker = false, ""
	}
	return kubegone.Row{Object: match.Ref, Role: kubegone.RoleTarget, Outcome: outcome, Err: match.Err, Target: &asked}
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
// was asked for by name.
func (s *Set) skipsForItsMarker(match resolve.Match) bool {
	policy := *s.policy
	policy.IgnoreKeep = !s.heedsMarkerOf(match)
	byName := match.Target.Name != "" && !match.Target.FromManifest
	return !byName && policy.KeepMarker(match.Object) != ""
}

// heedsMarkerOf is false for a call that only observes, unless that is an uninstall, which leaves what is marked too.
func (s *Set) heedsMarkerOf(match resolve.Match) bool {
	if match.Target.HelmRelease != "" {
		return !s.intent.IgnoreKeep
	}
	return !s.policy.IgnoreKeep || refs.ChoosesNothing(match.Target)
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
	case match.Target.KeepMarker != "" && s.heedsMarkerOf(match): // it was not to go, and nor is what it left
	default:
		s.addStandIn(match)
	}
	if !s.intent.repeats || row.Outcome == kubegone.OutcomeUnverified {
		s.call.Add(row)
	}
}

// addStandIn has the graph show what a selector, or a target that is not there, may have left behind.
func (s *Set) addStandIn(match resolve.Match) {
	ref := match.Ref
	unserved := apiclient.Unserved(schema.GroupKind{Group: ref.Group, Kind: ref.Kind})
	unserved.Version = ref.Version
	absent := inventory.Absent{StandIn: apiclient.NewObject(cmp.Or(match.Resource, unserved), metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID})}
	if ref.Name == "" {
		absent.Selector, _ = labels.Parse(match.Target.LabelSelector) // both have been validated
		absent.Fields, _ = fields.ParseSelector(match.Target.FieldSelector)
	}
	switch {
	case match.Unserved() && !unserved.Custom():
	// A container would seem to contain what its successor does, but a namespace's volumes show its claims.
	case match.Successor && absent.StandIn.IsNamespace():
		s.addStandIn(resolve.Match{Target: match.Target, Ref: refs.To(apiclient.PVCs, ref.Name, ""), Resource: apiclient.PVCs})
	case match.Successor && absent.StandIn.IsContainer():
	default:
		s.query.Absent, s.standIns = append(s.query.Absent, absent), append(s.standIns, match)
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
