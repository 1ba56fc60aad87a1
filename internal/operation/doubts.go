package operation

import (
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
)

// A doubt is a failed search for what a target holds or owns.
type doubt struct {
	target kubegone.Ref
	err    error
}

// Doubt says that what a target holds or owns could not be read. A search that the end
// of the call cut short counts only if nothing is seen to remain: otherwise it would
// replace a known cause with the advice to check the network.
func (c *Call) Doubt(target kubegone.Ref, err error) {
	if c.events.ctx.Err() == nil || !c.anyRow(isAwaited) {
		c.record(doubt{target, err})
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cutShort = append(c.cutShort, doubt{target, err})
}

// DoubtSuccess says that the call has ended before its last look at what the targets left behind.
// That counts only if the rows would add up to a success.
func (c *Call) DoubtSuccess(err error) { c.lastLookErr = err }

// recordCutShort is for when the call has ended, since the last object may have gone
// after such a search.
func (c *Call) recordCutShort() {
	if c.anyRow(isAwaited) {
		return
	}
	for _, d := range c.cutShort {
		c.record(d)
	}
	if c.lastLookErr == nil {
		return
	}
	result := c.Snapshot()
	if len(result.Objects) > 0 && verdict(result, nil, c.HasChanged()) == nil {
		c.record(doubt{result.Objects[0].Object, c.lastLookErr})
	}
}

func (c *Call) record(d doubt) {
	blockers := []kubegone.Blocker{diagnose.Failure(d.target, d.err, c.Reader.Server())}
	if c.move(refs.ID(d.target), stopped, kubegone.OutcomeUnverified, d.err, blockers, untouched, awaited, stopped) {
		return
	}
	// The target itself is gone, so the doubt needs a row of its own.
	if !c.anyRow(func(r *row) bool { return r.Object == kubegone.Ref{} && r.Parent == d.target }) {
		c.Add(kubegone.Row{Role: kubegone.RoleDependent, Parent: d.target, Outcome: kubegone.OutcomeUnverified, Err: d.err, Blockers: blockers})
	}
}

func isAwaited(r *row) bool { return r.state == awaited }

func (c *Call) anyRow(holds func(*row) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.rows, holds)
}
