package report

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/text"
)

const (
	// countEvery is the shortest time between two lines that count objects.
	countEvery = 2 * time.Second
	// heartbeatAfter is how long a silence has to last for the next count to end it.
	heartbeatAfter = 20 * time.Second
	// mostAlike is how many events of one type get a line between two counts.
	mostAlike = 5
)

// A Log writes a call's progress as plain lines, for a build log: one when
// something changes, a count instead of a line for each object, and a heartbeat
// so that there is never a silence of 30 seconds.
//
// A slow writer does not hold up the call.
type Log struct {
	started  time.Time
	wake     chan struct{}
	stop     func()
	finished chan struct{}

	mu          sync.Mutex
	unwritten   strings.Builder
	lastLine    time.Time
	gone, total int
	counted     int // the value of gone that was last written
	deadline    time.Time
	cause       string          // the most pressing one
	causes      map[string]bool // the present ones, without their durations
	recent      map[kubegone.EventType]int
}

// NewLog starts a log on w. The caller must [Log.Stop] it.
func NewLog(w io.Writer) *Log {
	ctx, cancel := context.WithCancel(context.Background())
	now := time.Now()
	l := &Log{
		started: now, lastLine: now, stop: cancel,
		wake: make(chan struct{}, 1), finished: make(chan struct{}),
		recent: map[kubegone.EventType]int{},
	}
	go l.run(ctx, w)
	return l
}

// Progress is a [kubegone.Progress].
func (l *Log) Progress(ctx context.Context, event kubegone.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if event.Total > 0 {
		l.gone, l.total = event.Gone, event.Total
	}
	l.deadline, _ = ctx.Deadline()
	switch event.Type {
	case kubegone.EventRequested, kubegone.EventGone:
	case kubegone.EventBlocked:
		l.blocked(event)
	case kubegone.EventWarning:
		l.sayUnlessFlooded(event.Type, "warning: "+event.Message)
	case kubegone.EventStage:
		l.cause, l.causes = "", nil
		l.say(event.Message)
	default:
		l.sayUnlessFlooded(event.Type, event.Message)
	}
}

// Stop returns once the last line is written. Later events are dropped. It may
// be called more than once.
func (l *Log) Stop() {
	l.stop()
	<-l.finished
}

// blocked writes the causes that are new.
func (l *Log) blocked(event kubegone.Event) {
	var causes []kubegone.Cause
	if event.Result != nil {
		causes = rootCauses(event.Result.Objects)
	}
	before := l.causes
	l.cause, l.causes = "", map[string]bool{}
	if len(causes) == 0 {
		l.sayUnlessFlooded(event.Type, event.Message)
		return
	}
	l.cause = describe(causes[0])
	for _, cause := range causes {
		key := text.Timeless(cause.String())
		if !before[key] && !l.causes[key] {
			l.sayUnlessFlooded(event.Type, "waiting: "+describe(cause))
		}
		l.causes[key] = true
	}
}

func describe(cause kubegone.Cause) string {
	return cause.String() + doubt(cause.Blocker) + extent(cause.Affected)
}

func (l *Log) sayUnlessFlooded(kind kubegone.EventType, text string) {
	l.recent[kind]++
	if l.recent[kind] <= mostAlike {
		l.say(text)
	}
}

func (l *Log) say(message string) {
	l.lastLine = time.Now()
	fmt.Fprintf(&l.unwritten, "[%s] %s\n", text.Duration(l.lastLine.Sub(l.started)), text.Printable(message))
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *Log) run(ctx context.Context, w io.Writer) {
	defer close(l.finished)
	ticker := time.NewTicker(countEvery)
	defer ticker.Stop()
	for stopped := false; !stopped; {
		select {
		case <-l.wake:
		case <-ticker.C:
			l.count()
		case <-ctx.Done():
			stopped = true
		}
		if lines := l.take(); lines != "" {
			_, _ = io.WriteString(w, lines) // a broken log is no reason to stop a deletion
		}
	}
}

func (l *Log) take() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.unwritten.Reset()
	return l.unwritten.String()
}

// count writes how far the call has come, if that changed or the log is silent.
func (l *Log) count() {
	l.mu.Lock()
	defer l.mu.Unlock()
	skipped := 0
	for _, n := range l.recent {
		skipped += max(0, n-mostAlike)
	}
	clear(l.recent)
	if skipped > 0 {
		l.say(fmt.Sprintf("and %s of that sort", text.Count(skipped, "more line")))
	}

	silent := time.Since(l.lastLine) >= heartbeatAfter
	if l.gone == l.counted && !silent {
		return
	}
	l.counted = l.gone
	message := "still working"
	if l.total > 0 {
		message = fmt.Sprintf("%d of %d gone", l.gone, l.total)
	}
	if !l.deadline.IsZero() {
		message += ", " + text.Duration(time.Until(l.deadline)) + " left"
	}
	if silent && l.cause != "" {
		message += "; still waiting: " + l.cause
	}
	l.say(message)
}
