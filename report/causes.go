package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
)

// rootCauses returns the causes of some rows: first those that need someone to act, then the
// uncertain ones, and within each those that hold the most.
func rootCauses(rows []kubegone.Row) []kubegone.Cause {
	alike := lists.GroupBy((&kubegone.Result{Objects: rows}).RootCauses(), func(cause kubegone.Cause) string {
		return sentence(cause.Object, cause.Message, "")
	})
	causes := lists.Map(alike, func(same []kubegone.Cause) kubegone.Cause {
		same[0].Affected = lists.Distinct(slices.Concat(lists.Map(same, func(cause kubegone.Cause) []kubegone.Ref { return cause.Affected })...))
		return same[0]
	})
	outlooks := []kubegone.Outlook{kubegone.OutlookProgressing, kubegone.OutlookUnknown, kubegone.OutlookNeedsAction}
	slices.SortStableFunc(causes, func(a, b kubegone.Cause) int {
		return cmp.Or(slices.Index(outlooks, b.Outlook)-slices.Index(outlooks, a.Outlook), len(b.Affected)-len(a.Affected))
	})
	return causes
}

// fromCauses words the root causes of rows. Each names the objects that it holds, unless it
// is the only cause and the verdict has named them, which that of a scan does not.
func fromCauses(causes []kubegone.Cause, rows []kubegone.Row, scan bool) []statement {
	byObject := make(map[kubegone.Ref]kubegone.Row, len(rows))
	for _, row := range rows {
		byObject[row.Object] = row
	}
	said := sets.New[string]()
	return lists.Map(causes, func(cause kubegone.Cause) statement {
		held := directlyHeld(cause, byObject)
		s := statement{Blocker: cause.Blocker, line: sentence(cause.Object, cause.Message, "") + doubt(cause.Blocker) + extent(held)}
		links := shortestPath(cause, byObject)
		if len(links) > 2 {
			links = []kubegone.Blocker{links[0], links[len(links)-1]}
		}
		last, namespace := cause.Object, within(cause.Object, "")
		for _, link := range slices.Backward(links) {
			line := sentence(link.Object, link.Message, namespace)
			if link.Object.Name != "" && identity(link.Object) == identity(last) {
				line = "it " + link.Message
			}
			if whole := sentence(link.Object, link.Message, ""); !said.Has(whole) {
				said.Insert(whole)
				s.effects = append(s.effects, line+doubt(link))
				last, namespace = link.Object, cmp.Or(link.Object.Namespace, namespace)
			}
		}
		if len(s.effects) > 1 && cause.Remedy.LastResort != nil { // which takes two more lines
			s.effects = []string{strings.Join(s.effects, "; so ")}
		}
		unnamed := lists.Without(held, func(ref kubegone.Ref) bool { return ref.Name == "" || identity(ref) == identity(last) })
		inVerdict := !scan && len(causes) == 1
		if len(unnamed) > 0 && !inVerdict {
			s.holds = names(held, "")
		}
		return s
	})
}

// directlyHeld returns the objects that a cause affects, without those that only
// wait for the others.
func directlyHeld(cause kubegone.Cause, rows map[kubegone.Ref]kubegone.Row) []kubegone.Ref {
	parents := map[kubegone.Ref]bool{}
	for _, object := range cause.Affected {
		parents[identity(rows[object].Parent)] = true
	}
	held := lists.Without(cause.Affected, func(object kubegone.Ref) bool {
		return rows[object].Outcome == kubegone.OutcomeHeldBack || parents[identity(object)] || unsearched(rows[object])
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
	namespaces := lists.Distinct(lists.Map(held, func(ref kubegone.Ref) string { return ref.Namespace }))
	if len(namespaces) > 1 && lists.All(held, isNamespaced) {
		return fmt.Sprintf("; this holds %d objects in %d namespaces", len(held), len(namespaces))
	}
	return fmt.Sprintf("; this holds %d objects", len(held))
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
