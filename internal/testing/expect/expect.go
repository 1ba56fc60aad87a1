// Package expect lets a test call the public API and compare what comes back.
package expect

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/manifest"
	"github.com/kubegone/kubegone/report"
)

// Client returns a client that is closed when the test ends.
func Client(t testing.TB, config *rest.Config) *kubegone.Client {
	t.Helper()
	client, err := kubegone.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// Targets reads kubectl's arguments, with namespace as the default.
func Targets(t testing.TB, namespace string, args ...string) []kubegone.Target {
	t.Helper()
	targets, err := kubegone.ParseTargets(kubegone.Target{DefaultNamespace: namespace}, args...)
	if err != nil {
		t.Fatal(err)
	}
	return targets
}

// Manifest reads a manifest's targets, with namespace as the default.
func Manifest(t testing.TB, namespace, text string) []kubegone.Target {
	t.Helper()
	m, err := manifest.Read(strings.NewReader(text), "test.yaml", manifest.Options{Namespace: namespace})
	if err != nil {
		t.Fatal(err)
	}
	return m.Targets()
}

// Text returns the report that a person would see.
func Text(result *kubegone.Result) string {
	var text strings.Builder
	_ = report.Text(&text, result, report.Options{}) // a Builder does not fail
	return text.String()
}

// Status stops the test unless the call ended with the status, in its result and
// in its error alike. It also holds the result to what every result promises.
func Status(t testing.TB, result *kubegone.Result, err error, want kubegone.Status) {
	t.Helper()
	// A request that has to be repeated has no error.
	underWay := slices.ContainsFunc(result.Objects, func(row kubegone.Row) bool { return row.Outcome == kubegone.OutcomeRequested })
	mayLackError := want == kubegone.StatusPending || want == kubegone.StatusStillPresent && underWay
	agrees := kubegone.StatusOf(err) == want || mayLackError && err == nil
	if result.Status != want || !agrees {
		t.Fatalf("status %s with error %v, want %s\n%s", result.Status, err, want, Text(result))
	}
	for _, row := range result.Objects {
		if !row.Outcome.Succeeded() && row.Outcome != kubegone.OutcomePlanned && len(row.Blockers) == 0 {
			t.Errorf("%s is %s and has no blocker", row.Object, row.Outcome)
		}
	}
	for _, cause := range result.RootCauses() {
		if r := cause.Remedy; r.Text == "" || r.Command == "" || r.Risk == "" {
			t.Errorf("the leaf %q lacks part of its remedy: %+v", cause, r)
		}
	}
}

// Error returns err as an E, or stops the test.
func Error[E error](t testing.TB, err error) E {
	t.Helper()
	var typed E
	if !errors.As(err, &typed) {
		t.Fatalf("got error %v, want a %T", err, typed)
	}
	return typed
}

// Row returns the first row whose object, as "kind/name", matches a pattern in
// which * stands for any text.
func Row(t testing.TB, result *kubegone.Result, pattern string) kubegone.Row {
	t.Helper()
	for _, row := range result.Objects {
		if matches(pattern, row.Object.String()) {
			return row
		}
	}
	t.Fatalf("no row for %s\n%s", pattern, Text(result))
	return kubegone.Row{}
}

// Outcomes checks the outcome of some objects, named as for Row.
func Outcomes(t testing.TB, result *kubegone.Result, want map[string]kubegone.Outcome) {
	t.Helper()
	for pattern, outcome := range want {
		if got := Row(t, result, pattern).Outcome; got != outcome {
			t.Errorf("%s is %s, want %s\n%s", pattern, got, outcome, Text(result))
		}
	}
}

// Chain compares the whole of a chain with an outline. Each line is a blocker:
// its reason, then its object if it has one, then "(inferred)" if it is. Causes
// are indented by two spaces. A line may end in ": TEXT", which its message must
// contain, and * stands for any text.
//
//	FinalizerPending widget/main: added by widget-operator
//	  ControllerMissing (inferred)
func Chain(t testing.TB, blockers []kubegone.Blocker, outline string) {
	t.Helper()
	got, want := lines(blockers, ""), dedent(outline)
	same := len(got) == len(want)
	for i := 0; same && i < len(want); i++ {
		head, text, _ := strings.Cut(want[i], ": ")
		same = matches(head+": *"+text+"*", got[i])
	}
	if !same {
		t.Errorf("got the chain\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// Findings compares all findings with an outline, as Chain does. Each line is a
// finding's severity, reason and object.
func Findings(t testing.TB, findings []kubegone.Finding, outline string) {
	t.Helper()
	blockers := make([]kubegone.Blocker, len(findings))
	for i, f := range findings {
		blockers[i] = kubegone.Blocker{Reason: kubegone.Reason(f.Severity) + " " + f.Reason, Object: f.Object, Message: f.Message}
	}
	Chain(t, blockers, outline)
}

func lines(blockers []kubegone.Blocker, indent string) []string {
	var all []string
	for _, b := range blockers {
		head := strings.TrimSpace(fmt.Sprint(b.Reason, " ", b.Object))
		if b.Inferred {
			head += " (inferred)"
		}
		all = append(append(all, indent+head+": "+b.Message), lines(b.Causes, indent+"  ")...)
	}
	return all
}

func dedent(outline string) []string {
	var all []string
	for line := range strings.Lines(outline) {
		if line = strings.TrimRight(strings.TrimLeft(line, "\t"), " \n"); line != "" {
			all = append(all, line)
		}
	}
	return all
}

func matches(pattern, text string) bool {
	// Within a name, * must not run on into "(inferred)".
	head, rest, hasText := strings.Cut(regexp.QuoteMeta(pattern), ": ")
	expression := strings.ReplaceAll(head, `\*`, `[^ ]*`)
	if hasText {
		expression += ": " + strings.ReplaceAll(rest, `\*`, `.*`)
	}
	return regexp.MustCompile(`(?s)^` + expression + `$`).MatchString(text)
}

// Once returns a Progress that acts at the first event of a type.
func Once(kind kubegone.EventType, act func()) kubegone.Progress {
	act = sync.OnceFunc(act)
	return func(_ context.Context, event kubegone.Event) {
		if event.Type == kind {
			act()
		}
	}
}

// UntilBlocked returns a context, and a Progress that ends it once an object with a name has been explained.
func UntilBlocked(t testing.TB, name string) (context.Context, kubegone.Progress) {
	ctx, stop := context.WithCancel(t.Context())
	t.Cleanup(stop)
	return ctx, func(_ context.Context, event kubegone.Event) {
		if event.Type == kubegone.EventBlocked && slices.ContainsFunc(event.Result.Objects, func(row kubegone.Row) bool { return row.Object.Name == name && len(row.Blockers) > 0 }) {
			stop()
		}
	}
}
