package affected

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/internal/text"
)

// DryRuns says which dry-run requests preflight makes.
type DryRuns int

// How many dry runs are made.
const (
	DryRunSample DryRuns = iota
	DryRunNone
	DryRunAll
)

// Intent is how the caller means to delete.
type Intent struct {
	Propagation kubegone.Propagation
	GracePeriod *time.Duration
	Dependents  kubegone.Dependents
	DryRuns     DryRuns

	IgnoreKeep, DeleteInstances bool
	// AcceptGaps goes ahead although a broken kind may hide something that has to stay.
	AcceptGaps bool
	// Spares, if set, returns why an object is excepted, or "".
	Spares func(*apiclient.Object) string
	// Approved, if set, is the result of a dry run. Nothing else may be destroyed.
	Approved *kubegone.Result

	// NoHooks leaves out the hooks of Helm releases.
	NoHooks bool
	// Unordered sends everything at once.
	Unordered bool
	// NoPredictions keeps preflight to what can refuse, or warns of a loss.
	NoPredictions bool
	// Resumes lets a later call go on with a search that the client's rate limit cuts short.
	Resumes bool
	// observes says that somebody else deletes, and may well ignore keep markers.
	observes bool
	// repeats says that the targets have had their rows, and that the permission to read them may have gone with them.
	repeats bool
}

// Batch returns the deletion of some objects.
func (i Intent) Batch(objects ...*apiclient.Object) guard.Batch {
	return guard.Batch{Objects: objects, Propagation: i.Propagation, GracePeriod: i.GracePeriod}
}

func (i Intent) validate() error {
	switch {
	case !slices.Contains([]kubegone.Propagation{"", kubegone.PropagationBackground, kubegone.PropagationForeground, kubegone.PropagationOrphan}, i.Propagation):
		return operation.Invalid("propagation %q is none of Background, Foreground and Orphan", i.Propagation)
	case !slices.Contains([]kubegone.Dependents{"", kubegone.DependentsUsual, kubegone.DependentsAll, kubegone.DependentsNone}, i.Dependents):
		return operation.Invalid("dependents %q is none of All, Usual and None", i.Dependents)
	case i.GracePeriod != nil && *i.GracePeriod < 0:
		return operation.Invalid("the grace period %s is negative", *i.GracePeriod)
	}
	return nil
}

// PlanFor identifies the server, the targets and whether they orphan, for [kubegone.Result.PlanFor].
func (s *Set) PlanFor() string {
	planFor := s.call.Reader.Server() + "/" + s.selection.Digest()
	if s.intent.Propagation == kubegone.PropagationOrphan {
		planFor += "/orphan"
	}
	return planFor
}

// approved returns the objects that the approved plan lets the call destroy, or nil if
// there is no plan.
func (s *Set) approved() (sets.Set[apiclient.ID], error) {
	plan := s.intent.Approved
	if plan == nil {
		return nil, nil
	}
	server, _, _ := strings.Cut(plan.PlanFor, "/")
	switch {
	case plan.SchemaVersion != kubegone.SchemaVersion, !plan.DryRun:
		return nil, operation.Invalid("the plan is not the result of a dry run")
	case plan.PlanFor == "" && plan.Status != kubegone.StatusDone:
		return nil, operation.Invalid("the plan is of a dry run that ended as %s", text.Printable(string(plan.Status)))
	case plan.PlanFor == "", plan.PlanFor == s.PlanFor():
	case server != s.call.Reader.Server():
		return nil, operation.Invalid("the plan is for the cluster at %s, and this one is at %s", text.Printable(server), s.call.Reader.Server())
	case strings.HasSuffix(plan.PlanFor, "/orphan") && s.intent.Propagation != kubegone.PropagationOrphan:
		return nil, operation.Invalid("the plan orphans the dependents, and this deletion does not")
	case slices.ContainsFunc(s.selection.Matches, resolve.Match.Unserved):
		// A target cannot be recognised once its kind has gone. The plan binds all the same.
	default:
		return nil, operation.Invalid("the plan is for other targets")
	}
	approved := sets.New[apiclient.ID]()
	for _, row := range plan.Objects {
		if row.Outcome == kubegone.OutcomePlanned {
			approved.Insert(refs.ID(row.Object))
		}
	}
	return approved, nil
}
