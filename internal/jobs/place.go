package jobs

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file puts one object of a sequence in the cluster, beside other runs that want its name.

const (
	// noticeTime is how long a Job that has ended is left for its own run to see that.
	noticeTime = 3 * time.Second
	// startTime is how long a run may take from creating an object to creating its Job.
	startTime = 5 * time.Second
)

// An obstacle is why an object's name cannot be had.
type obstacle struct {
	message, advice string
	// passes says that it may end by itself.
	passes bool
}

func (o *obstacle) Error() string { return o.message }

var (
	errForeign   = &obstacle{message: "an object that kubegone did not create, or that has to stay, has its name", advice: "Give it another name, or delete the one that has it."}
	errBackup    = &obstacle{message: "one of its name exists, and may be the last backup of what has been deleted since", advice: "Delete that one only if you can do without it."}
	errOtherData = &obstacle{message: "one of its name exists with other data, and kubegone did not create it", advice: "Give it another name, or make the two agree."}
	errReplaced  = &obstacle{message: "another run replaced it while the Job ran, so the Job does not count", advice: "Run this again when the other run has ended.", passes: true}
	errLingers   = &obstacle{message: "an earlier object of its name is still being deleted", advice: "Run this again when that is gone.", passes: true}
	errInUse     = &obstacle{message: "another run's Job has its name or uses it, and is still running", advice: "Run this again when that Job has ended. If no run is waiting for it any more, delete it.", passes: true}
)

// A placed object is in the cluster.
type placed struct {
	helm.Hook
	live *apiclient.Object
	// created says that this run made it. Any other was there already.
	created bool
}

func (p placed) object() *apiclient.Object { return p.live }

// isSpent reports whether its delete policy removes it, now that it has had its turn.
func (p placed) isSpent(completed bool) bool {
	if completed {
		return p.DeleteOnSuccess
	}
	return p.DeleteOnFailure
}

// isTemporary reports whether its delete policy ever removes it. Any other hook is meant to stay.
func (p placed) isTemporary() bool { return p.DeleteOnSuccess || p.DeleteOnFailure }

// runOf returns the run that created an object, or "".
func runOf(object *apiclient.Object) string {
	run, _, _ := strings.Cut(object.Annotations[wellknown.CleanupJobRunAnnotation], ".")
	return run
}

// place puts an object in the cluster. If it cannot, it adds a row that says why.
func (r *Runner) place(ctx context.Context, s Sequence, hook helm.Hook) (p placed, ok bool) {
	ref := s.Ref(hook)
	resource, err := r.resourceOf(ctx, ref)
	if err == nil {
		ref.Namespace = apiclient.Named(resource, ref.Namespace, ref.Name).Namespace
		p, err = r.create(ctx, s, resource, r.asCreated(hook, ref))
	}
	if err != nil {
		row := r.notCreated(ctx, ref, cmp.Or(resource, &apiclient.Resource{Group: ref.Group, Version: ref.Version, Kind: ref.Kind}), err)
		row.Blockers = diagnose.WithOption(row.Blockers, s.advice())
		r.call.Add(row)
	}
	return p, err == nil
}

// resourceOf finds the resource for a kind, which an earlier hook may just have defined.
func (r *Runner) resourceOf(ctx context.Context, ref kubegone.Ref) (*apiclient.Resource, error) {
	for began, pauses := time.Now(), apiclient.Backoff(); ; {
		matches, err := resolve.Kinds(ctx, r.call, []kubegone.Target{ref.Target()})
		if err != nil {
			return nil, &apiclient.Failure{Kind: apiclient.Invalid, Err: errors.New(err.Error())} // it is too late for bad input
		}
		if !matches[0].Unserved() {
			return matches[0].Resource, matches[0].Err
		}
		if time.Since(began) > r.call.StepTimeout() || !apiclient.Sleep(ctx, pauses.NextBackOff()) {
			return nil, &apiclient.Failure{Kind: apiclient.Invalid, Err: errors.New("its kind is not served")}
		}
		_, _ = r.call.Reader.Rediscover(ctx, ref.Group) // the next round reports a failure
	}
}

// asCreated returns a hook with its whole identity, and a mark by which this run knows
// it even if the answer to its creation is lost.
func (r *Runner) asCreated(hook helm.Hook, ref kubegone.Ref) helm.Hook {
	object := hook.Object.DeepCopy()
	object.SetNamespace(ref.Namespace)
	object.SetResourceVersion("")
	object.SetUID("")
	r.created++
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{wellknown.CleanupJobRunAnnotation: fmt.Sprint(r.run, ".", r.created)}))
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

