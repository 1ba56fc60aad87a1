// Package plan puts a set of objects in the order that strands no finalizer.
//
// [Read] gathers the facts, and [Make] is a pure function of them.
package plan

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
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
	UID types.UID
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
	Owners, Containers []types.UID
	// Controllers are the workloads that probably remove its finalizers, and
	// Suspects all those that might.
	Controllers, Suspects []types.UID
	// After have to be gone before it is deleted. Users have to be gone before it
	// can go, so they matter only if it goes early.
	After, Users []types.UID
}

// Stage is objects that are deleted together.
type Stage struct {
	// Early says that the stage is about finalizers, so that all later stages are
	// held for it.
	Early bool
	// Delete are the objects to delete, where the caller may.
	Delete []types.UID
	// Follow are expected to go with their owners among Delete. They, too, have to
	// be gone before the next stage.
	Follow []types.UID
	// After have to be gone before a stage that is not early begins. The rest of
	// the stages before it is not waited for, since it may be waiting for this one.
	After []types.UID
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
func (g *graph) early() (stages []Stage, placed map[types.UID]bool) {
	roots := map[types.UID][]types.UID{}
	var pull func(uid types.UID)
	pull = func(uid types.UID) {
		if n := g.nodes[uid]; n != nil && roots[uid] == nil {
			roots[uid] = g.roots(n)
			for _, first := range slices.Concat(g.prerequisites(uid), g.prerequisites(roots[uid]...)) {
				pull(first)
			}
		}
	}
	for uid, n := range g.nodes {
		if n.Holds {
			pull(uid)
		}
	}

	order := newOrder()
	for uid, units := range roots {
		for _, unit := range units {
			rank := g.nodes[unit].Rank
			if !g.nodes[uid].Holds {
				rank = max(rank, Support) // it is here only for another's sake
			}
			order.add(unit, rank, g.nodes[unit].Container)
		}
	}
	// constrain orders the units through which a node goes, for that node's sake.
	constrain := func(uid types.UID, units ...types.UID) {
		n := g.nodes[uid]
		for _, needed := range slices.Concat(n.Controllers, n.Suspects, n.Containers) {
			order.require(units, g.above(needed))
		}
		for _, first := range g.prerequisites(uid) {
			order.require(roots[first], units)
		}
	}
	for uid, units := range roots {
		constrain(uid, units...)
		for _, unit := range units {
			constrain(unit, unit)
		}
	}

	placed = map[types.UID]bool{}
	layerOf := map[types.UID]int{}
	for i, layer := range order.layers() {
		stages = append(stages, Stage{Early: true, Delete: layer})
		for _, unit := range layer {
			layerOf[unit], placed[unit] = i, true
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(roots)) {
		if !placed[uid] {
			last := layerOf[slices.MaxFunc(roots[uid], func(a, b types.UID) int { return cmp.Compare(layerOf[a], layerOf[b]) })]
			stages[last].Follow, placed[uid] = append(stages[last].Follow, uid), true
		}
	}
	return stages, placed
}

// late plans the other targets.
func (g *graph) late(placed map[types.UID]bool) []Stage {
	order := newOrder()
	for uid, n := range g.nodes {
		if n.Target && !placed[uid] {
			rank := Ordinary // with the finalizers gone, nothing needs support
			if n.Rank == CallerRBAC {
				rank = CallerRBAC
			} else if n.Volume && len(n.After) > 0 {
				rank = Support // it must not hold up a server that mounts its claim
			}
			order.add(uid, rank, false)
		}
	}
	for uid, n := range g.nodes {
		for _, first := range n.After {
			order.require(g.above(first), []types.UID{uid})
		}
	}
	var stages []Stage
	for _, layer := range order.layers() {
		stage := Stage{Delete: layer}
		for _, uid := range layer {
			n := g.nodes[uid]
			stage.After, stage.CallerRBAC = append(stage.After, n.After...), stage.CallerRBAC || n.Rank == CallerRBAC
		}
		slices.Sort(stage.After)
		stage.After = slices.Compact(stage.After)
		stages = append(stages, stage)
	}
	return stages
}
