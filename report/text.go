package report

import (
	"io"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
)

// Text writes a result for people. The first line is the verdict. Below it come the causes
// of a failure, each once and with its fix, or the steps of a plan, and then the warnings and
// what is left behind. It fails only if w does.
func Text(w io.Writer, result *kubegone.Result, opts Options) error {
	p := &page{width: opts.Width, color: opts.Color}
	p.report(result, opts)
	_, err := io.WriteString(w, p.text.String())
	return err
}

func (p *page) report(result *kubegone.Result, opts Options) {
	refusals, warnings := lists.Where(result.Findings, isBlocking), lists.Without(result.Findings, isBlocking)
	failures := lists.Where(result.Objects, failed)
	refused := result.Status == kubegone.StatusRefused && lists.None(result.Objects, changed)
	if refused {
		// Nothing was sent, so the other objects need no explanation.
		failures = lists.Where(failures, hasOutcome(kubegone.OutcomeRefused))
	}
	isFinding := restates(result.Findings)
	// Only a strict call refuses a target for a warning. What else is refused met the server's own refusal.
	isRestated := func(row kubegone.Row) bool { return row.Role == kubegone.RoleTarget && isFinding(row) }
	causes := rootCauses(lists.Without(failures, isRestated))
	strict := refused && len(refusals)+len(causes) == 0
	switch {
	case strict:
		refusals, warnings = warnings, nil
	case refused:
		warnings = nil
	}

	verdict, rest := verdictOn(result, opts, refused, strict)
	p.verdict(verdict, result)
	p.statements(bad, "cause:", slices.Concat(fromFindings(refusals, p.namespace), fromCauses(causes, failures, opts.Verb == verbScan)))
	// A dry run that keeps going has a plan beside its refusals.
	hasPlan := succeeded(result) || len(result.Stages) > 0
	if result.DryRun && hasPlan && opts.Verb != verbCheck {
		p.plan(result, opts.verb())
	}
	if len(rest) > 0 {
		clauses := lists.Map(rest, func(group []kubegone.Row) string { return clause(group, p.namespace, result.DryRun) })
		p.paragraph("", bold, "also:", strings.Join(clauses, "; "))
	}
	p.warnings(lists.Without(warnings, isOutdated(result, causes)))
	if !refused {
		p.unseen(result.Unseen)
	}
}

func succeeded(result *kubegone.Result) bool { return result.Status.ExitCode() == 0 }

// failed reports whether a row is a reason for its call to fail.
func failed(row kubegone.Row) bool {
	switch row.Outcome {
	case kubegone.OutcomePlanned, kubegone.OutcomeRequested:
		return false
	case kubegone.OutcomeReplaced:
		return len(row.Blockers) > 0
	default:
		return !row.Outcome.Succeeded()
	}
}

// asked reports whether the row is a target or a Job, and not something that goes with one.
func asked(row kubegone.Row) bool {
	return row.Role != kubegone.RoleContent && row.Role != kubegone.RoleDependent
}

// changed reports whether the call deleted or ran the row's object.
func changed(row kubegone.Row) bool {
	return row.DeleteSent || row.Outcome == kubegone.OutcomeCompleted
}

// unsearched reports whether a row stands for whatever its parent owned or held, since
// the search for that failed.
func unsearched(row kubegone.Row) bool { return !asked(row) && row.Object == kubegone.Ref{} }

func hasOutcome(outcomes ...kubegone.Outcome) func(kubegone.Row) bool {
	return func(row kubegone.Row) bool { return slices.Contains(outcomes, row.Outcome) }
}
