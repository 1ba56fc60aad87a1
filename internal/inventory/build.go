package inventory

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
)

// builder reads one set from the cluster.
type builder struct {
	call   *operation.Call
	intent Intent
	set    *Set
	// deletedOwners are searched for what they left behind.
	deletedOwners []deletedOwner
	// checkOnly says that the dependents are looked for only to be checked.
	checkOnly bool
	// leftOut are objects that were reached but not chosen, and are worth a row.
	leftOut []*apiclient.Object
	// releasesLeftOut are the Helm releases that a filter did not choose.
	releasesLeftOut []*Release
	ownerErr        atomic.Pointer[error]
	// downAPIs are those with objects that a manager prunes.
	downAPIs []cache.ListError
	// before is the set that is being read again, and gone says which of it has gone.
	before *Set
	gone   func(apiclient.ID) bool
}

// Build finds what targets stand for, and gives every object a row. The only error
// is bad input.
func Build(ctx context.Context, c *operation.Call, targets []kubegone.Target, intent Intent) (*Set, error) {
	if err := intent.Validate(); err != nil {
		return nil, err
	}
	b := &builder{call: c, intent: intent, set: newSet()}
	matches, err := b.selectTargets(ctx, targets)
	if err != nil {
		return nil, err
	}
	c.View.Focus(b.namespacesOf(matches))
	b.set.Given, b.set.Matches, b.set.Misscoped = targets, matches, misscoped(matches)
	b.addTargets(ctx, matches)
	b.doubtUnreadOwner()

	// An earlier run may have deleted an owner, and held its controller back for a
	// child with a finalizer.
	mayBeNeeded := func(item *Item) bool { return controller.IsWorkload(item.Object) || item.IsNamespace() }
	if !intent.Unordered && slices.ContainsFunc(b.set.Items, mayBeNeeded) {
		for i, owner := range b.deletedOwners {
			b.deletedOwners[i].everyKind = owner.everyKind || owner.resource.Custom()
		}
	}
	b.expand(ctx)
	b.addLeftOut()
	b.dropHomelessHooks()
	return b.set, nil
}

// misscoped returns one match for each cluster-scoped kind whose selector came with
// a namespace.
func misscoped(matches []Match) (found []Match) {
	for _, match := range matches {
		selectsInNamespace := match.Target.Name == "" && match.Target.Namespace != "" && !isWide(match.Target)
		if !selectsInNamespace || match.Resource == nil || match.Resource.Namespaced {
			continue
		}
		if !slices.ContainsFunc(found, func(known Match) bool { return known.Resource == match.Resource }) {
			found = append(found, match)
		}
	}
	return found
}

func (b *builder) addTargets(ctx context.Context, matches []Match) {
	// A name given directly outranks a manifest or selector that reaches the same object.
	named := map[apiclient.ID]bool{}
	for _, match := range matches {
		if match.Object != nil && match.Target.Name != "" && match.Target.Source == "" {
			named[match.Object.ID] = true
		}
	}
	seen := map[kubegone.Ref]bool{}
	for _, match := range matches {
		switch {
		case seen[match.Ref]:
		case match.Object == nil:
			b.addMissing(ctx, match)
		case b.set.Protection(match.Object) != "", b.keeps(match) && !named[match.Object.ID]:
			b.set.Kept = append(b.set.Kept, match.Object)
		case match.record && b.intent.Purpose == Deleting:
			match.Release.Records = append(match.Release.Records, match.Object)
		default:
			b.set.add(&Item{Object: match.Object, Role: kubegone.RoleTarget, DeleteOnly: match.DeleteOnly})
		}
		if match.Object != nil {
			b.call.Include(match.Ref, kubegone.RoleTarget, kubegone.Ref{})
		}
		seen[match.Ref] = true
	}
}

// keeps reports whether a match's object is protected, or has a keep marker that counts.
func (b *builder) keeps(match Match) bool {
	return b.set.whyStays(b.call.View.Catalog(), b.intent, match.Object) != ""
}

// addMissing records a target that is not there, or could not be read.
func (b *builder) addMissing(ctx context.Context, match Match) {
	row := kubegone.Row{Object: match.Ref, Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeAbsent, Err: match.Err}
	switch {
	case match.Err != nil:
		row.Outcome, row.Unresolved = kubegone.OutcomeUnverified, &match.Target
		row.Blockers = []kubegone.Blocker{diagnose.New(b.call.View, nil).Unread(ctx, match.Ref, b.resourceOf(ctx, match), match.Err)}
		kind := apiclient.KindOf(match.Err)
		if b.intent.Purpose == Deleting && (kind == apiclient.Forbidden || match.DeleteOnly && kind.Refusal()) {
			row.Outcome, b.set.Forbidden = kubegone.OutcomeRefused, append(b.set.Forbidden, row)
		} else {
			b.set.Incomplete = true
		}
	case match.Resource != nil:
		if match.Successor {
			row.Outcome = kubegone.OutcomeReplaced
		}
		b.deletedOwners = append(b.deletedOwners, deletedOwner{match.Resource, match.Ref, match.Ref, b.intent.Purpose != Deleting})
	}
	b.call.Add(row)
}

