package finalizer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/text"
)

// children are the rows of the objects that an attempt's calls were to delete, in order.
type children []kubegone.Row

// with returns the rows that have any of some outcomes. A nil receiver has none.
func (c *children) with(outcomes ...kubegone.Outcome) children {
	return lists.Where(ptr.Deref(c, nil), func(row kubegone.Row) bool { return slices.Contains(outcomes, row.Outcome) })
}

func (c children) String() string {
	names := lists.Map(c, func(row kubegone.Row) string { return diagnose.Where(row.Object) })
	return text.Some(slices.Sorted(slices.Values(names)))
}

// awaited returns the first few children that are on their way out.
func (c *children) awaited() []objectName {
	going := c.with(kubegone.OutcomeRequested, kubegone.OutcomeStillPresent)
	return lists.Map(going[:min(5, len(going))], func(row kubegone.Row) objectName { return nameOf(row.Object) })
}

// withKept returns a message, which may be empty, with a clause about any kept children.
func (c *children) withKept(message string) string {
	kept := c.with(kubegone.OutcomeKept)
	if len(kept) == 0 {
		return message
	}
	return strings.TrimPrefix(message+"; kept (marked, excepted or owned): "+kept.String(), "; ")
}

// childLog collects the latest row of each child. A task that was left running may
// still add to it.
type childLog struct {
	mu   sync.Mutex
	rows map[apiclient.ID]kubegone.Row
}

// observe returns a context whose calls are logged.
func (l *childLog) observe(ctx context.Context) context.Context {
	l.rows = map[apiclient.ID]kubegone.Row{}
	return operation.WithObserver(ctx, func(result *kubegone.Result) {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, row := range result.Objects {
			l.rows[refs.ID(row.Object)] = row
		}
	})
}

// taskDone forgets all but the kept children, since a task that is done awaits none.
func (l *childLog) taskDone() {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.rows, func(_ apiclient.ID, row kubegone.Row) bool { return row.Outcome != kubegone.OutcomeKept })
}

// children returns nil if there are none.
func (l *childLog) children() *children {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.rows) == 0 {
		return nil
	}
	return ptr.To[children](lists.Map(slices.Sorted(maps.Keys(l.rows)), func(id apiclient.ID) kubegone.Row { return l.rows[id] }))
}

// UntilGone turns what delete.Request returns into what a [Task] returns: nil once every
// object is gone with its dependents, and [ErrNotYet], naming them, while some remain.
// A child with a keep marker counts as done, and is in [Step.Kept], if a selector or a manifest
// reached it. One that is named refuses the request, and so fails the task. So does one that
// the garbage collector would delete once the finalizer has gone.
func UntilGone(result *kubegone.Result, err error) error {
	switch {
	case errors.Is(err, kubegone.ErrInvalidInput):
		return Permanent(err)
	case err != nil:
		return err
	}
	for _, f := range result.Findings {
		isKept := func(row kubegone.Row) bool { return row.Object == f.Object && row.Outcome == kubegone.OutcomeKept }
		if f.Reason == kubegone.ReasonDataLoss && slices.ContainsFunc(result.Objects, isKept) {
			return fmt.Errorf("%s %s. %s", diagnose.Where(f.Object), f.Message, f.Remedy.Text)
		}
	}
	if result.Done() {
		return nil
	}
	remaining := lists.Without(children(result.Objects), func(row kubegone.Row) bool { return row.Outcome.Succeeded() })
	going := lists.Without(remaining, func(row kubegone.Row) bool { return row.Outcome == kubegone.OutcomeHeldBack })
	if len(going) == 0 || len(going) == len(remaining) {
		return fmt.Errorf("%w gone: %s", ErrNotYet, remaining)
	}
	return fmt.Errorf("%w gone: %s; held back until then: %s", ErrNotYet, going, remaining.with(kubegone.OutcomeHeldBack))
}
