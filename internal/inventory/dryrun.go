package inventory

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Refusal is the server's answer to a rehearsed DELETE that did not pass.
type Refusal struct {
	*Item
	Err error
}

// DryRunDeletes sends the targets' DELETEs as dry runs, once, and returns those that
// the server refused. A target that got no answer is left unverified.
//
// Where no webhook or policy can apply and the caller may delete every object of
// the kind, one target of each kind and namespace speaks for all.
func (s *Set) DryRunDeletes(ctx context.Context) []Refusal {
	s.dryRunOnce.Do(func() {
		const few = 3
		targets := slices.DeleteFunc(slices.Clone(s.Targets()), func(m *Item) bool { return m.Terminating() || m.DeleteOnly })
		if s.DryRuns == DryRunNone {
			return
		}
		if s.DryRuns == DryRunAll || s.NoPredictions || len(targets) <= few {
			s.dryRun(ctx, targets)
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
		parallel.Do(func() { s.dryRun(ctx, first) }, func() { others = s.doubtful(ctx, others) })
		s.dryRun(ctx, others)
	})
	return s.refusals
}

// doubtful returns the targets that another of their kind cannot speak for.
func (s *Set) doubtful(ctx context.Context, targets []*Item) []*Item {
	if len(targets) == 0 {
		return nil
	}
	v := s.Call.View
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

func (s *Set) dryRun(ctx context.Context, targets []*Item) {
	how := s.Deletion()
	how.DryRun = true
	for i, err := range parallel.Map(targets, func(target *Item) error {
		_, err := s.Delete(ctx, target.Object, how)
		return err
	}) {
		switch kind := apiclient.KindOf(err); {
		case kind == apiclient.OK, kind == apiclient.NotServed:
		case kind == apiclient.NoDryRun:
			s.NotDryRun = append(s.NotDryRun, Refusal{targets[i], err})
		case kind.Refusal():
			s.refusals = append(s.refusals, Refusal{targets[i], err})
		default:
			s.Doubt(targets[i].Ref(), err)
		}
	}
}

// Delete sends one DELETE, through whichever version serves the object's kind.
func (s *Set) Delete(ctx context.Context, object *apiclient.Object, how apiclient.Deletion) (apiclient.DeleteResult, error) {
	var receipt apiclient.DeleteResult
	sent := false
	err := s.Call.Session.Routed(ctx, object.Resource, func(resource *apiclient.Resource) (err error) {
		receipt, err = s.Call.Session.Delete(ctx, apiclient.NewObject(resource, object.ObjectMeta), how)
		sent = sent || receipt.Sent
		return err
	})
	receipt.Sent = sent
	return receipt, err
}
