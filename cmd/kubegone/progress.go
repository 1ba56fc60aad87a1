package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/cmd/kubegone/internal/live"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/report"
)

// mostHeld is how many warnings are saved for the end of a run.
const mostHeld = 20

// progress shows a call's events on standard error: live on a terminal, and as
// plain lines anywhere else.
type progress struct {
	show kubegone.Progress
	end  func()
	// pause clears the terminal for something else, until resume is called.
	pause func() (resume func())
	// isLive says that what is shown gets erased, and besideReport that whoever reads it
	// reads the text report too. Either way, warnings are held until the end.
	isLive, besideReport bool

	// held are the server's warnings. Those of preflight are taken from the result, which has
	// only the ones that are still true.
	held []string
	// confirmed are the findings that the terminal showed with a question.
	confirmed []kubegone.Finding
}

func startProgress(ctx context.Context, textReport bool) *progress {
	stdout, _ := os.Stdout.Stat()
	stderr, _ := os.Stderr.Stat()
	oneReader := isTerminal(os.Stderr) || os.SameFile(stdout, stderr)
	p := &progress{isLive: live.Supported(os.Stderr), besideReport: textReport && oneReader}
	if p.isLive {
		deadline, _ := ctx.Deadline()
		display := live.Start(os.Stderr, deadline)
		p.show, p.end, p.pause = display.Progress, display.Stop, display.Pause
	} else {
		log := report.NewLog(os.Stderr)
		p.show, p.end, p.pause = log.Progress, log.Stop, func() func() { return func() {} }
	}
	return p
}

// event is a kubegone.Progress.
func (p *progress) event(ctx context.Context, event kubegone.Event) {
	holds := p.isLive || p.besideReport
	isHeld := holds && event.Type == kubegone.EventWarning
	if p.isLive || !isHeld {
		p.show(ctx, event)
	}
	if isHeld && event.Reason == "" && len(p.held) < mostHeld && !slices.Contains(p.held, event.Message) {
		p.held = append(p.held, event.Message)
	}
}

// note writes a line that stays.
func (p *progress) note(message string) {
	defer p.pause()()
	fmt.Fprintln(os.Stderr, text.Printable(message))
}

// stop makes way for the report, and writes the held warnings that the reader would otherwise
// miss. It does not wait long for a standard error that nobody reads.
func (p *progress) stop(result *kubegone.Result) {
	warnings := p.held
	if p.isLive && !p.besideReport && result != nil {
		for _, f := range p.withoutShown(result).Findings {
			if f.Severity == kubegone.SeverityWarning && len(warnings) < mostHeld {
				warnings = append(warnings, text.Printable(f.String()))
			}
		}
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		p.end()
		for _, warning := range warnings {
			fmt.Fprintln(os.Stderr, "warning:", warning)
		}
	}()
	select {
	case <-stopped:
	case <-time.After(250 * time.Millisecond):
	}
}

// withoutShown returns a result without the warnings that the terminal has shown
// already.
func (p *progress) withoutShown(result *kubegone.Result) *kubegone.Result {
	if p == nil || result.Status == kubegone.StatusRefused {
		return result
	}
	rest := *result
	rest.Findings = lists.Without(result.Findings, func(f kubegone.Finding) bool {
		return slices.ContainsFunc(p.confirmed, func(shown kubegone.Finding) bool { return shown.String() == f.String() })
	})
	return &rest
}
