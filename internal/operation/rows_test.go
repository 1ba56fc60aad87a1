package operation_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/testing/fakeapi"
)

var (
	first  = kubegone.Ref{Version: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "first", UID: "1"}
	second = kubegone.Ref{Version: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "second", UID: "2"}
	cause  = []kubegone.Blocker{{Reason: kubegone.ReasonUnknown, Message: "a cause"}}
)

// A move is something that a call does to a row.
type move func(*operation.Call, kubegone.Ref)

func keep(c *operation.Call, r kubegone.Ref) { c.Keep(refs.ID(r)) }
func include(c *operation.Call, r kubegone.Ref) {
	c.Include(kubegone.Row{Object: r, Role: kubegone.RoleTarget})
}
func request(c *operation.Call, r kubegone.Ref)   { c.Request(refs.ID(r), cause) }
func await(c *operation.Call, r kubegone.Ref)     { c.Await(refs.ID(r)) }
func explain(c *operation.Call, r kubegone.Ref)   { c.Explain(refs.ID(r), cause) }
func drop(c *operation.Call, r kubegone.Ref)      { c.Drop(refs.ID(r)) }
func send(c *operation.Call, r kubegone.Ref)      { c.DeleteSent(refs.ID(r)) }
func doubt(c *operation.Call, r kubegone.Ref)     { c.Doubt(r, errors.New("no answer")) }
func outOfTime(c *operation.Call, _ kubegone.Ref) { time.Sleep(time.Until(c.Deadline) + time.Second) }
func loseSight(c *operation.Call, r kubegone.Ref) {
	c.LoseSight(refs.ID(r), errors.New("no answer"), cause)
}

func holdBack(c *operation.Call, r kubegone.Ref) {
	c.HoldBack(refs.ID(r), kubegone.OutcomeHeldBack, nil, cause...)
}

func stop(outcome kubegone.Outcome) move {
	return func(c *operation.Call, r kubegone.Ref) { c.Stop(refs.ID(r), outcome, nil, cause...) }
}

func settle(outcome kubegone.Outcome) move {
	return func(c *operation.Call, r kubegone.Ref) { c.Settle(refs.ID(r), outcome) }
}

var deleted, replaced, refused = settle(kubegone.OutcomeDeleted), settle(kubegone.OutcomeReplaced), stop(kubegone.OutcomeRefused)

// play runs a call that makes a list of moves for each of up to two targets.
func play(t *testing.T, opts operation.Options, moves ...[]move) (result *kubegone.Result, err error) {
	synctest.Test(t, func(t *testing.T) {
		result, err = operation.Run(t.Context(), fakeapi.New(t).Client, opts, func(_ context.Context, c *operation.Call) error {
			for i, target := range []kubegone.Ref{first, second}[:len(moves)] {
				include(c, target)
				for _, m := range moves[i] {
					m(c, target)
				}
			}
			c.Emit(kubegone.EventStage, kubegone.Ref{}, "over")
			return nil
		})
	})
	return result, err
}

