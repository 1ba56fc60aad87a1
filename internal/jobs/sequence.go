// Package jobs runs what has to complete before or after a deletion: a Helm release's hooks,
// and the caller's cleanup Jobs.
package jobs

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/podcheck"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Sequence is objects that are created one after the other. A Job or a pod among them has to
// complete before the next is created.
type Sequence struct {
	// Namespace is for those that name none.
	Namespace string
	Hooks     []helm.Hook
	// Release is the one whose hooks they are, if any.
	Release helm.ID
	// cleanup says that they are the caller's own, and not a release's.
	cleanup bool
}

// cleanupTTL lets a finished Job be seen, and removes it if its run was killed.
const cleanupTTL int32 = 300

// Cleanup returns the sequence of some cleanup Jobs, after the objects that they need.
func Cleanup(c *operation.Call, jobs []*batchv1.Job, needed []runtime.Object) (Sequence, error) {
	s := Sequence{cleanup: true}
	objects := slices.Clone(needed)
	for _, given := range jobs {
		// It is limited, so that it ends and goes even if this run is killed.
		job := given.DeepCopy()
		job.Status = batchv1.JobStatus{}
		metav1.SetMetaDataLabel(&job.ObjectMeta, wellknown.CleanupJobLabel, "true")
		if c.View.Catalog().KeepMarker(job).Key == "" {
			job.Spec.TTLSecondsAfterFinished = ptr.To(max(cleanupTTL, ptr.Deref(job.Spec.TTLSecondsAfterFinished, 0)))
		}
		job.Spec.ActiveDeadlineSeconds = cmp.Or(job.Spec.ActiveDeadlineSeconds, ptr.To(int64(c.Limit.Seconds())+int64(cleanupTTL)))
		if c.View.QuotesLogs { // the kubelet then copies the log's end into the pod's status
			for i, container := range job.Spec.Template.Spec.Containers {
				job.Spec.Template.Spec.Containers[i].TerminationMessagePolicy = cmp.Or(container.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
			}
		}
		s.Namespace, objects = cmp.Or(s.Namespace, job.Namespace), append(objects, job)
	}
	for _, object := range objects {
		whole, _, err := podcheck.Convert(object)
		if err != nil {
			return s, err
		}
		hook := helm.Hook{Object: whole, DeleteBeforeCreation: true, DeleteOnSuccess: true, DeleteOnFailure: true}
		// All that the Jobs need exists while each of them runs, so a name can mean only one thing.
		i := slices.IndexFunc(s.Hooks, func(other helm.Hook) bool { return s.Ref(other) == s.Ref(hook) })
		switch {
		case i < 0, runs(s.Ref(hook)), whole.GetName() == "":
			s.Hooks = append(s.Hooks, hook)
		case !equality.Semantic.DeepEqual(s.Hooks[i].Object, whole):
			return s, operation.Invalid("the cleanup Jobs come with two different objects named %s; rename one", text.Printable(s.Ref(hook).String()))
		}
	}
	return s, nil
}

// Ref returns the identity of one of the sequence's objects, as if its kind were namespaced.
func (s Sequence) Ref(hook helm.Hook) kubegone.Ref {
	kind := hook.Object.GroupVersionKind()
	return kubegone.Ref{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespace: cmp.Or(hook.Object.GetNamespace(), s.Namespace), Name: hook.Name()}
}

// withNames returns copies of its hooks that all have names, and in which each object that the
// Jobs need says what those are called.
func (s Sequence) withNames() []helm.Hook {
	hooks := slices.Clone(s.Hooks)
	var users []string
	for i, hook := range hooks {
		hooks[i].Object = hook.Object.DeepCopy()
		if hook.Object.GetName() == "" {
			const longestPrefix = 58
			hooks[i].Object.SetName(hook.Name()[:min(len(hook.Name()), longestPrefix)] + utilrand.String(5))
		}
		if ref := s.Ref(hooks[i]); runs(ref) {
			users = append(users, path.Join(ref.Kind, ref.Namespace, ref.Name))
		}
	}
	for _, hook := range lists.Without(hooks, func(hook helm.Hook) bool { return runs(s.Ref(hook)) }) {
		hook.Object.SetAnnotations(labels.Merge(hook.Object.GetAnnotations(), labels.Set{wellknown.UsedByAnnotation: strings.Join(users, " ")}))
	}
	return hooks
}

// usersOf returns the Jobs and pods for which an object says that it was created.
func usersOf(object *apiclient.Object) (users []*apiclient.Object) {
	resources := map[string]*apiclient.Resource{apiclient.Jobs.Kind: apiclient.Jobs, apiclient.Pods.Kind: apiclient.Pods}
	for user := range strings.FieldsSeq(object.Annotations[wellknown.UsedByAnnotation]) {
		parts := strings.Split(user, "/")
		if len(parts) == 3 && resources[parts[0]] != nil {
			users = append(users, apiclient.Named(resources[parts[0]], parts[1], parts[2]))
		}
	}
	return users
}

// mayHaveLeft reports whether an earlier run of a hook may have created an object, or its owner.
func (p placed) mayHaveLeft(object *apiclient.Object) bool {
	isIt := func(kind, name string) bool {
		isGenerated := p.Object.GetName() == "" && strings.HasPrefix(name, p.live.Name)
		hasItsName := name == p.live.Name || isGenerated
		return kind == p.live.Resource.Kind && hasItsName
	}
	isCreated := runOf(object) != "" && isIt(object.Resource.Kind, object.Name)
	isOwned := slices.ContainsFunc(object.OwnerReferences, func(owner metav1.OwnerReference) bool { return isIt(owner.Kind, owner.Name) })
	isItsOwn, isInPlace := isCreated || isOwned, cmp.Or(p.live.Namespace, object.Namespace) == object.Namespace
	return isItsOwn && isInPlace
}

// runs reports whether an object is waited for, as Helm does.
func runs(ref kubegone.Ref) bool { return refs.Is(ref, apiclient.Jobs) || refs.Is(ref, apiclient.Pods) }

// holdsData reports whether an object is never replaced or removed, since it may hold what a
// Job has saved.
func holdsData(object *apiclient.Object) bool {
	return object.Is(apiclient.PVCs, apiclient.PVs, apiclient.CRDs)
}

// named returns stand-ins for the sequence's objects, as far as their kinds are served.
func (s Sequence) named(ctx context.Context, c *operation.Call) (named []placed) {
	for _, hook := range s.Hooks {
		ref := s.Ref(hook)
		resource, _ := c.View.Find(ctx, schema.GroupKind{Group: ref.Group, Kind: ref.Kind})
		if resource != nil {
			named = append(named, placed{Hook: hook, live: apiclient.Named(resource, ref.Namespace, ref.Name)})
		}
	}
	return named
}

// existing reads the objects that have the names of the sequence's, as far as it can.
func (s Sequence) existing(ctx context.Context, c *operation.Call) (found []placed) {
	named := lists.Where(s.named(ctx, c), func(p placed) bool { return p.Object.GetName() != "" })
	now := c.Reader.Quiet().LookupAll(ctx, lists.Map(named, placed.object))
	for _, p := range named {
		p.live = now[p.live.ID].Object
		if p.live != nil {
			found = append(found, p)
		}
	}
	return found
}
