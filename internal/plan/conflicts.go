package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
)

// Conflict is a need that no order of DELETEs meets: one of them takes Needed along before Object has gone.
type Conflict struct {
	Object, Needed, Step *affected.Item
	// Prunes says that Object is a manager, whose own cleanup deletes Needed.
	Prunes bool
	// Others counts the further objects that lose something with the same step.
	Others int
}

// essential are the types of link without which a cleanup cannot end.
var essential = []LinkType{Holds, ControlledBy, ProvisionedBy, DefinedBy, ControllerNeeds, RefersTo}

// Conflicts holds the finished plan to its links, whatever made it give one up. It returns one
// conflict for each step that has any, and passes over the objects of which the caller knows.
func (p *Plan) Conflicts(set *affected.Set, links []Link, isKnown func(apiclient.ID) bool) (conflicts []Conflict) {
	needs := map[*Step]map[apiclient.ID]apiclient.ID{}
	for _, link := range lists.Where(links, func(link Link) bool { return slices.Contains(essential, link.Type) }) {
		latest := slices.Max(lists.Map(link.First, p.levelOf))
		for _, needed := range lists.Where(link.Then, func(id apiclient.ID) bool { return isWorthNaming(set, link.Type, set.Item(id)) }) {
			for _, step := range lists.Where(p.stepsOf(p.family.above(needed)), func(step *Step) bool { return step.Level <= latest }) {
				for _, id := range link.First {
					// No manager knows to spare its own controller's rights until last.
					prunesItsPart := link.Type == ControllerNeeds && p.prunes(id, needed) && !p.family.nodes[id].IsReleased
					isTrusted := p.isLeftToOwner(id, needed, step) && !prunesItsPart
					if p.levelOf(id) < step.Level || isTrusted || isKnown(id) {
						continue
					}
					if needs[step] == nil {
						needs[step] = map[apiclient.ID]apiclient.ID{}
					}
					needs[step][id] = min(cmp.Or(needs[step][id], needed), needed) // links come in any order
				}
			}
		}
	}
	for _, step := range lists.Where(p.Steps, func(step *Step) bool { return needs[step] != nil }) {
		first := slices.Min(slices.Collect(maps.Keys(needs[step])))
		needed := needs[step][first]
		conflicts = append(conflicts, Conflict{set.Item(first), set.Item(needed), set.Item(step.ID), p.prunes(first, needed), len(needs[step]) - 1})
	}
	return conflicts
}

// ConflictsAtOnce returns the conflicts of a set whose targets all go at once, and of which some are released.
func ConflictsAtOnce(ctx context.Context, set *affected.Set, released []apiclient.ID) []Conflict {
	dependents := affected.IDs(lists.Without(set.Items(), (*affected.Item).IsTarget))
	facts := Read(ctx, set, Learned{Undeletable: sets.New(dependents...)})
	for i, node := range facts.Nodes {
		facts.Nodes[i].IsReleased = slices.Contains(released, node.ID)
	}
	p := Make(ctx, facts)
	if p == nil {
		return nil // there is no time left to do anything
	}
	for _, step := range p.Steps {
		step.Level = 1
	}
	return p.Conflicts(set, facts.Links, func(apiclient.ID) bool { return false })
}

// isWorthNaming leaves out what it is too late for, and references to a workload or to a custom resource
// with a finalizer, since those seldom mean a need.
func isWorthNaming(set *affected.Set, linkType LinkType, needed *affected.Item) bool {
	isReferenceToOther := linkType == RefersTo && !isSupport(needed.Object)
	return !isReferenceToOther && !set.Graph().IsLeaving(needed.ID)
}

func (p *Plan) stepsOf(ids []apiclient.ID) []*Step {
	return lists.Where(lists.Map(ids, func(id apiclient.ID) *Step { return p.steps[id] }), func(step *Step) bool { return step != nil })
}

// levelOf returns the level of the last step that an object waits for in order to go.
func (p *Plan) levelOf(id apiclient.ID) (level int) {
	for _, step := range p.stepsOf(append([]apiclient.ID{id}, p.through[id]...)) {
		level = max(level, step.Level)
	}
	return level
}

// prunes reports whether a manager prunes an object, or what takes that along.
func (p *Plan) prunes(manager, id apiclient.ID) bool {
	return slices.ContainsFunc(p.family.above(id), func(taker apiclient.ID) bool {
		return slices.Contains(p.family.graph.Parents(taker, graph.Prunes), manager)
	})
}

// isLeftToOwner reports whether, in a step, the order of two objects is up to a controller: the one takes the
// other along, or an owner with a finalizer owns both. A container that goes leaves no controller that choice.
func (p *Plan) isLeftToOwner(id, needed apiclient.ID, step *Step) bool {
	owners := p.family.graph.Ancestors(needed, graph.Owns)
	if id != needed && p.family.nodes[id].Foreground && slices.Contains(owners, id) {
		return false
	}
	if id != needed && p.family.nodes[id].Container {
		return false // its finalizer does not hold its contents
	}
	isEmptiedApart := func(container apiclient.ID) bool {
		takers := p.family.above(container)
		return slices.Contains(takers, step.ID) && !slices.Contains(takers, id)
	}
	if id != needed && slices.ContainsFunc(p.family.graph.Parents(needed, graph.Contains), isEmptiedApart) {
		return false
	}
	if slices.Contains(p.family.above(needed), id) {
		return true
	}
	// Only the nearest owner of both can delete them one after the other.
	ofBoth := lists.Where(owners, func(owner apiclient.ID) bool { return slices.Contains(p.family.above(id), owner) })
	return slices.ContainsFunc(ofBoth, func(owner apiclient.ID) bool {
		isBelow := func(other apiclient.ID) bool { return other != owner && slices.Contains(p.family.above(other), owner) }
		return p.family.nodes[owner].ordersItsChildren() && lists.None(ofBoth, isBelow)
	})
}
