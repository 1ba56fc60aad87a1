package operation

import (
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// Report records findings, and announces the warnings among them. Many that say
// the same of different objects are stated once, with a count.
func (c *Call) Report(findings ...kubegone.Finding) {
	findings = condensed(findings)
	c.mu.Lock()
	findings = slices.DeleteFunc(findings, func(f kubegone.Finding) bool {
		return slices.ContainsFunc(c.findings, func(known kubegone.Finding) bool { return known.Object == f.Object && known.Message == f.Message })
	})
	c.findings = append(c.findings, findings...)
	c.mu.Unlock()
	for _, finding := range findings {
		if finding.Severity == kubegone.SeverityWarning && !c.events.recently(finding.String(), c.Limit) {
			c.Send(kubegone.Event{Type: kubegone.EventWarning, Object: finding.Object, Reason: finding.Reason, Message: finding.String()})
		}
	}
}

func condensed(findings []kubegone.Finding) []kubegone.Finding {
	type gist struct {
		severity      kubegone.Severity
		kind, message string
	}
	gistOf := func(f kubegone.Finding) gist { return gist{f.Severity, f.Object.Kind, text.Timeless(f.Message)} }
	counts := map[gist]int{}
	for _, finding := range findings {
		counts[gistOf(finding)]++
	}
	var kept []kubegone.Finding
	for _, finding := range findings {
		switch n := counts[gistOf(finding)]; {
		case n == 0:
			continue
		case n > 1 && finding.Severity == kubegone.SeverityWarning, n > 3:
			counts[gistOf(finding)] = 0
			finding.Message += " (and " + text.Count(n-1, "other") + " like it)"
		}
		kept = append(kept, finding)
	}
	return kept
}

// Withdraw takes back the warnings that may no longer be true.
func (c *Call) Withdraw(outdated func(kubegone.Finding) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.findings = lists.Without(c.findings, func(f kubegone.Finding) bool { return f.Severity == kubegone.SeverityWarning && outdated(f) })
}

// Findings returns the findings so far.
func (c *Call) Findings() []kubegone.Finding {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.findings)
}

// Hint is the check of a warning that refuses nothing, even in a strict call.
const Hint = "hint"

// AsHints returns warnings that refuse nothing.
func AsHints(warnings []kubegone.Finding) []kubegone.Finding {
	return lists.Map(warnings, func(f kubegone.Finding) kubegone.Finding {
		f.Check = Hint
		return f
	})
}

// Refusals returns the findings that refuse a call, the blocking ones first.
func Refusals(findings []kubegone.Finding, strict bool) []kubegone.Finding {
	var blocking, warnings []kubegone.Finding
	for _, f := range findings {
		switch {
		case f.Severity == kubegone.SeverityBlocking:
			blocking = append(blocking, f)
		case !strict, f.Check == Hint, f.Reason == kubegone.ReasonCheckFailed, f.Reason == kubegone.ReasonLeftBehind:
		default:
			warnings = append(warnings, f)
		}
	}
	return append(blocking, warnings...)
}

// Finding states a chain as a finding: its first link and its leaf.
func Finding(severity kubegone.Severity, b kubegone.Blocker) kubegone.Finding {
	leaf := diagnose.Leaf(b)
	finding := kubegone.Finding{Severity: severity, Reason: b.Reason, Object: b.Object, Message: b.Message, Remedy: leaf.Remedy}
	if len(b.Causes) > 0 {
		finding.Message += ": " + diagnose.Sentence(leaf)
	}
	return finding
}

// Blocker states a finding as a chain of one link.
func Blocker(f kubegone.Finding) kubegone.Blocker {
	return kubegone.Blocker{Reason: f.Reason, Object: f.Object, Message: f.Message, Remedy: f.Remedy, Outlook: kubegone.OutlookNeedsAction}
}
