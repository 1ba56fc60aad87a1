package preflight

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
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

func controllersInUse(ctx context.Context, set *affected.Set) []kubegone.Finding {
	longRunning := ofKind(apiclient.Deployments, apiclient.StatefulSets, apiclient.DaemonSets)
	ofWorkloads := each(set.Workloads(), longRunning, func(m *affected.Item) []kubegone.Finding {
		w, err := controller.ReadWorkload(ctx, set.View(), m.Object)
		if err != nil {
			return nil
		}
		served := lists.Where(set.Explainer().Finder().ServedBy(ctx, w), func(s controller.Served) bool { return set.Item(s.ID) == nil })
		verb := "may remove"
		if slices.ContainsFunc(served, func(s controller.Served) bool { return s.Search.Certain }) {
			verb = "removes"
		}
		return stillNeeded(m, verb, lists.Map(served, func(s controller.Served) *apiclient.Object { return s.Object }))
	})
	ofDefinitions := each(set.Items(), func(m *affected.Item) bool { return controller.MayDefine(m.Object) }, func(m *affected.Item) []kubegone.Finding {
		definition := controller.ReadDefinition(ctx, set.View(), m.Object)
		return stillNeeded(m, "is needed to remove", lists.Where(set.View().ListKinds(ctx, "", definition.Kinds()...).Objects, func(object *apiclient.Object) bool {
			return set.Item(object.ID) == nil && definition.Serves(set.View().Catalog(), object)
		}))
	})
	return append(ofWorkloads, ofDefinitions...)
}

func stillNeeded(item *affected.Item, verb string, stranded []*apiclient.Object) []kubegone.Finding {
	if len(stranded) == 0 {
		return nil
	}
	names := lists.Map(stranded, func(object *apiclient.Object) string { return diagnose.Where(refs.Of(object)) })
	return []kubegone.Finding{warning(kubegone.Blocker{
		Reason: kubegone.ReasonControllerInUse, Object: item.Ref(),
		Message: verb + " the finalizers of objects outside this deletion, which will get stuck without it: " + text.Some(names),
		Remedy:  remedy.Look("Delete those objects first, or add them to this deletion.", "kubectl", "get", stranded[0].Resource.String(), "--all-namespaces"),
	})}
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
