package report_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/report"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs (-want +got); if that is intended, run with -update:\n%s", path, diff)
	}
}

func text(t *testing.T, result *kubegone.Result, options report.Options) string {
	t.Helper()
	var out strings.Builder
	if err := report.Text(&out, result, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func assertPrintable(t *testing.T, text string) {
	t.Helper()
	text = strings.ReplaceAll(text, "\n", " ")
	if i := strings.IndexFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) || r == utf8.RuneError }); i >= 0 {
		t.Errorf("a control character got through: %q", text[i:])
	}
}

func TestText(t *testing.T) {
	for name, result := range examples() {
		t.Run(name, func(t *testing.T) {
			options := report.Options{Width: 80, Elapsed: 30 * time.Second}
			plain := text(t, result, options)
			golden(t, name+".txt", plain)
			assertPrintable(t, plain)
			for line := range strings.Lines(plain) {
				if utf8.RuneCountInString(line) > 81 && !strings.Contains(line, "$ ") && name != "hostile" {
					t.Errorf("wider than 80 columns: %s", line)
				}
			}

			options.Color = true
			uncolored := regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(text(t, result, options), "")
			if diff := cmp.Diff(plain, uncolored); diff != "" {
				t.Errorf("colour changed the layout:\n%s", diff)
			}
		})
	}
}

func TestTextNeverBreaksACommand(t *testing.T) {
	result := cleanupCannotPull()
	command := result.RootCauses()[0].Remedy.Command
	for _, width := range []int{0, 1, 20, 40, 80} {
		if got := text(t, result, report.Options{Width: width}); !strings.Contains(got, "$ "+command+"\n") {
			t.Errorf("at width %d the command is not whole:\n%s", width, got)
		}
	}
}

func TestTextKeepsDifferentCausesApart(t *testing.T) {
	r := result(kubegone.StatusStillPresent)
	for i, message := range []string{"says: bucket is not empty", "says: access denied", "says: bucket is not empty"} {
		widget := ref("Widget", "shop", fmt.Sprint("widget-", i))
		r.Objects = append(r.Objects, target(widget, kubegone.OutcomeStillPresent, leaf(kubegone.ReasonCleanupFailing, widget, message, kubegone.Remedy{})))
	}
	got := text(t, r, report.Options{})
	if strings.Count(got, "bucket is not empty") != 1 || strings.Count(got, "access denied") != 1 {
		t.Errorf("want each cause once:\n%s", got)
	}
}

func TestTextSaysAJobsFailureOnceForItselfAndWhatItHolds(t *testing.T) {
	job := ref("Job", "shop", "drain")
	cause := leaf(kubegone.ReasonJobFailed, job, "cannot create its pod", kubegone.Remedy{})
	r := result(kubegone.StatusJobFailed, target(job, kubegone.OutcomeFailed, cause), target(ref("ConfigMap", "shop", "a"), kubegone.OutcomeHeldBack, cause))
	if got := text(t, r, report.Options{}); strings.Count(got, "cannot create its pod") != 1 {
		t.Errorf("got:\n%s", got)
	}
}

func TestTextStaysShortWhenEveryCauseDiffers(t *testing.T) {
	r := result(kubegone.StatusStillPresent)
	for i := range 5000 {
		user := leaf(kubegone.ReasonVolumeInUse, ref("Pod", "shop", fmt.Sprint("db-", i)), "still uses it", kubegone.Remedy{})
		r.Objects = append(r.Objects, target(ref("PersistentVolumeClaim", "shop", fmt.Sprint("data-", i)), kubegone.OutcomeStillPresent, user))
	}
	if got := text(t, r, report.Options{}); strings.Count(got, "\n") > 10 || !strings.Contains(got, "5000 persistentvolumeclaims") {
		t.Errorf("want one statement for all:\n%s", got)
	}
}

