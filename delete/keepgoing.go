package delete

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/operation"
)

// judge records preflight's findings, and returns the error if they refuse the call.
func (t *teardown) judge(ctx context.Context, findings []kubegone.Finding) error {
	t.learned.Denials = t.LapsingDenials(ctx)
	earlier := operation.Refusals(t.Call.Findings(), t.opts.Strict)
	if len(earlier) > 0 || !t.setAside(operation.Refusals(findings, t.opts.Strict)) {
		return t.Judge(findings, t.opts.Strict)
	}
	t.Call.Report(findings...)
	return nil
}

// setAside refuses only the targets that are linked to refusals, in a call that keeps
// going. It reports whether that has dealt with them all: one that is about no object
// of the set, such as a check that failed, still refuses everything.
func (t *teardown) setAside(refusals []kubegone.Finding) bool {
	if !t.opts.KeepGoing || slices.ContainsFunc(refusals, func(f kubegone.Finding) bool { return t.Cascade.Item(refs.ID(f.Object)) == nil }) {
		return false
	}
	linked, blockers := t.Cascade.Linked(), map[*inventory.Item][]kubegone.Blocker{}
	for _, refusal := range refusals {
		first := linked(t.Cascade.Item(refs.ID(refusal.Object)))[0]
		blockers[first] = append(blockers[first], operation.Blocker(refusal))
	}
	const most = 10
	for first, shared := range blockers {
		for _, item := range linked(first) {
			isKept := slices.ContainsFunc(t.Kept, func(kept *apiclient.Object) bool { return kept.ID == item.ID })
			if (item.Role == kubegone.RoleTarget || isKept) && t.attempts[item.ID] == notYet {
				t.attempts[item.ID], t.refused = failed, append(t.refused, item.ID)
				t.Call.Stop(item.ID, kubegone.OutcomeRefused, nil, shared[:min(most, len(shared))]...)
			}
		}
	}
	t.Call.Report(refusals...)
	return true
}

// spareRefused keeps a plan from deleting anything that is linked to a refused target,
// what has appeared since the refusal included.
func (t *teardown) spareRefused() {
	if len(t.refused) == 0 {
		return
	}
	linked := t.Cascade.Linked()
	for _, id := range t.refused {
		if target := t.Cascade.Item(id); target != nil {
			for _, item := range linked(target) {
				t.learned.Undeletable.Insert(item.ID)
			}
		}
	}
}
