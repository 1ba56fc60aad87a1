package delete

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/plan"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/waiter"
)

// schedule is a plan, and how far it has come.
type schedule struct {
	plan *plan.Plan
	// ahead are the steps that have not had their turn.
	ahead []*plan.Step
	// passed holds how many of each gate's objects are known to be out of the way.
	passed map[*plan.Gate]int
	// withFinalizers are the nodes that had one when the plan was made, and controllers those that
	// probably remove them. Gated are all that a step waits for, and needy those that are linked to
	// something which has to outlive them.
	withFinalizers            []apiclient.ID
	controllers, gated, needy sets.Set[apiclient.ID]

	// deciders are the managers that may or may not prune a node. Only a read after they have gone tells which.
	deciders []apiclient.ID

	// conflicts warn of the needs that the plan could not meet.
	conflicts []kubegone.Finding

	// stages are those of the result, and stageOfStep gives each step's number. Begun is the
	// highest that has started; a later plan numbers its stages from there.
	stages      []kubegone.Stage
	stageOfStep map[apiclient.ID]int
	begun       int
	// after and why hold what each step, and its stage, was last said to wait for. They
	// outlast a plan, since the next has no word for a wait that is over.
	after, why map[apiclient.ID]string
}

// plan puts the items in order, and records the order in the result.
func (d *deletion) plan(ctx context.Context) {
	d.waiter.Expect(d.set)
	if d.setAside.Len() > 0 {
		d.leaveAlone(d.set.LinkedTo(d.setAside)) // what has appeared since the refusal, too
		d.learned.Undeletable = d.learned.Undeletable.Union(d.setAside)
	}
	facts := plan.Read(ctx, d.set, d.learned)
	s := schedule{
		plan: plan.Make(ctx, facts), passed: map[*plan.Gate]int{}, controllers: sets.New[apiclient.ID](), gated: sets.New[apiclient.ID](),
		stages: slices.Clone(d.schedule.stages[:d.schedule.begun]), stageOfStep: map[apiclient.ID]int{}, begun: d.schedule.begun,
		after: map[apiclient.ID]string{}, why: map[apiclient.ID]string{}, needy: sets.New[apiclient.ID](),
	}
	if s.plan == nil {
		d.halted = true
		return
	}
	if !slices.Contains(d.opts.Checks.Skip, "finalizers") {
		s.conflicts = lists.Map(s.plan.Conflicts(d.set, facts.Links, d.prunedWithController().Has), conflictWarning)
		d.op.Report(s.conflicts...)
	}
	for _, node := range facts.Nodes {
		if node.HasFinalizer {
			s.withFinalizers = append(s.withFinalizers, node.ID)
			s.controllers.Insert(node.Controllers...)
		}
		manager := d.set.Decider(d.set.Item(node.ID))
		if manager != nil && !slices.Contains(s.deciders, manager.ID) {
			s.deciders = append(s.deciders, manager.ID)
		}
	}
	for _, link := range facts.Links {
		if link.Type != plan.Recorded {
			s.needy.Insert(link.First...)
		}
	}
	for _, step := range d.schedule.ahead {
		if d.unsent(step.ID) {
			d.op.Schedule(step.ID, 0, "") // the new plan may leave it to its container
		}
	}
	s.ahead = lists.Where(s.plan.Steps, func(step *plan.Step) bool { return d.unsent(step.ID) })
	for _, steps := range lists.GroupBy(s.ahead, func(step *plan.Step) int { return step.Level }) {
		number, why := len(s.stages)+1, plan.Why(d.set, steps)
		if len(steps[0].Waits) == 0 && s.begun > 0 {
			why = cmp.Or(d.schedule.why[steps[0].ID], why)
		}
		s.stages = append(s.stages, kubegone.Stage{Number: number, Why: why})
		for _, step := range steps {
			s.stageOfStep[step.ID], s.after[step.ID], s.why[step.ID] = number, cmp.Or(step.After(d.set), d.schedule.after[step.ID]), why
			d.op.Schedule(step.ID, number, s.after[step.ID])
			s.noteGates(step)
		}
	}
	d.schedule = s
	d.op.SetPlan(s.stages, s.plan.WaitsFor)
}

// prunedWithController returns the objects of which preflight has said so.
func (d *deletion) prunedWithController() sets.Set[apiclient.ID] {
	findings := lists.Where(d.op.Findings(), func(f kubegone.Finding) bool { return f.Check == "pruning" })
	return sets.New(lists.Map(findings, func(f kubegone.Finding) apiclient.ID { return refs.ID(f.Object) })...)
}

func conflictWarning(c plan.Conflict) kubegone.Finding {
	goes, advice := "which has to be deleted no later", "Stop whatever would put it back, and delete it by itself first."
	switch {
	case c.Prunes:
		goes, advice = "which it prunes itself", "Mark that so that it is not pruned, and delete it afterwards."
	case c.Step == c.Needed:
	case c.Step == c.Object && c.Object.IsContainer():
		goes, advice = "which goes with it at once", "Move that elsewhere first, unless the cleanup can do without it."
	case c.Step == c.Object:
		goes, advice = "which foreground propagation would delete at once", "Delete it with background propagation, which waits for dependents too."
	default:
		goes = "which goes no later, with " + c.Step.Ref().String()
	}
	if c.Others > 0 {
		goes += "; so may " + text.Count(c.Others, "other object")
	}
	return kubegone.Finding{
		Check: "finalizers", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonStillNeeded, Object: c.Object.Ref(),
		Message: "may get stuck, since its cleanup may need " + diagnose.Where(c.Needed.Ref()) + ", " + goes,
		Remedy:  remedy.Describe(advice, c.Object.Ref()),
	}
}

