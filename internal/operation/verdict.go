package operation

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
)

// verdict returns the error that the rows add up to. Ended is the context's
// error, if that is what ended the call, and changed says that something was written.
func verdict(result *kubegone.Result, ended error, changed bool) error {
	var unverified, present []kubegone.Row
	var refusals []kubegone.Finding
	if errors.Is(ended, context.Canceled) {
		blameCancellation(result.Objects)
	}
	for _, row := range result.Objects {
		if ended == nil && errors.Is(row.Err, context.DeadlineExceeded) {
			ended = context.DeadlineExceeded // a rate limiter saw it coming
		}
		switch {
		case row.Outcome == kubegone.OutcomeUnverified:
			unverified = append(unverified, row)
		case row.Outcome == kubegone.OutcomeFailed:
			return &kubegone.JobFailedError{Job: row, Err: ended}
		case row.Outcome == kubegone.OutcomeRequested:
		case len(row.Blockers) > 0:
			present = append(present, row)
			if row.Outcome == kubegone.OutcomeRefused {
				refusals = append(refusals, Finding(kubegone.SeverityBlocking, row.Blockers[0]))
			}
		}
	}
	switch {
	case len(unverified) > 0:
		return &kubegone.UnverifiedError{Objects: unverified, Err: ended}
	case len(refusals) > 0 && !changed:
		return &kubegone.RefusedError{Findings: refusals}
	case len(present) > 0:
		return &kubegone.StillPresentError{Objects: present, Err: ended}
	}
	return nil
}

// blameCancellation keeps the requests that a cancellation cut short from reading as a
// server that is too slow.
func blameCancellation(rows []kubegone.Row) {
	for i, row := range rows {
		if apiclient.Unanswered(row.Err) {
			rows[i].Blockers = []kubegone.Blocker{{
				Reason: kubegone.ReasonUnknown, Message: "the call was canceled before the API server had answered", Outlook: kubegone.OutlookUnknown,
				Remedy: remedy.Describe("Run this again.", cmp.Or(row.Object, row.Parent)),
			}}
		}
	}
}

// blameSuccessors gives each replaced object a blocker, which fails the call.
func blameSuccessors(rows []kubegone.Row) {
	for i, row := range rows {
		if row.Outcome == kubegone.OutcomeReplaced && len(row.Blockers) == 0 {
			successor := row.Object
			successor.UID = ""
			rows[i].Blockers = []kubegone.Blocker{diagnose.PutBack(successor)}
		}
	}
}

// Ways for a call's body to end, which never reach the caller.
var (
	// ErrPending ends the call without an error, whatever its rows say.
	ErrPending = errors.New("pending")
	// ErrOutOfTime ends it as its deadline would, with what little time is left.
	ErrOutOfTime = errors.New("out of time")
)

func conclude(result *kubegone.Result, err error) (*kubegone.Result, error) {
	requested := func(row kubegone.Row) bool { return row.Outcome == kubegone.OutcomeRequested }
	heldBack := lists.Where(result.Objects, func(row kubegone.Row) bool { return row.Outcome == kubegone.OutcomeHeldBack })
	switch {
	case errors.Is(err, ErrPending) && len(heldBack) > 0:
		result.Status, result.Error = kubegone.StatusStillPresent, (&kubegone.StillPresentError{Objects: heldBack}).Error()
		return result, nil
	case errors.Is(err, ErrPending), err == nil && slices.ContainsFunc(result.Objects, requested):
		result.Status = kubegone.StatusPending
		return result, nil
	case err != nil:
		result.Error = err.Error()
	}
	result.Status = kubegone.StatusOf(err)
	return result, err
}
