package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

func blocking(f kubegone.Finding) bool { return f.Severity == kubegone.SeverityBlocking }

// mostFindings is how many different findings of one severity a report states.
const mostFindings = 20

// findings writes what preflight saw, with what refuses the call first.
func (p *page) findings(findings []kubegone.Finding, namespace string) {
	p.findingsAs(bad, "refused:", lists.Where(findings, blocking), namespace)
	p.findingsAs(caution, "warning:", lists.Where(findings, isWarning), namespace)
}

func isWarning(f kubegone.Finding) bool { return !blocking(f) }

func (p *page) findingsAs(s style, label string, findings []kubegone.Finding, namespace string) {
	type point struct {
		reason  kubegone.Reason
		message string
	}
	groups := lists.GroupBy(findings, func(f kubegone.Finding) point { return point{f.Reason, text.Gist(f.Message, f.Object.Name)} })
	for _, alike := range groups[:min(len(groups), mostFindings)] {
		first := alike[0]
		objects := make([]kubegone.Ref, len(alike))
		for i, f := range alike {
			objects[i] = f.Object
		}
		p.labelled("", s, label, sentence(first.Object, first.Message, namespace)+likewise(first.Object, objects, namespace))
		p.remedy(strings.Repeat(" ", len(label)+1), good, "fix:", first.Remedy)
	}
	if len(groups) > mostFindings {
		p.labelled("", s, label, fmt.Sprintf("and %d more; the JSON report has them all", len(groups)-mostFindings))
	}
}

// restates returns a test for refused rows that say no more than the findings.
func restates(findings []kubegone.Finding) func(kubegone.Row) bool {
	found := map[kubegone.Reason]bool{}
	for _, f := range findings {
		found[f.Reason] = true
	}
	return func(row kubegone.Row) bool {
		return row.Outcome == kubegone.OutcomeRefused && len(findings) > 0 &&
			!slices.ContainsFunc(row.Blockers, func(b kubegone.Blocker) bool { return len(b.Causes) > 0 || !found[b.Reason] })
	}
}

// withoutFulfilled drops the warnings that have come true, since the causes say
// the same with better evidence.
func withoutFulfilled(findings []kubegone.Finding, causes []kubegone.Cause) []kubegone.Finding {
	if len(findings) == 0 {
		return nil
	}
	type prediction struct {
		reason kubegone.Reason
		object kubegone.Ref
	}
	fulfilled := map[prediction]bool{}
	for _, cause := range causes {
		for _, object := range append(slices.Clip(cause.Affected), cause.Object) {
			fulfilled[prediction{cause.Reason, identity(object)}] = true
		}
	}
	return lists.Where(findings, func(f kubegone.Finding) bool {
		return blocking(f) || !fulfilled[prediction{f.Reason, identity(f.Object)}]
	})
}

// unseen writes what could not be read, a line for each reason and place.
func (p *page) unseen(unseen []kubegone.Unseen) {
	if len(unseen) == 0 {
		return
	}
	p.gap()
	p.paragraph(hanging, plain, "Some things could not be seen, so this may not be the whole story:")
	groups := lists.GroupBy(unseen, func(u kubegone.Unseen) kubegone.Unseen { return kubegone.Unseen{Reason: u.Reason, Verb: u.Verb} })
	for _, group := range groups {
		var resources, namespaces []string
		for _, u := range group {
			resources = append(resources, strings.Trim(u.Resource+"."+u.Group, "."))
			namespaces = append(namespaces, u.Namespace)
		}
		message := group[0].Verb + " " + text.Some(distinct(resources))
		if namespaces = distinct(namespaces); namespaces[0] != "" {
			message += " in " + agree(len(namespaces), "namespace ", "namespaces ") + text.Some(namespaces)
		}
		if reason := group[0].Reason; reason == kubegone.ReasonForbidden {
			message = "you may not " + message
		} else {
			message = fmt.Sprintf("could not %s (%s)", message, reason)
		}
		p.paragraph(margin{"  ", "    "}, plain, message)
	}
}

func distinct(words []string) []string {
	slices.Sort(words)
	return slices.Compact(words)
}
