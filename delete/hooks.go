package delete

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/waiter"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file creates the objects that a deletion runs with, and removes them again:
// a release's hooks, and what cleanup Jobs bring along.

var (
	errForeignHook = errors.New("an object that is no hook, or is to be kept, has its name")
	errHookLingers = errors.New("an earlier object of its name is still being deleted")
)

// A placedHook is a hook that is in the cluster.
type placedHook struct {
	helm.Hook
	live *apiclient.Object
	// created says that this run made it. Any other was there already.
	created bool
}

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

// place puts a hook in the cluster. If it cannot, it adds a row that says why.
func (t *teardown) place(ctx context.Context, namespace string, hook helm.Hook) (placedHook, bool) {
	ref := hookRef(hook, namespace)
	resource, err := t.resourceOf(ctx, ref)
	if err != nil {
		t.Call.Add(t.notCreated(ctx, ref, &apiclient.Resource{Group: ref.Group, Version: ref.Version, Kind: ref.Kind}, err))
		return placedHook{}, false
	}
	if !resource.Namespaced {
		ref.Namespace = ""
	}
	placed, err := t.create(ctx, resource, asCreated(hook, ref))
	if err != nil {
		t.Call.Add(t.notCreated(ctx, ref, resource, err))
	}
	return placed, err == nil
}

// resourceOf finds the resource for a kind, which an earlier hook may just have defined.
func (t *teardown) resourceOf(ctx context.Context, ref kubegone.Ref) (*apiclient.Resource, error) {
	for began, pauses := time.Now(), apiclient.Backoff(); ; {
		matches, err := inventory.ResolveKinds(ctx, t.Call, []kubegone.Target{ref.Target()})
		if err != nil {
			return nil, &apiclient.Failure{Kind: apiclient.Invalid, Err: errors.New(err.Error())} // it is too late for bad input
		}
		if !matches[0].Unserved() {
			return matches[0].Resource, matches[0].Err
		}
		if time.Since(began) > t.Call.StepTimeout() || !apiclient.Sleep(ctx, pauses.NextBackOff()) {
			return nil, &apiclient.Failure{Kind: apiclient.Invalid, Err: errors.New("its kind is not served")}
		}
		_, _ = t.Call.Session.Rediscover(ctx, ref.Group) // the next round reports a failure
	}
}

// asCreated returns a hook with its whole identity, and a mark by which this run knows
// it even if the answer to its creation is lost.
func asCreated(hook helm.Hook, ref kubegone.Ref) helm.Hook {
	object := hook.Object.DeepCopy()
	object.SetNamespace(ref.Namespace)
	object.SetResourceVersion("")
	object.SetUID("")
	if object.GetName() == "" {
		const longestPrefix = 58
		object.SetName(ref.Name[:min(len(ref.Name), longestPrefix)] + rand.String(5))
	}
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{wellknown.CleanupJobRunAnnotation: rand.String(16)}))
	// A Job that goes as soon as it ends could not be seen to complete.
	ttl, hasTTL, _ := unstructured.NestedInt64(object.Object, "spec", "ttlSecondsAfterFinished")
	const shortestTTL int64 = 30
	if refs.Is(ref, apiclient.Jobs) && hasTTL && ttl < shortestTTL {
		_ = unstructured.SetNestedField(object.Object, shortestTTL, "spec", "ttlSecondsAfterFinished") // it has a spec
		hook.DeleteOnSuccess = true
	}
	hook.Object = object
	return hook
}

// create creates a hook's object, or takes over or replaces the one that has its name.
func (t *teardown) create(ctx context.Context, resource *apiclient.Resource, hook helm.Hook) (placedHook, error) {
	namespace, name := hook.Object.GetNamespace(), hook.Object.GetName()
	run := hook.Object.GetAnnotations()[wellknown.CleanupJobRunAnnotation]
	for pauses := apiclient.Backoff(); ; {
		created, err := apiclient.Create(ctx, t.Call.Session, apiclient.Write{Resource: resource, Namespace: namespace}, hook.Object)
		if err == nil {
			t.Call.Changed()
			metadata := metav1.ObjectMeta{Namespace: namespace, Name: name, UID: created.GetUID(), Annotations: created.GetAnnotations(), Labels: created.GetLabels()}
			return placedHook{hook, apiclient.NewObject(resource, metadata), true}, nil
		}
		if apiclient.KindOf(err) != apiclient.Exists {
			return placedHook{}, err
		}
		existing, err := t.Call.Session.Metadata(ctx, resource, namespace, name)
		switch {
		case apiclient.KindOf(err) == apiclient.Missing:
		case err != nil && ctx.Err() != nil:
			return placedHook{}, errHookLingers
		case err != nil:
			return placedHook{}, err
		case existing.Annotations[wellknown.CleanupJobRunAnnotation] == run:
			t.Call.Changed()
			return placedHook{hook, existing, true}, nil
		case existing.Terminating():
		case runs(resource) && !t.isLeftover(existing):
			return placedHook{}, errForeignHook
		case !t.mustReplace(ctx, hook, existing):
			return placedHook{hook, existing, false}, nil
		default:
			t.Call.Changed()
			err = t.removeJob(ctx, existing)
			if err != nil {
				return placedHook{}, err
			}
		}
		if !apiclient.Sleep(ctx, pauses.NextBackOff()) {
			return placedHook{}, errHookLingers
		}
	}
}

