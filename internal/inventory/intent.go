package inventory

import (
	"cmp"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/operation"
)

// Purpose is what a set is for.
type Purpose int

const (
	// Deleting honours keep markers, and finds objects that may only be deleted.
	Deleting Purpose = iota
	// Waiting takes the targets as they are.
	Waiting
	// Explaining looks only for what absent targets left behind, since the chains
	// of the others cover what they hold.
	Explaining
)

// DryRuns says which dry-run requests preflight makes.
type DryRuns int

// How many dry runs are made.
const (
	DryRunSample DryRuns = iota
	DryRunNone
	DryRunAll
)

// Intent is what the caller means to do.
type Intent struct {
	Purpose     Purpose
	Propagation kubegone.Propagation
	GracePeriod *time.Duration
	Dependents  kubegone.Dependents
	DryRuns     DryRuns

	IgnoreKeep, DeleteInstances bool
	// NoHooks leaves out the hooks of Helm releases.
	NoHooks bool
	// Unordered sends everything at once.
	Unordered bool
	// NoPredictions keeps preflight to what can refuse, and to permission to get
	// and delete.
	NoPredictions bool
}

// Deletion returns the intent as the options of a DELETE.
func (i Intent) Deletion() apiclient.Deletion {
	how := apiclient.Deletion{Policy: metav1.DeletionPropagation(cmp.Or(i.Propagation, kubegone.PropagationBackground))}
	if i.GracePeriod != nil {
		// Rounded up, so that a short grace period never becomes a forced deletion.
		how.Grace = ptr.To(int64(math.Ceil(i.GracePeriod.Seconds())))
	}
	return how
}

// Validate checks the caller's options.
func (i Intent) Validate() error {
	switch {
	case !slices.Contains([]kubegone.Propagation{"", kubegone.PropagationBackground, kubegone.PropagationForeground, kubegone.PropagationOrphan}, i.Propagation):
		return operation.Invalid("propagation %q is none of Background, Foreground and Orphan", i.Propagation)
	case !slices.Contains([]kubegone.Dependents{kubegone.DependentsUsual, kubegone.DependentsAll, kubegone.DependentsNone}, i.Dependents):
		return operation.Invalid("dependents %q is neither All nor None", i.Dependents)
	case i.GracePeriod != nil && *i.GracePeriod < 0:
		return operation.Invalid("the grace period %s is negative", *i.GracePeriod)
	}
	return nil
}
