package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

func isBlocking(f kubegone.Finding) bool   { return f.Severity == kubegone.SeverityBlocking }
func isLeftBehind(f kubegone.Finding) bool { return f.Reason == kubegone.ReasonLeftBehind }

// warnings writes the findings that refuse nothing. What is left behind comes last.
func (p *page) warnings(findings []kubegone.Finding) {
	p.statements(caution, "warning:", fromFindings(lists.Without(findings, isLeftBehind), p.namespace))
	p.statements(caution, "left:", fromFindings(lists.Where(findings, isLeftBehind), p.namespace))
}

// leftBehind returns all the objects that a finding says are left behind, if that is known.
func leftBehind(f kubegone.Finding) []kubegone.Ref {
	if !isLeftBehind(f) || f.Remedy.Action == nil {
		return nil
	}
	return f.Remedy.Action.Objects
}

// fromFindings words findings, with one statement for those that differ only in their objects.
func fromFindings(findings []kubegone.Finding, namespace string) []statement {
	type gist struct {
		reason           kubegone.Reason
		message, command string
	}
	groups := lists.GroupBy(findings, func(f kubegone.Finding) gist {
		return gist{f.Reason, text.Gist(f.Message, f.Object.Name), commandThatMatters(f.Remedy)}
	})
	return lists.Map(groups, func(alike []kubegone.Finding) statement {
		first := alike[0]
		line := sentence(first.Object, first.Message, namespace)
		if left := leftBehind(first); len(left) > 1 {
			line = summary(left, namespace) + " stay"
		}
		others := lists.Distinct(lists.Map(alike, func(f kubegone.Finding) kubegone.Ref { return f.Object }))[1:]
		if len(others) > 0 {
			line += "; likewise " + summary(others, within(first.Object, namespace))
		}
		return statement{Blocker: kubegone.Blocker{Reason: first.Reason, Object: first.Object, Remedy: first.Remedy}, line: line}
	})
}

// restates returns a test for the rows that say no more than the findings: those that were
// refused, or held back by a refusal that came after a change.
func restates(findings []kubegone.Finding) func(kubegone.Row) bool {
	found, refusing := map[kubegone.Reason]bool{}, map[kubegone.Reason]bool{}
	for _, f := range findings {
		found[f.Reason], refusing[f.Reason] = true, refusing[f.Reason] || isBlocking(f)
	}
	isRefusal := func(b kubegone.Blocker) bool { return len(b.Causes) == 0 && refusing[b.Reason] }
	isFound := func(b kubegone.Blocker) bool { return len(b.Causes) == 0 && found[b.Reason] }
	return func(row kubegone.Row) bool {
		if row.Outcome == kubegone.OutcomeHeldBack {
			return len(row.Blockers) > 0 && lists.All(row.Blockers, isRefusal)
		}
		return row.Outcome == kubegone.OutcomeRefused && lists.All(row.Blockers, isFound)
	}
}

// stallReasons are those of the warnings which predict that an object will be slow to go.
var stallReasons = []kubegone.Reason{
	kubegone.ReasonFinalizerPending, kubegone.ReasonCleanupFailing, kubegone.ReasonControllerMissing, kubegone.ReasonControllerNotReady,
	kubegone.ReasonControllerForbidden, kubegone.ReasonInUse, kubegone.ReasonVolumeInUse, kubegone.ReasonVolumeAttached,
	kubegone.ReasonNodeUnreachable, kubegone.ReasonGracePeriod, kubegone.ReasonDeadlineTooShort,
}

// isOutdated returns a test for the warnings that events have overtaken: a cause says the same
// with better evidence, or the object that was expected to stall has gone or has a known cause.
func isOutdated(result *kubegone.Result, causes []kubegone.Cause) func(kubegone.Finding) bool {
	type prediction struct {
		reason kubegone.Reason
		object kubegone.Ref
	}
	cameTrue, settled := map[prediction]bool{}, map[kubegone.Ref]bool{}
	for _, cause := range causes {
		for _, object := range append(slices.Clip(cause.Affected), cause.Object) {
			cameTrue[prediction{cause.Reason, identity(object)}] = true
			isKnown := cause.Outlook == kubegone.OutlookNeedsAction && !cause.Inferred
			settled[identity(object)] = settled[identity(object)] || isKnown
		}
	}
	for _, row := range result.Objects {
		settled[identity(row.Object)] = settled[identity(row.Object)] || row.Outcome == kubegone.OutcomeDeleted
	}
	return func(f kubegone.Finding) bool {
		isMoot := settled[identity(f.Object)] && slices.Contains(stallReasons, f.Reason)
		return isMoot || cameTrue[prediction{f.Reason, identity(f.Object)}]
	}
}

// unseen writes what could not be read, a line for each reason and verb.
func (p *page) unseen(unseen []kubegone.Unseen) {
	for _, group := range lists.GroupBy(unseen, func(u kubegone.Unseen) kubegone.Unseen { return kubegone.Unseen{Reason: u.Reason, Verb: u.Verb} }) {
		resources := lists.Map(group, func(u kubegone.Unseen) string { return strings.Trim(u.Resource+"."+u.Group, ".") })
		namespaces := lists.Distinct(lists.Map(group, func(u kubegone.Unseen) string { return u.Namespace }))
		request := group[0].Verb + " " + text.Some(lists.Distinct(resources))
		if !slices.Contains(namespaces, "") {
			request += " in " + text.Agree(len(namespaces), "namespace ", "namespaces ") + text.Some(namespaces)
		}
		message := fmt.Sprintf("could not %s (%s)", request, group[0].Reason)
		if group[0].Reason == kubegone.ReasonForbidden {
			message = "you may not " + request
		}
		p.paragraph("", faint, "unseen:", message)
	}
}
