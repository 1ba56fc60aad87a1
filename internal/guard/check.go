package guard

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Reason is why an object has to stay.
type Reason int

const (
	// KeepMarker is an object that is marked to be kept.
	KeepMarker Reason = iota
	// Excepted is an object that no option lets go.
	Excepted
	// KeptClaim is a volume whose claim has to stay.
	KeptClaim
	// BoundClaim is a volume that would go without its disk, since its claim is not deleted first.
	BoundClaim
	// LostDisk is a volume that would go without its disk, since an owner or a manager has it deleted.
	LostDisk
	// DeletedVolume is a volume that somebody has deleted, and that would go without its disk once its claim does.
	DeletedVolume
	// UnreadVolume is a volume that would not follow its claim, and of which the caller may not read whether its disk would stay.
	UnreadVolume
	// ForeignInstance would go for no other reason than that its CRD does.
	ForeignInstance
	// OutsideTargets would be pruned by a manager that is no target.
	OutsideTargets
	// OtherRelease is part of another Helm release, in a namespace that nobody named.
	OtherRelease
	// NotInPlan was not shown to whoever approved the deletion.
	NotInPlan
	// Unsearched is an object that may take along others, which could not be listed.
	Unsearched
)

// Violation is an object that has to stay, and the root that would destroy it.
type Violation struct {
	Reason       Reason
	Object, Root *apiclient.Object
	// Through is the claim, CRD, manager or namespace that the reason is about, if any.
	Through *apiclient.Object
	// Detail is the marker, or what else there is to say of the object.
	Detail string
	// Gap is what could not be listed, for Unsearched, and Causes are why, if that is known.
	Gap    graph.Gap
	Causes []kubegone.Blocker
}

// Check returns what has to stay, and would go with some roots. It passes over what is
// leaving whatever the call does, unless that is protected and a refusal can still save it.
func (p *Policy) Check(g *graph.Graph, roots []apiclient.ID, propagation kubegone.Propagation) (violations []Violation) {
	p = p.withMarkersOf(g)
	c := &checker{Policy: p, graph: g, cascade: g.Cascade(lists.Where(roots, g.IsLive), propagation)}
	c.sure = sync.OnceValue(func() *graph.Graph {
		return g.Without(func(edge graph.Edge) bool { return edge.Type == graph.Prunes && edge.Uncertain })
	})
	c.withoutCRDs = sync.OnceValue(func() graph.Cascade {
		return c.askedFor(func(edge graph.Edge) bool { return g.Object(edge.From).Is(apiclient.CRDs) })
	})
	c.withoutOtherManagers = sync.OnceValue(func() graph.Cascade {
		targets := sets.New(p.Targets...)
		return c.askedFor(func(edge graph.Edge) bool { return edge.Type == graph.Prunes && !targets.Has(edge.From) })
	})
	c.withoutClaims = sync.OnceValue(func() graph.Cascade {
		others := lists.Without(c.cascade.Roots, g.IsLeftToProvisioner)
		return g.Without(func(edge graph.Edge) bool { return edge.Type == graph.Reclaims }).Cascade(others, propagation)
	})
	c.prunedReleases = sync.OnceValue(c.findPrunedReleases)
	for _, object := range c.cascade.Objects {
		root := g.Object(c.cascade.Root(object.ID))
		isSavedForItsOwnSake := p.Protects(object) && g.CanBeSaved(object.ID)
		applicable := rules
		if root != object && g.IsLeaving(object.ID) && !isSavedForItsOwnSake {
			applicable = rulesForLeaving
		}
		for _, rule := range applicable {
			violation := rule(c, object)
			if violation != nil {
				violation.Object, violation.Root = object, root
				violations = append(violations, *violation)
				break
			}
		}
	}
	return append(violations, c.unsearched()...)
}

