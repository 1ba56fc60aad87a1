package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/cmd/kubegone/internal/live"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/report"
)

// progress shows a call's events on standard error: live on a terminal, and as
// plain lines anywhere else. One of its fields is nil.
type progress struct {
	display *live.Display
	log     *report.Log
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
	if p.display != nil {
		p.display.Update(event)
	} else {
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
		if p.log != nil {
			p.log.Stop()
			return
		}
		for _, warning := range p.display.Stop() {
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

// reports says whether the report is about to repeat a warning.
func reports(result *kubegone.Result, warning string) bool {
	return result != nil && slices.ContainsFunc(result.Findings, func(f kubegone.Finding) bool { return strings.Contains(warning, f.String()) })
}
