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
	// mostLines is how many causes, and how many warnings, are on show.
	mostLines = 3
	// mostWarnings is how many are remembered.
	mostWarnings = 20

	eraseDown = "\r\x1b[J"
	// With wrapping off, a line takes one row however wide its characters are.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
	up              = "\x1b[A"

	bold, yellow, faint = "\x1b[1m", "\x1b[33m", "\x1b[2m"
	reset               = "\x1b[0m"
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Supported reports whether file is a terminal that understands escape codes.
func Supported(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && enableEscapes(file)
}

// A Display is the lines of one call. It shows nothing before the first event,
// so that a credential plugin can have the terminal for its login.
type Display struct {
	file     *os.File
	deadline time.Time
	color    bool
	stop     func()
	drawing  sync.WaitGroup

	// screen is held while the terminal is written to, or is somebody else's.
	screen sync.Mutex
	rows   int

	// mu is never held during a write, so a stopped terminal cannot stop the call.
	mu    sync.Mutex
	state state
}

type state struct {
	begun            bool
	gone, total      int
	activity, latest string
	causes, warnings []string
}

// Start begins a display on a terminal. The caller must [Display.Stop] it.
func Start(file *os.File, deadline time.Time, color bool) *Display {
	ctx, cancel := context.WithCancel(context.Background())
	d := &Display{file: file, deadline: deadline, color: color, stop: cancel}
	d.drawing.Go(func() {
		ticker := time.NewTicker(frameEvery)
		defer ticker.Stop()
		for frame := 0; ; frame++ {
			select {
			case <-ticker.C:
				d.draw(frame)
			case <-ctx.Done():
				return
			}
		}
	})
	return d
}

// Update takes note of an event, for the next frame.
func (d *Display) Update(event kubegone.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := &d.state
	s.begun = true
	if event.Total > 0 {
		s.gone, s.total = event.Gone, event.Total
	}
	switch event.Type {
	case kubegone.EventRequested, kubegone.EventGone:
		s.latest = ""
	case kubegone.EventStage, kubegone.EventJob:
		s.activity, s.latest, s.causes = event.Message, "", nil
	case kubegone.EventBlocked:
		s.latest, s.causes = "", causesOf(event)
	case kubegone.EventWarning:
		if len(s.warnings) < mostWarnings && !slices.Contains(s.warnings, event.Message) {
			s.warnings = append(s.warnings, event.Message)
		}
	default:
		s.latest = event.Message
	}
}

func causesOf(event kubegone.Event) []string {
	if event.Result == nil {
		return []string{event.Message}
	}
	var lines []string
	for _, cause := range event.Result.RootCauses() {
		line := cause.String()
		if cause.Inferred {
			line = "(a guess) " + line
		}
		lines = append(lines, line)
	}
	return lines
}

// Pause erases the display, and keeps it away until resume is called.
func (d *Display) Pause() (resume func()) {
	d.screen.Lock()
	d.show(nil)
	return d.screen.Unlock
}

// Stop erases the display for good, and returns the warnings that were on it.
func (d *Display) Stop() []string {
	d.stop()
	d.drawing.Wait()
	defer d.Pause()()
	return d.snapshot().warnings
}

func (d *Display) snapshot() state {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.state
}

func (d *Display) draw(frame int) {
	d.screen.Lock()
	defer d.screen.Unlock()
	s := d.snapshot()
	if !s.begun {
		return
	}
	width, _, _ := term.GetSize(int(d.file.Fd()))
	var lines []string
	add := func(style, message string) {
		if message = clip(text.Printable(message), width); d.color && style != "" {
			message = style + message + reset
		}
		lines = append(lines, message)
	}
	addSome := func(style, label string, texts []string) {
		for _, message := range texts[:min(len(texts), mostLines)] {
			add(style, label+message)
		}
		if more := len(texts) - mostLines; more > 0 {
			add(faint, fmt.Sprintf("  and %d more", more))
		}
	}

	addSome(yellow, "warning: ", s.warnings)
	status := text.Duration(time.Until(d.deadline)) + " left"
	if s.total > 0 {
		status = fmt.Sprintf("%d of %d gone, %s", s.gone, s.total, status)
	}
	add(bold, string(spinner[frame%len(spinner)])+" "+status)
	for _, message := range []string{s.activity, s.latest} {
		if message != "" {
			add(faint, "  "+message)
		}
	}
	addSome("", "  cause: ", s.causes)
	d.show(lines)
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

func clip(text string, width int) string {
	if runes := []rune(text); width > 1 && len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return text
}
