package preflight

import (
	"context"
	"errors"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
)

func rights(ctx context.Context, set *affected.Set) []kubegone.Finding {
	var findings []kubegone.Finding
	for _, refusal := range set.DryRunDeletes(ctx).Refused {
		if apiclient.KindOf(refusal.Err) == apiclient.Forbidden && !isProtectedNamespace(refusal.Item) {
			findings = append(findings, blocking(diagnose.Failure(refusal.Ref(), refusal.Err, "")))
		}
	}
	untried := map[apiclient.Scope]bool{}
	for _, target := range set.DryRunDeletes(ctx).Untried {
		untried[target.Scope()] = true
	}
	toReview := func(m *affected.Item) bool {
		hadNoDryRun := set.Intent().DryRuns == affected.DryRunNone || untried[m.Scope()]
		return !m.Terminating() && hadNoDryRun
	}
	findings = append(findings, each(set.Targets(), toReview, func(m *affected.Item) []kubegone.Finding { return reviewed(ctx, set, m) })...)
	for _, target := range set.Targets() {
		if target.DeleteOnly {
			findings = append(findings, warning(kubegone.Blocker{
				Reason: kubegone.ReasonForbidden, Object: target.Ref(),
				Message: "may be deleted but not read, so its keep markers may go unseen, and a stall cannot be explained",
				Remedy:  remedy.CanI("Ask for permission to get it.", target.Namespace),
			}))
		}
	}
	return findings
}

// reviewed asks about permission to delete, where there is no dry run.
func reviewed(ctx context.Context, set *affected.Set, target *affected.Item) []kubegone.Finding {
	for _, name := range []string{"", target.Name} {
		access := cache.Access{Verb: "delete", Resource: target.Resource, Namespace: target.Namespace, Name: name}
		if allowed, err := set.View().CallerMay(ctx, access); allowed || err != nil {
			return nil
		}
	}
	err := &apiclient.Failure{Kind: apiclient.Forbidden, Err: errors.New("the caller may not delete " + target.Resource.String())}
	return []kubegone.Finding{blocking(diagnose.Failure(target.Ref(), err, ""))}
}
