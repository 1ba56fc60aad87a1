package operation

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
)

// Add records a row, unless its object already has one.
func (c *Call) Add(row kubegone.Row) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if row.Object.UID != "" {
		id := refs.ID(row.Object)
		if _, known := c.index[id]; known {
			return
		}
		c.index[id] = len(c.rows)
	}
	if row.Outcome.Succeeded() {
		c.gone++
	}
	c.rows = append(c.rows, row)
}

// Update changes an object's row. Gone is for good: a row that says so keeps
// its outcome.
func (c *Call) Update(id apiclient.ID, change func(*kubegone.Row)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, known := c.index[id]
	if !known {
		return
	}
	row := &c.rows[i]
	before := *row
	change(row)
	switch {
	case before.Outcome == kubegone.OutcomeKept && !row.Outcome.Succeeded():
		c.gone--
	case before.Outcome.Succeeded() && !row.Outcome.Succeeded():
		row.Outcome, row.Blockers, row.Err = before.Outcome, before.Blockers, before.Err
	case !before.Outcome.Succeeded() && row.Outcome.Succeeded():
		c.gone++
	}
}

// UpdateAll changes every row that is not yet a success.
func (c *Call) UpdateAll(change func(*kubegone.Row)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.rows {
		if !c.rows[i].Outcome.Succeeded() {
			change(&c.rows[i])
		}
	}
}

// Planned marks all that a dry run would go on to delete.
func (c *Call) Planned() {
	c.UpdateAll(func(row *kubegone.Row) {
		if row.Outcome == kubegone.OutcomeHeldBack {
			row.Outcome = kubegone.OutcomePlanned
		}
	})
}

// Confirm shows the caller what the call is about to do. If the caller says no,
// the rows stay as they were shown.
func (c *Call) Confirm(ctx context.Context, confirm func(context.Context, *kubegone.Result) error) error {
	c.Planned()
	plan := c.Snapshot()
	plan.Status, plan.DryRun = kubegone.StatusDone, true
	if err := confirm(ctx, plan); err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	c.UpdateAll(func(row *kubegone.Row) {
		if row.Outcome == kubegone.OutcomePlanned {
			row.Outcome = kubegone.OutcomeHeldBack
		}
	})
	return nil
}

// SetStages records the plan.
func (c *Call) SetStages(stages []kubegone.Stage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stages = slices.Clone(stages)
}

// Stages returns the plan.
func (c *Call) Stages() []kubegone.Stage {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.stages)
}

// Snapshot returns the call as it stands.
func (c *Call) Snapshot() *kubegone.Result {
	c.mu.Lock()
	result := &kubegone.Result{
		SchemaVersion: kubegone.SchemaVersion, Status: kubegone.StatusPending, DryRun: c.dryRun,
		Objects: slices.Clone(c.rows), Findings: slices.Clone(c.findings), Stages: slices.Clone(c.stages),
	}
	c.mu.Unlock()
	remains := map[kubegone.Ref]bool{}
	for _, row := range result.Objects {
		if row.Role == kubegone.RoleTarget && !row.Outcome.Succeeded() {
			remains[row.Object] = true
		}
	}
	result.Objects = slices.DeleteFunc(result.Objects, func(row kubegone.Row) bool { return untouched(row, remains[row.Parent]) })
	diagnose.HeldBack(result.Objects)
	result.Unseen = c.View.Unseen()
	return result
}

// untouched reports whether a row is about something inside a target that
// nothing has happened to, and so says nothing that the target's row does not.
func untouched(row kubegone.Row, targetRemains bool) bool {
	if row.Role == kubegone.RoleTarget {
		return false
	}
	if len(row.Blockers) > 0 {
		return targetRemains && row.Blockers[0].Reason == kubegone.ReasonNotRequested && !row.DeleteSent
	}
	return row.Outcome == "" || row.Outcome == kubegone.OutcomeHeldBack && row.Stage == 0
}