// CheckHurried returns what has to stay, and would go once some terminating objects lose finalizers or
// their grace period. The graph and the roots are those of [inventory.Inventory.Hurried]. It is too
// late for the markers of those objects, and of what waits for them.
func (p *Policy) CheckHurried(g *graph.Graph, roots []apiclient.ID, objects []*apiclient.Object) []Violation {
	policy := p.For(roots)
	policy.Unmarked = sets.New(roots...)
	if p.Approved != nil {
		policy.Approved = p.Approved.Union(sets.New(roots...).Delete(apiclient.IDs(objects)...))
	}
	// A broken API is a usual reason to hurry, so only a read that may yet succeed stops it.
	return lists.Without(policy.Check(g, roots, ""), func(v Violation) bool {
		prunesNoMore := errors.Is(v.Gap.Err, graph.ErrElsewhere) && slices.Contains(roots, v.Gap.Of)
		isBroken := v.Reason == Unsearched && v.Gap.Cause() != graph.Slow
		return prunesNoMore || isBroken
	})
}

// A checker judges one cascade.
type checker struct {
	*Policy
	graph   *graph.Graph
	cascade graph.Cascade

	// These are worked out only if a rule needs them. Sure is the graph without what managers only
	// may prune, since a guess can bring a refusal and never lift one.
	sure                                             func() *graph.Graph
	withoutCRDs, withoutOtherManagers, withoutClaims func() graph.Cascade
	prunedReleases                                   func() sets.Set[helm.ID]
}

// rules are all the reasons for which an object stays. Each returns nil if it may go.
var rules = []func(*checker, *apiclient.Object) *Violation{
	(*checker).protected,
	(*checker).keptClaim,
	(*checker).lostDisk,
	(*checker).deletedVolume,
	(*checker).unreadVolume,
	(*checker).foreignInstance,
	(*checker).outsideTargets,
	(*checker).otherRelease,
	(*checker).notInPlan,
	(*checker).dataNotInPlan,
}

// rulesForLeaving are those for an object that goes whatever the call does.
var rulesForLeaving = []func(*checker, *apiclient.Object) *Violation{(*checker).lostDisk, (*checker).deletedVolume, (*checker).dataNotInPlan}

// askedFor returns what the call's targets would take along without some edges.
func (c *checker) askedFor(drop func(graph.Edge) bool) graph.Cascade {
	return c.sure().Without(drop).Cascade(c.Targets, c.cascade.Policy)
}

// parent returns an object of the cascade from which an edge of a type leads to another, or nil.
func (c *checker) parent(object *apiclient.Object, edgeType graph.EdgeType, accept func(*apiclient.Object) bool) *apiclient.Object {
	for _, id := range c.graph.Parents(object.ID, edgeType) {
		if c.cascade.Has(id) && accept(c.graph.Object(id)) {
			return c.graph.Object(id)
		}
	}
	return nil
}

// managers returns those of the cascade that may prune an object or anything above it, the nearest first.
func (c *checker) managers(object *apiclient.Object) (managers []apiclient.ID) {
	for _, id := range lists.Where(c.graph.Ancestors(object.ID, graph.Destroying...), c.cascade.Has) {
		managers = append(managers, lists.Where(c.graph.Parents(id, graph.Prunes), c.cascade.Has)...)
	}
	return managers
}

func (c *checker) protected(object *apiclient.Object) *Violation {
	v := &Violation{Reason: Excepted, Detail: c.Exception(object)}
	if v.Detail == "" {
		v.Reason, v.Detail = KeepMarker, c.KeepMarker(object)
	}
	if v.Detail == "" {
		return nil
	}
	if via := c.cascade.Via[object.ID]; via.Type == graph.Reclaims {
		v.Through = c.graph.Object(via.From)
	}
	return v
}

func (c *checker) keptClaim(volume *apiclient.Object) *Violation {
	for _, id := range c.graph.Parents(volume.ID, graph.Binds) {
		claim := c.graph.Object(id)
		stays := !c.cascade.IsCertain(id) && c.graph.CanBeSaved(id)
		isKept := c.Protects(claim) || c.LeftOut.Has(id)
		if stays && isKept {
			return &Violation{Reason: KeptClaim, Through: claim}
		}
	}
	return nil
}

// lostDisk lets a volume that is left to its provisioner go only by following its claim.
func (c *checker) lostDisk(volume *apiclient.Object) *Violation {
	if !c.graph.IsLeftToProvisioner(volume.ID) {
		return nil
	}
	if c.withoutClaims().Has(volume.ID) {
		return &Violation{Reason: LostDisk, Through: c.graph.Object(c.withoutClaims().Via[volume.ID].From)}
	}
	for _, claim := range c.graph.Parents(volume.ID, graph.Binds) {
		if !c.graph.IsLeaving(claim) && !c.cascade.IsCertain(claim) {
			return &Violation{Reason: BoundClaim, Through: c.graph.Object(claim)}
		}
	}
	return nil
}