// create creates a hook's object, or replaces or makes do with the one that has its name.
func (r *Runner) create(ctx context.Context, s Sequence, resource *apiclient.Resource, hook helm.Hook) (placed, error) {
	namespace, name := hook.Object.GetNamespace(), hook.Object.GetName()
	mark := hook.Object.GetAnnotations()[wellknown.CleanupJobRunAnnotation]
	var waitingFor error
	for pauses := apiclient.Backoff(); ; {
		var existing *apiclient.Object
		created, err := apiclient.Create(ctx, r.writer, apiclient.Write{Resource: resource, Namespace: namespace, Strict: s.cleanup}, hook.Object)
		switch {
		case err == nil:
			existing = apiclient.NewObject(resource, meta.AsPartialObjectMetadata(created).ObjectMeta)
		case apiclient.KindOf(err) == apiclient.Exists:
			existing, err = r.call.Reader.Metadata(ctx, resource, namespace, name)
		}
		switch {
		case apiclient.KindOf(err) == apiclient.Missing:
		case err != nil && ctx.Err() != nil:
			return placed{}, cmp.Or(waitingFor, err)
		case err != nil:
			return placed{}, err
		case created != nil, existing.Annotations[wellknown.CleanupJobRunAnnotation] == mark:
			r.call.Changed()
			return placed{hook, existing, true}, nil
		case existing.Terminating():
			waitingFor = errLingers
		case !r.isLeftover(s, hook, existing):
			return placed{hook, existing, false}, r.checkStandIn(ctx, s, hook, existing)
		case r.isInUse(ctx, s, existing):
			if waitingFor == nil {
				r.call.Emit(kubegone.EventJob, refs.Of(existing), "waiting for another run to finish with "+refs.Of(existing).String())
			}
			waitingFor = errInUse
		default:
			waitingFor = errLingers
			err = r.replace(ctx, existing)
			if err != nil {
				return placed{}, err
			}
		}
		apiclient.Sleep(ctx, pauses.NextBackOff()) // if ctx ends, the next request says so
	}
}

// isLeftover reports whether an object that has a hook's name is an earlier run's, or Helm's,
// and is to be replaced. A Job always is, whatever its policy, or one failure would block
// every later run.
func (r *Runner) isLeftover(s Sequence, hook helm.Hook, existing *apiclient.Object) bool {
	isHook, isJob := helm.IsHook(&existing.ObjectMeta), runs(refs.Of(existing))
	isOurs := runOf(existing) != "" || existing.Labels[wellknown.CleanupJobLabel] != ""
	isMarkedInManifest := !r.policy.IgnoreKeep && r.policy.Catalog.KeepMarker(hook.Object).Key != ""
	isMarked := isMarkedInManifest || r.policy.KeepMarker(existing) != ""
	isOfOtherRelease := cmp.Or(helm.OwnerOf(&existing.ObjectMeta), s.Release) != s.Release && !s.cleanup
	switch {
	case holdsData(existing), existing.IsNamespace(), r.policy.Exception(existing) != "", isOfOtherRelease:
		return false
	case !isJob && isMarked:
		return false
	case s.cleanup:
		return isOurs && !isHook
	case existing.Is(apiclient.ServiceAccounts) && !isOurs: // the tokens of the pods that run as it would lapse
		return false
	}
	isSpare := isOurs && !mayBeABackup(hook, existing)
	isReplaceable := isSpare || isJob || hook.DeleteBeforeCreation
	return isHook && isReplaceable
}

// mayBeABackup reports whether a hook's object is a custom resource that is meant to outlast a success.
func mayBeABackup(hook helm.Hook, object *apiclient.Object) bool {
	return object.Resource.Custom() && !hook.DeleteOnSuccess
}

// checkStandIn returns an error unless somebody else's object can stand in for a hook's.
func (r *Runner) checkStandIn(ctx context.Context, s Sequence, hook helm.Hook, existing *apiclient.Object) error {
	// Creating a custom resource may be all that a hook is there for, as with a backup.
	hasToBeNew := existing.Resource.Custom() && !s.cleanup
	if hasToBeNew && helm.IsHook(&existing.ObjectMeta) {
		return errBackup
	}
	if runs(refs.Of(existing)) || hasToBeNew || isCopy(hook.Object) {
		return errForeign
	}
	if !existing.Is(apiclient.ConfigMaps, apiclient.Secrets) {
		return nil
	}
	live, err := apiclient.Get[unstructured.Unstructured](ctx, r.call.Reader, existing.Resource, existing.Namespace, existing.Name)
	if err != nil {
		return err
	}
	has := dataOf(live)
	for key, value := range dataOf(hook.Object) {
		if has[key] != value {
			return errOtherData
		}
	}
	return nil
}

