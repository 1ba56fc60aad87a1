package delete

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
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
// going. It reports whether that has dealt with them all: one that is linked to no
// target, such as a check that failed, still refuses everything. So does any in a
// call with cleanup Jobs, since nothing says which targets those would touch.
func (t *teardown) setAside(refusals []kubegone.Finding) bool {
	if !t.opts.KeepGoing || len(t.jobs) > 0 {
		return false
	}
	linked, blockers := t.Cascade.Linked(), map[*inventory.Item][]kubegone.Blocker{}
	aboutNoTarget := func(f kubegone.Finding) bool {
		item := t.Cascade.Item(refs.ID(f.Object))
		return item == nil || !slices.ContainsFunc(linked(item), isTarget)
	}
	if slices.ContainsFunc(refusals, aboutNoTarget) {
		return false
	}
	blame := func(id apiclient.ID, blocker kubegone.Blocker) {
		first := linked(t.Cascade.Item(id))[0]
		blockers[first] = append(blockers[first], blocker)
	}
	for _, refusal := range refusals {
		blame(refs.ID(refusal.Object), operation.Blocker(refusal))
	}
	// A target that the caller may not even read is no item, but its release may have some.
	for _, row := range t.Forbidden {
		for _, release := range t.releasesOf(refs.ID(row.Object)) {
			t.refuseRelease(release, row.Blockers)
			member := slices.IndexFunc(t.Items, func(item *inventory.Item) bool { return inRelease(release, item.ID) })
			if member >= 0 {
				blame(t.Items[member].ID, row.Blockers[0])
			}
		}
	}
	const most = 10
	for first, shared := range blockers {
		for _, item := range linked(first) {
			t.refuse(item, shared[:min(most, len(shared))])
		}
	}
	t.Call.Report(refusals...)
	return true
}

// refuse leaves an item alone, unless it has had its turn.
func (t *teardown) refuse(item *inventory.Item, blockers []kubegone.Blocker) {
	if t.attempts[item.ID] != notYet {
		return
	}
	for _, release := range t.releasesOf(item.ID) {
		t.refuseRelease(release, blockers)
	}
	isKept := slices.ContainsFunc(t.Kept, func(kept *apiclient.Object) bool { return kept.ID == item.ID })
	isRecord := slices.ContainsFunc(t.Releases, func(release *inventory.Release) bool { return release.HasRecord(item.ID) })
	above := t.Cascade.Above(item)
	staysWithTarget := len(t.deleted) == 0 && slices.ContainsFunc(above, isTarget) && !slices.ContainsFunc(above, (*inventory.Item).Terminating)
	switch {
	case isTarget(item) || isKept:
		t.attempts[item.ID], t.refused = failed, append(t.refused, item.ID)
		t.Call.Stop(item.ID, kubegone.OutcomeRefused, nil, blockers...)
	case staysWithTarget && !isRecord:
		t.Call.Drop(item.ID) // so that no plan shows it as destroyed
	}
}

func isTarget(item *inventory.Item) bool { return item.Role == kubegone.RoleTarget }

// refuseRelease leaves a release's hooks and records alone.
func (t *teardown) refuseRelease(release *inventory.Release, blockers []kubegone.Blocker) {
	t.releases = slices.DeleteFunc(t.releases, func(other *inventory.Release) bool { return other == release })
	for _, record := range release.Records {
		t.Call.HoldBack(record.ID, kubegone.OutcomeRefused, blockers...)
	}
}

// releasesOf returns the releases that have an object, and are still to be uninstalled.
func (t *teardown) releasesOf(id apiclient.ID) []*inventory.Release {
	return lists.Where(t.releases, func(release *inventory.Release) bool { return inRelease(release, id) })
}

func inRelease(release *inventory.Release, id apiclient.ID) bool {
	return release.Objects[id] || release.HasRecord(id)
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
