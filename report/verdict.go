package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// headings begin the verdict on a call that was meant to change or await something.
var headings = map[kubegone.Status]string{
	kubegone.StatusDone:         "Done",
	kubegone.StatusPending:      "Under way",
	kubegone.StatusRefused:      "Refused",
	kubegone.StatusStillPresent: "Not gone",
	kubegone.StatusUnverified:   "Not verified",
}

// verdictOn returns the first line of a report, and the groups of rows that it leaves unsaid.
// Refused says that a refusal came before any change, and strict that it was for warnings.
func verdictOn(result *kubegone.Result, opts Options, refused, strict bool) (verdict string, rest [][]kubegone.Row) {
	left := sets.New(lists.Map(slices.Concat(lists.Map(result.Findings, leftBehind)...), identity)...)
	groups := byOutcome(lists.Without(result.Objects, func(row kubegone.Row) bool {
		return row.Outcome == kubegone.OutcomeKept && left.Has(identity(row.Object)) // a finding says so
	}))
	hasRefusal := refused && len(result.Findings) > 0
	explained := hasRefusal || slices.ContainsFunc(result.Objects, failed)
	switch {
	case result.Status == kubegone.StatusInvalid, result.Status == kubegone.StatusFailed, !succeeded(result) && !explained:
		return "error: " + result.Error, groups
	case opts.Verb == verbScan:
		return scanVerdict(result), nil
	case strict:
		return "Refused: a strict run allows no warnings. Nothing was changed.", nil
	case refused:
		return "Refused. Nothing was changed.", nil
	case succeeded(result) && opts.Verb == verbCheck && len(result.Findings) > 0:
		return "Preflight passed, with warnings.", nil
	case succeeded(result) && opts.Verb == verbCheck:
		return "Preflight found nothing wrong.", nil
	case succeeded(result) && slices.ContainsFunc(result.Objects, hasOutcome(kubegone.OutcomePlanned)):
		return planVerdict(result.Objects, opts.verb()), groups
	case len(groups) == 0 && left.Len() > 0:
		return "Done: nothing was deleted", nil
	case len(groups) == 0:
		return "Done: no objects were found", nil
	}

	heading := cmp.Or(headings[result.Status], "Failed")
	if opts.Elapsed >= time.Second {
		heading += " after " + text.Duration(opts.Elapsed)
	}
	releases := releaseClauses(result)
	worst := clause(groups[0], statedIn(strings.Join(releases, " "), result.Objects), result.DryRun)
	return heading + ": " + strings.Join(append(releases, worst), "; "), groups[1:]
}

// verdict writes the first line. The lines below leave out a namespace that it names.
func (p *page) verdict(verdict string, result *kubegone.Result) {
	emphasis := bad
	if succeeded(result) {
		emphasis = bold
	}
	p.paragraph("", emphasis, "", verdict)
	p.namespace = statedIn(verdict, result.Objects)
}

// statedIn returns the one namespace of the rows that a sentence names, or else "".
func statedIn(sentence string, rows []kubegone.Row) string {
	sentence = strings.ReplaceAll(sentence, "namespace/", "namespace ")
	return sharedNamespace(lists.Where(objectsOf(rows), func(ref kubegone.Ref) bool {
		return text.ContainsWord(sentence, "namespace "+within(ref, ""))
	}))
}

func scanVerdict(result *kubegone.Result) string {
	stuck := lists.Where(result.Objects, failed)
	switch {
	case result.Status == kubegone.StatusUnverified:
		return "Not verified: " + result.Error
	case len(stuck) > 0:
		return text.Count(len(stuck), "object") + text.Agree(len(stuck), " is", " are") + " stuck, for " + text.Count(len(rootCauses(stuck)), "cause") + "."
	case result.Status == kubegone.StatusRefused:
		return "Nothing is stuck, but a strict scan allows no warnings."
	case len(result.Unseen) > 0:
		return "Nothing that could be seen is stuck."
	}
	return "Nothing is stuck."
}

func planVerdict(rows []kubegone.Row, verb string) string {
	planned := lists.Where(rows, func(row kubegone.Row) bool {
		return row.Outcome == kubegone.OutcomePlanned && row.Role != kubegone.RoleJob
	})
	targets, others := objectsOf(lists.Where(planned, asked)), objectsOf(lists.Without(planned, asked))
	action := verb + " " + text.Count(len(planned), "object")
	switch releases := releasesOf(lists.Where(planned, isRecord)); {
	case len(releases) > 0:
		action = "uninstall " + names(releases, "") + " and " + action
	case len(targets) > 0 && len(others) > 0 && verb == verbDelete:
		action = verb + " " + summary(targets, "") + ", along with " + text.Count(len(others), "other object")
	case len(targets) > 0:
		action = verb + " " + summary(targets, "")
	}
	return "This would " + action + ". Nothing was changed."
}

