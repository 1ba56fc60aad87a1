package delete

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/resolve"
)

// FreeNames deletes the objects that have the targets' names, so that others can be created
// in their place. It is like [Objects], but returns nil only if no object has any of the names
// at its end: a keep marker refuses it, and whatever is left out or has come back fails it.
//
// Each target needs a Name. For a plan, make a dry run of [Objects]; DryRun and Confirm are
// invalid here.
func FreeNames(ctx context.Context, client *kubegone.Client, targets []kubegone.Target, opts Options) (*kubegone.Result, error) {
	if opts.DryRun != DryRunNone || opts.Confirm != nil || slices.ContainsFunc(targets, func(t kubegone.Target) bool { return t.Name == "" }) {
		err := cmp.Or(resolve.ValidateTargets(targets), operation.Invalid("freeing names takes targets with names, and no DryRun or Confirm"))
		return kubegone.ResultOf(err), err
	}
	_, hasDeadline := ctx.Deadline()
	if opts.Timeout > 0 || !hasDeadline { // the deletion and the last look share it
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cmp.Or(opts.Timeout, kubegone.DefaultTimeout))
		defer cancel()
	}
	targets = slices.Clone(targets)
	for i := range targets {
		targets[i].FromManifest = false // or one that is marked to be kept would be skipped
	}
	deleted, err := Objects(ctx, client, targets, opts)
	if err != nil {
		return deleted, err
	}

	targets = lists.Without(targets, func(t kubegone.Target) bool {
		isOnlyMarker := t.KeepMarker != "" && refs.ChoosesNothing(t)
		return isOnlyMarker || refs.IsLink(t)
	})
	names, asked := slices.Clone(targets), map[kubegone.Target]kubegone.Target{}
	for i := range names {
		names[i].UID, names[i].Filter = "", nil
		asked[names[i]] = targets[i]
	}
	taken, err := operation.Run(ctx, client, operation.Options{}, func(ctx context.Context, op *operation.Call) error {
		matches, err := resolve.Objects(ctx, op, names, true)
		for _, match := range matches {
			addIfTaken(op, match, asked[match.Target])
		}
		return err
	})
	if err != nil {
		isTaken := func(row kubegone.Row) bool {
			return slices.ContainsFunc(taken.Objects, func(other kubegone.Row) bool { return other.Object == row.Object })
		}
		taken.Objects, taken.Targets = append(taken.Objects, lists.Without(deleted.Objects, isTaken)...), deleted.Targets
		return taken, err
	}
	return deleted, nil
}

// addIfTaken records a row that fails the call, unless the match's name is known to be free.
func addIfTaken(op *operation.Call, match resolve.Match, asked kubegone.Target) {
	row := kubegone.Row{Object: match.Ref, Target: &asked, Role: kubegone.RoleTarget, Outcome: kubegone.OutcomeStillPresent, Err: match.Err}
	switch {
	case match.Err != nil:
		row.Outcome, row.Blockers = kubegone.OutcomeUnverified, []kubegone.Blocker{diagnose.Failure(match.Ref, match.Err, op.Reader.Server())}
	case match.Object != nil:
		row.Blockers = []kubegone.Blocker{{
			Reason: kubegone.ReasonRecreated, Object: match.Ref, Outlook: kubegone.OutlookNeedsAction,
			Message: "still has the name: it was left out of the deletion, or has taken the place of what was deleted",
			Remedy:  remedy.Describe("If it is meant to go, stop whatever creates it, and name it without a UID or a filter.", match.Ref),
		}}
	default:
		return
	}
	op.Add(row)
}
