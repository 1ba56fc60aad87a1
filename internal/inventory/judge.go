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
func (p *Proposal) Judge(findings []kubegone.Finding, strict bool) error {
	for _, row := range p.Forbidden {
		finding := operation.Finding(kubegone.SeverityBlocking, row.Blockers[0])
		finding.Check = "admission"
		if apiclient.KindOf(row.Err) == apiclient.Forbidden {
			finding.Check = "rights"
		}
		findings = append(findings, finding)
	}
	p.Call.Report(findings...)
	refusals := operation.Refusals(p.Call.Findings(), strict)
	if len(refusals) == 0 || p.Call.Unverified() && !p.Unordered {
		return nil // what could not be read says more, and holds everything back too
	}

	// Each target gets the refusals that are about it or about what it holds. The
	// others get the first, since nothing is deleted unless all of it can be.
	const most = 10
	own := map[apiclient.ID][]kubegone.Blocker{}
	for _, refusal := range operation.Refusals(findings, strict) {
		if item := p.Cascade.Item(refs.ID(refusal.Object)); item != nil {
			target := refs.ID(item.target())
			own[target] = append(own[target], operation.Blocker(refusal))
		}
	}
	serverErrs := map[apiclient.ID]error{}
	for _, refusal := range p.dryRuns.Refused {
		serverErrs[refusal.ID] = refusal.Err
	}
	for _, target := range slices.Concat(Objects(p.Targets()), p.Kept) {
		blockers := own[target.ID]
		if len(blockers) == 0 {
			blockers = []kubegone.Blocker{operation.Blocker(refusals[0])}
		}
		if p.Item(target.ID) != nil {
			p.Call.Stop(target.ID, kubegone.OutcomeRefused, serverErrs[target.ID], blockers[:min(most, len(blockers))]...)
		}
	}
	return &kubegone.RefusedError{Findings: refusals}
}
