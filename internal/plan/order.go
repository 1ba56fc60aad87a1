package plan

import (
	"maps"
	"slices"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// order sorts units into layers, so that each comes after those that it has to
// wait for.
type order struct {
	units map[apiclient.ID]*unit
}

type unit struct {
	rank      Rank
	container bool
	waitsFor  map[apiclient.ID]bool
}

func newOrder() *order { return &order{units: map[apiclient.ID]*unit{}} }

// add registers a unit. One that is added twice keeps the lower rank.
func (o *order) add(id apiclient.ID, rank Rank, container bool) {
	if known := o.units[id]; known != nil {
		known.rank = min(known.rank, rank)
		return
	}
	o.units[id] = &unit{rank: rank, container: container}
}

// require puts all of first before all of then. It ignores what is not a unit.
func (o *order) require(first, then []apiclient.ID) {
	for _, later := range then {
		u := o.units[later]
		for _, earlier := range first {
			if u == nil || earlier == later || o.units[earlier] == nil {
				continue
			}
			if u.waitsFor == nil {
				u.waitsFor = map[apiclient.ID]bool{}
			}
			u.waitsFor[earlier] = true
		}
	}
}

// layers empties the order. Of the units that are free to go, those of the
// lowest rank go together.
func (o *order) layers() [][]apiclient.ID {
	var layers [][]apiclient.ID
	for len(o.units) > 0 {
		free := o.where(func(_ apiclient.ID, u *unit) bool { return len(u.waitsFor) == 0 })
		if len(free) == 0 {
			free = o.breakCycles()
		} else {
			lowest := CallerRBAC
			for _, id := range free {
				lowest = min(lowest, o.units[id].rank)
			}
			free = slices.DeleteFunc(free, func(id apiclient.ID) bool { return o.units[id].rank > lowest })
		}
		for _, id := range free {
			delete(o.units, id)
		}
		for _, u := range o.units {
			maps.DeleteFunc(u.waitsFor, func(id apiclient.ID, _ bool) bool { return o.units[id] == nil })
		}
		layers = append(layers, free)
	}
	return layers
}

// breakCycles returns the units that wait only for units that wait for them in
// turn. No order is right for those, so they go together; but a container still
// goes after its contents.
func (o *order) breakCycles() []apiclient.ID {
	cycleOf := o.cycles()
	waiting := map[int]bool{}
	for id, u := range o.units {
		for earlier := range u.waitsFor {
			if cycleOf[earlier] != cycleOf[id] {
				waiting[cycleOf[id]] = true
			}
		}
	}
	knot := o.where(func(id apiclient.ID, _ *unit) bool { return !waiting[cycleOf[id]] })
	if contents := slices.DeleteFunc(slices.Clone(knot), func(id apiclient.ID) bool { return o.units[id].container }); len(contents) > 0 {
		return contents
	}
	return knot
}

// cycles gives the same number to units that wait for each other, by Tarjan's
// algorithm for strongly connected components.
func (o *order) cycles() map[apiclient.ID]int {
	index, cycleOf := map[apiclient.ID]int{}, map[apiclient.ID]int{}
	var stack []apiclient.ID
	var visit func(id apiclient.ID) int
	visit = func(id apiclient.ID) int {
		low, depth := len(index)+1, len(stack)
		index[id], stack = low, append(stack, id)
		for earlier := range o.units[id].waitsFor {
			if index[earlier] == 0 {
				low = min(low, visit(earlier))
			} else if cycleOf[earlier] == 0 {
				low = min(low, index[earlier])
			}
		}
		if low == index[id] {
			for _, item := range stack[depth:] {
				cycleOf[item] = low
			}
			stack = stack[:depth]
		}
		return low
	}
	for id := range o.units {
		if index[id] == 0 {
			visit(id)
		}
	}
	return cycleOf
}

func (o *order) where(keep func(apiclient.ID, *unit) bool) []apiclient.ID {
	var ids []apiclient.ID
	for id, u := range o.units {
		if keep(id, u) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}
