package preflight

import (
	"context"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
)

// admitted decides about the targets, and predicts for what goes with them.
func admitted(ctx context.Context, set *Set) (findings []kubegone.Finding, err error) {
	var inside []kubegone.Finding
	parallel.Do(
		func() { findings = admittedTargets(ctx, set.open()) },
		func() { inside, err = predict(ctx, set.open(), admittedInside) })
	return append(findings, inside...), err
}

func admittedTargets(ctx context.Context, set *affected.Set) []kubegone.Finding {
	var findings []kubegone.Finding
	refused := set.DryRunDeletes(ctx).Refused
	lapsing := set.LapsingDenials(ctx)
	for _, refusal := range refused {
		if apiclient.KindOf(refusal.Err) != apiclient.Forbidden && lapsing[refusal.ID] == nil {
			b := set.Explainer().Refused(ctx, refusal.Ref(), refusal.Resource, refusal.Err, "its deletion")
			findings = append(findings, blocking(diagnose.About(refusal.Ref(), "cannot be deleted", b)))
		}
	}
	if set.Intent().DryRuns == affected.DryRunAll {
		for _, untried := range set.DryRunDeletes(ctx).Untried {
			findings = append(findings, warning(kubegone.Blocker{
				Reason: kubegone.ReasonCheckFailed, Object: untried.Ref(), Message: "got no dry run: " + text.Clip(untried.Err.Error()),
				Remedy: remedy.Describe("Only the real DELETE will show whether admission accepts it.", untried.Ref()),
			}))
		}
	}
	return findings
}

// admittedInside looks at what Kubernetes' controllers will have to delete. A
// refusal there does not fail a request of ours; it stalls the deletion.
func admittedInside(ctx context.Context, set *affected.Set) []kubegone.Finding {
	others := set.Items()[len(set.Targets()):]
	if len(others) == 0 || set.Intent().DryRuns == affected.DryRunNone {
		return nil
	}
	admitters, _ := set.View().Admitters(ctx) // what could not be listed is unseen
	findings := each(others, func(m *affected.Item) bool {
		return !m.Terminating() && set.View().MayJudgeDeletion(ctx, admitters, m.Object)
	}, func(m *affected.Item) []kubegone.Finding {
		return lists.Map(set.Explainer().DeletionRefused(ctx, m.Object), warning)
	})
	// A finding names the webhook or policy and the kind, so many objects give the same.
	return lists.Map(lists.GroupBy(findings, kubegone.Finding.String), func(same []kubegone.Finding) kubegone.Finding { return same[0] })
}
