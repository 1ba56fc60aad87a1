package operation

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/text"
)

// events hands events to the caller, one at a time.
type events struct {
	ctx      context.Context // the call's own, for hooks that are given none
	progress kubegone.Progress
	// stop ends the call, when progress has panicked.
	stop context.CancelFunc

	mu       sync.Mutex
	panicked error
	stage    int // the one that has last begun
	said     map[string]time.Time
}

// Listening reports whether anybody receives events.
func (c *Call) Listening() bool { return c.events.progress != nil }

// Emit sends an event.
func (c *Call) Emit(kind kubegone.EventType, object kubegone.Ref, message string) {
	c.Send(kubegone.Event{Type: kind, Object: object, Message: message})
}

// EmitOnce sends an event, unless the call has sent the same.
func (c *Call) EmitOnce(kind kubegone.EventType, object kubegone.Ref, message string) {
	if !c.events.recently(message, c.Limit) {
		c.Emit(kind, object, message)
	}
}

// Send fills in an event's counts, stage and time, and sends it.
func (c *Call) Send(event kubegone.Event) {
	if !c.Listening() {
		return
	}
	c.events.mu.Lock()
	defer c.events.mu.Unlock()
	c.mu.Lock()
	event.Gone, event.Total = c.gone, len(c.rows)-c.dropped
	c.mu.Unlock()
	c.events.stage = max(c.events.stage, event.Stage)
	event.Stage, event.Elapsed = c.events.stage, c.Limit-time.Until(c.Deadline)
	event.Message = text.Printable(event.Message)
	if c.events.panicked != nil {
		return
	}
	c.events.panicked = Recover(func() error {
		c.events.progress(c.events.ctx, event)
		return nil
	})
	if c.events.panicked != nil {
		c.events.stop()
	}
}

// recently reports whether topic has come up within the interval, and notes it
// if not.
func (e *events) recently(topic string, interval time.Duration) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if last, said := e.said[topic]; said && time.Since(last) < interval {
		return true
	}
	e.said[topic] = time.Now()
	return false
}

func (c *Call) serverWarning(message string) {
	if !c.events.recently(message, c.Limit) {
		c.Emit(kubegone.EventWarning, kubegone.Ref{}, "the server warns: "+text.Clip(text.WithoutJoinedValues(message)))
	}
}

func (c *Call) retrying(err error) {
	if c.events.recently(fmt.Sprint("retrying ", apiclient.KindOf(err)), 15*time.Second) {
		return
	}
	doing := "still trying " + c.Reader.Server()
	if apiclient.KindOf(err) == apiclient.Throttled {
		doing = "slowing down, since " + c.Reader.Server() + " is throttling this caller"
	}
	c.Send(kubegone.Event{Type: kubegone.EventRetrying, Reason: refs.Reason(err), Message: doing + ": " + text.Clip(err.Error())})
}
