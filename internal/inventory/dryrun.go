package inventory

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Refusal is the server's answer to a dry-run DELETE that did not pass.
type Refusal struct {
	*Item
	Err error
}

// DryRunResults are the dry runs that did not pass.
type DryRunResults struct {
	Refused []Refusal
	// Untried could not be had, which says nothing about the real DELETE.
	Untried []Refusal
}

// DryRunDeletes sends the targets' DELETEs as dry runs, however often it is
// called. A target that got no answer is left unverified.
//
// Where no webhook or policy can apply and the caller may delete every object of
// the kind, one target of each kind and namespace speaks for all.
func (p *Proposal) DryRunDeletes(ctx context.Context) DryRunResults {
	p.dryRunOnce.Do(func() {
		const few = 3
		targets := slices.DeleteFunc(slices.Clone(p.Targets()), func(m *Item) bool { return m.Terminating() || m.DeleteOnly })
		if p.DryRuns == DryRunNone {
			return
		}
		if p.DryRuns == DryRunAll || p.NoPredictions || len(targets) <= few {
			p.dryRun(ctx, targets)
			return
		}
		var first, others []*Item
		seen := map[apiclient.Scope]bool{}
		for _, target := range targets {
			if seen[target.Scope()] && !target.IsContainer() {
				others = append(others, target)
			} else {
				first, seen[target.Scope()] = append(first, target), true
			}
		}
		parallel.Do(func() { p.dryRun(ctx, first) }, func() { others = p.doubtful(ctx, others) })
		p.dryRun(ctx, others)
	})
	return p.dryRuns
}

// doubtful returns the targets that another of their kind cannot speak for.
func (p *Proposal) doubtful(ctx context.Context, targets []*Item) []*Item {
	if len(targets) == 0 {
		return nil
	}
	v := p.Call.View
	examples := map[apiclient.Scope]*Item{}
	for _, target := range targets {
		examples[target.Scope()] = target
	}
	var webhooks *DeleteWebhooks
	var allowed parallel.Memo[apiclient.Scope, bool]
	mayDeleteAny := func(m *Item) bool {
		return allowed.Get(m.Scope(), func() bool {
			everywhere, _ := v.CallerMay(ctx, cache.Access{Verb: "delete", Resource: m.Resource})
			if everywhere || m.Namespace == "" {
				return everywhere
			}
			here, _ := v.CallerMay(ctx, cache.Access{Verb: "delete", Resource: m.Resource, Namespace: m.Namespace})
			return here
		})
	}
	tasks := []func(){func() { webhooks = ReadDeleteWebhooks(ctx, v) }}
	for _, example := range examples {
		tasks = append(tasks, func() { mayDeleteAny(example) })
	}
	parallel.Do(tasks...)
	return slices.DeleteFunc(targets, func(m *Item) bool { return !webhooks.Unknown && mayDeleteAny(m) && !webhooks.Apply(ctx, m.Object) })
}

func (p *Proposal) dryRun(ctx context.Context, targets []*Item) {
	how := p.Deletion()
	how.DryRun = true
	for i, err := range parallel.Map(targets, func(target *Item) error {
		_, err := p.Call.Session.Delete(ctx, target.Object, how)
		return err
	}) {
		switch kind := apiclient.KindOf(err); {
		case kind == apiclient.OK, kind == apiclient.NotServed:
		case kind == apiclient.NoDryRun:
			p.dryRuns.Untried = append(p.dryRuns.Untried, Refusal{targets[i], err})
		case kind.Refusal():
			p.dryRuns.Refused = append(p.dryRuns.Refused, Refusal{targets[i], err})
		default:
			p.Call.Doubt(targets[i].Ref(), err)
		}
	}
}
