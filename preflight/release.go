package preflight

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/podcheck"
	"github.com/kubegone/kubegone/internal/text"
)

// releases judges the parts of Helm releases that are not items: hooks and records.
func releases(ctx context.Context, set *inventory.Proposal) []kubegone.Finding {
	findings := releasesLeftBehind(ctx, set)
	for _, release := range set.Releases {
		var before, after, records []kubegone.Finding
		// What a pre-delete hook leaves in place is there for the post-delete ones.
		left := slices.DeleteFunc(slices.Clone(release.PreDelete), func(hook helm.Hook) bool { return hook.DeleteOnSuccess })
		parallel.Do(
			func() { before = hooksCanStart(ctx, set, release, release.PreDelete, nil) },
			func() { after = hooksCanStart(ctx, set, release, release.PostDelete, left) },
			func() { records = recordsCanGo(ctx, set, release) },
		)
		findings = slices.Concat(findings, before, after, needsWhatGoes(set, release), records)
	}
	return findings
}

// hooksCanStart checks hooks as workloads, which may need each other or earlier ones.
func hooksCanStart(ctx context.Context, set *inventory.Proposal, release *inventory.Release, hooks, earlier []helm.Hook) []kubegone.Finding {
	if len(hooks) == 0 {
		return nil
	}
	var objects []runtime.Object
	for _, hook := range slices.Concat(hooks, earlier) {
		objects = append(objects, hook.Object)
	}
	workloads, err := podcheck.Check(ctx, set.Call, objects, release.Namespace, nil)
	if err != nil {
		return []kubegone.Finding{blocking(kubegone.Blocker{
			Reason: kubegone.ReasonJobFailed, Object: inventory.ReleaseRef(release.ID), Message: "has a hook that cannot be created: " + text.Clip(err.Error()),
			Remedy: hookRemedy("To go without the hooks, set Options.NoHooks.", release.ID),
		})}
	}
	var findings []kubegone.Finding
	for _, w := range workloads[:len(hooks)] {
		switch {
		case w.Err != nil:
			set.Call.Doubt(refs.Of(release.Latest), w.Err)
		case w.Barred != nil:
			findings = append(findings, blocking(diagnose.Failure(w.Ref, w.Barred, "")))
		}
		for _, finding := range w.Findings {
			finding.Remedy.Text += " The hook " + w.Ref.String() + " needs this; to go without the hooks, set Options.NoHooks."
			findings = append(findings, finding)
		}
	}
	return findings
}

// needsWhatGoes finds post-delete hooks that could start now, but not once the
// release's objects have gone.
func needsWhatGoes(set *inventory.Proposal, release *inventory.Release) []kubegone.Finding {
	if len(release.PostDelete) == 0 {
		return nil
	}
	going := map[kubegone.Ref]bool{}
	for _, item := range set.Cascade.Items {
		going[refs.To(item.Resource, item.Namespace, item.Name)] = true
	}
	var findings []kubegone.Finding
	for _, hook := range release.PostDelete {
		kind := hook.Object.GroupVersionKind()
		ref := kubegone.Ref{
			Group: kind.Group, Version: kind.Version, Kind: kind.Kind,
			Namespace: cmp.Or(hook.Object.GetNamespace(), release.Namespace), Name: cmp.Or(hook.Object.GetName(), hook.Object.GetGenerateName()),
		}
		delete(going, ref)
		data, _ := hook.Object.MarshalJSON() // it came from JSON
		spec, _ := controller.PodSpecOf(data)
		for _, needed := range diagnose.NeededToStart(ref.Namespace, &spec) {
			if going[needed] {
				findings = append(findings, blocking(kubegone.Blocker{
					Reason: kubegone.ReasonReferenceMissing, Object: needed, Message: "goes with the release, and the post-delete hook " + ref.String() + " cannot start without it",
					Remedy: hookRemedy("Make it a hook too, or mark it to be kept, or set Options.NoHooks to go without the hooks.", release.ID),
				}))
			}
		}
	}
	return findings
}

// recordsCanGo tries the deletion of the latest record, which speaks for all.
func recordsCanGo(ctx context.Context, set *inventory.Proposal, release *inventory.Release) []kubegone.Finding {
	if len(release.Records) == 0 {
		return nil
	}
	record := release.Records[len(release.Records)-1]
	if set.DryRuns == inventory.DryRunNone {
		return reviewed(ctx, set, &inventory.Item{Object: record})
	}
	how := set.Deletion()
	how.DryRun = true
	_, err := set.Call.Session.Delete(ctx, record, how)
	switch kind := apiclient.KindOf(err); {
	case kind == apiclient.OK, kind == apiclient.NoDryRun:
	case kind.Refusal():
		return []kubegone.Finding{blocking(set.Explainer.Refused(ctx, refs.Of(record), record.Resource, err, "its deletion"))}
	default:
		set.Call.Doubt(refs.Of(record), err)
	}
	return nil
}

// releasesLeftBehind warns of each release whose objects are deleted by a manifest.
// Pruning is no such case, since it means the release to go on.
func releasesLeftBehind(ctx context.Context, set *inventory.Proposal) []kubegone.Finding {
	if set.NoPredictions {
		return nil
	}
	var ids []helm.ID
	for _, match := range set.Matches {
		prunes := match.Target.Filter != nil && match.Target.Filter.Except != nil
		byManifest := match.Object != nil && match.Target.Source != "" && match.Release == nil
		if !byManifest || prunes || set.Item(match.Object.ID) == nil {
			continue
		}
		id := helm.OwnerOf(&match.Object.ObjectMeta)
		uninstalled := slices.ContainsFunc(set.Releases, func(release *inventory.Release) bool { return release.ID == id })
		wellFormed := helm.CheckName(id.Name) == nil && apiclient.CheckName(id.Namespace) == nil
		if wellFormed && !uninstalled && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, min(searchTimeout, set.Call.StepTimeout()))
	defer cancel()
	// The deletion does not need the answers, so a failure is not listed as unseen.
	session := set.Call.Session.Quiet().Within(searchTimeout)
	return slices.Concat(parallel.Map(ids, func(id helm.ID) []kubegone.Finding {
		mayHaveRecords := func(resource *apiclient.Resource) bool {
			records, err := inventory.ListRecords(ctx, session, resource, id)
			return len(records) > 0 || err != nil
		}
		if !mayHaveRecords(apiclient.Secrets) && !mayHaveRecords(apiclient.ConfigMaps) {
			return nil
		}
		return []kubegone.Finding{warning(kubegone.Blocker{
			Reason: kubegone.ReasonCleanupSkipped, Object: inventory.ReleaseRef(id),
			Message: "is the Helm release that these objects belong to; deleting them by a manifest leaves out its hooks and its records",
			Remedy: remedy.Look("To uninstall all of it, use Target.HelmRelease. To delete only these objects, add release to Checks.Skip.",
				"kubegone", "delete", "--helm-release", id.Name, "-n", id.Namespace, "--dry-run"),
		})}
	})...)
}

func hookRemedy(advice string, id helm.ID) kubegone.Remedy {
	return remedy.Look(advice, "helm", "get", "hooks", id.Name, "-n", id.Namespace)
}
