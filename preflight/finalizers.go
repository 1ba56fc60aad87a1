package preflight

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/plan"
	"github.com/kubegone/kubegone/internal/text"
)

func hasFinalizers(m *inventory.Item) bool { return len(m.Finalizers) > 0 }

func finalizers(ctx context.Context, set *inventory.Proposal) []kubegone.Finding {
	return each(set.Items, hasFinalizers, func(m *inventory.Item) []kubegone.Finding {
		var findings []kubegone.Finding
		for _, b := range set.Explainer.FinalizerBlockers(ctx, m.Object, set.DryRuns != inventory.DryRunNone) {
			findings = append(findings, warning(diagnose.About(m.Ref(), "is likely to get stuck", b)))
		}
		return findings
	})
}

func controllersInUse(ctx context.Context, set *inventory.Proposal) []kubegone.Finding {
	longRunning := func(m *inventory.Item) bool {
		return m.Is(apiclient.Deployments, apiclient.StatefulSets, apiclient.DaemonSets)
	}
	if !slices.ContainsFunc(set.Items, longRunning) {
		return nil
	}
	return each(plan.Workloads(set), longRunning, func(m *inventory.Item) []kubegone.Finding {
		w, err := controller.ReadWorkload(ctx, set.Call.View, m.Object)
		if err != nil {
			return nil
		}
		var (
			stranded []*apiclient.Object
			names    []string
			verb     = "may remove"
		)
		for _, served := range set.Explainer.Finder().ServedBy(ctx, w) {
			if set.Item(served.ID) != nil {
				continue
			}
			stranded, names = append(stranded, served.Object), append(names, diagnose.Where(refs.Of(served.Object)))
			if served.Search.Certain {
				verb = "removes"
			}
		}
		if len(stranded) == 0 {
			return nil
		}
		return []kubegone.Finding{warning(kubegone.Blocker{
			Reason: kubegone.ReasonControllerInUse, Object: m.Ref(),
			Message: verb + " the finalizers of objects outside this deletion, which will get stuck without it: " + text.Some(names),
			Remedy:  remedy.Look("Delete those objects first, or add them to this deletion.", "kubectl", "get", stranded[0].Resource.String(), "--all-namespaces"),
		})}
	})
}

type suspendable struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Suspend bool `json:"suspend"`
	} `json:"spec"`
}

func suspended(ctx context.Context, set *inventory.Proposal) []kubegone.Finding {
	catalog := set.Call.View.Catalog()
	concerns := func(m *inventory.Item) bool {
		return m.Resource.Custom() && len(controller.Foreign(catalog, m.Object)) > 0
	}
	return each(set.Items, concerns, func(m *inventory.Item) []kubegone.Finding {
		b := kubegone.Blocker{Object: m.Ref(), Remedy: remedy.Describe("Resume it first, if what it manages is meant to go too.", m.Ref())}
		mark := catalog.PauseMarker(m.Object)
		if mark.Key != "" {
			b.Reason, b.Message = kubegone.ReasonFinalizerPending, "is paused ("+mark.Key+"), so its controller is not likely to remove its finalizer"
			return []kubegone.Finding{warning(b)}
		}
		if whole, err := cache.Whole[suspendable](ctx, set.Call.View, m.Object); err != nil || !whole.Spec.Suspend {
			return nil
		}
		b.Reason, b.Message = kubegone.ReasonCleanupSkipped, "is suspended, so its controller is likely to let it go without cleaning up"
		return []kubegone.Finding{warning(b)}
	})
}
