package operation

import (
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/lists"
)

// Planned shows what is untouched as planned, for a call that is to change nothing.
// PlanFor says what the plan is for, if it can be approved.
func (c *Call) Planned(planFor string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.planned, c.planFor = true, planFor
}

// SetPlan records the stages. WaitsFor, which may be nil, says what holds an object back.
func (c *Call) SetPlan(stages []kubegone.Stage, waitsFor diagnose.WaitsFor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stages, c.waitsFor = slices.Clone(stages), waitsFor
}

// AddTargets records what the call was given.
func (c *Call) AddTargets(targets []kubegone.Target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.targets = lists.Distinct(slices.Concat(c.targets, targets))
}

// Unverified reports whether any object could not be read.
func (c *Call) Unverified() bool {
	return c.anyRow(func(r *row) bool { return r.Outcome == kubegone.OutcomeUnverified })
}

// Snapshot returns the call as it stands.
func (c *Call) Snapshot() *kubegone.Result {
	c.mu.Lock()
	result := &kubegone.Result{
		SchemaVersion: kubegone.SchemaVersion, Status: kubegone.StatusPending, DryRun: c.dryRun,
		Findings: slices.Clone(c.findings), Stages: slices.Clone(c.stages), PlanFor: c.planFor, Targets: slices.Clone(c.targets),
	}
	for _, r := range c.rows {
		shown := r.Row
		if r.state == untouched && c.planned {
			shown.Outcome = kubegone.OutcomePlanned
		}
		if len(c.targets) > 0 && r.leadsToLeftovers() {
			result.Targets = append(result.Targets, refs.Link(r.Object))
		}
		if c.worthShowing(r) {
			result.Objects = append(result.Objects, shown)
		}
	}
	waitsFor := c.waitsFor
	c.mu.Unlock()

	diagnose.ReviseRemedies(result)
	diagnose.HeldBack(c.View.Catalog(), result.Objects, waitsFor)
	result.Unseen = c.View.Unseen()
	return result
}

// leadsToLeftovers reports whether a row's object was to go, and no target names it.
func (r *row) leadsToLeftovers() bool {
	isMatch := r.Role == kubegone.RoleTarget && r.Target != nil && r.Target.Name == ""
	isAbsentMember := r.Outcome == kubegone.OutcomeAbsent && r.Object.Group != helm.Group
	isObject := r.Object.UID != "" || isAbsentMember
	wasToGo := r.state != dropped && r.Outcome != kubegone.OutcomeKept
	return isObject && wasToGo && (isMatch || r.Role == kubegone.RoleDependent)
}

// worthShowing leaves out what is inside a target and says nothing that the
// target's own row does not.
func (c *Call) worthShowing(r *row) bool {
	switch {
	case r.state == dropped:
		return false
	case r.Role == kubegone.RoleTarget:
		return true
	case r.state == untouched:
		return c.planned || r.Stage > 0
	}
	notRequested := len(r.Blockers) > 0 && r.Blockers[0].Reason == kubegone.ReasonNotRequested && !r.DeleteSent
	if !notRequested {
		return true
	}
	target := c.index[refs.ID(r.Parent)]
	return target == nil || target.Outcome.Succeeded()
}
