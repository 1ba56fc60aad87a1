package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

const (
	// mostCauses is how many causes a report states.
	mostCauses = 20
	// mostOfASort is how many causes of one reason and kind are each stated in full.
	mostOfASort = 5
)

// causes writes the root causes of failed rows, the most pressing first.
func (p *page) causes(causes []kubegone.Cause, rows []kubegone.Row) {
	byObject := make(map[kubegone.Ref]kubegone.Row, len(rows))
	for _, row := range rows {
		byObject[row.Object] = row
	}
	groups := sorted(causes)
	for i, alike := range groups[:min(len(groups), mostCauses)] {
		cause := alike[0]
		// A last resort that causes share is said once, after all their safer fixes.
		if slices.ContainsFunc(groups[i+1:min(len(groups), mostCauses)], func(later []kubegone.Cause) bool { return sameLastResort(cause, later[0]) }) {
			cause.Remedy.LastResort = nil
		}
		p.gap()
		p.cause(cause, byObject, len(groups) > 1)
		if len(alike) > 1 {
			p.labelled("  ", bold, "also:", others(alike[1:]))
		}
	}
	if len(groups) > mostCauses {
		p.gap()
		p.paragraph(hanging, bad, "and "+text.Count(len(groups)-mostCauses, "more cause")+"; the JSON report has them all")
	}
}

// sorted puts what needs someone to act first. Each group is one cause, or a great many
// of one sort, for which the first stands.
func sorted(causes []kubegone.Cause) [][]kubegone.Cause {
	type sort struct {
		reason  kubegone.Reason
		kind    string
		outlook kubegone.Outlook
	}
	var groups [][]kubegone.Cause
	for _, group := range lists.GroupBy(causes, func(c kubegone.Cause) sort { return sort{c.Reason, c.Object.Kind, c.Outlook} }) {
		if len(group) > mostOfASort && (len(causes) > mostCauses || sayTheSame(group)) {
			groups = append(groups, group)
		} else {
			groups = slices.AppendSeq(groups, slices.Chunk(group, 1))
		}
	}
	urgency := func(group []kubegone.Cause) int {
		return slices.Index([]kubegone.Outlook{kubegone.OutlookProgressing, kubegone.OutlookUnknown, kubegone.OutlookNeedsAction}, group[0].Outlook)
	}
	slices.SortStableFunc(groups, func(a, b []kubegone.Cause) int { return cmp.Compare(urgency(b), urgency(a)) })
	return groups
}

// sayTheSame reports whether causes differ only in their objects. A finalizer's
// controller is always worth a statement of its own.
func sayTheSame(causes []kubegone.Cause) bool {
	return !slices.ContainsFunc(causes, func(c kubegone.Cause) bool {
		return c.Finalizer != "" || text.Timeless(c.Message) != text.Timeless(causes[0].Message)
	})
}

func sameLastResort(a, b kubegone.Cause) bool {
	return a.Remedy.LastResort != nil && b.Remedy.LastResort != nil && a.Remedy.LastResort.Command == b.Remedy.LastResort.Command
}

func others(causes []kubegone.Cause) string {
	subject := text.Count(len(causes), "more cause") + " of this sort"
	var objects []kubegone.Ref
	for _, cause := range causes {
		if cause.Object.Name != "" {
			objects = append(objects, cause.Object)
		}
	}
	if len(objects) > 0 {
		subject += " (" + names(objects, "") + ")"
	}
	return subject + "; the JSON report has the fix for each"
}

// cause writes a leaf, its fix, and the links from there to an object that it
// holds. Among several causes, it also names those objects.
func (p *page) cause(cause kubegone.Cause, rows map[kubegone.Ref]kubegone.Row, amongSeveral bool) {
	label, advice, emphasis := "cause:", "fix:", bad
	if cause.Outlook == kubegone.OutlookProgressing {
		label, advice, emphasis = "waiting:", "next:", caution
	}
	held := directlyHeld(cause, rows)
	p.labelled("", emphasis, label, sentence(cause.Object, cause.Message, "")+doubt(cause.Blocker)+extent(held))
	p.remedy("  ", good, advice, cause.Remedy)

	last := cause.Object
	namespace := within(last, "")
	for _, link := range slices.Backward(shortestPath(cause, rows)) {
		line := sentence(link.Object, link.Message, namespace)
		if link.Object.Name != "" && identity(link.Object) == identity(last) {
			line = "it " + link.Message
		}
		p.labelled("  ", faint, "so:", line+doubt(link))
		last, namespace = link.Object, cmp.Or(link.Object.Namespace, namespace)
	}
	named := len(held) == 1 && (identity(held[0]) == identity(last) || held[0] == kubegone.Ref{})
	if amongSeveral && !named {
		p.labelled("  ", faint, "affects:", names(held, ""))
	}
}

// directlyHeld returns the objects that a cause affects, without those that only
// wait for the others.
func directlyHeld(cause kubegone.Cause, rows map[kubegone.Ref]kubegone.Row) []kubegone.Ref {
	parents := map[kubegone.Ref]bool{}
	for _, object := range cause.Affected {
		parents[identity(rows[object].Parent)] = true
	}
	held := lists.Where(cause.Affected, func(object kubegone.Ref) bool {
		return rows[object].Outcome != kubegone.OutcomeHeldBack && !parents[identity(object)] && !unsearched(rows[object])
	})
	if len(held) == 0 {
		return cause.Affected
	}
	return held
}

// extent ends a cause's sentence with how many objects it holds, if several.
func extent(held []kubegone.Ref) string {
	if len(held) < 2 {
		return ""
	}
	namespaces := map[string]bool{}
	for _, object := range held {
		namespaces[object.Namespace] = true
	}
	if len(namespaces) > 1 && !namespaces[""] {
		return fmt.Sprintf("; this affects %s in %d namespaces", count(held), len(namespaces))
	}
	return "; this affects " + count(held)
}

// shortestPath returns the fewest links that lead from a row to the cause's leaf.
func shortestPath(cause kubegone.Cause, rows map[kubegone.Ref]kubegone.Row) []kubegone.Blocker {
	var shortest []kubegone.Blocker
	found := false
	var walk func(path, blockers []kubegone.Blocker)
	walk = func(path, blockers []kubegone.Blocker) {
		for _, b := range blockers {
			switch {
			case found && len(path) >= len(shortest):
				return
			case len(b.Causes) > 0:
				walk(append(slices.Clip(path), b), b.Causes)
			case b.Reason == cause.Reason && b.Object == cause.Object && b.Message == cause.Message:
				shortest, found = path, true
			}
		}
	}
	for _, object := range cause.Affected {
		walk(nil, rows[object].Blockers)
	}
	return shortest
}

func doubt(b kubegone.Blocker) string {
	if b.Inferred {
		return " (a guess)"
	}
	return ""
}

func (p *page) remedy(prefix string, s style, label string, r kubegone.Remedy) {
	if r.Text != "" {
		p.labelled(prefix, s, label, r.Text)
	}
	under := prefix + "     "
	if label == "next:" {
		under += " "
	}
	if r.Command != "" {
		p.command(under, r.Command)
	}
	if r.Risk != "" && !strings.HasPrefix(r.Risk, "None") { // so that a real risk stands out
		p.labelled(under, caution, "risk:", r.Risk)
	}
	if r.LastResort != nil {
		p.remedy(prefix, caution, "last resort:", *r.LastResort)
	}
}
