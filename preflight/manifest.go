package preflight

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

const (
	// mostSought is how many of a manifest's objects are looked for in other namespaces.
	mostSought = 5
	// searchTimeout bounds that search.
	searchTimeout = 5 * time.Second
)

// manifestMismatch finds a manifest whose deletion would succeed without deleting
// what was meant: an empty one, or one that is given the wrong namespace.
func manifestMismatch(ctx context.Context, set *affected.Set) []kubegone.Finding {
	if len(set.Selection().Given) == 0 {
		return []kubegone.Finding{{
			Reason: kubegone.ReasonManifestMismatch, Message: "there are no targets: the manifest is empty, or a selector left nothing of it",
			Remedy: kubegone.Remedy{Text: "If it should have objects, check the selector and the command that produced it."},
		}}
	}
	listed := lists.Where(set.Selection().Matches, func(match resolve.Match) bool { return match.Target.FromManifest && match.Target.HelmRelease == "" })
	var findings []kubegone.Finding
	for _, matches := range lists.GroupBy(listed, func(match resolve.Match) string { return match.Target.DefaultNamespace }) {
		findings = append(findings, wrongNamespace(ctx, set, matches[0].Target.DefaultNamespace, matches)...)
	}
	return findings
}

// wrongNamespace judges the objects of manifests that were given one namespace.
func wrongNamespace(ctx context.Context, set *affected.Set, namespace string, matches []resolve.Match) []kubegone.Finding {
	defaulted := lists.Where(matches, func(match resolve.Match) bool {
		return match.Resource != nil && match.Resource.Namespaced && match.Target.Namespace == ""
	})
	if len(defaulted) == 0 {
		return nil
	}
	for _, match := range matches {
		if match.Object == nil {
			continue
		}
		home := match.Object.Annotations[wellknown.ReleaseNamespaceAnnotation]
		if home != "" && home != namespace {
			return mismatch(match.Ref, "belongs to a release in namespace "+text.Clip(home)+", but the manifest's objects that name no namespace were looked for in "+namespace)
		}
	}

	mayBeThere := func(match resolve.Match) bool { return match.Object != nil || match.Err != nil }
	isTheNamespace := func(match resolve.Match) bool {
		return refs.IsNamespace(set.View().Catalog(), match.Ref) && match.Ref.Name == namespace
	}
	if slices.ContainsFunc(defaulted, mayBeThere) || slices.ContainsFunc(matches, isTheNamespace) {
		return nil
	}
	homes := namespacesWith(ctx, set, defaulted[:min(len(defaulted), mostSought)])
	if len(homes) == 0 {
		return nil
	}
	return mismatch(refs.To(apiclient.Namespaces, "", namespace), "has none of the manifest's objects that name no namespace, but objects with their names are in "+text.Some(homes))
}

// namespacesWith returns the namespaces that have live namesakes of more than half
// of the objects. Few callers may list across namespaces, and the deletion does not
// need it, so a failure is not listed as unseen.
func namespacesWith(ctx context.Context, set *affected.Set, sought []resolve.Match) []string {
	ctx, cancel := context.WithTimeout(ctx, min(searchTimeout, set.Call().StepTimeout()))
	defer cancel()
	reader := set.Call().Reader.Quiet().Within(searchTimeout)
	namesakes := parallel.Map(sought, func(match resolve.Match) []*apiclient.Object {
		page, _ := reader.ListMetadata(ctx, match.Resource, apiclient.ByName("", match.Ref.Name))
		// An aggregated API may ignore the field selector.
		return slices.DeleteFunc(page.Items, func(o *apiclient.Object) bool { return o.Name != match.Ref.Name || o.Terminating() })
	})
	counts := map[string]int{}
	for _, object := range slices.Concat(namesakes...) {
		counts[object.Namespace]++
	}
	maps.DeleteFunc(counts, func(_ string, count int) bool { return 2*count <= len(sought) })
	return slices.Sorted(maps.Keys(counts))
}

func mismatch(ref kubegone.Ref, message string) []kubegone.Finding {
	return []kubegone.Finding{{
		Reason: kubegone.ReasonManifestMismatch, Object: ref, Message: message,
		Remedy: remedy.SkipCheck("If this is the right one", "manifest").With(
			installedIn.With(remedy.Look("", "kubectl", "get", "namespaces"))),
	}}
}

var installedIn = remedy.Option{Purpose: "To give the namespace that the manifest was installed in", InGo: "set manifest.Options.Namespace", WithFlags: "pass -n"}
