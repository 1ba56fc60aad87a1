package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/text"
)

// mostTrees is how many different chains a report draws.
const mostTrees = 20

// failed reports whether a row is a reason for its call to fail.
func failed(row kubegone.Row) bool {
	switch row.Outcome {
	case kubegone.OutcomePlanned, kubegone.OutcomeRequested:
		return false
	case kubegone.OutcomeReplaced:
		return len(row.Blockers) > 0 // in a strict call
	default:
		return !row.Outcome.Succeeded()
	}
}

// asked reports whether the caller named the row's object, one way or another.
func asked(row kubegone.Row) bool {
	return row.Role != kubegone.RoleContent && row.Role != kubegone.RoleDependent
}

// survivors draws a tree for each group of failed rows that share their causes.
func (p *page) survivors(rows []kubegone.Row, l *likeness, elapsed time.Duration) {
	groups := groupRows(rows, l)
	if len(groups) > mostTrees {
		l = newLikeness(true)
		groups = groupRows(rows, l)
	}
	f := newForest(p, l)
	var trees, undrawn int
	for _, group := range groups {
		explained := !slices.ContainsFunc(group, func(row kubegone.Row) bool { return asked(row) || !f.named[identity(row.Object)] })
		switch {
		case explained:
		case trees == mostTrees:
			undrawn += len(group)
		default:
			trees++
			f.gap()
			f.tree(group, elapsed)
		}
	}
	if undrawn > 0 {
		p.gap()
		p.paragraph(hanging, bad, fmt.Sprintf("and %s, for other reasons; the JSON report has them all", text.Count(undrawn, "more object")))
	}
}

// groupRows gathers the rows that have one fate for the same reasons. Targets
// come first, and among them what is stuck comes before what it holds back.
func groupRows(rows []kubegone.Row, l *likeness) [][]kubegone.Row {
	type fate struct {
		role    kubegone.Role
		outcome kubegone.Outcome
		causes  string
	}
	groups := groupBy(rows, func(row kubegone.Row) fate {
		return fate{row.Role, row.Outcome, l.ofAll(row.Blockers, row.Object)}
	})
	rank := func(row kubegone.Row) int {
		switch {
		case !asked(row):
			return 2
		case row.Outcome == kubegone.OutcomeHeldBack:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(groups, func(a, b []kubegone.Row) int { return cmp.Compare(rank(a[0]), rank(b[0])) })
	return groups
}

// tree draws a group's headline, and the chain of its first row.
func (f *forest) tree(group []kubegone.Row, elapsed time.Duration) {
	row := group[0]
	at := fork{holder: row.Object, namespace: within(row.Object, ""), ofMany: len(group) > 1}
	f.paragraph(hanging, bad, headline(group, elapsed))
	switch objects := objectsOf(group); {
	case len(objects) == 1:
	case oneKind(objects):
		f.paragraph(indent("│  "), plain, names(objects, ""))
	default:
		f.list("│  ", objects, "")
	}
	if row.Outcome == kubegone.OutcomeHeldBack {
		f.paragraph(indent("│  "), caution, agree(len(group), "It has", "They have")+" NOT been deleted. Run this again once the cause is cleared.")
	}
	f.branches(at, row.Blockers, 0)
}

// headline says what became of a group of rows.
func headline(group []kubegone.Row, elapsed time.Duration) string {
	row, n := group[0], len(group)
	subject := cmp.Or(name(row.Object, ""), "the request")
	if n > 1 {
		subject = count(objectsOf(group))
	}
	if !asked(row) && !slices.ContainsFunc(group, func(other kubegone.Row) bool { return other.Parent != row.Parent }) {
		subject += ", " + relation(row) + ","
	}
	after := ""
	if elapsed >= time.Second {
		after = " after " + text.Duration(elapsed)
	}
	switch row.Outcome {
	case kubegone.OutcomeStillPresent:
		return subject + agree(n, " is", " are") + " still present" + after
	case kubegone.OutcomeHeldBack:
		return subject + agree(n, " was", " were") + " held back" + after
	case kubegone.OutcomeRefused:
		return subject + agree(n, " was", " were") + " refused"
	case kubegone.OutcomeUnverified:
		return subject + " could not be verified" + after
	case kubegone.OutcomeReplaced:
		return subject + agree(n, " is gone, but a new object has its name", " are gone, but new objects have their names")
	case kubegone.OutcomeFailed:
		return subject + " did not complete"
	default:
		return subject + ": " + string(row.Outcome)
	}
}

func relation(row kubegone.Row) string {
	parent := name(row.Parent, row.Object.Namespace)
	if row.Role == kubegone.RoleContent {
		return "part of " + parent
	}
	return "owned by " + parent
}