// isCopy reports whether an object is a claim that is filled from a source, so that an older one has older data.
func isCopy(object *unstructured.Unstructured) bool {
	spec, _, _ := unstructured.NestedMap(object.Object, "spec")
	hasSource := spec["dataSource"] != nil || spec["dataSourceRef"] != nil
	return hasSource && object.GroupVersionKind().GroupKind() == apiclient.PVCs.GroupKind()
}

// dataOf returns the data of a ConfigMap or a Secret as the server stores it.
func dataOf(object *unstructured.Unstructured) map[string]string {
	field := func(name string) map[string]string {
		values, _, _ := unstructured.NestedStringMap(object.Object, name)
		return values
	}
	data := labels.Merge(field("data"), field("binaryData"))
	for key, value := range field("stringData") {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	return data
}

// isInUse reports whether another run may still need a leftover: it is a Job of that run
// which has not ended, or something that such a Job needs.
func (r *Runner) isInUse(ctx context.Context, s Sequence, leftover *apiclient.Object) bool {
	run := runOf(leftover)
	switch {
	case run == r.run:
		return false
	case runs(refs.Of(leftover)):
		return r.stateOf(ctx, leftover, noticeTime) == underWay
	case run != "" && r.call.Reader.Now().Sub(leftover.CreationTimestamp.Time) < startTime:
		return true
	}
	// One that does not name its Jobs is Helm's own, and so is for Jobs of this sequence's names.
	users := usersOf(leftover)
	if len(users) == 0 {
		users = lists.Where(lists.Map(s.existing(ctx, r.call), placed.object), func(object *apiclient.Object) bool { return runs(refs.Of(object)) })
	}
	for _, user := range r.call.Reader.Quiet().LookupAll(ctx, users) {
		isOfThatRun := user.Object != nil && runOf(user.Object) == run
		if user.Err != nil && !cache.Absent(user.Err) {
			return true
		}
		if isOfThatRun && r.stateOf(ctx, user.Object, noticeTime) == underWay {
			return true
		}
	}
	return false
}

// jobState is how far somebody else's Job or pod has come.
type jobState int

const (
	// underWay is running, may yet start, has only just ended, or cannot be read.
	underWay jobState = iota
	succeeded
	// failed has ended so, or clearly cannot start.
	failed
)

// stateOf takes a Job to be under way until some notice after its end.
func (r *Runner) stateOf(ctx context.Context, object *apiclient.Object, notice time.Duration) jobState {
	r.call.View.Expire()
	explainer := diagnose.New(r.call.View, nil)
	var trouble kubegone.Blocker
	if object.Is(apiclient.Jobs) {
		job, err := apiclient.Get[batchv1.Job](ctx, r.call.Reader, apiclient.Jobs, object.Namespace, object.Name)
		switch {
		case err != nil, r.call.Reader.Now().Sub(diagnose.JobEnd(job)) < notice:
			return underWay
		case diagnose.JobComplete(job):
			return succeeded
		case !diagnose.JobEnd(job).IsZero():
			return failed
		case ptr.Deref(job.Status.Ready, 0) > 0:
			return underWay
		}
		trouble = explainer.Job(ctx, job)
	} else {
		pod, err := apiclient.Get[corev1.Pod](ctx, r.call.Reader, apiclient.Pods, object.Namespace, object.Name)
		switch {
		case err != nil:
			return underWay
		case pod.Status.Phase == corev1.PodSucceeded:
			return succeeded
		}
		trouble = explainer.UnfinishedPod(ctx, pod)
	}
	if diagnose.NeedsAction([]kubegone.Blocker{trouble}) {
		return failed
	}
	return underWay
}

// notCreated returns the row of an object that could not be created.
func (r *Runner) notCreated(ctx context.Context, ref kubegone.Ref, resource *apiclient.Resource, err error) kubegone.Row {
	row := kubegone.Row{Object: ref, Role: kubegone.RoleJob, Outcome: kubegone.OutcomeFailed, Err: err}
	var o *obstacle
	if !errors.As(err, &o) {
		if !apiclient.KindOf(err).Refusal() {
			row.Outcome = kubegone.OutcomeUnverified
		}
		row.Blockers = append(row.Blockers, diagnose.New(r.call.View, nil).Refused(ctx, ref, resource, err, "its creation"))
		return row
	}
	b := kubegone.Blocker{
		Reason: kubegone.ReasonJobFailed, Object: ref, Message: "cannot be used: " + o.message, Outlook: kubegone.OutlookNeedsAction,
		Remedy: remedy.Describe(o.advice, ref),
	}
	if o.passes {
		b.Reason, b.Outlook = kubegone.ReasonJobPending, kubegone.OutlookUnknown
	}
	row.Blockers = append(row.Blockers, b)
	return row
}
