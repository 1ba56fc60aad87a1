package plan

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
)

// waiting is a gate with the steps that are to wait at it.
type waiting struct {
	gate *Gate
	// steps maps each of them to the object for whose sake it waits.
	steps map[*Step]apiclient.ID
}

// newWaiting returns nothing if nobody would wait, or for nothing.
func (p *Plan) newWaiting(linkType LinkType, first []apiclient.ID, steps map[*Step]apiclient.ID) []waiting {
	first = lists.Where(first, func(id apiclient.ID) bool { return p.family.nodes[id] != nil })
	if len(first) == 0 || len(steps) == 0 {
		return nil
	}
	slices.Sort(first)
	return []waiting{{&Gate{Type: linkType, First: slices.Compact(first)}, steps}}
}

// waitingFor has every step that would destroy one of a link's Then wait for its First.
func (p *Plan) waitingFor(link Link) []waiting {
	steps := map[*Step]apiclient.ID{}
	for _, then := range slices.Sorted(slices.Values(link.Then)) {
		above := p.family.above(then)
		if link.Type == Owns || link.Type == Manages || link.Type == Denies {
			above = above[:min(1, len(above))] // these concern its own DELETE alone
		}
		for _, id := range above {
			step := p.steps[id]
			isBestName := steps[step] == "" || id == then
			if step != nil && isBestName {
				steps[step] = then
			}
		}
	}
	found := p.newWaiting(link.Type, link.First, steps)
	if link.Type == Owns && len(found) > 0 {
		// An owner that is terminating makes no more children. One with a finalizer is
		// left to take down, in its own order, the children that have theirs.
		found[0].gate.UntilDeleted = !p.family.nodes[link.Then[0]].HasFinalizer
	}
	return found
}

// ownerLinks puts each owner before the targets that it owns, or it would make new ones. That
// does not hold for one that goes ahead, since the owner would take along what a cleanup below it needs.
func (p *Plan) ownerLinks() (links []Link) {
	ahead := sets.New[apiclient.ID]()
	for _, n := range p.family.nodes {
		if len(n.Controllers) > 0 {
			ahead.Insert(p.family.roots(n.ID)...)
		}
	}
	for _, step := range p.Steps {
		if !ahead.Has(step.ID) && !slices.Contains(p.family.roots(step.ID), step.ID) {
			links = append(links, Link{Type: Owns, First: p.family.owners(step.ID), Then: []apiclient.ID{step.ID}})
		}
	}
	return links
}

// precautions stand in for the links that cannot be read. While an object has a
// finalizer, its own namespace stays as it is, as do the namespaces that it is linked
// to and all that is cluster-scoped.
func (p *Plan) precautions() (precedes, mayNeed []waiting) {
	// anywhere is no namespace's name.
	const anywhere = "*"
	type neediness struct{ ordinary, all []apiclient.ID }
	needing := map[string]*neediness{}
	forFinalizers := sets.New[apiclient.ID]()
	for _, n := range p.family.nodes {
		if !n.HasFinalizer {
			continue
		}
		forFinalizers.Insert(p.family.path(n.ID)...)
		namespaces := append([]string{"", n.Namespace}, n.Needs...)
		if n.NeedsAll {
			namespaces = []string{anywhere}
		}
		for _, namespace := range namespaces {
			if needing[namespace] == nil {
				needing[namespace] = &neediness{}
			}
			needing[namespace].all = append(needing[namespace].all, n.ID)
			if n.Rank == Ordinary {
				needing[namespace].ordinary = append(needing[namespace].ordinary, n.ID)
			}
		}
	}

	// What supports others waits for the ordinary finalizers even if it has to go
	// before the remaining ones.
	supporting, plain := map[string]map[*Step]apiclient.ID{}, map[string]map[*Step]apiclient.ID{}
	for namespace := range needing {
		supporting[namespace], plain[namespace] = map[*Step]apiclient.ID{}, map[*Step]apiclient.ID{}
	}
	for _, step := range p.Steps {
		n := p.family.nodes[step.ID]
		for _, namespace := range []string{n.Namespace, anywhere} {
			goesFirst := forFinalizers.Has(n.ID) && n.Rank == Ordinary
			if needing[namespace] == nil || goesFirst {
				continue
			}
			supporting[namespace][step] = n.ID
			if !forFinalizers.Has(n.ID) {
				plain[namespace][step] = n.ID
			}
		}
	}
	for namespace, needy := range needing {
		precedes = append(precedes, p.newWaiting(Precedes, needy.ordinary, supporting[namespace])...)
		mayNeed = append(mayNeed, p.newWaiting(MayNeed, needy.all, plain[namespace])...)
	}
	return precedes, mayNeed
}

// callerLast keeps the caller's own RBAC until all has gone that can go without it.
func (p *Plan) callerLast() []waiting {
	last := map[*Step]apiclient.ID{}
	for _, step := range p.Steps {
		if p.family.nodes[step.ID].Rank == CallerRBAC {
			last[step] = step.ID
		}
	}
	if len(last) == 0 {
		return nil
	}
	return p.newWaiting(NeedsCaller, slices.Collect(maps.Keys(p.family.nodes)), last)
}
