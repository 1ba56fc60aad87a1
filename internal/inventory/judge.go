package inventory

import (
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/operation"
)

// Judge records findings. If they, or earlier ones, refuse the deletion, it marks
// every target as refused and returns the error.
func (s *Set) Judge(findings []kubegone.Finding, strict bool) error {
	for _, row := range s.barred {
		finding := operation.Finding(kubegone.SeverityBlocking, row.Blockers[0])
		if finding.Check = "admission"; apiclient.KindOf(row.Err) == apiclient.Forbidden {
			finding.Check = "rights"
		}
		findings = append(findings, finding)
	}
	s.Call.Report(findings...)
	refusals := operation.Refusals(s.Call.Findings(), strict)
	if len(refusals) == 0 || s.Unverified && !s.Unordered {
		return nil // what could not be read says more, and holds everything back too
	}

	// Each target gets the refusals that are about it or about what it holds. The
	// others get the first, since nothing is deleted unless all of it can be.
	own := map[apiclient.ID][]kubegone.Blocker{}
	for _, refusal := range operation.Refusals(findings, strict) {
		if item := s.Cascade.Item(refs.ID(refusal.Object)); item != nil && len(own[refs.ID(item.target())]) < 10 {
			own[refs.ID(item.target())] = append(own[refs.ID(item.target())], operation.Blocker(refusal))
		}
	}
	shared := []kubegone.Blocker{operation.Blocker(refusals[0])}
	for _, target := range slices.Concat(Objects(s.Targets()), s.Kept) {
		if s.Item(target.ID) == nil {
			continue
		}
		s.Call.Update(target.ID, func(row *kubegone.Row) {
			if row.Outcome, row.Blockers = kubegone.OutcomeRefused, own[target.ID]; len(row.Blockers) == 0 {
				row.Blockers = shared
			}
		})
	}
	for _, refusal := range s.refusals {
		s.Call.Update(refusal.ID, func(row *kubegone.Row) { row.Err = refusal.Err })
	}
	return &kubegone.RefusedError{Findings: refusals}
}
