package preflight

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
)

func hasFinalizers(m *affected.Item) bool { return m.Certain && len(m.Finalizers) > 0 }

func finalizers(ctx context.Context, set *affected.Set) []kubegone.Finding {
	return each(set.Items(), hasFinalizers, func(m *affected.Item) []kubegone.Finding {
		var findings []kubegone.Finding
		for _, b := range set.Explainer().FinalizerBlockers(ctx, m.Object, set.Intent().DryRuns != affected.DryRunNone) {
			findings = append(findings, warning(diagnose.About(m.Ref(), "is likely to get stuck", b)))
		}
		return findings
	})
}

type suspendable struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Suspend bool `json:"suspend"`
	} `json:"spec"`
}

func suspended(ctx context.Context, set *affected.Set) []kubegone.Finding {
	catalog := set.View().Catalog()
	concerns := func(m *affected.Item) bool {
		return m.Resource.Custom() && len(controller.Foreign(catalog, m.Object)) > 0
	}
	return each(set.Items(), concerns, func(m *affected.Item) []kubegone.Finding {
		b := kubegone.Blocker{Object: m.Ref(), Remedy: remedy.Describe("Resume it first, if what it manages is meant to go too.", m.Ref())}
		if pause := set.Explainer().Paused(ctx, m.Object); len(pause) > 0 {
			return []kubegone.Finding{warning(diagnose.About(m.Ref(), "is likely to get stuck", pause[0]))}
		}
		if whole, err := cache.Whole[suspendable](ctx, set.View(), m.Object); err != nil || !whole.Spec.Suspend {
			return nil
		}
		b.Reason, b.Message = kubegone.ReasonCleanupSkipped, "is suspended, so its controller is likely to let it go without cleaning up"
		return []kubegone.Finding{warning(b)}
	})
}

func order(_ context.Context, set *affected.Set) []kubegone.Finding {
	if set.Intent().Unordered {
		return nil
	}
	_, bad := set.DeclaredOrder()
	return lists.Map(bad, func(b links.BadOrder) kubegone.Finding {
		ref := refs.Of(b.On)
		return warning(kubegone.Blocker{Reason: kubegone.ReasonPolicyConflict, Object: ref, Message: b.Message, Remedy: remedy.Describe("Correct the annotation.", ref)})
	})
}
