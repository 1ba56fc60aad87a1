package plan

import (
	"slices"

	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
)

// Conflict is a need that no order of DELETEs meets: one of them takes Needed along before Object has gone.
type Conflict struct {
	Object, Needed, Step *affected.Item
}

// essential are the types of link without which a cleanup cannot end.
var essential = []LinkType{Holds, ControlledBy, ProvisionedBy, DefinedBy, RefersTo}

// settingKinds are those from which a cleanup reads its settings and credentials.
var settingKinds = []*apiclient.Resource{apiclient.Secrets, apiclient.ConfigMaps, apiclient.ServiceAccounts}

var rbacKinds = []*apiclient.Resource{apiclient.Roles, apiclient.RoleBindings, apiclient.ClusterRoles, apiclient.ClusterRoleBindings}

// Conflicts holds the finished plan to its links, whatever made it give one up. It returns one
// conflict for each step that has any.
func (p *Plan) Conflicts(set *affected.Set, links []Link) []Conflict {
	byStep := map[*Step]Conflict{}
	for _, link := range lists.Where(links, func(link Link) bool { return slices.Contains(essential, link.Type) }) {
		latest := slices.Max(lists.Map(link.First, p.levelOf))
		for _, needed := range lists.Map(link.Then, set.Item) {
			if !isWorthNaming(set, link.Type, needed) {
				continue
			}
			for _, step := range p.stepsOf(p.family.above(needed.ID)) {
				if step.Level > latest {
					continue
				}
				i := slices.IndexFunc(link.First, func(id apiclient.ID) bool { return p.levelOf(id) >= step.Level && !p.isLeftToOwner(id, needed.ID) })
				if i < 0 {
					continue
				}
				conflict, known := Conflict{set.Item(link.First[i]), needed, set.Item(step.ID)}, byStep[step]
				if known.Object == nil || conflict.Object.ID+needed.ID < known.Object.ID+known.Needed.ID { // links come in any order
					byStep[step] = conflict
				}
			}
		}
	}
	return lists.Map(lists.Where(p.Steps, func(step *Step) bool { return byStep[step].Object != nil }), func(step *Step) Conflict { return byStep[step] })
}

// isWorthNaming leaves out what it is too late for, and references to anything but settings and
// permissions, since those often go both ways.
func isWorthNaming(set *affected.Set, linkType LinkType, needed *affected.Item) bool {
	switch {
	case set.Graph().IsLeaving(needed.ID):
		return false
	case linkType == RefersTo:
		return needed.Is(settingKinds...) || needed.Is(rbacKinds...)
	}
	return true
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

// isLeftToOwner reports whether the order of two objects is up to a controller: the one takes the
// other along, or an owner with a finalizer owns both.
func (p *Plan) isLeftToOwner(id, needed apiclient.ID) bool {
	return slices.Contains(p.family.above(needed), id) || slices.ContainsFunc(p.family.graph.Ancestors(needed, graph.Owns), func(owner apiclient.ID) bool {
		return p.family.nodes[owner].HasFinalizer && slices.Contains(p.family.above(id), owner)
	})
}
