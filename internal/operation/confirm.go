package operation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/lists"
)

// Attempt is one of the two calls of an operation that is confirmed.
type Attempt struct {
	// Approved is nil for the dry run, and then its result.
	Approved *kubegone.Result
	Timeout  time.Duration
	Progress kubegone.Progress
}

// Confirmed makes a dry run, shows it to confirm, and then makes the real call. The two
// share the timeout, and the time that confirm takes is no part of it.
func Confirmed(ctx context.Context, opts Options, confirm func(context.Context, *kubegone.Result) error, call func(Attempt) (*kubegone.Result, error)) (*kubegone.Result, error) {
	began, timeout := time.Now(), limit(ctx, opts)
	plan, err := call(Attempt{Timeout: opts.Timeout, Progress: opts.Progress})
	left := max(timeout-time.Since(began), time.Nanosecond)
	// A call that keeps going has a plan beside its refusals.
	hasPlan := slices.ContainsFunc(plan.Objects, func(row kubegone.Row) bool { return row.Outcome == kubegone.OutcomePlanned })
	if hasPlan {
		shown := *plan
		shown.Objects = slices.Clone(plan.Objects)
		err = confirm(ctx, &shown)
	}
	if hasPlan && err == nil {
		return call(Attempt{Approved: plan, Timeout: left, Progress: withoutWarnings(opts.Progress, plan.Findings)})
	}
	if hasPlan {
		err = fmt.Errorf("nothing was changed: %w", err)
	}
	plan.DryRun, plan.PlanFor = false, ""
	return conclude(plan, err)
}

// withoutWarnings leaves out the events for findings that have been announced already.
func withoutWarnings(progress kubegone.Progress, known []kubegone.Finding) kubegone.Progress {
	if progress == nil {
		return nil
	}
	return func(ctx context.Context, event kubegone.Event) {
		if lists.None(known, func(f kubegone.Finding) bool { return f.String() == event.Message }) {
			progress(ctx, event)
		}
	}
}
