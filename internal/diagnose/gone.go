package diagnose

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
)

// This file corrects remedies that were written while their object still existed.

// afterwards is what is left to do about a finding once its object is gone.
var afterwards = map[kubegone.Reason]string{
	kubegone.ReasonCleanupSkipped: "It is gone. Look for what it managed or stood for, in the cluster and outside it, and remove that by hand.",
	kubegone.ReasonDataLoss:       "It is gone. If the data is still needed, restore it from a backup or snapshot.",
	kubegone.ReasonRecreated:      "If it is meant to stay gone, delete or change what manages it.",
}

// ReviseRemedies replaces each remedy of a result that needs an object which the
// call has removed. It changes the result's own slices, and nothing that they share.
func ReviseRemedies(result *kubegone.Result) {
	gone, volumes := map[apiclient.ID]bool{}, sets.New[string]()
	for i, row := range result.Objects {
		switch {
		case row.Role == kubegone.RoleJob && row.DeleteSent:
			result.Objects[i].Blockers = withoutJob(row.Blockers)
		case len(result.Findings) == 0:
		case row.Outcome == kubegone.OutcomeDeleted, row.Outcome == kubegone.OutcomeReplaced:
			gone[refs.ID(row.Object)] = true
		case refs.Is(row.Object, apiclient.PVs):
			volumes.Insert(row.Object.Name)
		}
	}
	for i, finding := range result.Findings {
		instead, moot := afterwards[finding.Reason]
		needsIt := moot || remedy.Names(finding.Remedy, finding.Object)
		// A volume that has outlived its claim can still be retained.
		canBeRetained := finding.Remedy.Action != nil && slices.ContainsFunc(finding.Remedy.Action.Objects, func(ref kubegone.Ref) bool {
			return refs.Is(ref, apiclient.PVs) && volumes.Has(ref.Name)
		})
		if gone[refs.ID(finding.Object)] && needsIt && !canBeRetained {
			result.Findings[i].Remedy = kubegone.Remedy{Text: instead}
		}
	}
}

// withoutJob returns the chain of a Job that has been removed with its pods, whose events outlive them.
func withoutJob(blockers []kubegone.Blocker) []kubegone.Blocker {
	return mapLeaves(blockers, func(b *kubegone.Blocker) {
		wentWithJob := refs.Is(b.Object, apiclient.Jobs) || refs.Is(b.Object, apiclient.Pods)
		if wentWithJob && remedy.Names(b.Remedy, b.Object) {
			events := remedy.Events("", b.Object)
			b.Remedy.Command, b.Remedy.Action, b.Remedy.Risk = events.Command, events.Action, events.Risk
		}
	})
}

// WithLastFailure gives a failed Job the failing container that was seen earlier,
// if it has no cause now. A Job whose pods restart in place deletes them when it fails.
func WithLastFailure(now, earlier kubegone.Blocker) kubegone.Blocker {
	failure := Leaf(earlier)
	if now.Reason != kubegone.ReasonJobFailed || len(now.Causes) > 0 || failure.Reason != kubegone.ReasonContainerFailing {
		return now
	}
	failure.Outlook = kubegone.OutlookNeedsAction
	return because(now, withoutJob([]kubegone.Blocker{failure})...)
}
