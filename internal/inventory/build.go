package inventory

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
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
	s := &Set{Call: c, Intent: intent}
	s.reset()
	// A name given directly outranks a manifest or selector that reaches the same object.
	named := map[types.UID]bool{}
	for _, item := range items {
		if item.Object != nil && item.Target.Name != "" && item.Target.Source == "" {
			named[item.Ref.UID] = true
		}
	}
	seen := map[kubegone.Ref]bool{}
	for _, item := range items {
		if item.Target.Name == "" && item.Target.Namespace != "" && item.Resource != nil && !item.Resource.Namespaced &&
			!slices.ContainsFunc(s.Misscoped, func(known Match) bool { return known.Resource == item.Resource }) {
			s.Misscoped = append(s.Misscoped, item)
		}
		if item.Object != nil || !seen[item.Ref] {
			s.admit(ctx, item, named[item.Ref.UID])
		}
		if item.Object == nil {
			seen[item.Ref] = true
		}
	}
	// An earlier run may have deleted an owner, and held its controller back for a
	// child with a finalizer.
	if !s.Unordered && slices.ContainsFunc(s.Items, func(m *Item) bool { return controller.IsWorkload(m.Object) || m.Is(apiclient.Namespaces) }) {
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
	s.Items, s.byUID = nil, map[types.UID]*Item{}
	s.containers, s.ListErrors = map[containerKey]*Item{}, map[types.UID][]cache.ListError{}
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
		row.Outcome = kubegone.OutcomeKept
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
	if s.Purpose != Explaining {
		s.addContents(ctx)
	}
	if s.Propagation != kubegone.PropagationOrphan && s.Dependents != kubegone.DependentsNone {
		s.addDependents(ctx)
	}
	s.deletedOwners = nil
}

func (s *Set) addContents(ctx context.Context) {
	containers := slices.DeleteFunc(slices.Clone(s.Targets()), func(m *Item) bool { return !m.IsContainer() })
	// Each sweep is itself many requests at once.
	const sweepsAtOnce = 4
	sweeps := make([]cache.Listing, len(containers))
	tasks := make([]func(), len(containers))
	for i, container := range containers {
		tasks[i] = func() {
			if container.Is(apiclient.CRDs) {
				sweeps[i] = s.Call.View.Instances(ctx, container.Object)
				return
			}
			parallel.Do(
				func() { sweeps[i] = s.Call.View.ListAll(ctx, container.Name) },
				func() { s.Call.View.ReadWarnings(ctx, container.Name) }, // before they go with it
			)
		}
	}
	limit := parallel.Default
	if s.HasNamespace() {
		limit = sweepsAtOnce
	}
	parallel.Each(limit, tasks, func(task func()) { task() })

	for i, container := range containers {
		s.ListErrors[container.UID] = sweeps[i].ListErrors
		s.doubtGaps(container.Ref(), sweeps[i].ListErrors)
		for _, object := range sweeps[i].Objects {
			s.add(&Item{Object: object, Role: kubegone.RoleContent, Parent: container.Ref()})
		}
	}
}

// doubtGaps marks a target as unverified if the API server itself failed to say what
// it holds. A kind that may not be listed, or whose own server is down, is no
// such failure.
func (s *Set) doubtGaps(target kubegone.Ref, gaps []cache.ListError) {
	for _, gap := range gaps {
		switch kind := apiclient.KindOf(gap.Err); {
		case gap.Resource.Custom() && kind != apiclient.Unsent:
		case kind.Retriable(), kind == apiclient.NoRoute, kind == apiclient.Unauthorized, kind == apiclient.Credentials, kind == apiclient.Untrusted:
			s.Doubt(target, gap.Err)
			return
		}
	}
}

// Doubt marks an object as unverified, which keeps the call from changing anything.
func (s *Set) Doubt(target kubegone.Ref, err error) {
	s.Unverified = true
	blockers := []kubegone.Blocker{diagnose.Failure(target, err, s.Call.Session.Server())}
	if s.byUID[target.UID] == nil {
		// The target itself is gone, so the doubt needs a row of its own.
		s.Call.Add(kubegone.Row{Role: kubegone.RoleDependent, Parent: target, Outcome: kubegone.OutcomeUnverified, Err: err, Blockers: blockers, Unresolved: ptr.To(target.Target())})
		return
	}
	s.Call.Update(target.UID, func(row *kubegone.Row) {
		row.Outcome, row.Err, row.Blockers = kubegone.OutcomeUnverified, err, blockers
	})
}
