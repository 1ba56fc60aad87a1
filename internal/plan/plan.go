// Package plan puts a set of objects in the order that strands no finalizer. An
// object waits for what may need it, and for nothing else.
//
// [Read] gathers the [Facts], and [Make] is a pure function of them.
package plan

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
)

// Rank says how long an object is worth keeping, when no link decides.
type Rank int

// The ranks, in the order that they go.
const (
	Ordinary   Rank = iota
	Support         // a controller may need it: a ServiceAccount, a Secret, a CRD
	CallerRBAC      // the caller needs it to go on
)

// Node is what planning knows about an object. Its lists of IDs name other nodes.
type Node struct {
	ID apiclient.ID
	// Target has to get a DELETE of its own. Deletable may get one.
	Target, Deletable bool
	// HasFinalizer says that it has one that some workload has to remove.
	HasFinalizer bool
	// Foreground says that its dependents may go as soon as it is deleted, without waiting for its finalizers.
	Foreground bool
	// IsReleased says that it loses a finalizer, which may be the one that took its dependents down in order.
	IsReleased bool
	// Container is a namespace or CRD. Replica is a piece of a workload, which
	// comes back if it is deleted alone.
	Container, Replica bool
	Rank               Rank
	// Controllers are the workloads that probably remove its finalizers, their parts, and what their cleanup holds.
	// For a volume, its claim and that one's pods, they are what deleting the disk takes.
	Controllers []apiclient.ID

	// Namespace is the one that it is in, or is. It is empty for what is cluster-scoped.
	Namespace string
	// Needs are the other namespaces that its cleanup may need, beside its own and what
	// is cluster-scoped. NeedsAll says that they are not known.
	Needs    []string
	NeedsAll bool
}

// ordersItsChildren reports whether its controller is trusted to take its children down in order.
// A finalizer on a Secret or the like only holds that while it is in use.
func (n *Node) ordersItsChildren() bool {
	return n.HasFinalizer && n.Rank == Ordinary && !n.Foreground && !n.IsReleased
}

// Link says that all of First have to be gone before any of Then is destroyed, by its
// own DELETE or by another's.
type Link struct {
	Type        LinkType
	First, Then []apiclient.ID
}

// LinkType is why one object goes before another. Where links form a cycle, the type
// that comes later in this list gives way.
type LinkType int

// The types of link. Each says what First is to Then.
const (
	Recorded     LinkType = iota // part of the Helm release that Then is a record of
	Ordered                      // the catalog puts it first
	Holds                        // its cleanup holds Then with a finalizer until it has ended
	Owns                         // its owner
	Inside                       // a content with a finalizer
	Denies                       // admission denies Then's DELETE while it exists
	ServedBy                     // a webhook or API that Then serves, or a pod that it serves as a CSI driver
	Uses                         // a pod that mounts a claim, or a claim that is bound to a volume
	ControlledBy                 // an object whose finalizer Then removes
	MayBeControlledBy
	ProvisionedBy   // a volume, or its claim, whose disk Then may have to delete
	DefinedBy       // an object whose finalizer is removed only while Then exists
	Governed        // a policy would deny its deletion without Then, its parameter
	Aggregates      // a ClusterRole that would be put back when Then, which feeds it, goes
	RunsAs          // a pod that has its identity or its permissions from Then
	RunsBeside      // a pod that may need Then, an agent on its node
	Declared        // an annotation puts it first
	ControllerNeeds // an object or a volume whose controller or provisioner has its identity, rights or settings from Then
	RefersTo        // an object with a finalizer, whose cleanup may need Then
	Manages         // it would put Then back
	KeepsInUse      // it refers to Then, whose finalizer may wait for that to end
	Precedes        // it has a finalizer, and is more likely to need Then than the reverse
	MayNeed         // it has a finalizer, and Then is where its cleanup may look
	MayNeedPruned   // the same, and Then is a manager that prunes something there
	NeedsCaller     // the caller needs Then to delete it and see it go
)

// Facts are what is known about a set.
type Facts struct {
	// Graph has edges only between the nodes.
	Graph *graph.Graph
	Nodes []Node
	Links []Link
}

// Gate is objects that others wait for, for one reason.
type Gate struct {
	Type  LinkType
	First []apiclient.ID
	// UntilDeleted says that they need only have been deleted, and need not be gone.
	UntilDeleted bool
}

// Wait is one thing that a step waits for.
type Wait struct {
	*Gate
	// For is the object that the link is about: the step's own, or one that goes with it.
	For apiclient.ID
}

// Step is one DELETE. It may be sent once its waits are over.
type Step struct {
	ID apiclient.ID
	// Level is 1, or more than that of every step that it waits for.
	Level int
	// Waits has the one that decides the level first.
	Waits []Wait
}