// isLeftover reports whether an object that was there already is an earlier run's, or
// Helm's, and can be deleted without taking along what was never checked.
func (t *teardown) isLeftover(object *apiclient.Object) bool {
	isHook := helm.IsHook(&object.ObjectMeta) || object.Annotations[wellknown.CleanupJobRunAnnotation] != ""
	kept := t.Protection(object) != "" || inventory.KeepMarker(t.Call.View.Catalog(), object) != "" && !runs(object.Resource)
	return isHook && !kept && !object.IsContainer()
}

// mustReplace reports whether an object that has a hook's name cannot stand in for it.
// A Job or pod that has ended never can, whatever its policy, or one failure would
// block every later run. One that another run is waiting for is shared.
func (t *teardown) mustReplace(ctx context.Context, hook helm.Hook, existing *apiclient.Object) bool {
	if !runs(existing.Resource) {
		return hook.DeleteBeforeCreation && t.isLeftover(existing)
	}
	if hook.DeleteBeforeCreation && existing.Annotations[wellknown.CleanupJobRunAnnotation] == "" {
		return true
	}
	return !t.isUnderWay(ctx, existing)
}

// isUnderWay reports whether a Job or a pod is running or may yet start. One that cannot
// be read is taken to be.
func (t *teardown) isUnderWay(ctx context.Context, object *apiclient.Object) bool {
	if object.Is(apiclient.Jobs) {
		job, err := apiclient.Get[batchv1.Job](ctx, t.Call.Session, apiclient.Jobs, object.Namespace, object.Name)
		return err != nil || t.underWay(ctx, job)
	}
	pod, err := apiclient.Get[corev1.Pod](ctx, t.Call.Session, apiclient.Pods, object.Namespace, object.Name)
	if err != nil {
		return true
	}
	t.Call.View.Expire()
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	return !ended && !diagnose.NeedsAction([]kubegone.Blocker{diagnose.New(t.Call.View, nil).UnfinishedPod(ctx, pod)})
}

// removeHooks deletes hooks, the last one first. An aborted call does so too, and
// still returns by its deadline. As in Helm, a CRD stays.
func (t *teardown) removeHooks(ctx context.Context, hooks []placedHook) {
	removing, cancel := context.WithDeadline(context.WithoutCancel(ctx), t.Call.Deadline)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		apiclient.Sleep(removing, jobRemovalTime)
		cancel()
	})()
	for _, hook := range slices.Backward(hooks) {
		removable := t.isLeftover(hook.live) || hook.created && hook.live.IsNamespace() && t.keepsNothing(removing, hook.live)
		if !removable {
			continue
		}
		err := t.removeJob(removing, hook.live)
		if err != nil {
			t.Call.Emit(kubegone.EventWarning, refs.Of(hook.live), refs.Of(hook.live).String()+" could not be removed: "+err.Error())
		}
	}
}

// keepsNothing reports whether neither a namespace nor anything in it has to stay.
func (t *teardown) keepsNothing(ctx context.Context, namespace *apiclient.Object) bool {
	t.Call.View.ExpireListings()
	listing := t.Call.View.Thorough().ListAll(ctx, namespace.Name)
	unread := slices.ContainsFunc(listing.ListErrors, func(failed cache.ListError) bool { return apiclient.KindOf(failed.Err) != apiclient.Forbidden })
	if unread || t.MustStay(namespace) || slices.ContainsFunc(listing.Objects, t.MustStay) {
		t.Call.Emit(kubegone.EventWarning, refs.Of(namespace), refs.Of(namespace).String()+" was left, since it holds or may hold something that has to be kept")
		return false
	}
	return true
}
