package delete

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/plan"
	"github.com/kubegone/kubegone/internal/waiter"
)

// schedule is a plan, and how far it has come.
type schedule struct {
	graph plan.Graph
	plan  *plan.Plan
	// ahead are the steps that have not had their turn.
	ahead []*plan.Step
	// passed holds how many of each gate's objects are known to be out of the way.
	passed map[*plan.Gate]int
	// withFinalizers are the nodes that had one when the plan was made.
	withFinalizers []apiclient.ID

	// stages are those of the result, and stageOf gives each level's number. Begun is
	// the highest that has started; a later plan numbers its levels from there.
	stages  []kubegone.Stage
	stageOf map[int]int
	begun   int
	// after and why hold what each step, and its stage, was last said to wait for. They
	// outlast a plan, since the next has no word for a wait that is over.
	after, why map[apiclient.ID]string
}

// plan puts the items in order, and records the order in the result.
func (t *teardown) plan(ctx context.Context) {
	t.waiter.Expect(t.Set)
	t.spareRefused()
	s := schedule{graph: plan.Read(ctx, t.Proposal, t.learned), passed: map[*plan.Gate]int{}, stageOf: map[int]int{}, begun: t.schedule.begun}
	s.after, s.why = map[apiclient.ID]string{}, map[apiclient.ID]string{}
	s.plan, s.stages = plan.Make(s.graph), slices.Clone(t.schedule.stages[:s.begun])
	for _, node := range s.graph.Nodes {
		if node.HasFinalizer && !t.waiter.IsGone(node.ID) {
			s.withFinalizers = append(s.withFinalizers, node.ID)
		}
	}
	for _, step := range t.schedule.ahead {
		if t.unsent(step.ID) {
			t.Call.Schedule(step.ID, 0, "") // the new plan may leave it to its container
		}
	}

	levels := map[int][]*plan.Step{}
	for _, step := range s.plan.Steps {
		if t.unsent(step.ID) {
			s.ahead, levels[step.Level] = append(s.ahead, step), append(levels[step.Level], step)
		}
	}
	for _, level := range slices.Sorted(maps.Keys(levels)) {
		steps := levels[level]
		number, why := len(s.stages)+1, plan.Why(t.Proposal, steps)
		if len(steps[0].Waits) == 0 && s.begun > 0 {
			why = cmp.Or(t.schedule.why[steps[0].ID], why)
		}
		s.stageOf[level], s.stages = number, append(s.stages, kubegone.Stage{Number: number, Why: why})
		for _, step := range steps {
			s.after[step.ID], s.why[step.ID] = cmp.Or(step.After(t.Set), t.schedule.after[step.ID]), why
			t.Call.Schedule(step.ID, number, s.after[step.ID])
		}
	}
	t.schedule = s
	t.Call.SetPlan(s.stages, s.plan.WaitsFor)
}

// unsent reports whether an object is still there, and has not had its turn.
func (t *teardown) unsent(id apiclient.ID) bool {
	return t.attempts[id] == notYet && !t.waiter.IsGone(id)
}

// ready returns the steps whose waits are over.
func (t *teardown) ready() (ready []*plan.Step) {
	if t.halted {
		return nil
	}
	t.schedule.ahead = slices.DeleteFunc(t.schedule.ahead, func(step *plan.Step) bool {
		return t.attempts[step.ID] != notYet || t.waiter.Fate(step.ID) != waiter.Open
	})
	for _, step := range t.schedule.ahead {
		waiting := slices.ContainsFunc(step.Waits, func(wait plan.Wait) bool { return !t.isOpen(wait.Gate) })
		if !waiting && t.denialRetryDue(step.ID) {
			ready = append(ready, step)
		}
	}
	return ready
}

// isOpen reports whether all that a gate waits for is out of the way.
func (t *teardown) isOpen(gate *plan.Gate) bool {
	passed := t.schedule.passed[gate]
	for passed < len(gate.First) && t.outOfTheWay(gate, gate.First[passed]) {
		passed++
	}
	t.schedule.passed[gate] = passed
	return passed == len(gate.First)
}

func (t *teardown) outOfTheWay(gate *plan.Gate, id apiclient.ID) bool {
	switch fate := t.waiter.Fate(id); {
	case fate != waiter.Open:
		return fate != waiter.Lost
	case !gate.UntilDeleted:
		return false
	}
	owner := t.waiter.Latest(t.Item(id).Object)
	return t.attempts[id] == going || owner == nil || owner.Terminating()
}

// finalizersEnded reports whether any have since the plan was made. Finalizers take
// time, in which objects come and go.
func (t *teardown) finalizersEnded() bool {
	return slices.ContainsFunc(t.schedule.withFinalizers, t.waiter.IsGone)
}

// begin announces steps that begin a stage, and sends their DELETEs.
func (t *teardown) begin(ctx context.Context, steps []*plan.Step) {
	items := make([]*inventory.Item, len(steps))
	for i, step := range steps {
		items[i] = t.Item(step.ID)
	}
	s := &t.schedule
	if stage := s.stageOf[steps[len(steps)-1].Level]; stage > s.begun {
		s.begun = stage
		message := "deleting " + diagnose.CountByKind(inventory.Objects(items))
		if len(s.stages) > 1 {
			message = fmt.Sprintf("stage %d of %d: %s", stage, len(s.stages), message)
		}
		t.Call.Send(kubegone.Event{Type: kubegone.EventStage, Stage: stage, Message: message})
	}
	t.send(ctx, items)
}

// denialRetry is the pause between tries of a DELETE whose denial ought to have
// lapsed. A webhook may take a moment to notice.
const denialRetry = time.Second

func (t *teardown) denialRetryDue(id apiclient.ID) bool {
	denial, denied := t.denials[id]
	return !denied || time.Since(denial.last) >= denialRetry
}

// awaitsDenial reports whether a denied DELETE is going to be tried again.
func (t *teardown) awaitsDenial() bool {
	return !t.halted && slices.ContainsFunc(t.schedule.ahead, func(step *plan.Step) bool {
		_, denied := t.denials[step.ID]
		return denied
	})
}
