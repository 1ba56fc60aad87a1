package kubegone

import (
	"context"
	"time"
)

// Progress receives a call's events, one at a time and never after the call
// has returned. The call waits for it, so it must be quick or honour ctx.
// A panic in it stops the call, and becomes its error.
type Progress func(ctx context.Context, event Event)

// Event is something that happened during a call.
type Event struct {
	Type EventType
	// Object is what the event is about, if it is about one object.
	Object Ref
	// Message is one line that describes the event and is safe to print.
	Message string
	// Reason is the cause that the event is about, if it is about one.
	Reason Reason
	// Elapsed is the time since the call began.
	Elapsed time.Duration
	// Stage is the number of the stage that has last begun, from 1, or 0 if none has.
	Stage int
	// Gone and Total count the objects of the call so far.
	Gone, Total int
	// Result is the state of the call, for EventBlocked.
	Result *Result
}

// EventType tells events apart. Later releases may add types.
type EventType string

const (
	// EventWarning is a warning from preflight or from the server.
	EventWarning EventType = "Warning"
	// EventRetrying is a request that keeps failing and is being tried again.
	EventRetrying EventType = "Retrying"
	// EventJob is a cleanup Job that starts or ends.
	EventJob EventType = "Job"
	// EventStage is the start of a stage, or of a wait.
	EventStage EventType = "Stage"
	// EventRequested is a DELETE that was accepted and has yet to take effect.
	EventRequested EventType = "Requested"
	// EventGone is an object that was found to be gone.
	EventGone EventType = "Gone"
	// EventBlocked is a wait that has stalled, or whose causes have changed.
	EventBlocked EventType = "Blocked"
	// EventNudged is an object that was touched so that its controller looks again.
	EventNudged EventType = "Nudged"
)