// deletedVolume holds for a claim that is terminating too, if a live root is what frees that.
func (c *checker) deletedVolume(volume *apiclient.Object) *Violation {
	if !c.graph.WasDeletedTooEarly(volume.ID) {
		return nil
	}
	claim := c.parent(volume, graph.Reclaims, func(*apiclient.Object) bool { return true })
	if claim == nil {
		return nil
	}
	return &Violation{Reason: DeletedVolume, Through: claim}
}

func (c *checker) unreadVolume(volume *apiclient.Object) *Violation {
	if !volume.Is(apiclient.PVs) || c.cascade.Via[volume.ID].Type == graph.Reclaims || links.IsHeldByProvisioner(volume.Finalizers) {
		return nil
	}
	isUnread := func(gap graph.Gap) bool {
		return gap.Of == volume.ID && gap.Resource.Is(apiclient.PVs) && gap.Cause() == graph.Forbidden
	}
	if !slices.ContainsFunc(c.cascade.Gaps, isUnread) {
		return nil
	}
	return &Violation{Reason: UnreadVolume}
}

func (c *checker) foreignInstance(object *apiclient.Object) *Violation {
	crd := c.parent(object, graph.Contains, func(container *apiclient.Object) bool { return container.Is(apiclient.CRDs) })
	if crd == nil || c.DeleteInstances || c.withoutCRDs().IsCertain(object.ID) {
		return nil
	}
	return &Violation{Reason: ForeignInstance, Through: crd}
}

func (c *checker) outsideTargets(object *apiclient.Object) *Violation {
	if !object.IsWorkload() && !object.IsContainer() && !object.Is(apiclient.PVCs) {
		return nil
	}
	others := lists.Without(c.managers(object), func(id apiclient.ID) bool { return slices.Contains(c.Targets, id) })
	if len(others) == 0 || c.withoutOtherManagers().IsCertain(object.ID) {
		return nil
	}
	return &Violation{Reason: OutsideTargets, Through: c.graph.Object(others[len(others)-1])}
}

// releaseOf returns the Helm release that an object is a record or a part of. What has an
// owner may only have copied its annotations.
func releaseOf(object *apiclient.Object) helm.ID {
	if len(object.OwnerReferences) > 0 {
		return helm.ID{}
	}
	return cmp.Or(helm.ReleaseOf(&object.ObjectMeta), helm.OwnerOf(&object.ObjectMeta))
}

func (c *checker) findPrunedReleases() sets.Set[helm.ID] {
	releases := sets.New[helm.ID]()
	for _, object := range c.cascade.Objects {
		if slices.ContainsFunc(c.sure().Parents(object.ID, graph.Prunes), c.cascade.Has) {
			releases.Insert(releaseOf(object))
		}
	}
	return releases
}

func (c *checker) otherRelease(object *apiclient.Object) *Violation {
	release := releaseOf(object)
	if release == (helm.ID{}) || c.Releases.Has(release) || c.Named.Has(object.ID) {
		return nil
	}
	namespace := c.parent(object, graph.Contains, (*apiclient.Object).IsNamespace)
	if namespace == nil || c.Named.Has(namespace.ID) || c.prunedReleases().Has(release) {
		return nil
	}
	if !slices.Contains(c.Targets, namespace.ID) && len(c.managers(namespace)) == 0 {
		return nil // it goes with its owner
	}
	return &Violation{Reason: OtherRelease, Through: namespace, Detail: release.Name}
}

func (c *checker) notInPlan(object *apiclient.Object) *Violation {
	if c.Approved == nil || c.isApproved(object, 0) {
		return nil
	}
	return &Violation{Reason: NotInPlan}
}