// releaseClauses say which Helm releases are uninstalled, and which are not.
func releaseClauses(result *kubegone.Result) (clauses []string) {
	hasMore, unfinished := map[kubegone.Ref]bool{}, map[kubegone.Ref]bool{}
	for _, row := range result.Objects {
		if !row.Outcome.Succeeded() || failed(row) || result.Status == kubegone.StatusUnverified {
			hasMore[row.Object], hasMore[row.Parent] = true, true
		}
	}
	for _, row := range result.Objects {
		if row.Target != nil && hasMore[row.Object] {
			unfinished[releaseRef(*row.Target)] = true
		}
	}
	records := lists.Without(lists.Where(result.Objects, isRecord), hasOutcome(kubegone.OutcomeKept))
	for _, releases := range lists.GroupBy(releasesOf(records), func(release kubegone.Ref) bool { return unfinished[release] }) {
		state := " uninstalled"
		if unfinished[releases[0]] {
			state = " not uninstalled"
		}
		clauses = append(clauses, names(releases, "")+text.Agree(len(releases), " is", " are")+state)
	}
	return clauses
}

// isRecord reports whether a row is one of Helm's records of a release that was asked for.
func isRecord(row kubegone.Row) bool {
	return row.Target != nil && row.Target.HelmRelease != "" && strings.HasPrefix(row.Object.Name, "sh.helm.release.")
}

func releasesOf(records []kubegone.Row) []kubegone.Ref {
	return lists.Distinct(lists.Map(records, func(row kubegone.Row) kubegone.Ref { return releaseRef(*row.Target) }))
}

func releaseRef(target kubegone.Target) kubegone.Ref {
	return kubegone.Ref{Kind: "release", Namespace: cmp.Or(target.Namespace, target.DefaultNamespace), Name: target.HelmRelease}
}

// A fate is an outcome, with what is said of one object and of several that have it.
type fate struct {
	outcome   kubegone.Outcome
	one, many string
}

// fates are in the order in which a report states them.
var fates = []fate{
	{kubegone.OutcomeFailed, "did not complete", "did not complete"},
	{kubegone.OutcomeUnverified, "could not be verified", "could not be verified"},
	{kubegone.OutcomeRefused, "was refused", "were refused"},
	{kubegone.OutcomeStillPresent, "is still present", "are still present"},
	{kubegone.OutcomeHeldBack, "is held back and has NOT been deleted", "are held back and have NOT been deleted"},
	{kubegone.OutcomeRequested, "is being deleted (not waited for)", "are being deleted (not waited for)"},
	{kubegone.OutcomeDeleted, "is gone", "are gone"},
	{kubegone.OutcomeReplaced, "is gone, but a new object has its name", "are gone, but new objects have their names"},
	{kubegone.OutcomeReleased, "is free of the named finalizers, but still present", "are free of the named finalizers, but still present"},
	{kubegone.OutcomeCompleted, "completed", "completed"},
	{kubegone.OutcomeKept, "was kept (marked, excepted or owned)", "were kept (marked, excepted or owned)"},
	{kubegone.OutcomeAbsent, "was not there", "were not there"},
	{kubegone.OutcomePlanned, "was left as it is", "were left as they are"},
}

func rank(outcome kubegone.Outcome) int {
	return slices.IndexFunc(fates, func(f fate) bool { return f.outcome == outcome })
}

// byOutcome groups the rows that are worth a word, the failures first. Of the objects that
// only go with a target, those that failed, went or were released are.
func byOutcome(rows []kubegone.Row) [][]kubegone.Row {
	rows = lists.Where(rows, func(row kubegone.Row) bool {
		return asked(row) || failed(row) || hasOutcome(kubegone.OutcomeDeleted, kubegone.OutcomeReleased)(row)
	})
	place := func(row kubegone.Row) int {
		if failed(row) {
			return rank(row.Outcome) - len(fates)
		}
		return rank(row.Outcome)
	}
	groups := lists.GroupBy(lists.Without(rows, hasOutcome(kubegone.OutcomePlanned)), place)
	slices.SortFunc(groups, func(a, b []kubegone.Row) int { return place(a[0]) - place(b[0]) })
	return groups
}

// clause says what became of rows that share an outcome. It names the targets among them, and
// counts what went or stays with those.
func clause(group []kubegone.Row, assumed string, dryRun bool) string {
	subjects, others := lists.Where(group, asked), lists.Without(group, asked)
	if len(subjects) == 0 {
		subjects, others = others, nil
	}
	first, said := subjects[0], fate{one: string(group[0].Outcome), many: string(group[0].Outcome)}
	if i := rank(first.Outcome); i >= 0 {
		said = fates[i]
	}
	subject, predicate := cmp.Or(summary(objectsOf(subjects), assumed), "the request"), text.Agree(len(subjects), said.one, said.many)
	oneParent := lists.All(subjects, func(row kubegone.Row) bool { return row.Parent == first.Parent })
	switch {
	case lists.All(subjects, unsearched):
		subject = "what " + names(lists.Distinct(lists.Map(subjects, parentOf)), assumed) + " owned or held"
	case first.Role == kubegone.RoleContent && oneParent:
		subject = summary(objectsOf(subjects), within(first.Parent, assumed)) + ", part of " + first.Parent.String() + ","
	case first.Role == kubegone.RoleDependent && oneParent:
		subject += ", which goes with " + name(first.Parent, first.Object.Namespace) + ","
	}
	if dryRun && first.Outcome == kubegone.OutcomeKept {
		predicate = "would be " + strings.SplitN(predicate, " ", 2)[1]
	}
	if others = lists.Without(others, unsearched); len(others) > 0 {
		predicate += ", along with " + counted(objectsOf(others), "other object")
	}
	return subject + " " + predicate
}

func parentOf(row kubegone.Row) kubegone.Ref { return row.Parent }
