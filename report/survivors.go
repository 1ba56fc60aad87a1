package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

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

// unsearched reports whether a row stands for whatever its parent owned or held, since
// the search for that failed. The line about the parent says so.
func unsearched(row kubegone.Row) bool { return !asked(row) && row.Object == kubegone.Ref{} }

// survivors says what became of the failed rows, with the targets first. Destroyed
// are the contents and dependents that are gone all the same.
func (p *page) survivors(rows, destroyed []kubegone.Row, elapsed time.Duration) {
	if len(rows) == 0 {
		return
	}
	p.gap()
	emptied := map[kubegone.Ref]bool{}
	for _, row := range destroyed {
		emptied[identity(row.Parent)] = true
	}
	type fate struct {
		role    kubegone.Role
		outcome kubegone.Outcome
	}
	rows = slices.Concat(lists.Where(rows, asked), lists.Where(rows, func(row kubegone.Row) bool { return !asked(row) && !unsearched(row) }))
	for _, group := range lists.GroupBy(rows, func(row kubegone.Row) fate { return fate{row.Role, row.Outcome} }) {
		line, objects := headline(group, elapsed), objectsOf(group)
		if len(objects) > 1 {
			line += ": " + names(objects, "")
		}
		p.paragraph(hanging, bad, line)
		if group[0].Outcome == kubegone.OutcomeHeldBack && asked(group[0]) {
			partly := slices.ContainsFunc(objects, func(ref kubegone.Ref) bool { return emptied[identity(ref)] })
			p.paragraph(indent("  "), caution, heldBackNote(len(group), partly))
		}
	}
}

func heldBackNote(n int, partly bool) string {
	note := agree(n, "It has", "They have") + " NOT been deleted"
	if partly {
		note += ", but some of what " + agree(n, "it", "they") + " held or owned HAS been"
	}
	return note + ". Run this again once the cause is cleared."
}

// destroyedBy returns the contents and dependents that are gone although the call
// failed. After a success that goes without saying.
func destroyedBy(result *kubegone.Result) []kubegone.Row {
	if result.Status.ExitCode() == 0 {
		return nil
	}
	return lists.Where(result.Objects, func(row kubegone.Row) bool {
		return !asked(row) && (row.Outcome == kubegone.OutcomeDeleted || row.Outcome == kubegone.OutcomeReplaced)
	})
}

// destroyed names what the call deleted itself, and counts what went with that.
func (p *page) destroyed(rows []kubegone.Row) {
	deleted := objectsOf(lists.Where(rows, func(row kubegone.Row) bool { return row.DeleteSent }))
	along := objectsOf(lists.Where(rows, func(row kubegone.Row) bool { return !row.DeleteSent }))
	if len(deleted) > 0 {
		p.paragraph(hanging, caution, "These contents and dependents WERE deleted, and are gone:")
		for _, kind := range lists.GroupBy(deleted, func(ref kubegone.Ref) string { return ref.Kind }) {
			line := names(kind, "")
			if len(kind) > 1 {
				line = countByKind(kind) + ": " + line
			}
			p.paragraph(margin{"  ", "    "}, plain, line)
		}
	}
	if len(along) > 0 {
		p.paragraph(hanging, caution, "Also gone, as contents or dependents: "+countByKind(along))
	}
}

// headline says what became of a group of rows.
func headline(group []kubegone.Row, elapsed time.Duration) string {
	row, n := group[0], len(group)
	subject := cmp.Or(name(row.Object, ""), "the request")
	if n > 1 {
		subject = count(objectsOf(group))
	}
	switch {
	case unsearched(row):
		subject = "what " + row.Parent.String() + " owned or held"
	case !asked(row) && !slices.ContainsFunc(group, func(other kubegone.Row) bool { return other.Parent != row.Parent }):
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
