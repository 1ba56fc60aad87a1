// Package plan puts a set of objects in the order that strands no finalizer.
//
// [Read] gathers the facts, and [Make] is a pure function of them.
package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// Rank says how long an object is worth keeping, when nothing else decides.
type Rank int

// The ranks, in the order that they go.
const (
	Ordinary   Rank = iota
	Support         // a controller may need it: an account, a Secret, a CRD
	CallerRBAC      // the caller needs it to go on
)

// Node is what planning knows about an object. Its lists name other nodes.
type Node struct {
	ID apiclient.ID
	// Target has to get a DELETE of its own. Deletable may get one.
	Target, Deletable bool
	// Holds says that it has a finalizer that some workload has to remove.
	Holds bool
	// Container is a namespace or CRD. Replica is a piece of a workload, which
	// comes back if it is deleted alone.
	Container, Replica bool
	// Volume says that its After are claims, which last as long as their users.
	Volume bool
	Rank   Rank

	// Owners take it along once they have all gone; any of Containers does.
	Owners, Containers []apiclient.ID
	// Controllers are the workloads that probably remove its finalizers, and
	// Suspects all those that might.
	Controllers, Suspects []apiclient.ID
	// After have to be gone before it is deleted. Users have to be gone before it
	// can go, so they matter only if it goes early.
	After, Users []apiclient.ID
}

// Stage is objects that are deleted together.
type Stage struct {
	// Early says that the stage is about finalizers, so that all later stages are
	// held for it.
	Early bool
	// Delete are the objects to delete, where the caller may.
	Delete []apiclient.ID
	// Follow are expected to go with their owners among Delete. They, too, have to
	// be gone before the next stage.
	Follow []apiclient.ID
	// After have to be gone before a stage that is not early begins. The rest of
	// the stages before it is not waited for, since it may be waiting for this one.
	After []apiclient.ID
	// CallerRBAC says that the stage ends the caller's rights, so that it does wait
	// for all that went before.
	CallerRBAC bool
}

// Make returns the stages. Every target is in exactly one, as is every node that
// Holds, and the order of nodes does not matter.
func Make(nodes []Node) []Stage {
	g := newGraph(nodes)
	stages, placed := g.early()
	return append(stages, g.late(placed)...)
}

// early plans what has finalizers, and whatever has to go before those can.
func (g *graph) early() (stages []Stage, placed map[apiclient.ID]bool) {
	roots := map[apiclient.ID][]apiclient.ID{}
	var pull func(id apiclient.ID)
	pull = func(id apiclient.ID) {
		if n := g.nodes[id]; n != nil && roots[id] == nil {
			roots[id] = g.roots(n)
			for _, first := range slices.Concat(g.prerequisites(id), g.prerequisites(roots[id]...)) {
				pull(first)
			}
		}
	}
	for id, n := range g.nodes {
		if n.Holds {
			pull(id)
		}
	}

	order := newOrder()
	for id, units := range roots {
		for _, unit := range units {
			rank := g.nodes[unit].Rank
			if !g.nodes[id].Holds {
				rank = max(rank, Support) // it is here only for another's sake
			}
			order.add(unit, rank, g.nodes[unit].Container)
		}
	}
	// constrain orders the units through which a node goes, for that node's sake.
	constrain := func(id apiclient.ID, units ...apiclient.ID) {
		n := g.nodes[id]
		for _, needed := range slices.Concat(n.Controllers, n.Suspects, n.Containers) {
			order.require(units, g.above(needed))
		}
		for _, first := range g.prerequisites(id) {
			order.require(roots[first], units)
		}
	}
	for id, units := range roots {
		constrain(id, units...)
		for _, unit := range units {
			constrain(unit, unit)
		}
	}

	placed = map[apiclient.ID]bool{}
	layerOf := map[apiclient.ID]int{}
	for i, layer := range order.layers() {
		stages = append(stages, Stage{Early: true, Delete: layer})
		for _, unit := range layer {
			layerOf[unit], placed[unit] = i, true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(roots)) {
		if !placed[id] {
			last := layerOf[slices.MaxFunc(roots[id], func(a, b apiclient.ID) int { return cmp.Compare(layerOf[a], layerOf[b]) })]
			stages[last].Follow, placed[id] = append(stages[last].Follow, id), true
		}
	}
	return stages, placed
}

// late plans the other targets.
func (g *graph) late(placed map[apiclient.ID]bool) []Stage {
	order := newOrder()
	for id, n := range g.nodes {
		if n.Target && !placed[id] {
			rank := Ordinary // with the finalizers gone, nothing needs support
			if n.Rank == CallerRBAC {
				rank = CallerRBAC
			} else if n.Volume && len(n.After) > 0 {
				rank = Support // it must not hold up a server that mounts its claim
			}
			order.add(id, rank, false)
		}
	}
	for id, n := range g.nodes {
		for _, first := range n.After {
			order.require(g.above(first), []apiclient.ID{id})
		}
	}
	var stages []Stage
	for _, layer := range order.layers() {
		stage := Stage{Delete: layer}
		for _, id := range layer {
			n := g.nodes[id]
			stage.After, stage.CallerRBAC = append(stage.After, n.After...), stage.CallerRBAC || n.Rank == CallerRBAC
		}
		slices.Sort(stage.After)
		stage.After = slices.Compact(stage.After)
		stages = append(stages, stage)
	}
	return stages
}
