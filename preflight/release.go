package preflight

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/jobs"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/internal/text"
)

// releases judges the parts of Helm releases that are not items.
func releases(ctx context.Context, set *affected.Set) []kubegone.Finding {
	findings := slices.Concat(unrecorded(set), releasesLeftBehind(ctx, set))
	for _, u := range set.Uninstalls() {
		// What a pre-delete hook leaves in place is there for the post-delete ones.
		left := lists.Without(u.PreDelete, func(hook helm.Hook) bool { return hook.DeleteOnSuccess })
		before, after := hooksCanStart(ctx, set, u, u.PreDelete, nil), hooksCanStart(ctx, set, u, u.PostDelete, left)
		findings = slices.Concat(findings, before, after, needsWhatGoes(set, u), cameBack(set, u), pending(u))
	}
	return findings
}

// unrecorded refuses the live objects of a release whose records were not found.
func unrecorded(set *affected.Set) []kubegone.Finding {
	live := lists.Where(set.Selection().Matches, func(match resolve.Match) bool {
		item := set.Item(refs.ID(match.Ref))
		return match.Target.HelmRelease != "" && match.Release == nil && item != nil && !set.Graph().IsLeaving(item.ID)
	})
	releaseOf := func(match resolve.Match) helm.ID { return helm.OwnerOf(&match.Object.ObjectMeta) }
	return lists.Map(lists.GroupBy(live, releaseOf), func(matches []resolve.Match) kubegone.Finding {
		id := releaseOf(matches[0])
		return blocking(kubegone.Blocker{
			Reason: kubegone.ReasonManifestMismatch, Object: resolve.ReleaseRef(id),
			Message: "has no record that could be found, but live objects belong to it: " + text.Some(lists.Map(matches, func(match resolve.Match) string { return match.Ref.String() })),
			Remedy: remedy.SkipCheck("To delete just these objects, without its hooks", "release").With(
				remedy.Look("Uninstall it with the tool that has its record.", "kubectl", "get", "secrets", "--all-namespaces", "--selector="+id.Selector())),
		})
	})
}

// cameBack refuses to go on with an uninstall while an object has come back since it began.
func cameBack(set *affected.Set, u *affected.Uninstall) []kubegone.Finding {
	back := lists.Where(u.Matches, func(match resolve.Match) bool { return match.CameBack() && set.Item(match.Object.ID) == nil })
	return lists.Map(back, func(match resolve.Match) kubegone.Finding {
		b := diagnose.Recreated(set.View().Catalog(), match.Object)
		b.Remedy = remedy.Delete("Stop whatever puts it back, delete it, and then run this again.", match.Ref, "It is gone for good, although it no longer says that it is the release's.")
		return blocking(b)
	})
}

// pending warns of a Helm that may still be running. Its lock stops only one that has yet to start.
func pending(u *affected.Uninstall) []kubegone.Finding {
	if !u.Revision.Status.IsPending() {
		return nil
	}
	return []kubegone.Finding{warning(kubegone.Blocker{
		Reason: kubegone.ReasonRecreated, Object: u.Ref(),
		Message: "is " + text.Clip(string(u.Revision.Status)) + "; if Helm is still running, it can create objects after they were deleted",
		Remedy:  remedy.Look("Stop whatever deploys it first.", "helm", "history", u.Name, "-n", u.Latest().Namespace),
	})}
}

func hooksCanStart(ctx context.Context, set *affected.Set, u *affected.Uninstall, hooks, earlier []helm.Hook) []kubegone.Finding {
	findings, err := jobs.Check(ctx, set.Call(), jobs.Sequence{Namespace: u.Namespace, Hooks: hooks}, earlier)
	if err != nil {
		findings = append(findings, blocking(kubegone.Blocker{
			Reason: kubegone.ReasonJobFailed, Object: u.Ref(), Message: "has a hook that cannot be created: " + text.Clip(err.Error()),
			Remedy: hookRemedy("Correct the hook.", u.ID),
		}))
	}
	return findings
}

func hookRemedy(advice string, id helm.ID) kubegone.Remedy {
	return remedy.NoHooks.With(remedy.Look(advice, "helm", "get", "hooks", id.Name, "-n", id.Namespace))
}

// needsWhatGoes finds post-delete hooks that could start now, but not once the
// release's objects have gone.
func needsWhatGoes(set *affected.Set, release *affected.Uninstall) []kubegone.Finding {
	if len(release.PostDelete) == 0 {
		return nil
	}
	going := map[kubegone.Ref]bool{}
	for _, item := range set.Items() {
		going[refs.To(item.Resource, item.Namespace, item.Name)] = true
	}
	var findings []kubegone.Finding
	for _, hook := range release.PostDelete {
		ref := jobs.Sequence{Namespace: release.Namespace}.Ref(hook)
		delete(going, ref)
		data, _ := hook.Object.MarshalJSON() // it came from JSON
		spec, _ := controller.PodSpecOf(data)
		for _, needed := range diagnose.NeededToStart(ref.Namespace, &spec) {
			if going[needed] {
				findings = append(findings, blocking(kubegone.Blocker{
					Reason: kubegone.ReasonReferenceMissing, Object: needed, Message: "goes with the release, and the post-delete hook " + ref.String() + " cannot start without it",
					Remedy: hookRemedy("Make it a hook too, or mark it to be kept.", release.ID),
				}))
			}
		}
	}
	return findings
}

// releasesLeftBehind warns of each release whose objects are deleted by a manifest.
// Pruning is no such case, since it means the release to go on.
func releasesLeftBehind(ctx context.Context, set *affected.Set) []kubegone.Finding {
	if set.Intent().NoPredictions {
		return nil
	}
	var ids []helm.ID
	for _, match := range set.Selection().Matches {
		prunes := match.Target.Filter != nil && match.Target.Filter.Except != nil
		byManifest := match.Object != nil && match.Target.FromManifest && match.Target.HelmRelease == ""
		if !byManifest || prunes || set.Item(match.Object.ID) == nil {
			continue
		}
		id := helm.OwnerOf(&match.Object.ObjectMeta)
		wellFormed := helm.CheckName(id.Name) == nil && apiclient.CheckName(id.Namespace) == nil
		if wellFormed && !set.Policy().Releases.Has(id) && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, min(searchTimeout, set.Call().StepTimeout()))
	defer cancel()
	// The deletion does not need the answers, so a failure is not listed as unseen.
	return slices.Concat(parallel.Map(ids, func(id helm.ID) []kubegone.Finding {
		mayHaveRecords := func(resource *apiclient.Resource) bool {
			records, err := inventory.ListRecords(ctx, set.View(), resource, id)
			return len(records) > 0 || err != nil
		}
		if !mayHaveRecords(apiclient.Secrets) && !mayHaveRecords(apiclient.ConfigMaps) {
			return nil
		}
		return []kubegone.Finding{warning(kubegone.Blocker{
			Reason: kubegone.ReasonCleanupSkipped, Object: resolve.ReleaseRef(id),
			Message: "is the Helm release that these objects belong to; deleting them by a manifest leaves out its hooks and its records",
			Remedy: remedy.SkipCheck("To delete only these objects", "release").With(
				wholeRelease.With(remedy.Look("", "kubegone", "delete", "--helm-release", id.Name, "-n", id.Namespace, "--dry-run"))),
		})}
	})...)
}

var wholeRelease = remedy.Option{Purpose: "To uninstall all of it", InGo: "use Target.HelmRelease", WithFlags: "use --helm-release"}
