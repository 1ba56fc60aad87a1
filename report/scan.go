package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// verbScan is the verb of a call that was given no targets, and is reported by cause.
const verbScan = "scan"

// scan writes each root cause once, the worst first, and then the findings.
func (p *page) scan(result *kubegone.Result) {
	stuck := lists.Where(result.Objects, func(row kubegone.Row) bool { return row.Outcome == kubegone.OutcomeStillPresent })
	causes := worstFirst(stuck)
	for _, cause := range causes[:min(len(causes), mostCauses)] {
		p.gap()
		p.scannedCause(cause)
	}
	p.gap()
	if len(causes) > mostCauses {
		p.paragraph(hanging, bad, fmt.Sprintf("and %s; the JSON report has them all", text.Count(len(causes)-mostCauses, "more cause")))
		p.gap()
	}
	p.findings(result.Findings, "")
	p.unseen(result.Unseen)
	p.gap()
	if len(stuck) > 0 {
		p.paragraph(hanging, bad, text.Count(len(stuck), "object")+agree(len(stuck), " is", " are")+" stuck, for "+text.Count(len(causes), "cause")+".")
	}
	switch {
	case result.Status == kubegone.StatusStillPresent:
	case result.Status == kubegone.StatusRefused:
		p.paragraph(hanging, bad, "Nothing is stuck, but a strict scan allows no warnings.")
	case result.Status != kubegone.StatusDone:
		p.labelled("", bad, "error:", result.Error)
	case len(result.Unseen) > 0:
		p.paragraph(hanging, plain, "Nothing that could be seen is stuck.")
	default:
		p.paragraph(hanging, plain, "Nothing is stuck.")
	}
}

// worstFirst returns the root causes that need someone to act, then the uncertain ones, and
// within each those that hold the most.
func worstFirst(rows []kubegone.Row) []kubegone.Cause {
	causes := (&kubegone.Result{Objects: rows}).RootCauses()
	outlooks := []kubegone.Outlook{kubegone.OutlookProgressing, kubegone.OutlookUnknown, kubegone.OutlookNeedsAction}
	slices.SortStableFunc(causes, func(a, b kubegone.Cause) int {
		return cmp.Or(slices.Index(outlooks, b.Outlook)-slices.Index(outlooks, a.Outlook), len(b.Affected)-len(a.Affected))
	})
	return causes
}

func (p *page) scannedCause(cause kubegone.Cause) {
	var namespaces []string
	for _, object := range lists.Where(cause.Affected, func(ref kubegone.Ref) bool { return ref.Namespace != "" }) {
		namespaces = append(namespaces, object.Namespace)
	}
	holds := "; this holds " + text.Count(len(cause.Affected), "object")
	namespaces = distinct(namespaces)
	if len(namespaces) > 1 {
		holds += " in " + text.Count(len(namespaces), "namespace")
	}
	p.paragraph(hanging, bold, sentence(cause.Object, cause.Message, "")+doubt(cause.Blocker)+holds)
	held := make([]string, len(cause.Affected))
	for i, object := range cause.Affected {
		held[i] = name(object, "")
	}
	p.labelled("  ", plain, "stuck:", text.Some(held))
	p.remedy("  ", good, "fix:", cause.Remedy)
}
