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
	*Member
	Err error
}

// Rehearse sends the targets' DELETEs as dry runs, once, and returns those that
// the server refused. A target that got no answer is left unverified.
//
// Where no webhook or policy can apply and the caller may delete every object of
// the kind, one target of each kind and namespace speaks for all.
func (s *Set) Rehearse(ctx context.Context) []Refusal {
	s.rehearsed.Do(func() {
		const few = 3
		targets := slices.DeleteFunc(slices.Clone(s.Targets()), func(m *Member) bool { return m.Terminating() || m.Blind })
		if s.Rehearsal == RehearseNothing {
			return
		}
		if s.Rehearsal == RehearseAll || s.NoPredictions || len(targets) <= few {
			s.rehearse(ctx, targets)
			return
		}
		var first, others []*Member
		seen := map[apiclient.Scope]bool{}
		for _, target := range targets {
			if seen[target.Scope()] && !target.IsContainer() {
				others = append(others, target)
			} else {
				first, seen[target.Scope()] = append(first, target), true
			}
		}
		parallel.Do(func() { s.rehearse(ctx, first) }, func() { others = s.doubtful(ctx, others) })
		s.rehearse(ctx, others)
	})
	return s.refusals
}

// doubtful returns the targets that another of their kind cannot speak for.
func (s *Set) doubtful(ctx context.Context, targets []*Member) []*Member {
	if len(targets) == 0 {
		return nil
	}
	v := s.Call.View
	examples := map[apiclient.Scope]*Member{}
	for _, target := range targets {
		examples[target.Scope()] = target
	}
	var guards *Guards
	var allowed parallel.Memo[apiclient.Scope, bool]
	mayDeleteAny := func(m *Member) bool {
		return allowed.Get(m.Scope(), func() bool {
			everywhere, _ := v.CallerMay(ctx, cache.Access{Verb: "delete", Resource: m.Resource})
			if everywhere || m.Namespace == "" {
				return everywhere
			}
			here, _ := v.CallerMay(ctx, cache.Access{Verb: "delete", Resource: m.Resource, Namespace: m.Namespace})
			return here
		})
	}
	tasks := []func(){func() { guards = ReadDeleteWebhooks(ctx, v) }}
	for _, example := range examples {
		tasks = append(tasks, func() { mayDeleteAny(example) })
	}
	parallel.Do(tasks...)
	return slices.DeleteFunc(targets, func(m *Member) bool { return !guards.Unknown && mayDeleteAny(m) && !guards.Apply(ctx, m.Object) })
}

func (s *Set) rehearse(ctx context.Context, targets []*Member) {
	how := s.Deletion()
	how.DryRun = true
	for i, err := range parallel.Map(targets, func(target *Member) error {
		_, err := s.Delete(ctx, target.Object, how)
		return err
	}) {
		switch kind := apiclient.KindOf(err); {
		case kind == apiclient.OK, kind == apiclient.NotServed:
		case kind.Refusal():
			s.refusals = append(s.refusals, Refusal{targets[i], err})
		default:
			s.Doubt(targets[i].Ref(), err)
		}
	}
}

// Delete sends one DELETE, through whichever version serves the object's kind.
func (s *Set) Delete(ctx context.Context, object *apiclient.Object, how apiclient.Deletion) (apiclient.Receipt, error) {
	var receipt apiclient.Receipt
	sent := false
	err := s.Call.Conn.Routed(ctx, object.Resource, func(resource *apiclient.Resource) (err error) {
		receipt, err = s.Call.Conn.Delete(ctx, &apiclient.Object{Resource: resource, ObjectMeta: object.ObjectMeta}, how)
		sent = sent || receipt.Sent
		return err
	})
	receipt.Sent = sent
	return receipt, err
}
