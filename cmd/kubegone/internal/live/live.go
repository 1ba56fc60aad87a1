// Package live keeps a few lines at the foot of a terminal up to date while a
// call runs: the counts, the time left, and the present cause.
package live

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/text"
)

const (
	frameEvery = 200 * time.Millisecond

	up, eraseDown = "\x1b[A", "\r\x1b[J"
	// With wrapping off, a line takes one row however long it is.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Supported reports whether file is a terminal that understands escape codes.
func Supported(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && enableEscapes(file)
}

// A Display is the lines of one call. It shows nothing before the first event,
// so that a credential plugin can have the terminal for its login.
type Display struct {
	file    *os.File
	stop    func()
	drawing sync.WaitGroup

	// screen is held while the terminal is written to, or is somebody else's.
	screen sync.Mutex
	rows   int

	// mu is never held during a write, so a stopped terminal cannot stop the call.
	mu                               sync.Mutex
	begun                            bool
	counts, activity, cause, warning string
}

// Start begins a display on a terminal. The caller must [Display.Stop] it.
func Start(file *os.File, deadline time.Time) *Display {
	ctx, cancel := context.WithCancel(context.Background())
	d := &Display{file: file, stop: cancel}
	d.drawing.Go(func() {
		for frame := 0; ctx.Err() == nil; frame++ {
			d.screen.Lock()
			d.show(d.lines(frame, deadline))
			d.screen.Unlock()
			select {
			case <-time.After(frameEvery):
			case <-ctx.Done():
			}
		}
	})
	return d
}

// Progress is a [kubegone.Progress]. It takes note of an event, for the next frame.
func (d *Display) Progress(_ context.Context, event kubegone.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.begun = true
	if event.Total > 0 {
		d.counts = fmt.Sprintf("%d of %d gone, ", event.Gone, event.Total)
	}
	switch event.Type {
	case kubegone.EventRequested, kubegone.EventGone:
	case kubegone.EventStage, kubegone.EventJob:
		d.activity, d.cause = event.Message, ""
	case kubegone.EventBlocked:
		d.cause = "cause: " + event.Message
		isGuess := func(cause kubegone.Cause) bool { return cause.Inferred && cause.Object == event.Object }
		if event.Result != nil && slices.ContainsFunc(event.Result.RootCauses(), isGuess) {
			d.cause = "cause (a guess): " + event.Message
		}
	case kubegone.EventWarning:
		d.warning = "warning: " + event.Message
	default:
		d.activity = event.Message
	}
}

// Pause erases the display, and keeps it away until resume is called.
func (d *Display) Pause() (resume func()) {
	d.screen.Lock()
	d.show(nil)
	return d.screen.Unlock
}

// Stop erases the display for good.
func (d *Display) Stop() {
	d.stop()
	d.drawing.Wait()
	d.Pause()()
}

func (d *Display) lines(frame int, deadline time.Time) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.begun {
		return nil
	}
	lines := []string{fmt.Sprintf("%c %s%s left", spinner[frame%len(spinner)], d.counts, text.Duration(time.Until(deadline)))}
	for _, line := range []string{d.activity, d.cause, d.warning} {
		if line != "" {
			lines = append(lines, "  "+text.Printable(line))
		}
	}
	return lines
}

// show replaces what is on the screen, and leaves the cursor below it.
func (d *Display) show(lines []string) {
	if d.rows == 0 && len(lines) == 0 {
		return
	}
	frame := strings.Repeat(up, d.rows) + eraseDown
	if len(lines) > 0 {
		frame += wrapOff + strings.Join(lines, "\n") + "\n" + wrapOn
	}
	d.rows = len(lines)
	_, _ = d.file.WriteString(frame) // a lost terminal is no reason to stop a deletion
}
