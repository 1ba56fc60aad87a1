package delete

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/waiter"
)

// This file runs a Helm release's hooks.

// runs reports whether objects of a kind are waited for, as Helm does.
func runs(resource *apiclient.Resource) bool { return resource.Is(apiclient.Jobs, apiclient.Pods) }

func hookRef(hook helm.Hook, namespace string) kubegone.Ref {
	kind := hook.Object.GroupVersionKind()
	return kubegone.Ref{
		Group: kind.Group, Version: kind.Version, Kind: kind.Kind,
		Namespace: cmp.Or(hook.Object.GetNamespace(), namespace), Name: cmp.Or(hook.Object.GetName(), hook.Object.GetGenerateName()),
	}
}

// plannedHooks returns rows for the hooks that are to run as Jobs or pods.
func (t *teardown) plannedHooks() []kubegone.Row {
	var rows []kubegone.Row
	for _, release := range t.releases {
		for _, hook := range slices.Concat(release.PreDelete, release.PostDelete) {
			ref := hookRef(hook, release.Namespace)
			if refs.Is(ref, apiclient.Jobs) || refs.Is(ref, apiclient.Pods) {
				rows = append(rows, kubegone.Row{Object: ref, Role: kubegone.RoleJob, Outcome: kubegone.OutcomePlanned})
			}
		}
	}
	return rows
}

// runHooks runs hooks in order up to the first that fails, applies their delete
// policies, and reports whether they all completed.
func (t *teardown) runHooks(ctx context.Context, namespace string, hooks []helm.Hook) bool {
	working, cancel := context.WithDeadline(ctx, t.Call.Deadline.Add(-t.reserve()))
	defer cancel()
	var spent []placedHook
	for _, hook := range hooks {
		placed, completed := t.runHook(working, namespace, hook)
		if completed && placed.DeleteOnSuccess || !completed && placed.DeleteOnFailure && placed.created {
			spent = append(spent, placed)
		}
		if !completed {
			t.removeHooks(ctx, spent)
			return false
		}
	}
	t.removeHooks(ctx, spent)
	return true
}

// runHook creates a hook and, if it is a Job or a pod, waits for it. A hook that does
// not complete has a row that says why.
func (t *teardown) runHook(ctx context.Context, namespace string, hook helm.Hook) (placedHook, bool) {
	for {
		placed, ok := t.place(ctx, namespace, hook)
		if !ok || !runs(placed.live.Resource) {
			return placed, ok
		}
		ref, await := refs.Of(placed.live), waiter.Job
		if placed.live.Is(apiclient.Pods) {
			await = waiter.Pod
		}
		t.Call.Emit(kubegone.EventJob, ref, "running the hook "+ref.String())
		if await(ctx, t.Call, placed.live) {
			t.Call.Emit(kubegone.EventJob, ref, ref.String()+" has completed")
			return placed, true
		}
		if placed.created || ctx.Err() != nil || !t.hasVanished(ctx, placed.live) {
			return placed, false
		}
		// The run that created it has removed it, and nobody can tell how it ended.
		t.Call.Drop(placed.live.ID)
	}
}

func (t *teardown) hasVanished(ctx context.Context, object *apiclient.Object) bool {
	now, err := t.Call.Session.Metadata(ctx, object.Resource, object.Namespace, object.Name)
	return apiclient.KindOf(err) == apiclient.Missing || err == nil && now.UID != object.UID
}