func TestTextGivesASharedLastResortOnceAndLast(t *testing.T) {
	widget := ref("Widget", "shop", "main")
	remedy := func(text string) kubegone.Remedy {
		return kubegone.Remedy{Text: text, LastResort: &kubegone.Remedy{Text: "Release it."}}
	}
	r := result(kubegone.StatusStillPresent, target(widget, kubegone.OutcomeStillPresent,
		leaf(kubegone.ReasonCleanupFailing, widget, "fails", remedy("Mend it.")),
		leaf(kubegone.ReasonControllerMissing, kubegone.Ref{}, "nothing runs", remedy("Start it."))))
	if got := text(t, r, report.Options{}); strings.Count(got, "Release it.") != 1 || strings.Index(got, "Release it.") < strings.Index(got, "Start it.") {
		t.Errorf("got:\n%s", got)
	}
	if r.Objects[0].Blockers[0].Remedy.LastResort == nil {
		t.Error("the caller's result was changed")
	}
}

func TestTextDropsAPredictionOnceTheCauseIsKnown(t *testing.T) {
	r := deadOperator(1)
	r.Objects[0].Blockers[0].Causes[0].Inferred = false
	r.Findings = []kubegone.Finding{
		{Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonControllerNotReady, Object: r.Objects[0].Object, Message: "is likely to get stuck"},
		{Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonControllerMissing, Object: r.Objects[0].Object, Message: "is likely to get stuck otherwise"},
		{Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonRecreated, Object: r.Objects[0].Object, Message: "will be put back"},
	}
	if got := text(t, r, report.Options{}); strings.Contains(got, "likely to get stuck") || !strings.Contains(got, "will be put back") {
		t.Errorf("got:\n%s", got)
	}
}

func TestTextGivesOneCauseInEightLinesAndAPlanInFifteen(t *testing.T) {
	for name, result := range examples() {
		most := 8
		if result.DryRun {
			most = 15
		}
		if got := text(t, result, report.Options{}); strings.Count(got, "\n") > most && name != "hostile" {
			t.Errorf("%s has more than %d lines:\n%s", name, most, got)
		}
	}
}

func TestTextGivesHelmsRecordsOneStep(t *testing.T) {
	record := func(revision int) kubegone.Row {
		return kubegone.Row{
			Object: kubegone.Ref{Kind: "Secret", Namespace: "shop", Name: fmt.Sprintf("sh.helm.release.v1.cart.v%d", revision)},
			Target: &kubegone.Target{HelmRelease: "cart", Namespace: "shop"},
			Role:   kubegone.RoleTarget, Outcome: kubegone.OutcomePlanned, Stage: revision,
		}
	}
	plan := &kubegone.Result{Status: kubegone.StatusDone, DryRun: true, Objects: []kubegone.Row{record(1), record(2)}}
	if got := text(t, plan, report.Options{}); !strings.HasSuffix(got, "\n1. delete Helm's records of release/cart\n") {
		t.Errorf("the records are not the one step of:\n%s", got)
	}
}

func TestTextCallsNoReleaseUninstalledWhileAnyOfItRemains(t *testing.T) {
	for _, outcome := range []kubegone.Outcome{kubegone.OutcomeStillPresent, kubegone.OutcomeUnverified, kubegone.OutcomeReplaced} {
		r := release(kubegone.OutcomeDeleted)
		back := &r.Objects[2]
		r.Status, back.Outcome = kubegone.StatusStillPresent, outcome
		back.Blockers = []kubegone.Blocker{leaf(kubegone.ReasonRecreated, back.Object, "is there", kubegone.Remedy{})}
		if got := text(t, r, report.Options{}); !strings.HasPrefix(got, "Not gone: release/cart in namespace shop is not uninstalled") {
			t.Errorf("with an object that is %s:\n%s", outcome, got)
		}
	}
}

func TestTextGivesAStrictRefusalItsWarnings(t *testing.T) {
	r := refusedRelease()
	r.Findings = r.Findings[:1]
	if got := text(t, r, report.Options{}); !strings.Contains(got, "allows no warnings") || !strings.Contains(got, "cause: persistentvolume/disk-1") {
		t.Errorf("got:\n%s", got)
	}
}
