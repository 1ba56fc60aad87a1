package preflight

import (
	"context"
	"errors"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/cause"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/remedy"
	"github.com/kubegone/kubegone/internal/survey"
	"github.com/kubegone/kubegone/internal/view"
)

func rights(ctx context.Context, set *survey.Set) []kubegone.Finding {
	var findings []kubegone.Finding
	for _, refusal := range set.Rehearse(ctx) {
		if kube.KindOf(refusal.Err) == kube.Forbidden && !isImmortal(refusal.Member) {
			findings = append(findings, blocking(cause.Failure(refusal.Ref(), refusal.Err, "")))
		}
	}
	if set.Rehearsal == survey.RehearseNothing {
		findings = each(set.Targets(), func(m *survey.Member) bool { return !m.Terminating() }, func(m *survey.Member) []kubegone.Finding {
			return reviewed(ctx, set, m)
		})
	}
	for _, target := range set.Targets() {
		if target.Blind {
			findings = append(findings, warning(kubegone.Blocker{
				Reason: kubegone.ReasonForbidden, Object: target.Ref(),
				Message: "may be deleted but not read, so its keep markers may go unseen, and a stall cannot be explained",
				Remedy:  remedy.Look("Have the right to get it granted.", slices.Concat([]string{"kubectl", "auth", "can-i", "--list"}, remedy.In(target.Namespace))...),
			}))
		}
	}
	return findings
}

// reviewed asks about the right to delete, where no dry run is wanted.
func reviewed(ctx context.Context, set *survey.Set, target *survey.Member) []kubegone.Finding {
	for _, name := range []string{"", target.Name} {
		access := view.Access{Verb: "delete", Resource: target.Resource, Namespace: target.Namespace, Name: name}
		if allowed, err := set.Call.View.CallerMay(ctx, access); allowed || err != nil {
			return nil
		}
	}
	err := &kube.Failure{Kind: kube.Forbidden, Err: errors.New("the caller may not delete " + target.Resource.String())}
	return []kubegone.Finding{blocking(cause.Failure(target.Ref(), err, ""))}
}
