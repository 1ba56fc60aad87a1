package report

import (
	"cmp"
	"encoding/xml"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

type junitSuites struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
	Output   string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Class   string       `xml:"classname,attr"`
	Name    string       `xml:"name,attr"`
	Time    string       `xml:"time,attr,omitempty"`
	Failure *junitRemark `xml:"failure"`
	Skipped *junitRemark `xml:"skipped"`
}

type junitRemark struct {
	Type    string `xml:"type,attr,omitempty"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit writes a result as a JUnit XML suite, with a case for each target and
// each Job, the time until it had gone, and the causes as its failure.
//
// A target fails too if its contents or dependents remain. One that was kept,
// only planned or not waited for is skipped. A call with no case of its own to
// show how it ended gets one, so the suite fails exactly when the call did.
func JUnit(w io.Writer, result *kubegone.Result, opts Options) error {
	suite := junitSuite{
		Name: "kubegone " + text.Printable(opts.verb()),
		Time: seconds(opts.Elapsed),
	}
	for _, family := range families(result.Objects) {
		suite.add(caseOf(family, opts))
	}
	callFailed := !succeeded(result)
	failureUnshown := callFailed && suite.Failures == 0
	if failureUnshown || suite.Tests == 0 {
		whole := junitCase{Class: "kubegone", Name: text.Printable(opts.verb())}
		if callFailed {
			var message strings.Builder
			_ = Text(&message, result, Options{Width: opts.Width, Verb: opts.Verb}) // a Builder cannot fail
			whole.Failure = &junitRemark{Type: string(result.Status), Message: text.Printable(result.Error), Text: message.String()}
		}
		suite.add(whole)
	}
	notes := &page{width: opts.Width}
	notes.statements(bad, "refused:", fromFindings(lists.Where(result.Findings, isBlocking), ""))
	notes.warnings(lists.Without(result.Findings, isBlocking))
	notes.unseen(result.Unseen)
	suite.Output = notes.text.String()

	document, err := xml.MarshalIndent(junitSuites{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(document)+"\n")
	return err
}

func (s *junitSuite) add(c junitCase) {
	s.Cases = append(s.Cases, c)
	s.Tests++
	switch {
	case c.Failure != nil:
		s.Failures++
	case c.Skipped != nil:
		s.Skipped++
	}
}

// families returns each target's row, followed by those of its contents and
// dependents.
func families(rows []kubegone.Row) [][]kubegone.Row {
	rows = slices.Concat(lists.Where(rows, asked), lists.Without(rows, asked))
	return lists.GroupBy(rows, func(row kubegone.Row) kubegone.Ref {
		if asked(row) {
			return identity(row.Object)
		}
		return identity(row.Parent)
	})
}

func caseOf(family []kubegone.Row, opts Options) junitCase {
	head := family[0]
	// CI systems make a tree of the dotted class: one branch for each namespace.
	c := junitCase{
		Class: text.Printable("kubegone." + cmp.Or(head.Object.Namespace, "cluster")),
		Name:  cmp.Or(head.Object.String(), "request"),
	}
	failures := lists.Where(family, failed)
	took := slices.MaxFunc(family, func(a, b kubegone.Row) int { return cmp.Compare(a.Elapsed, b.Elapsed) }).Elapsed
	if len(failures) > 0 && head.Outcome != kubegone.OutcomeRefused {
		took = opts.Elapsed
	}
	c.Time = seconds(took)
	switch {
	case len(failures) > 0:
		causes, message := rootCauses(failures), clause(failures[:1], "", false)
		body := &page{width: opts.Width}
		for _, group := range byOutcome(failures) {
			body.paragraph("", plain, "", clause(group, "", false))
		}
		body.statements(bad, "cause:", fromCauses(causes, failures, false))
		if len(causes) > 0 {
			message += ": " + causes[0].String() + doubt(causes[0].Blocker)
		}
		c.Failure = &junitRemark{Type: string(failures[0].Outcome), Message: text.Printable(message), Text: body.text.String()}
	case head.Outcome == kubegone.OutcomeKept || !head.Outcome.Succeeded():
		c.Skipped = &junitRemark{Message: text.Printable(clause(family[:1], head.Object.Namespace, false))}
	}
	return c
}

func seconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', 3, 64) }