// resourceOf returns an item's resource or, if its API is down, that API.
func (b *builder) resourceOf(ctx context.Context, item Match) *apiclient.Resource {
	if item.Resource != nil || apiclient.KindOf(item.Err) != apiclient.Unavailable || apiclient.BuiltinGroup(item.Ref.Group) {
		return item.Resource
	}
	if kinds, err := b.call.View.Kinds(ctx); err == nil {
		for _, down := range kinds.DownVersions() {
			if down.Group == item.Ref.Group && down.Version != "" {
				return &apiclient.Resource{Group: down.Group, Version: down.Version}
			}
		}
	}
	return nil
}

// expand adds what the targets contain and own, and gives it rows.
func (b *builder) expand(ctx context.Context) {
	set, cascades := b.set, b.intent.Propagation != kubegone.PropagationOrphan
	set.Cascade = set
	dependents := cascades && b.intent.Dependents != kubegone.DependentsNone
	b.addAll(ctx, dependents)
	if b.carryOver(ctx) {
		b.addAll(ctx, dependents)
	}

	// Not waiting for dependents does not spare them, so they still have to be checked.
	if b.intent.Purpose == Deleting && b.intent.Dependents == kubegone.DependentsNone {
		whole := &builder{call: b.call, intent: b.intent, set: newSet(), checkOnly: true, leftOut: b.leftOut}
		whole.set.Kept, whole.set.controlled, whole.set.together = set.Kept, set.controlled, set.together
		for _, target := range set.Targets() {
			whole.set.add(target)
		}
		whole.addAll(ctx, cascades)
		set.Cascade, set.Unchecked = whole.set, set.Unchecked || whole.set.Unchecked
		set.Incomplete = set.Incomplete || set.Unchecked
	}

	// A kept target that would be destroyed all the same is an item, and is never said
	// to be kept.
	for _, kept := range set.Kept {
		if item := set.Cascade.Item(kept.ID); item != nil {
			set.add(item)
			b.call.Unkeep(kept.ID)
		} else {
			b.call.Keep(kept.ID)
		}
	}
	for _, item := range set.Items[len(set.Targets()):] {
		b.call.Include(item.Ref(), item.Role, item.Parent)
	}
}

// addAll goes on until nothing is new, since a dependent can be a namespace, a CRD or a
// manager, which takes along objects that have dependents in turn.
func (b *builder) addAll(ctx context.Context, dependents bool) {
	// A manager prunes whatever the propagation policy.
	pruned := b.intent.Purpose != Explaining && (b.checkOnly || b.intent.Dependents != kubegone.DependentsNone)
	searched := -1
	for done := 0; done < len(b.set.Items) || searched < 0; {
		fresh := slices.Clone(b.set.Items[done:])
		done = len(b.set.Items)
		if pruned {
			b.addManaged(ctx, fresh)
		}
		b.addContents(ctx, slices.DeleteFunc(fresh, func(item *Item) bool { return !item.IsContainer() || b.intent.Purpose == Explaining }))
		if dependents && len(b.set.Items) != searched {
			b.addDependents(ctx)
		}
		searched = len(b.set.Items)
	}
	b.set.DependentListErrors = append(b.set.DependentListErrors, b.downAPIs...)
}

func (b *builder) addContents(ctx context.Context, containers []*Item) {
	view := b.call.View.Thorough()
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
		b.set.ListErrors[containers[i].ID] = listing.ListErrors
		b.doubtIfUnread(containers[i].target(), listing.ListErrors)
		for _, object := range listing.Objects {
			b.set.add(&Item{Object: object, Role: kubegone.RoleContent, Parent: containers[i].target()})
		}
	}
}

// doubtIfUnread marks a target as unverified if a list of what it takes along was
// too slow, or failed in the API server itself. A kind that may not be listed, or that is broken for good,
// is no such failure.
func (b *builder) doubtIfUnread(target kubegone.Ref, failures []cache.ListError) {
	for _, failed := range failures {
		if LeavesDoubt(failed) {
			b.doubt(target, failed.Err)
			return
		}
	}
}

// LeavesDoubt reports whether a list failed in a way that may pass.
func LeavesDoubt(failed cache.ListError) bool {
	brokenForGood := failed.Resource.MayBeAggregated() && !apiclient.Slow(failed.Err)
	return unread(failed.Err) && !brokenForGood
}

// unread reports whether a read failed in a way that says nothing of what is there.
func unread(err error) bool {
	kind := apiclient.KindOf(err)
	return kind.Retriable() || slices.Contains([]apiclient.FailureKind{apiclient.NoRoute, apiclient.Unauthorized, apiclient.Credentials, apiclient.Untrusted}, kind)
}

// Doubt marks an object as unverified, which keeps the call from changing anything.
func (b *builder) doubt(target kubegone.Ref, err error) {
	b.set.Incomplete, b.set.Unchecked = true, true
	b.call.Doubt(target, err)
}
