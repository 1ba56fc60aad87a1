package inventory

import (
	"sync"

	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/operation"
)

// Proposal is a deletion that is yet to be judged and planned: the set, what the
// caller means to do with it, and the call through which more can be read.
type Proposal struct {
	*Set
	Intent
	Call *operation.Call
	// Explainer shares its findings about controllers between checks and the plan.
	Explainer *diagnose.Explainer

	dryRunOnce sync.Once
	dryRuns    DryRunResults
}

// Propose returns the proposal to delete a set.
func Propose(c *operation.Call, set *Set, intent Intent) *Proposal {
	return &Proposal{Set: set, Intent: intent, Call: c, Explainer: diagnose.New(c.View, nil)}
}

// Sealed is a proposal with nothing exported, for a public type to be defined as.
type Sealed struct{ proposal *Proposal }

// Seal wraps a proposal.
func Seal(proposal *Proposal) *Sealed { return &Sealed{proposal} }

// Open returns the proposal.
func (s *Sealed) Open() *Proposal { return s.proposal }
