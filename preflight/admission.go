package preflight

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/admission"
	"github.com/kubegone/kubegone/internal/cause"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/survey"
)

func admitted(ctx context.Context, set *survey.Set) []kubegone.Finding {
	var findings, inside []kubegone.Finding
	parallel.Do(func() {
		for _, refusal := range set.Rehearse(ctx) {
			if kube.KindOf(refusal.Err) != kube.Forbidden {
				b := set.Explainer.Refused(ctx, refusal.Ref(), refusal.Resource, refusal.Err, "its deletion")
				findings = append(findings, blocking(cause.About(refusal.Ref(), "cannot be deleted", b)))
			}
		}
	}, func() { inside = admittedInside(ctx, set) })
	return append(findings, inside...)
}

// admittedInside looks at what Kubernetes' controllers will have to delete. A
// refusal there does not fail a request of ours; it stalls the deletion.
func admittedInside(ctx context.Context, set *survey.Set) []kubegone.Finding {
	others := set.Members[len(set.Targets()):]
	if len(others) == 0 || set.NoPredictions || set.Rehearsal == survey.RehearseNothing {
		return nil
	}
	guards := admission.Read(ctx, set.Call.View)
	findings := each(others, func(m *survey.Member) bool { return !m.Terminating() && guards.Apply(ctx, m.Object) }, func(m *survey.Member) []kubegone.Finding {
		var findings []kubegone.Finding
		for _, b := range set.Explainer.DeletionRefused(ctx, m.Object) {
			findings = append(findings, warning(b))
		}
		return findings
	})
	return slices.CompactFunc(findings, func(a, b kubegone.Finding) bool { return a.String() == b.String() })
}
