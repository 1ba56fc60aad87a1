package report

import (
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

const (
	// mostStatements is how many different fixes a report gives under one label.
	mostStatements = 20
	// mostOfASort is how many statements that share a fix, or a reason and a kind, get a line.
	mostOfASort = 3
)

// A statement is a root cause or a finding, put into words.
type statement struct {
	kubegone.Blocker
	line string
	// effects lead from the cause to an object that it holds, and holds names those objects.
	effects []string
	holds   string
}

// statements writes each statement under a label, and each fix once, after all that it mends.
func (p *page) statements(s style, label string, all []statement) {
	groups := byFix(all)
	shown := groups[:min(len(groups), mostStatements)]
	for i, group := range shown {
		first, label, s, advice := group[0], label, s, "fix:"
		if first.Outlook == kubegone.OutlookProgressing {
			label, s, advice = "waiting:", caution, "next:"
		}
		for _, each := range group[:min(len(group), mostOfASort)] {
			p.paragraph("", s, label, each.line)
			if each.holds != "" {
				p.paragraph("  ", faint, "holds:", each.holds)
			}
		}
		if len(group) > mostOfASort {
			p.paragraph("", s, label, text.Count(len(group)-mostOfASort, "other")+" of this sort; the JSON report has them all")
		}
		if len(group) == 1 {
			for _, effect := range first.effects {
				p.paragraph("  ", faint, "so:", effect)
			}
		}
		if !lists.All(group, func(other statement) bool { return fixOf(other) == fixOf(first) }) {
			advice = "fix for the first:"
		}
		p.remedy(good, advice, first.Remedy)
		// A last resort that causes share comes after all their safer fixes.
		if resort := first.Remedy.LastResort; resort != nil && lists.None(shown[i+1:], hasLastResort(*resort)) {
			p.remedy(caution, "last resort:", *resort)
		}
	}
	if len(groups) > len(shown) {
		p.paragraph("", s, label, text.Count(len(groups)-len(shown), "other")+"; the JSON report has them all")
	}
}

// A fix is what statements have in common if one remedy does for them all.
type fix struct{ text, command, lastResort string }

func fixOf(s statement) fix {
	f := fix{text: s.Remedy.Text, command: commandThatMatters(s.Remedy)}
	if s.Remedy.LastResort != nil {
		f.lastResort = s.Remedy.LastResort.Command
	}
	return f
}

// commandThatMatters returns a remedy's command, or "" if it only describes an object, for
// which one example will do.
func commandThatMatters(r kubegone.Remedy) string {
	if r.Action != nil && r.Action.Verb == "describe" {
		return ""
	}
	return r.Command
}

// byFix groups the statements that share a fix. So that a report stays short, a great many
// of one reason, kind and finalizer are one group whatever their fixes.
func byFix(all []statement) [][]statement {
	type key struct {
		reason          kubegone.Reason
		outlook         kubegone.Outlook
		kind, finalizer string
		fix             fix
	}
	sortOf := func(s statement) key {
		return key{reason: s.Reason, outlook: s.Outlook, kind: s.Object.Kind, finalizer: s.Finalizer}
	}
	counts := map[key]int{}
	for _, s := range all {
		counts[sortOf(s)]++
	}
	return lists.GroupBy(all, func(s statement) key {
		if counts[sortOf(s)] > 2*mostOfASort {
			return sortOf(s)
		}
		return key{reason: s.Reason, outlook: s.Outlook, fix: fixOf(s)}
	})
}

func hasLastResort(resort kubegone.Remedy) func([]statement) bool {
	return func(group []statement) bool {
		other := group[0].Remedy.LastResort
		return other != nil && other.Command == resort.Command && other.Text == resort.Text
	}
}

// remedy writes what to do and what that can cost, and then the command on a line of its own.
func (p *page) remedy(s style, label string, r kubegone.Remedy) {
	advice := r.Text
	if r.Risk != "" && !strings.HasPrefix(r.Risk, "None") { // so that a real risk stands out
		advice += " Risk: " + r.Risk
	}
	if advice != "" {
		p.paragraph("  ", s, label, advice)
	}
	if r.Command != "" {
		p.command("       ", r.Command)
	}
}
