package inventory

import (
	"context"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Take surveys targets, and gives every object a row. The only error is bad input.
func Build(ctx context.Context, c *operation.Call, targets []kubegone.Target, intent Intent) (*Set, error) {
	if err := intent.Validate(); err != nil {
		return nil, err
	}
	items, err := Resolve(ctx, c, targets, intent.Purpose == Deleting)
	if err != nil {
		return nil, err
	}
	s := &Set{Call: c, Intent: intent, Given: targets, Matches: items}
	s.reset()
	// A name given directly outranks a manifest or selector that reaches the same object.
	named := map[apiclient.ID]bool{}
	for _, item := range items {
		if item.Object != nil && item.Target.Name != "" && item.Target.Source == "" {
			named[refs.ID(item.Ref)] = true
		}
	}
	seen := map[kubegone.Ref]bool{}
	for _, item := range items {
		if item.Target.Name == "" && item.Target.Namespace != "" && item.Resource != nil && !item.Resource.Namespaced &&
			!slices.ContainsFunc(s.Misscoped, func(known Match) bool { return known.Resource == item.Resource }) {
			s.Misscoped = append(s.Misscoped, item)
		}
		if item.Object != nil || !seen[item.Ref] {
			s.admit(ctx, item, named[refs.ID(item.Ref)])
		}
		if item.Object == nil {
			seen[item.Ref] = true
		}
	}
	// An earlier run may have deleted an owner, and held its controller back for a
	// child with a finalizer.
	if !s.Unordered && slices.ContainsFunc(s.Items, func(m *Item) bool { return controller.IsWorkload(m.Object) || m.IsNamespace() }) {
		for i, d := range s.deletedOwners {
			s.deletedOwners[i].sweep = d.sweep || d.resource.Custom()
		}
	}
	s.expand(ctx)
	return s, nil
}

// Validate checks the caller's options.
func (i Intent) Validate() error {
	switch {
	case !slices.Contains([]kubegone.Propagation{"", kubegone.PropagationBackground, kubegone.PropagationForeground, kubegone.PropagationOrphan}, i.Propagation):
		return operation.Invalid("propagation %q is none of Background, Foreground and Orphan", i.Propagation)
	case !slices.Contains([]kubegone.Dependents{kubegone.DependentsUsual, kubegone.DependentsAll, kubegone.DependentsNone}, i.Dependents):
		return operation.Invalid("dependents %q is neither All nor None", i.Dependents)
	case i.GracePeriod != nil && *i.GracePeriod < 0:
		return operation.Invalid("the grace period %s is negative", *i.GracePeriod)
	}
	return nil
}

func (s *Set) reset() {
	s.Items, s.byID = nil, map[apiclient.ID]*Item{}
	s.containers, s.ListErrors = map[containerKey]*Item{}, map[apiclient.ID][]cache.ListError{}
	s.byOwnerKey = map[apiclient.OwnerKey]*Item{}
	s.Explainer = diagnose.New(s.Call.View, nil)
}

func (s *Set) admit(ctx context.Context, item Match, named bool) {
	row := kubegone.Row{Object: item.Ref, Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeAbsent, Err: item.Err}
	switch kind := apiclient.KindOf(item.Err); {
	case item.Err != nil:
		row.Outcome, row.Unresolved = kubegone.OutcomeUnverified, &item.Target
		row.Blockers = []kubegone.Blocker{s.Explainer.Unread(ctx, item.Ref, s.resourceOf(ctx, item), item.Err)}
		if s.Purpose == Deleting && (kind == apiclient.Forbidden || item.DeleteOnly && kind.Refusal()) {
			row.Outcome, s.barred = kubegone.OutcomeRefused, append(s.barred, row)
		} else {
			s.Unverified = true
		}
	case item.Object == nil:
		if item.Successor {
			row.Outcome = kubegone.OutcomeReplaced
		}
		if item.Resource != nil {
			s.deletedOwners = append(s.deletedOwners, deletedOwner{item.Resource, item.Ref, item.Ref, s.Purpose != Deleting})
		}
	case s.Purpose == Deleting && !s.IgnoreKeep && !named && KeepMarker(item.Object) != "":
		row.Outcome, s.Kept = kubegone.OutcomeKept, append(s.Kept, item.Object)
	default:
		s.add(&Item{Object: item.Object, Role: kubegone.RoleTarget, DeleteOnly: item.DeleteOnly})
		return
	}
	s.Call.Add(row)
}

// resourceOf returns an item's resource or, if its API is down, that API.
func (s *Set) resourceOf(ctx context.Context, item Match) *apiclient.Resource {
	if item.Resource != nil || apiclient.KindOf(item.Err) != apiclient.Unavailable || apiclient.BuiltinGroup(item.Ref.Group) {
		return item.Resource
	}
	if kinds, err := s.Call.View.Kinds(ctx); err == nil {
		for _, down := range kinds.DownVersions() {
			if down.Group == item.Ref.Group && down.Version != "" {
				return &apiclient.Resource{Group: down.Group, Version: down.Version}
			}
		}
	}
	return nil
}

// expand adds what the targets contain and own.
func (s *Set) expand(ctx context.Context) {
	cascades := s.Propagation != kubegone.PropagationOrphan
	s.Cascade = s
	s.addAll(ctx, cascades && s.Dependents != kubegone.DependentsNone)
	s.deletedOwners = nil

	// Not waiting for dependents does not spare them, so they still have to be checked.
	toDelete := slices.ContainsFunc(s.Targets(), func(target *Item) bool { return !target.Terminating() })
	if s.Purpose == Deleting && cascades && s.Dependents == kubegone.DependentsNone && (toDelete || len(s.Kept) > 0) {
		s.Cascade = &Set{Call: s.Call, Intent: s.Intent, Kept: s.Kept, noRows: true}
		s.Cascade.reset()
		for _, target := range s.Targets() {
			s.Cascade.add(target)
		}
		s.Cascade.addAll(ctx, true)
		s.Unverified = s.Unverified || s.Cascade.Unverified
	}
	s.settleKept()
}

// addAll goes on until nothing is new, since a dependent can be a namespace or a
// CRD, whose contents have dependents in turn.
func (s *Set) addAll(ctx context.Context, dependents bool) {
	for done := 0; ; {
		containers := slices.DeleteFunc(slices.Clone(s.Items[done:]), func(m *Item) bool { return !m.IsContainer() || s.Purpose == Explaining })
		if done > 0 && len(containers) == 0 {
			return
		}
		done = len(s.Items)
		s.addContents(ctx, containers)
		if dependents {
			s.addDependents(ctx)
		}
		if len(s.Items) == done {
			return
		}
	}
}

func (s *Set) addContents(ctx context.Context, containers []*Item) {
	view := s.Call.View.Thorough()
	for i, listing := range parallel.Map(containers, func(container *Item) (listing cache.Listing) {
		if container.Is(apiclient.CRDs) {
			return view.Instances(ctx, container.Object)
		}
		parallel.Do(
			func() { listing = view.ListAll(ctx, container.Name) },
			func() { view.ReadWarnings(ctx, container.Name) }, // before they go with it
		)
		return listing
	}) {
		s.ListErrors[containers[i].ID] = listing.ListErrors
		s.doubtIfUnread(containers[i].target(), listing.ListErrors)
		for _, object := range listing.Objects {
			s.add(&Item{Object: object, Role: kubegone.RoleContent, Parent: containers[i].target()})
		}
	}
}

// doubtIfUnread marks a target as unverified if a list of what it takes along was
// too slow, or failed in the API server itself. A kind that may not be listed, or that is broken for good,
// is no such failure.
func (s *Set) doubtIfUnread(target kubegone.Ref, failures []cache.ListError) {
	for _, failed := range failures {
		brokenForGood := failed.Resource.MayBeAggregated() && !apiclient.Slow(failed.Err)
		if unread(failed.Err) && !brokenForGood {
			s.Doubt(target, failed.Err)
			return
		}
	}
}

// unread reports whether a read failed in a way that says nothing of what is there.
func unread(err error) bool {
	kind := apiclient.KindOf(err)
	return kind.Retriable() || slices.Contains([]apiclient.FailureKind{apiclient.NoRoute, apiclient.Unauthorized, apiclient.Credentials, apiclient.Untrusted}, kind)
}

// Doubt marks an object as unverified, which keeps the call from changing anything.
func (s *Set) Doubt(target kubegone.Ref, err error) {
	s.Unverified = true
	blockers := []kubegone.Blocker{diagnose.Failure(target, err, s.Call.Session.Server())}
	if s.byID[refs.ID(target)] == nil {
		// The target itself is gone, so the doubt needs a row of its own.
		s.Call.Add(kubegone.Row{Role: kubegone.RoleDependent, Parent: target, Outcome: kubegone.OutcomeUnverified, Err: err, Blockers: blockers, Unresolved: ptr.To(target.Target())})
		return
	}
	s.Call.Update(refs.ID(target), func(row *kubegone.Row) {
		row.Outcome, row.Err, row.Blockers = kubegone.OutcomeUnverified, err, blockers
	})
}
