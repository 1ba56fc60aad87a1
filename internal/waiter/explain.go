package waiter

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
)

const (
	// Most deletions are over before it is worth asking why they are not.
	firstLook = 400 * time.Millisecond
	// stalled is how long nothing has to go before the causes are announced.
	stalled = 800 * time.Millisecond
	// certain is how long every survivor has to need someone to act before a call that
	// fails fast believes it.
	certain = time.Second
)

// explanation is a row's blockers, with the state of the object that they were written for.
type explanation struct {
	object   *apiclient.Object
	blockers []kubegone.Blocker
}

func (e explanation) stillHolds(now *apiclient.Object) bool {
	return e.object.Terminating() == now.Terminating() && slices.Equal(e.object.Finalizers, now.Finalizers)
}

// explainLoop explains the survivors, round after round, until ctx ends.
func (w *Waiter) explainLoop(ctx context.Context) {
	if !apiclient.Sleep(ctx, min(firstLook, time.Until(w.call.Deadline)/4)) {
		return
	}
	w.call.View.Expire()
	var announcer announcer
	var needsActionSince time.Time
	for limiter := newRefreshLimiter(w.call.View); ; {
		changed, asOf := w.Changed(), w.lastProgress.Load()
		needsAction := w.explainOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		worthSaying := needsAction || w.Idle() > stalled
		if len(w.explained) > 0 && worthSaying {
			announcer.announce(w.call)
		}
		switch {
		case !needsAction || w.mode != FailFast:
			needsActionSince = time.Time{}
		case needsActionSince.IsZero():
			needsActionSince = time.Now()
		case time.Since(needsActionSince) >= certain && w.Idle() >= certain:
			select {
			case w.needsAction <- asOf:
			default:
			}
		}
		if !limiter.next(ctx, changed) {
			return
		}
	}
}

// explainOnce writes every survivor's blockers, and reports whether they all need
// someone to act.
func (w *Waiter) explainOnce(ctx context.Context) (needsAction bool) {
	states := w.survivors()
	objects, explainer := lists.Map(states, func(state State) *apiclient.Object { return state.Object }), diagnose.New(w.call.View, w)
	chains := parallel.Map(objects, func(object *apiclient.Object) []kubegone.Blocker {
		if ctx.Err() != nil && w.explained != nil {
			return nil
		}
		return explainer.Explain(ctx, object)
	})
	if ctx.Err() != nil && w.explained != nil {
		return false // cut short, so the last whole answer is the better one
	}
	w.explained = make(map[apiclient.ID]explanation, len(objects))
	needsAction = len(objects) > 0
	for i, object := range objects {
		w.explained[object.ID] = explanation{object, chains[i]}
		needsAction = needsAction && states[i].Err == nil && diagnose.NeedsAction(chains[i])
		w.call.Explain(object.ID, chains[i])
	}
	return needsAction
}

// announcer sends an event whenever the root causes change.
type announcer struct{ last string }

func (a *announcer) announce(c *operation.Call) {
	if !c.Listening() {
		return
	}
	result := c.Snapshot()
	awaited := lists.Without(result.Objects, func(row kubegone.Row) bool { return row.Outcome == kubegone.OutcomeRefused })
	causes := (&kubegone.Result{Objects: awaited}).RootCauses()
	shapes := map[string]bool{}
	for _, root := range causes {
		shapes[diagnose.Shape([]kubegone.Blocker{root.Blocker})] = true
	}
	summary := strings.Join(slices.Sorted(maps.Keys(shapes)), "\n")
	if summary == a.last || len(causes) == 0 {
		return
	}
	a.last = summary
	first := causes[max(0, slices.IndexFunc(causes, func(c kubegone.Cause) bool { return c.Outlook == kubegone.OutlookNeedsAction }))]
	message := first.String()
	if len(causes) > 1 {
		message += " (and " + text.Count(len(causes)-1, "more cause") + ")"
	}
	c.Send(kubegone.Event{Type: kubegone.EventBlocked, Object: first.Object, Reason: first.Reason, Message: message, Result: result})
}
