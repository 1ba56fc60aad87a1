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
	v, finder := set.Call.View, set.Explainer.Finder()
	longRunning := func(m *inventory.Item) bool {
		return m.Is(apiclient.Deployments, apiclient.StatefulSets, apiclient.DaemonSets)
	}
	if !slices.ContainsFunc(set.Items, longRunning) {
		return nil
	}
	return each(plan.Workloads(set), longRunning, func(m *inventory.Item) []kubegone.Finding {
		w, err := controller.ReadWorkload(ctx, v, m.Object)
		if err != nil || w.Account().Name == "default" {
			return nil
		}
		kinds, err := v.Kinds(ctx)
		if err != nil {
			return nil
		}
		// Of the built-in kinds, only those that stand for something outside the
		// cluster are worth listing everywhere.
		candidates := slices.DeleteFunc(kinds.Preferred(), func(r *apiclient.Resource) bool {
			return !r.Can("list") || !r.Custom() && !r.Is(apiclient.Services, apiclient.PVs, apiclient.Nodes) && r.Kind != "Ingress"
		})
		everywhere := finder.Rules(ctx, "").Specialties(w.Account(), candidates)
		atHome := finder.Rules(ctx, m.Namespace).Specialties(w.Account(), candidates)
		atHome = slices.DeleteFunc(atHome, func(r *apiclient.Resource) bool { return !r.Namespaced || slices.Contains(everywhere, r) })

		var stranded []*apiclient.Object
		for _, object := range slices.Concat(v.ListKinds(ctx, "", everywhere...).Objects, v.ListKinds(ctx, m.Namespace, atHome...).Objects) {
			if set.Item(object.ID) == nil && slices.ContainsFunc(controller.Hints(object), func(hint controller.Hint) bool {
				if !slices.ContainsFunc(atHome, func(r *apiclient.Resource) bool { return r.Is(hint.Resource) }) {
					hint.Namespace = "" // one search serves every namespace
				}
				found := finder.Find(ctx, hint).Found
				return len(found) > 0 && !slices.ContainsFunc(found, func(w *controller.Workload) bool { return set.Item(w.ID) == nil }) &&
					slices.ContainsFunc(found, func(w *controller.Workload) bool { return w.ID == m.ID })
			}) {
				stranded = append(stranded, object)
			}
		}
		if len(stranded) == 0 {
			return nil
		}
		var names []string
		for _, object := range stranded {
			names = append(names, diagnose.Where(refs.Of(object)))
		}
		return []kubegone.Finding{warning(kubegone.Blocker{
			Reason: kubegone.ReasonControllerInUse, Object: m.Ref(),
			Message: "removes the finalizers of objects outside this deletion, which will get stuck without it: " + text.Some(names),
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

// pauseMarkers stop a controller from acting on an object at all.
var pauseMarkers = []string{"crossplane.io/paused", "cluster.x-k8s.io/paused"}

func suspended(ctx context.Context, set *inventory.Proposal) []kubegone.Finding {
	concerns := func(m *inventory.Item) bool { return m.Resource.Custom() && len(controller.Foreign(m.Object)) > 0 }
	return each(set.Items, concerns, func(m *inventory.Item) []kubegone.Finding {
		b := kubegone.Blocker{Object: m.Ref(), Remedy: remedy.Describe("Resume it first, if what it manages is meant to go too.", m.Ref())}
		for _, marker := range pauseMarkers {
			if value, paused := m.Annotations[marker]; paused && value != "false" {
				b.Reason, b.Message = kubegone.ReasonFinalizerPending, "is paused ("+marker+"), so its controller will not remove its finalizer"
				return []kubegone.Finding{warning(b)}
			}
		}
		if whole, err := cache.Whole[suspendable](ctx, set.Call.View, m.Object); err != nil || !whole.Spec.Suspend {
			return nil
		}
		b.Reason, b.Message = kubegone.ReasonCleanupSkipped, "is suspended, so its controller is likely to let it go without cleaning up"
		return []kubegone.Finding{warning(b)}
	})
}
