package jobs

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/waiter"
)

// This file removes what sequences have created.

const mayHoldData = "may hold what a Job has saved"

// deleter returns a gate for some objects, which has read nothing. A marker on a Job or a pod
// does not keep it from being run again. A namespace stays for a claim, whoever made that, and
// for another run's objects.
func (r *Runner) deleter(objects []*apiclient.Object) *guard.Deleter {
	policy := r.policy.For(apiclient.IDs(objects))
	policy.Unmarked = sets.New(apiclient.IDs(lists.Where(objects, func(object *apiclient.Object) bool { return runs(refs.Of(object)) }))...)
	namespaces := sets.New(lists.Map(lists.Where(objects, (*apiclient.Object).IsNamespace), (*apiclient.Object).GetName)...)
	policy.Spares = func(object *apiclient.Object) string {
		owner := metav1.GetControllerOfNoCopy(object)
		isEphemeral := owner != nil && refs.OwnerKind(*owner) == apiclient.Pods.GroupKind()
		switch {
		case !namespaces.Has(object.Namespace):
		case object.Is(apiclient.PVCs) && !isEphemeral:
			return mayHoldData
		case owner == nil && runOf(object) != "" && runOf(object) != r.run:
			return "belongs to another run"
		}
		return ""
	}
	return &guard.Deleter{Writer: r.writer, Inventory: inventory.New(r.call.View, kubegone.DependentsAll), Policy: policy}
}

func (r *Runner) removeOne(ctx context.Context, deleter *guard.Deleter, object *apiclient.Object) (err error) {
	violations := deleter.Delete(ctx, guard.Batch{Objects: []*apiclient.Object{object}}, func(result guard.Result) {
		err = result.Err
		if result.Sent {
			r.call.DeleteSent(object.ID)
		}
	})
	if len(violations) > 0 {
		if object.Is(apiclient.Jobs) && runOf(object) != "" { // or its TTL would do what the gate has refused
			_, _ = r.writer.Patch(ctx, apiclient.At(object), types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"ttlSecondsAfterFinished":null}}`, object.UID))
		}
		return &obstacle{message: guard.Findings(violations)[0].String(), advice: "Give it another name, or see to what has to stay and then delete it yourself."}
	}
	return err
}

// remove deletes what a sequence has created, the last object first. What has a finalizer goes ahead and is
// waited for, since its cleanup may need any of the rest. It reports whether all such cleanups have ended, and
// those of the lingering objects of earlier runs. An aborted call removes too, and still returns by its
// deadline. What there is no time to check stays.
func (r *Runner) remove(ctx context.Context, objects, lingering []*apiclient.Object) (ended bool) {
	removing, cancel := context.WithDeadline(context.WithoutCancel(ctx), r.call.Deadline)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		apiclient.Sleep(removing, removalTime+2*r.searchTime)
		cancel()
	})()
	deleter := r.deleter(objects)
	deleter.Inventory.Read(removing, inventory.Query{Others: objects}) // as they are now, if the call has waited
	for _, object := range lists.Where(objects, holdsData) {
		deleter.Policy.Except(object, mayHoldData)
		r.reportLeft(object, "stays, since it "+mayHoldData)
	}
	objects = lists.Without(objects, holdsData)
	goesAhead := func(object *apiclient.Object) bool {
		hasCleanup := !object.IsContainer() && len(r.cleanups(removing, deleter, object)) > 0
		return hasCleanup || runs(refs.Of(object))
	}
	ahead := lists.Where(objects, goesAhead)
	rest := lists.Without(objects, sets.New(ahead...).Has)

	if !r.awaitCleanups(removing, deleter, append(r.removeEach(removing, deleter, ahead), lingering...)) {
		for _, object := range rest {
			r.reportLeft(object, "was created for a Job, and stays, since a cleanup that is under way may need it")
		}
		return false
	}
	return r.awaitCleanups(removing, deleter, r.removeEach(removing, deleter, rest))
}

// removeEach deletes objects, the last one first, and returns those that it could.
func (r *Runner) removeEach(ctx context.Context, deleter *guard.Deleter, objects []*apiclient.Object) (deleted []*apiclient.Object) {
	for _, object := range slices.Backward(objects) {
		err := r.removeOne(ctx, deleter, object)
		if err != nil {
			r.reportLeft(object, "was created for a Job, and could not be removed: "+text.Clip(err.Error()))
			continue
		}
		deleted = append(deleted, object)
	}
	return deleted
}

func (r *Runner) reportLeft(object *apiclient.Object, message string) {
	r.call.Report(kubegone.Finding{
		Check: "cleanup", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonLeftBehind, Object: refs.Of(object), Message: message,
		Remedy: remedy.Delete("Delete it once that is no longer needed.", refs.Of(object), "It is gone for good, with all that it holds."),
	})
}

// cleanups returns what goes with some objects, and has a finalizer that the control plane does not remove.
func (r *Runner) cleanups(ctx context.Context, deleter *guard.Deleter, objects ...*apiclient.Object) []*apiclient.Object {
	query := inventory.Query{Roots: objects}
	cascade := deleter.Inventory.Read(ctx, query).Cascade(query.RootIDs(), "")
	return lists.Where(cascade.Objects, func(object *apiclient.Object) bool {
		return cascade.IsCertain(object.ID) && len(controller.Foreign(r.call.View.Catalog(), object)) > 0
	})
}

// awaitCleanups reports whether the cleanups of some deleted objects have ended. One that has not has a row that says why.
func (r *Runner) awaitCleanups(ctx context.Context, deleter *guard.Deleter, deleted []*apiclient.Object) bool {
	pending := r.cleanups(ctx, deleter, deleted...)
	if len(pending) == 0 {
		return true
	}
	defer r.call.View.Waited()
	return waiter.JobObjects(ctx, r.call, pending)
}

// failedLeftovers returns the Jobs and pods of a sequence that have failed, with what an
// earlier run created for them.
func (r *Runner) failedLeftovers(ctx context.Context, s Sequence) (leftovers []*apiclient.Object) {
	anyFailed := false
	for _, p := range s.existing(ctx, r.call) {
		switch isJob := runs(refs.Of(p.live)); {
		case !r.isLeftover(s, p.Hook, p.live):
		case isJob && r.stateOf(ctx, p.live, 0) == failed:
			leftovers, anyFailed = append(leftovers, p.live), true
		case !isJob && runOf(p.live) != "":
			leftovers = append(leftovers, p.live)
		}
	}
	if !anyFailed {
		return nil
	}
	return leftovers
}

// RemoveFailed removes what is left of a sequence that failed, and is now passed over.
// It reports whether no cleanup of that is still under way.
func (r *Runner) RemoveFailed(ctx context.Context, s Sequence) bool {
	return r.remove(ctx, r.failedLeftovers(ctx, s), nil)
}

// PlanRemoveFailed gives a row to all that [Runner.RemoveFailed] would destroy.
func (r *Runner) PlanRemoveFailed(ctx context.Context, s Sequence) {
	r.planRemoval(ctx, r.failedLeftovers(ctx, s))
}

func (r *Runner) planRemoval(ctx context.Context, objects []*apiclient.Object) {
	query := inventory.Query{Roots: objects}
	g := inventory.New(r.call.View, kubegone.DependentsAll).Read(ctx, query)
	cascade := g.Cascade(query.RootIDs(), "")
	for _, object := range cascade.Objects {
		hook := refs.Of(g.Object(cascade.Root(object.ID)))
		hook.UID = ""
		r.call.Include(kubegone.Row{Object: refs.Of(object), Role: kubegone.RoleDependent, Parent: hook})
	}
}
