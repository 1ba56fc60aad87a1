package diagnose

import (
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
)

// This file fits a finalizer's remedies to what else is known about it.

// cleanupRuns is the risk of anything that gets a controller working again.
const cleanupRuns = "Once the controller works, it finishes every pending deletion, and destroys what those objects stand for, such as a database, a disk or a bucket."

// withCleanupRisk returns the troubles of a controller, with what fixing them leads to.
func withCleanupRisk(troubles []kubegone.Blocker) []kubegone.Blocker {
	troubles = slices.Clone(troubles)
	for i, b := range troubles {
		switch {
		case len(b.Causes) > 0:
			troubles[i].Causes = withCleanupRisk(b.Causes)
		case b.Outlook == kubegone.OutlookProgressing:
		case b.Remedy.Risk == remedy.Harmless:
			troubles[i].Remedy.Risk = "The command only reads. " + cleanupRuns
		default:
			troubles[i].Remedy.Risk = cleanupRuns + " " + b.Remedy.Risk
		}
	}
	return troubles
}

// withoutRelease returns a finalizer's causes without the offer to release it, for
// when admission would refuse that update too.
func withoutRelease(causes []kubegone.Blocker) []kubegone.Blocker {
	causes = slices.Clone(causes)
	for i, b := range causes {
		if b.Remedy.LastResort != nil && b.Remedy.LastResort.Action.Verb == "release" {
			causes[i].Remedy.LastResort = nil
		}
	}
	return causes
}
