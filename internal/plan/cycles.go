package plan

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/lists"
)

// addWithoutCycles makes steps wait at gates that give way to those which they have. A step that would then wait
// for itself, by any path, waits only for those of the gate's objects that are outside
// that cycle. No order is right for the others, so they go together.
func (p *Plan) addWithoutCycles(gates []waiting) {
	if len(gates) == 0 {
		return
	}
	added := sets.New[*Gate]()
	for _, w := range gates {
		added.Insert(w.gate)
		for step, object := range w.steps {
			step.Waits = append(step.Waits, Wait{w.gate, object})
		}
	}
	cycleOf := p.cycles()
	outside := map[*Gate]*Gate{}
	for _, step := range p.Steps {
		cycle := cycleOf[vertex{node: step.ID}]
		for i, wait := range step.Waits {
			if !added.Has(wait.Gate) || cycleOf[vertex{gate: wait.Gate}] != cycle {
				continue
			}
			if outside[wait.Gate] == nil {
				reduced := *wait.Gate
				reduced.First = lists.Without(wait.First, func(id apiclient.ID) bool { return cycleOf[vertex{node: id}] == cycle })
				outside[wait.Gate] = &reduced
			}
			step.Waits[i].Gate = outside[wait.Gate]
		}
		step.Waits = slices.DeleteFunc(step.Waits, func(wait Wait) bool { return len(wait.First) == 0 })
	}
}

// vertex is a node or a gate.
type vertex struct {
	node apiclient.ID
	gate *Gate
}

// waitsOf yields what a vertex waits for.
func (p *Plan) waitsOf(v vertex) iter.Seq[vertex] {
	return func(yield func(vertex) bool) {
		nodes := p.through[v.node]
		if v.gate != nil {
			nodes = v.gate.First
		}
		for _, id := range nodes {
			if !yield(vertex{node: id}) {
				return
			}
		}
		if step := p.steps[v.node]; step != nil {
			for _, wait := range step.Waits {
				if !yield(vertex{gate: wait.Gate}) {
					return
				}
			}
		}
	}
}

// cycles gives the same number to vertices that wait for each other, by Tarjan's
// algorithm for strongly connected components.
func (p *Plan) cycles() map[vertex]int {
	index, cycleOf := map[vertex]int{}, map[vertex]int{}
	var stack []vertex
	var visit func(v vertex) int
	visit = func(v vertex) int {
		low, depth := len(index)+1, len(stack)
		index[v], stack = low, append(stack, v)
		for earlier := range p.waitsOf(v) {
			if index[earlier] == 0 {
				low = min(low, visit(earlier))
			} else if cycleOf[earlier] == 0 {
				low = min(low, index[earlier])
			}
		}
		if low == index[v] {
			for _, member := range stack[depth:] {
				cycleOf[member] = low
			}
			stack = stack[:depth]
		}
		return low
	}
	for _, step := range p.Steps {
		if v := (vertex{node: step.ID}); index[v] == 0 {
			visit(v)
		}
	}
	return cycleOf
}
