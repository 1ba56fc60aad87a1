package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// Text writes a result for people. If the call failed, each root cause comes first,
// once, with its fix and its effects. Then come what remains, what is gone, the
// plan of a dry run, and preflight's warnings. It fails only if w does.
func Text(w io.Writer, result *kubegone.Result, opts Options) error {
	p := &page{width: opts.Width, color: opts.Color}
	if opts.verb() == verbScan {
		p.scan(result)
		_, err := io.WriteString(w, p.text.String())
		return err
	}
	failures := slices.DeleteFunc(lists.Where(result.Objects, failed), restates(result.Findings))
	causes := (&kubegone.Result{Objects: failures}).RootCauses()
	findings, namespace := withoutFulfilled(result.Findings, causes), sharedNamespace(objectsOf(result.Objects))

	p.findings(lists.Where(findings, blocking), namespace)
	p.causes(causes, failures)
	destroyed := destroyedBy(result)
	p.survivors(failures, destroyed, opts.Elapsed)
	p.settled(result.Objects)
	p.destroyed(destroyed)
	// A dry run that keeps going has a plan beside its refusals.
	hasPlan := result.Status.ExitCode() == 0 || result.DryRun && len(result.Stages) > 0
	if hasPlan && opts.verb() != verbCheck {
		p.plan(result, opts.verb(), "")
	}
	if len(failures) > 0 {
		p.gap()
	}
	p.findings(lists.Where(findings, isWarning), namespace)
	if p.text.Len() == 0 && result.Status.ExitCode() == 0 {
		p.nothing(opts.verb())
	}
	p.unseen(result.Unseen)
	if len(failures) > 0 || len(result.Unseen) > 0 {
		p.gap()
	}
	p.verdict(result, len(failures) > 0)

	_, err := io.WriteString(w, p.text.String())
	return err
}

// settled writes the targets that need nothing more. One whose contents or
// dependents remain is not passed off as a success.
func (p *page) settled(rows []kubegone.Row) {
	// Rest says what became of those.
	rest := map[kubegone.Ref]string{}
	for _, row := range lists.Where(rows, failed) {
		switch parent := identity(row.Parent); {
		case asked(row):
		case row.Outcome == kubegone.OutcomeUnverified:
			rest[parent] = cmp.Or(rest[parent], "may NOT be gone")
		default:
			rest[parent] = "is NOT gone"
		}
	}
	type ending struct {
		outcome kubegone.Outcome
		sent    bool
		rest    string
	}
	endingOf := func(row kubegone.Row) ending {
		return ending{row.Outcome, row.DeleteSent, rest[identity(row.Object)]}
	}
	namespace := sharedNamespace(objectsOf(lists.Where(rows, asked)))
	rows = lists.Where(rows, func(row kubegone.Row) bool {
		return (asked(row) || row.Outcome == kubegone.OutcomeReleased) && !failed(row) && row.Outcome != kubegone.OutcomePlanned
	})
	for _, group := range lists.GroupBy(rows, endingOf) {
		// Assumed is the objects' namespace, if the subject leaves it out.
		say := func(subject string, n int, assumed string) {
			text, s := subject+" "+fate(group[0], n), plain
			if group[0].Outcome == kubegone.OutcomeAbsent && assumed != "" {
				text += " (looked in namespace " + assumed + ")"
			}
			if rest := endingOf(group[0]).rest; rest != "" {
				text, s = text+", but some of what "+agree(n, "it", "they")+" owned or held "+rest, bad
			}
			p.paragraph(hanging, s, text)
		}
		if len(group) > mostListed {
			say(count(objectsOf(group)), len(group), unstated(group, namespace))
			p.list(objectsOf(group), namespace)
			continue
		}
		for _, row := range group {
			say(name(row.Object, namespace), 1, unstated([]kubegone.Row{row}, namespace))
		}
	}
}

// unstated returns the assumed namespace if any of the rows is in it.
func unstated(rows []kubegone.Row, assumed string) string {
	if slices.ContainsFunc(rows, func(row kubegone.Row) bool { return row.Object.Namespace == assumed }) {
		return assumed
	}
	return ""
}

// fate continues a sentence about n objects that did not fail.
func fate(row kubegone.Row, n int) string {
	is := agree(n, "is", "are")
	switch row.Outcome {
	case kubegone.OutcomeDeleted:
		return is + " gone"
	case kubegone.OutcomeAbsent:
		return agree(n, "was", "were") + " not there"
	case kubegone.OutcomeKept:
		return agree(n, "was kept: it has a keep marker or is left out", "were kept: they have keep markers or are left out")
	case kubegone.OutcomeReplaced:
		return is + agree(n, " gone; a new object has its name, and was left alone", " gone; new objects have their names, and were left alone")
	case kubegone.OutcomeCompleted:
		return "completed"
	case kubegone.OutcomeRequested:
		return is + " being deleted (not waited for)"
	case kubegone.OutcomePlanned:
		return agree(n, "was", "were") + " left as " + agree(n, "it is", "they are")
	case kubegone.OutcomeReleased:
		return is + " free of the named finalizers, but still present"
	default:
		return string(row.Outcome)
	}
}

// nothing writes the report of a success that has nothing else to show.
func (p *page) nothing(verb string) {
	if verb == verbCheck {
		p.paragraph(hanging, plain, "Preflight found nothing wrong.")
	} else {
		p.paragraph(hanging, plain, "No objects were found.")
	}
}

// verdict writes the last word, where the lines above do not make it plain.
func (p *page) verdict(result *kubegone.Result, explained bool) {
	changed := slices.ContainsFunc(result.Objects, func(row kubegone.Row) bool {
		return row.DeleteSent || row.Role == kubegone.RoleJob && row.Outcome == kubegone.OutcomeCompleted
	})
	switch status := result.Status; {
	case status.ExitCode() == 0 && result.DryRun && len(result.Objects) > 0:
		p.paragraph(hanging, plain, "Nothing was changed.")
	case status.ExitCode() == 0:
	case status == kubegone.StatusRefused && !changed && !explained && len(result.Findings) > 0 && !slices.ContainsFunc(result.Findings, blocking):
		p.paragraph(hanging, bad, "Refused: a strict run allows no warnings. Nothing was changed.")
	case status == kubegone.StatusRefused && !changed && (explained || len(result.Findings) > 0):
		p.paragraph(hanging, bad, "Refused. Nothing was changed.")
	case status == kubegone.StatusInvalid || status == kubegone.StatusFailed || !explained:
		p.labelled("", bad, "error:", result.Error)
	case len(lists.GroupBy(lists.Where(result.Objects, asked), func(row kubegone.Row) kubegone.Outcome { return row.Outcome })) > 1:
		p.paragraph(hanging, bold, tally(result.Objects))
	}
}

// tally counts every row by its outcome.
func tally(rows []kubegone.Row) string {
	word := func(row kubegone.Row) string {
		switch row.Outcome {
		case kubegone.OutcomeDeleted, kubegone.OutcomeReplaced:
			return "gone"
		case kubegone.OutcomeStillPresent:
			return "still present"
		case kubegone.OutcomeHeldBack:
			return "held back"
		case kubegone.OutcomePlanned:
			return "untouched"
		default:
			return strings.ToLower(string(row.Outcome))
		}
	}
	var parts []string
	for _, group := range lists.GroupBy(rows, word) {
		parts = append(parts, fmt.Sprint(len(group), " ", word(group[0])))
	}
	return "Of " + text.Count(len(rows), "object") + ": " + strings.Join(parts, ", ") + "."
}