func TestRowTransitions(t *testing.T) {
	type outcomes = []kubegone.Outcome
	for name, tc := range map[string]struct {
		moves []move
		want  outcomes
	}{
		"an untouched target is held back":            {nil, outcomes{kubegone.OutcomeHeldBack}},
		"an awaited one is still present":             {[]move{await}, outcomes{kubegone.OutcomeStillPresent}},
		"a late explanation does not undo a success":  {[]move{await, deleted, explain}, outcomes{kubegone.OutcomeDeleted}},
		"nor does a failed read":                      {[]move{await, deleted, loseSight}, outcomes{kubegone.OutcomeDeleted}},
		"nor a refusal, nor dropping it":              {[]move{deleted, refused, drop}, outcomes{kubegone.OutcomeDeleted}},
		"a deleted object can turn out replaced":      {[]move{deleted, replaced}, outcomes{kubegone.OutcomeReplaced}},
		"a replaced one stays so":                     {[]move{replaced, deleted}, outcomes{kubegone.OutcomeReplaced}},
		"a refusal outlasts a wait":                   {[]move{refused, await, explain}, outcomes{kubegone.OutcomeRefused}},
		"a refused object may go all the same":        {[]move{refused, deleted}, outcomes{kubegone.OutcomeDeleted}},
		"what is awaited is never called held back":   {[]move{await, holdBack}, outcomes{kubegone.OutcomeStillPresent}},
		"what cannot be read is not called present":   {[]move{await, loseSight, explain}, outcomes{kubegone.OutcomeUnverified}},
		"a kept target is not requested or awaited":   {[]move{keep, request, await}, outcomes{kubegone.OutcomeKept}},
		"one that would go with another is not kept":  {[]move{keep, include}, outcomes{kubegone.OutcomeHeldBack}},
		"a dropped row is not shown, and stays away":  {[]move{await, drop, deleted}, nil},
		"two doubts about it share that row":          {[]move{deleted, doubt, doubt}, outcomes{kubegone.OutcomeDeleted, kubegone.OutcomeUnverified}},
		"a doubt about what is gone gets its own row": {[]move{deleted, doubt}, outcomes{kubegone.OutcomeDeleted, kubegone.OutcomeUnverified}},
	} {
		t.Run(name, func(t *testing.T) {
			var last kubegone.Event
			result, _ := play(t, operation.Options{Progress: func(_ context.Context, e kubegone.Event) { last = e }}, tc.moves)
			var got outcomes
			gone := 0
			for _, row := range result.Objects {
				got = append(got, row.Outcome)
				if row.Outcome.Succeeded() {
					gone++
				}
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("the outcomes are %v, want %v", got, tc.want)
			}
			if last.Gone != gone || last.Total != len(got) {
				t.Errorf("the last event counts %d of %d, and the result %d of %d", last.Gone, last.Total, gone, len(got))
			}
		})
	}
}

func TestVerdict(t *testing.T) {
	for name, tc := range map[string]struct {
		first, second []move
		strict        bool
		want          kubegone.Status
	}{
		"gone and kept":                      {first: []move{deleted}, second: []move{keep}, want: kubegone.StatusDone},
		"not waited for":                     {first: []move{deleted}, second: []move{request}, want: kubegone.StatusPending},
		"one survivor":                       {first: []move{deleted}, second: []move{await, explain}, want: kubegone.StatusStillPresent},
		"unverified outranks present":        {first: []move{await, explain}, second: []move{await, loseSight}, want: kubegone.StatusUnverified},
		"refused, with nothing changed":      {first: []move{refused}, second: []move{holdBack}, want: kubegone.StatusRefused},
		"refused, after something was sent":  {first: []move{refused}, second: []move{send, deleted}, want: kubegone.StatusStillPresent},
		"a failed Job":                       {first: []move{stop(kubegone.OutcomeFailed)}, second: []move{holdBack}, want: kubegone.StatusJobFailed},
		"a failed search outranks present":   {first: []move{await, explain}, second: []move{deleted, doubt}, want: kubegone.StatusUnverified},
		"one that time cut short does not":   {first: []move{await, explain}, second: []move{deleted, outOfTime, doubt}, want: kubegone.StatusStillPresent},
		"but it is no proof of success":      {first: []move{deleted}, second: []move{await, outOfTime, doubt, deleted}, want: kubegone.StatusUnverified},
		"replaced":                           {first: []move{replaced}, second: []move{deleted}, want: kubegone.StatusDone},
		"replaced, in a call that is strict": {first: []move{replaced}, second: []move{deleted}, strict: true, want: kubegone.StatusStillPresent},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := play(t, operation.Options{Strict: tc.strict}, tc.first, tc.second)
			if result.Status != tc.want || (err == nil) != (tc.want.ExitCode() == 0) {
				t.Errorf("the call ended as %s with %v, want %s", result.Status, err, tc.want)
			}
		})
	}
}