// Plan is the order of a set. It is never changed once made.
type Plan struct {
	// Steps has every target once, and whatever else has to be deleted ahead of its
	// container or owner. It is sorted by level, and its waits have no cycle.
	Steps []*Step
	// Followers are waited for, and expected to go with an owner. They may be deleted
	// if they do not.
	Followers []apiclient.ID

	family *family
	steps  map[apiclient.ID]*Step
	// through holds, for each object without a step, the steps that take it along.
	through map[apiclient.ID][]apiclient.ID
}

// Make returns the plan, in time that is near linear in the nodes and links. Their
// order does not matter. It returns nil if ctx ends first.
func Make(ctx context.Context, facts Facts) *Plan {
	f := newFamily(facts.Graph, facts.Nodes)
	p := &Plan{family: f, steps: map[apiclient.ID]*Step{}, through: map[apiclient.ID][]apiclient.ID{}}
	links := slices.Concat(facts.Links, f.containerLinks())
	p.chooseSteps(links)

	var gates [MayNeed + 1][]waiting
	for _, link := range slices.Concat(links, p.ownerLinks()) {
		gates[link.Type] = append(gates[link.Type], p.waitingFor(link)...)
	}
	// A precaution gives way to a link that was read, since that says more about which of two objects needs the other.
	var mayNeed []waiting
	gates[Precedes], mayNeed = p.precautions()
	for _, batch := range slices.Concat(gates[:], [][]waiting{mayNeed}, p.managersLater(), [][]waiting{p.callerLast()}) {
		if ctx.Err() != nil {
			return nil
		}
		p.addWithoutCycles(batch)
	}
	p.assignLevels()
	return p
}

// chooseSteps gives a DELETE to each target, and to the objects through which
// everything goes that has a finalizer or is waited for.
func (p *Plan) chooseSteps(links []Link) {
	awaited := sets.New[apiclient.ID]()
	for _, link := range links {
		// Records wait for all that goes by itself, and so call for no DELETE of their own.
		if link.Type != Recorded {
			awaited.Insert(link.First...)
		}
	}
	for _, n := range p.family.nodes {
		if n.Target {
			p.addStep(n.ID)
		}
		if n.HasFinalizer || awaited.Has(n.ID) {
			awaited.Insert(n.ID)
			for _, root := range p.family.roots(n.ID) {
				p.addStep(root)
			}
		}
	}
	for id, n := range p.family.nodes {
		if p.steps[id] != nil {
			continue
		}
		through := p.family.above(id) // which is the first to go is not known
		if awaited.Has(id) {
			through = p.family.roots(id)
		}
		p.through[id] = lists.Where(through, func(other apiclient.ID) bool { return p.steps[other] != nil })
		if awaited.Has(id) && n.Deletable {
			p.Followers = append(p.Followers, id)
		}
	}
	slices.Sort(p.Followers)
}

func (p *Plan) addStep(id apiclient.ID) {
	if p.steps[id] == nil && p.family.nodes[id].Deletable {
		p.steps[id] = &Step{ID: id}
		p.Steps = append(p.Steps, p.steps[id])
	}
}

// assignLevels numbers the steps, and sorts them and their waits.
func (p *Plan) assignLevels() {
	nodeLevels, gateLevels := map[apiclient.ID]int{}, map[*Gate]int{}
	var levelOf func(apiclient.ID) int
	highest := func(ids []apiclient.ID) (level int) {
		for _, id := range ids {
			level = max(level, levelOf(id))
		}
		return level
	}
	levelOf = func(id apiclient.ID) int {
		level, known := nodeLevels[id]
		step := p.steps[id]
		switch {
		case known:
		case step == nil:
			level = highest(p.through[id])
		default:
			for _, wait := range step.Waits {
				if _, known := gateLevels[wait.Gate]; !known {
					gateLevels[wait.Gate] = highest(wait.First)
				}
				level = max(level, gateLevels[wait.Gate])
			}
			level++
		}
		nodeLevels[id] = level
		return level
	}
	for _, step := range p.Steps {
		step.Level = levelOf(step.ID)
		slices.SortFunc(step.Waits, func(a, b Wait) int {
			return cmp.Or(gateLevels[b.Gate]-gateLevels[a.Gate], cmp.Compare(a.Type, b.Type), cmp.Compare(a.For, b.For), cmp.Compare(a.First[0], b.First[0]))
		})
	}
	slices.SortFunc(p.Steps, func(a, b *Step) int { return cmp.Or(a.Level-b.Level, cmp.Compare(a.ID, b.ID)) })
}

// WaitsFor returns the groups of objects that have to go before an object can. It is
// safe for concurrent use.
func (p *Plan) WaitsFor(id apiclient.ID) (groups [][]apiclient.ID) {
	if step := p.steps[id]; step != nil {
		for _, wait := range step.Waits {
			groups = append(groups, wait.First)
		}
	} else if through := p.through[id]; len(through) > 0 {
		groups = append(groups, through)
	}
	return groups
}