func (s *schedule) noteGates(step *plan.Step) {
	for _, wait := range step.Waits {
		if _, known := s.passed[wait.Gate]; !known {
			s.passed[wait.Gate] = 0
			s.gated.Insert(wait.First...)
		}
	}
}

// holdBackBehindRefusals sets aside the targets that would wait for an object that is set aside,
// with all that is linked to them. So no plan shows them, and no release is half uninstalled.
func (d *deletion) holdBackBehindRefusals() {
	for d.setAside.Len() > 0 && !d.halted {
		goes := d.forecast()
		held := lists.Where(affected.IDs(d.set.Targets()), func(id apiclient.ID) bool { return !goes(id) && !d.setAside.Has(id) })
		if len(held) == 0 {
			return
		}
		linked := lists.Without(d.set.LinkedTo(sets.New(held...)), func(item *affected.Item) bool { return d.setAside.Has(item.ID) })
		for _, item := range linked {
			if item.IsTarget() {
				d.op.HoldBack(item.ID, kubegone.OutcomeHeldBack, nil)
			} else {
				d.op.Drop(item.ID)
			}
		}
		d.leaveAlone(linked)
	}
}

// forecast returns a test of whether an object goes, if all does that is deleted.
func (d *deletion) forecast() func(apiclient.ID) bool {
	g := d.set.Graph()
	var sent graph.Cascade
	goes := func(id apiclient.ID) bool { return sent.Has(id) || g.IsLeaving(id) }
	var opens parallel.Memo[*plan.Gate, bool]
	isReady := func(step *plan.Step) bool {
		return d.unsent(step.ID) && lists.All(step.Waits, func(wait plan.Wait) bool {
			return opens.Get(wait.Gate, func() bool { return lists.All(wait.First, goes) })
		})
	}
	for _, steps := range lists.GroupBy(d.schedule.ahead, func(step *plan.Step) int { return step.Level }) {
		ready := lists.Map(lists.Where(steps, isReady), func(step *plan.Step) apiclient.ID { return step.ID })
		sent = g.Cascade(append(sent.Roots, ready...), d.opts.Propagation)
	}
	return goes
}

// unsent reports whether an object is still there, and has not had its turn.
func (d *deletion) unsent(id apiclient.ID) bool {
	return d.attempts[id] == notYet && !d.waiter.IsGone(id)
}

// ready returns the steps whose waits are over.
func (d *deletion) ready() (ready []*plan.Step) {
	if d.halted {
		return nil
	}
	d.schedule.ahead = slices.DeleteFunc(d.schedule.ahead, func(step *plan.Step) bool {
		return d.attempts[step.ID] != notYet || d.waiter.Fate(step.ID) != waiter.Open
	})
	for _, step := range d.schedule.ahead {
		if lists.All(step.Waits, func(wait plan.Wait) bool { return d.isOpen(wait.Gate) }) && d.denialRetryDue(step.ID) {
			ready = append(ready, step)
		}
	}
	return ready
}

// isOpen reports whether all that a gate waits for is out of the way.
func (d *deletion) isOpen(gate *plan.Gate) bool {
	passed := d.schedule.passed[gate]
	for passed < len(gate.First) && d.outOfTheWay(gate, gate.First[passed]) {
		passed++
	}
	d.schedule.passed[gate] = passed
	return passed == len(gate.First)
}

func (d *deletion) outOfTheWay(gate *plan.Gate, id apiclient.ID) bool {
	switch fate := d.waiter.Fate(id); {
	case fate != waiter.Open:
		return fate != waiter.Lost
	case !gate.UntilDeleted:
		return false
	}
	owner := d.waiter.Latest(d.set.Item(id).Object)
	return d.attempts[id] == going || owner == nil || owner.Terminating()
}

// begin announces steps that begin a stage, and sends their DELETEs.
func (d *deletion) begin(ctx context.Context, steps []*plan.Step) {
	items := lists.Map(steps, func(step *plan.Step) *affected.Item { return d.set.Item(step.ID) })
	s := &d.schedule
	if stage := s.stageOfStep[steps[len(steps)-1].ID]; stage > s.begun {
		s.begun = stage
		message := "deleting " + diagnose.CountByKind(affected.Objects(items))
		if len(s.stages) > 1 {
			message = fmt.Sprintf("stage %d of %d: %s", stage, len(s.stages), message)
		}
		d.op.Send(kubegone.Event{Type: kubegone.EventStage, Stage: stage, Message: message})
	}
	d.send(ctx, items)
}

// denialRetry is the pause between tries of a DELETE whose denial ought to have
// lapsed. A webhook may take a moment to notice.
const denialRetry = time.Second

func (d *deletion) denialRetryDue(id apiclient.ID) bool {
	denial, denied := d.denials[id]
	return !denied || time.Since(denial.last) >= denialRetry
}

// awaitsDenial reports whether a denied DELETE is going to be tried again.
func (d *deletion) awaitsDenial() bool {
	return !d.halted && slices.ContainsFunc(d.schedule.ahead, func(step *plan.Step) bool {
		_, denied := d.denials[step.ID]
		return denied
	})
}
