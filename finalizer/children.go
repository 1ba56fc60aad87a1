package finalizer

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/text"
)

// children is what an attempt's calls found of the objects that they were to delete.
// It is not changed once made.
type children struct {
	blockers []kubegone.Blocker
	kept     []kubegone.Ref
}

// keptNote returns a clause about the kept children, or "".
func (c *children) keptNote() string {
	if c == nil || len(c.kept) == 0 {
		return ""
	}
	names := make([]string, len(c.kept))
	for i, ref := range c.kept {
		names[i] = diagnose.Where(ref)
	}
	return "left in place for a keep marker: " + text.Some(names)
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

// children returns nil if there is nothing to tell.
func (l *childLog) children() *children {
	l.mu.Lock()
	defer l.mu.Unlock()
	var found children
	for _, id := range slices.Sorted(maps.Keys(l.rows)) {
		switch row := l.rows[id]; row.Outcome {
		case kubegone.OutcomeKept:
			found.kept = append(found.kept, row.Object)
		case kubegone.OutcomeHeldBack:
		default:
			found.blockers = append(found.blockers, row.Blockers...)
		}
	}
	if len(found.blockers)+len(found.kept) == 0 {
		return nil
	}
	return &found
}

// joinClauses joins the clauses that are not empty.
func joinClauses(clauses ...string) string {
	return strings.Join(slices.DeleteFunc(clauses, func(clause string) bool { return clause == "" }), "; ")
}
