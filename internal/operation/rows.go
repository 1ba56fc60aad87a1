package operation

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
)

// A state is where a row stands. Every change of state is a method in this file, but
// for [Call.Doubt].
//
//	untouched ─▶ awaited ─▶ settled
//	 │    ▲         │
//	 │    ▼         ▼
//	 │   kept    stopped ─▶ settled
//	 └─▶ requested, stopped, settled or dropped
type state int

const (
	// untouched is an object that nothing has been done about yet. A result shows it
	// as held back, or as planned.
	untouched state = iota
	// kept is a target that is left out for its keep marker.
	kept
	// requested is being deleted, in a call that does not wait.
	requested
	// awaited is being waited for, and shows as still present.
	awaited
	// stopped has an outcome that is no success, and blockers that say why.
	stopped
	// settled is a success, which nothing takes back.
	settled
	// dropped has turned out not to be the call's business, and is not shown.
	dropped
)

type row struct {
	kubegone.Row
	state state
}

// Add records a row whose outcome is known, unless its object already has one.
func (c *Call) Add(known kubegone.Row) {
	state := stopped
	if known.Outcome.Succeeded() {
		state = settled
	}
	c.add(row{Row: known, state: state})
}

// Include records an object that the call is to deal with, unless it has a row.
func (c *Call) Include(unfinished kubegone.Row) {
	unfinished.Outcome = kubegone.OutcomeHeldBack
	c.add(row{Row: unfinished, state: untouched})
	c.move(refs.ID(unfinished.Object), untouched, kubegone.OutcomeHeldBack, nil, nil, kept)
}

// Keep says that a target is left alone for its keep marker.
func (c *Call) Keep(id apiclient.ID) { c.move(id, kept, kubegone.OutcomeKept, nil, nil, untouched) }

// Request says that an object is on its way out, and is not waited for.
func (c *Call) Request(id apiclient.ID, blockers []kubegone.Blocker) {
	c.move(id, requested, kubegone.OutcomeRequested, nil, blockers, untouched)
}

// Await says that an object is being waited for.
func (c *Call) Await(id apiclient.ID) {
	c.move(id, awaited, kubegone.OutcomeStillPresent, nil, nil, untouched, dropped)
}

// Explain says why an object that is waited for is still present.
func (c *Call) Explain(id apiclient.ID, blockers []kubegone.Blocker) {
	c.move(id, awaited, kubegone.OutcomeStillPresent, nil, blockers, awaited)
}

// LoseSight says that an object that is waited for can no longer be read.
func (c *Call) LoseSight(id apiclient.ID, err error, blockers []kubegone.Blocker) {
	c.move(id, stopped, kubegone.OutcomeUnverified, err, blockers, awaited)
}

// HoldBack stops an object that nothing has been done about.
func (c *Call) HoldBack(id apiclient.ID, outcome kubegone.Outcome, err error, blockers ...kubegone.Blocker) {
	c.move(id, stopped, outcome, err, blockers, untouched)
}

// Stop gives an object an outcome that is no success.
func (c *Call) Stop(id apiclient.ID, outcome kubegone.Outcome, err error, blockers ...kubegone.Blocker) {
	c.move(id, stopped, outcome, err, blockers, untouched, kept, awaited, stopped)
}

// Settle gives an object an outcome that is a success. A deleted object can still
// turn out to be replaced; blockers then make that a failure.
func (c *Call) Settle(id apiclient.ID, outcome kubegone.Outcome, blockers ...kubegone.Blocker) {
	c.move(id, settled, outcome, nil, blockers, untouched, kept, requested, awaited, stopped)
	if outcome == kubegone.OutcomeReplaced {
		c.move(id, settled, outcome, nil, blockers, settled)
	}
}

// Advise names an option in the remedies of an object's causes.
func (c *Call) Advise(id apiclient.ID, option remedy.Option) {
	c.note(id, func(r *row) { r.Blockers = diagnose.WithOption(r.Blockers, option) })
}

// Drop takes an object out of the result.
func (c *Call) Drop(id apiclient.ID) { c.move(id, dropped, "", nil, nil, untouched, awaited, stopped) }

// Schedule notes the stage in which an object gets its DELETE, 0 for none, and what it
// waits for.
func (c *Call) Schedule(id apiclient.ID, stage int, after string) {
	c.note(id, func(r *row) { r.Stage, r.After = stage, after })
}

// DeleteSent notes that the server has accepted an object's DELETE, or may have.
func (c *Call) DeleteSent(id apiclient.ID) {
	c.Changed()
	c.note(id, func(r *row) { r.DeleteSent = true })
}

func (c *Call) add(r row) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.Object.UID != "" {
		id := refs.ID(r.Object)
		if c.index[id] != nil {
			return
		}
		c.index[id] = &r
	}
	c.rows = append(c.rows, &r)
	if r.Outcome.Succeeded() {
		c.gone++
	}
}

// move changes the state of a row that is in one of the states from, and reports
// whether it was.
func (c *Call) move(id apiclient.ID, to state, outcome kubegone.Outcome, err error, blockers []kubegone.Blocker, from ...state) (moved bool) {
	c.note(id, func(r *row) {
		if !slices.Contains(from, r.state) {
			return
		}
		if r.Outcome.Succeeded() {
			c.gone--
		}
		if outcome.Succeeded() {
			c.gone++
			r.Elapsed = cmp.Or(r.Elapsed, c.Limit-time.Until(c.Deadline))
		}
		if r.state == dropped {
			c.dropped--
		}
		if to == dropped {
			c.dropped++
		}
		r.state, r.Outcome, r.Err, r.Blockers, moved = to, outcome, err, blockers, true
	})
	return moved
}

func (c *Call) note(id apiclient.ID, change func(*row)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.index[id]; r != nil {
		change(r)
	}
}
