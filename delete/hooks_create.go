package delete

import (
	"context"
	"errors"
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
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file puts a hook, or an object that cleanup Jobs bring along, in the cluster.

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

// mustReplace reports whether an object that has a hook's name cannot stand in for it.
// A Job or pod that has ended never can, whatever its policy, or one failure would
// block every later run. One that another run is waiting for is shared.
func (t *teardown) mustReplace(ctx context.Context, hook helm.Hook, existing *apiclient.Object) bool {
	if !runs(existing.Resource) {
		return hook.DeleteBeforeCreation && t.mayRemove(ctx, existing)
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
