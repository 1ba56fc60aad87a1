package report_test

import (
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/report"
)

type suite struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Cases    []struct {
		Name    string  `xml:"name,attr"`
		Failure *string `xml:"failure"`
	} `xml:"testcase"`
}

func junit(t *testing.T, result *kubegone.Result) (string, suite) {
	t.Helper()
	var out strings.Builder
	if err := report.JUnit(&out, result, report.Options{Elapsed: 30 * time.Second}); err != nil {
		t.Fatal(err)
	}
	var document struct {
		Suite suite `xml:"testsuite"`
	}
	if err := xml.Unmarshal([]byte(out.String()), &document); err != nil {
		t.Fatalf("%v in:\n%s", err, out.String())
	}
	return out.String(), document.Suite
}

func TestJUnitFailsExactlyWhenTheCallDid(t *testing.T) {
	for name, result := range examples() {
		t.Run(name, func(t *testing.T) {
			document, suite := junit(t, result)
			assertPrintable(t, document)
			if failed := result.Status.ExitCode() != 0; failed != (suite.Failures > 0) {
				t.Errorf("status %s, but %d failures", result.Status, suite.Failures)
			}
			if suite.Tests == 0 || suite.Tests != len(suite.Cases) {
				t.Errorf("the suite counts %d tests and has %d", suite.Tests, len(suite.Cases))
			}
		})
	}
}

func TestJUnitDocuments(t *testing.T) {
	for _, name := range []string{"success", "dependent-remains", "bad-input", "hostile"} {
		document, _ := junit(t, examples()[name])
		golden(t, name+".xml", document)
	}
}

func TestJUnitGivesEveryTargetItsWholeChain(t *testing.T) {
	_, suite := junit(t, deadOperator(3))
	if suite.Tests != 7 || suite.Failures != 6 {
		t.Errorf("got %d tests and %d failures, want 7 and 6", suite.Tests, suite.Failures)
	}
	for _, c := range suite.Cases {
		if c.Failure != nil && !strings.Contains(*c.Failure, "is scaled to zero") {
			t.Errorf("the failure of %s lacks the root cause:\n%s", c.Name, *c.Failure)
		}
	}
}
