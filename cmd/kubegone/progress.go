package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/cmd/kubegone/internal/live"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/report"
)

// progress shows a call's events on standard error: live on a terminal, and as
// plain lines anywhere else. Either display or log is nil.
type progress struct {
	display *live.Display
	log     *report.Log
	mu      sync.Mutex
	// held are the warnings that a log on a terminal leaves to the report.
	held []string
	// confirmed are the findings that the terminal showed with a question.
	confirmed []kubegone.Finding
}

func startProgress(ctx context.Context) *progress {
	if !live.Supported(os.Stderr) {
		return &progress{log: report.NewLog(os.Stderr)}
	}
	deadline, _ := ctx.Deadline()
	return &progress{display: live.Start(os.Stderr, deadline, wantsColor(os.Stderr))}
}

// event is a kubegone.Progress.
func (p *progress) event(ctx context.Context, event kubegone.Event) {
	switch {
	case p.display != nil:
		p.display.Update(event)
	case event.Type == kubegone.EventWarning && isTerminal(os.Stderr):
		p.mu.Lock()
		defer p.mu.Unlock()
		p.held = append(p.held, event.Message)
	default:
		p.log.Progress(ctx, event)
	}
}

// pause clears the terminal for something else, until resume is called.
func (p *progress) pause() (resume func()) {
	if p.display == nil {
		return func() {}
	}
	return p.display.Pause()
}

// note writes a line that stays.
func (p *progress) note(message string) {
	defer p.pause()()
	fmt.Fprintln(os.Stderr, text.Printable(message))
}

// stop makes way for the report. It does not wait long for a standard error
// that nobody reads.
func (p *progress) stop(result *kubegone.Result) {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for _, warning := range p.end() {
			if !reports(result, warning) {
				fmt.Fprintln(os.Stderr, "warning:", warning)
			}
		}
	}()
	select {
	case <-stopped:
	case <-time.After(250 * time.Millisecond):
	}
}

// end stops the display or the log, and returns the warnings that no line has kept.
func (p *progress) end() []string {
	if p.display != nil {
		return p.display.Stop()
	}
	p.log.Stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held
}

// withoutShown returns a result without the warnings that the terminal has shown
// already.
func (p *progress) withoutShown(result *kubegone.Result) *kubegone.Result {
	if p == nil || len(p.confirmed) == 0 {
		return result
	}
	rest := *result
	rest.Findings = slices.DeleteFunc(slices.Clone(result.Findings), func(f kubegone.Finding) bool {
		return f.Severity == kubegone.SeverityWarning && slices.ContainsFunc(p.confirmed, func(shown kubegone.Finding) bool { return shown.String() == f.String() })
	})
	return &rest
}

// reports says whether the report is about to repeat a warning.
func reports(result *kubegone.Result, warning string) bool {
	return result != nil && slices.ContainsFunc(result.Findings, func(f kubegone.Finding) bool { return strings.Contains(warning, f.String()) })
}
