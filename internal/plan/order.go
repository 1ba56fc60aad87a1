package plan

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// order sorts units into layers, so that each comes after those that it has to
// wait for.
type order struct {
	units map[types.UID]*unit
}

type unit struct {
	rank      Rank
	container bool
	waitsFor  map[types.UID]bool
}

func newOrder() *order { return &order{units: map[types.UID]*unit{}} }

// add registers a unit. One that is added twice keeps the lower rank.
func (o *order) add(uid types.UID, rank Rank, container bool) {
	if known := o.units[uid]; known != nil {
		known.rank = min(known.rank, rank)
		return
	}
	o.units[uid] = &unit{rank: rank, container: container}
}

// require puts all of first before all of then. It ignores what is not a unit.
func (o *order) require(first, then []types.UID) {
	for _, later := range then {
		u := o.units[later]
		for _, earlier := range first {
			if u == nil || earlier == later || o.units[earlier] == nil {
				continue
			}
			if u.waitsFor == nil {
				u.waitsFor = map[types.UID]bool{}
			}
			u.waitsFor[earlier] = true
		}
	}
}

// layers empties the order. Of the units that are free to go, those of the
// lowest rank go together.
func (o *order) layers() [][]types.UID {
	var layers [][]types.UID
	for len(o.units) > 0 {
		free := o.where(func(_ types.UID, u *unit) bool { return len(u.waitsFor) == 0 })
		if len(free) == 0 {
			free = o.breakCycles()
		} else {
			lowest := CallerRBAC
			for _, uid := range free {
				lowest = min(lowest, o.units[uid].rank)
			}
			free = slices.DeleteFunc(free, func(uid types.UID) bool { return o.units[uid].rank > lowest })
		}
		for _, uid := range free {
			delete(o.units, uid)
		}
		for _, u := range o.units {
			maps.DeleteFunc(u.waitsFor, func(uid types.UID, _ bool) bool { return o.units[uid] == nil })
		}
		layers = append(layers, free)
	}
	return layers
}

// breakCycles returns the units that wait only for units that wait for them in
// turn. No order is right for those, so they go together; but a container still
// goes after its contents.
func (o *order) breakCycles() []types.UID {
	cycleOf := o.cycles()
	waiting := map[int]bool{}
	for uid, u := range o.units {
		for earlier := range u.waitsFor {
			if cycleOf[earlier] != cycleOf[uid] {
				waiting[cycleOf[uid]] = true
			}
		}
	}
	knot := o.where(func(uid types.UID, _ *unit) bool { return !waiting[cycleOf[uid]] })
	if contents := slices.DeleteFunc(slices.Clone(knot), func(uid types.UID) bool { return o.units[uid].container }); len(contents) > 0 {
		return contents
	}
	return knot
}

// cycles gives the same number to units that wait for each other, by Tarjan's
// algorithm for strongly connected components.
func (o *order) cycles() map[types.UID]int {
	index, cycleOf := map[types.UID]int{}, map[types.UID]int{}
	var stack []types.UID
	var visit func(uid types.UID) int
	visit = func(uid types.UID) int {
		low, depth := len(index)+1, len(stack)
		index[uid], stack = low, append(stack, uid)
		for earlier := range o.units[uid].waitsFor {
			if index[earlier] == 0 {
				low = min(low, visit(earlier))
			} else if cycleOf[earlier] == 0 {
				low = min(low, index[earlier])
			}
		}
		if low == index[uid] {
			for _, item := range stack[depth:] {
				cycleOf[item] = low
			}
			stack = stack[:depth]
		}
		return low
	}
	for uid := range o.units {
		if index[uid] == 0 {
			visit(uid)
		}
	}
	return cycleOf
}

func (o *order) where(keep func(types.UID, *unit) bool) []types.UID {
	var uids []types.UID
	for uid, u := range o.units {
		if keep(uid, u) {
			uids = append(uids, uid)
		}
	}
	slices.Sort(uids)
	return uids
}