// dataNotInPlan holds for a volume whose data the call would destroy unannounced. A plan may list a
// volume whatever its reclaim policy, and a claim that is terminating may wait only for a pod of the call.
func (c *checker) dataNotInPlan(volume *apiclient.Object) *Violation {
	if c.Approved == nil || volume.UID == "" {
		return nil
	}
	isUnannounced := func(claim *apiclient.Object) bool {
		return !c.graph.IsGone(claim.ID) && lists.None(c.Warned, func(f kubegone.Finding) bool {
			return f.Reason == kubegone.ReasonDataLoss && refs.ID(f.Object) == claim.ID
		})
	}
	if c.parent(volume, graph.Reclaims, isUnannounced) == nil {
		return nil
	}
	return &Violation{Reason: NotInPlan, Detail: "would lose its data, which "}
}

// isApproved reports whether the plan has an object, or it is one that comes and goes by
// itself and holds no data.
func (c *checker) isApproved(object *apiclient.Object, depth int) bool {
	const deepest = 3 // a CronJob's Job's pod, in a graph that may have cycles
	switch {
	case c.Approved.Has(object.ID), object.UID == "", object.MadeByKubernetes():
		return true
	case object.Is(apiclient.Leases, apiclient.Endpoints): // workloads and Services make these without owning them
		return !slices.Contains(c.Targets, object.ID)
	case object.Is(apiclient.PVCs, apiclient.PVs), depth == deepest:
		return false
	case slices.ContainsFunc(c.graph.Ancestors(object.ID, graph.Owns), c.wasMadeForAJob):
		return true
	}
	owner := c.graph.Controller(object.ID)
	if owner == nil || object.Is(apiclient.Secrets, apiclient.ConfigMaps) {
		return false
	}
	makesItsOwn := owner.IsWorkload() || owner.Is(apiclient.Services)
	return makesItsOwn && c.isApproved(owner, depth+1)
}

func (c *checker) wasMadeForAJob(id apiclient.ID) bool {
	return c.graph.Object(id).Annotations[wellknown.CleanupJobRunAnnotation] != ""
}

// unsearched returns the gaps that may hide something which has to stay, and that either may
// pass, or are where most is lost, or are behind a manager that is no target.
func (c *checker) unsearched() (violations []Violation) {
	for _, gap := range c.cascade.Gaps {
		id := c.cascade.Of(gap)
		v := Violation{Reason: Unsearched, Object: c.graph.Object(id), Root: c.graph.Object(c.cascade.Root(id)), Gap: gap}
		switch {
		case gap.Cause() == graph.Slow, c.Refuses(c.graph, gap):
			violations = append(violations, v)
		case gap.Cause() != graph.Elsewhere, c.graph.IsLeaving(id):
		case !slices.Contains(c.Targets, id):
			v.Reason, v.Detail = OutsideTargets, gap.Err.Error()
			violations = append(violations, v)
		case c.Approved != nil && !c.AcceptGaps && !c.wasWarnedOf(gap):
			v.Reason, v.Detail = NotInPlan, "would prune "+gap.Err.Error()+", which "
			violations = append(violations, v)
		}
	}
	return violations
}

func (c *checker) wasWarnedOf(gap graph.Gap) bool {
	return slices.ContainsFunc(c.Warned, func(f kubegone.Finding) bool {
		return refs.ID(f.Object) == gap.Of && strings.Contains(f.Message, " "+gap.Err.Error())
	})
}

// Refuses reports whether a gap is a broken kind inside a container or behind a claim.
func (p *Policy) Refuses(g *graph.Graph, gap graph.Gap) bool {
	belowAnOwner := gap.Type == graph.Owns || gap.Type == graph.Prunes || gap.Type == graph.Collects
	return gap.Cause() == graph.Broken && !belowAnOwner && !p.AcceptGaps && p.MayHide(g, gap)
}

// MayHide reports whether a gap can hide anything that the deletion would destroy. An API
// that stores nothing cannot, nor one whose registration is a target and so goes first.
func (p *Policy) MayHide(g *graph.Graph, gap graph.Gap) bool {
	unregistered := slices.ContainsFunc(p.Targets, func(id apiclient.ID) bool {
		target := g.Object(id)
		return target != nil && target.Is(apiclient.APIServices) && target.Name == gap.Resource.Version+"."+gap.Resource.Group
	})
	return !unregistered && !p.Catalog.StoresNothing(gap.Resource.Group)
}
