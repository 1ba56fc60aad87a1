package preflight

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// This file judges the kinds that could not be listed, beyond those for which a deletion is
// always refused.

// keep warns of kinds whose objects could be destroyed unchecked. One that the caller may not
// list counts only in a container, or behind a claim or a manager, where most is lost.
func keep(ctx context.Context, set *affected.Set) []kubegone.Finding {
	isElsewhere := func(gap graph.Gap) bool { return gap.Cause() == graph.Elsewhere }
	gaps := set.GapsOfLive()
	findings := lists.Map(lists.Where(gaps, isElsewhere), func(gap graph.Gap) kubegone.Finding {
		manager := refs.Of(set.Graph().Object(gap.Of))
		return warning(kubegone.Blocker{
			Reason: kubegone.ReasonProtected, Object: manager, Message: "prunes " + gap.Err.Error() + ", where nothing is checked or awaited",
			Remedy: remedy.Describe("If that is not meant, turn its pruning off first.", manager),
		})
	})
	if slices.ContainsFunc(set.Items(), (*affected.Item).IsNamespace) {
		findings = append(findings, lists.Map(set.View().Unserved(ctx), strandedInstances)...)
	}
	if set.Intent().IgnoreKeep || set.Unsearched() != nil {
		return findings
	}
	gaps = lists.Where(lists.Without(gaps, isElsewhere), func(gap graph.Gap) bool {
		if gap.Cause() == graph.Forbidden {
			inNamespace := gap.Type == graph.Contains && set.Graph().Object(gap.Of).IsNamespace()
			acceptedInCRD := gap.Type == graph.Contains && set.Intent().DeleteInstances // or else it is refused
			return inNamespace || acceptedInCRD || gap.Type == graph.Reclaims || gap.Type == graph.Prunes
		}
		return set.Policy().MayHide(set.Graph(), gap) && !set.Policy().Refuses(set.Graph(), gap)
	})
	for _, alike := range lists.GroupBy(gaps, graph.Gap.Cause) {
		kinds := sets.New(lists.Map(alike, func(gap graph.Gap) string { return gap.Resource.String() })...)
		b := kubegone.Blocker{
			Reason:  guard.GapReason(alike[0]),
			Message: "this deletion may take along objects that were not checked, since " + text.Some(sets.List(kinds)) + " cannot be read: " + text.Clip(alike[0].Err.Error()),
			Remedy:  remedy.Look("Repair that API first, if the targets can own objects of it.", "kubectl", "get", "apiservices"),
		}
		if alike[0].Cause() == graph.Forbidden {
			b.Message = "this deletion may take along objects that were not checked, since the caller may not read " + text.Some(sets.List(kinds))
			b.Remedy = remedy.CanI("A keep marker binds only a caller who may read it, so ask for that permission.", "")
			if slices.ContainsFunc(alike, func(gap graph.Gap) bool { return gap.Type == graph.Reclaims }) {
				b.Message += "; nor does it wait for any claim's disk, or keep a Secret that deleting the disk takes"
			}
		}
		findings = append(findings, warning(b))
	}
	return findings
}

// strandedInstances only warns, since one such CRD would otherwise refuse every namespace of its cluster.
func strandedInstances(crd *apiclient.Object) kubegone.Finding {
	return warning(kubegone.Blocker{
		Reason: kubegone.ReasonAPIUnavailable, Object: refs.Of(crd),
		Message: "serves no version, so any instances in a deleted namespace stay in storage, unseen and without their cleanup",
		Remedy:  remedy.Describe("If it may have instances, serve a version again first.", refs.Of(crd)),
	})
}

// instances refuses a CRD whose instances the caller may not list.
func instances(_ context.Context, set *affected.Set) (findings []kubegone.Finding) {
	for _, gap := range set.GapsOfLive() {
		crd := set.Item(gap.Of)
		if set.Intent().DeleteInstances || crd == nil || !crd.Is(apiclient.CRDs) || gap.Cause() != graph.Forbidden {
			continue
		}
		findings = append(findings, blocking(kubegone.Blocker{
			Reason: kubegone.ReasonInstancesRemaining, Object: crd.Ref(),
			Message: "would take along any instances, and they cannot be listed: " + text.Clip(gap.Err.Error()),
			Remedy:  remedy.DeleteInstances.With(remedy.Look("Leave the CRD out.", "kubectl", "get", crd.Name, "--all-namespaces")),
		}))
	}
	return findings
}
