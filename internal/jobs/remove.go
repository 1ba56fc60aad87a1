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
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/text"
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

// A Deletion deletes objects in a safe order and waits, as a call of its own. Spares says why an object has to stay, or "".
type Deletion func(ctx context.Context, objects []*apiclient.Object, spares func(*apiclient.Object) string) *kubegone.Result

// remove deletes what a sequence has created, and reports whether no cleanup of that is still under way.
// An aborted call does so too, and still returns by its deadline. What there is no time to check stays.
func (r *Runner) remove(ctx context.Context, s Sequence, objects []*apiclient.Object) (ended bool) {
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
		r.reportLeft(refs.Of(object), "stays, since it "+mayHoldData)
	}
	objects = lists.Without(objects, holdsData)
	isJob := func(object *apiclient.Object) bool { return runs(refs.Of(object)) }
	jobs, others := lists.Where(objects, isJob), lists.Without(objects, isJob)

	query := inventory.Query{Roots: objects}
	going := deleter.Inventory.Read(removing, query).Cascade(query.RootIDs(), "").Objects
	lingering := lists.Where(lists.Where(deleter.Inventory.Terminating(), s.mayHaveLeft), r.hasCleanup)
	deleter.Inventory.Narrow(removing, inventory.Query{}) // a namespace among them may stay
	jobs = r.removeEach(removing, deleter, jobs)
	if len(lingering) == 0 && lists.None(going, r.hasCleanup) {
		r.removeEach(removing, deleter, others)
		return true
	}
	spares := func(object *apiclient.Object) string {
		if deleter.Policy.KeepMarker(object) != "" {
			return "is marked to be kept"
		}
		return deleter.Policy.Exception(object)
	}
	return r.record(r.deletion(removing, slices.Concat(jobs, others, lingering), spares))
}

// hasCleanup reports whether an object has a finalizer that may need any of the others.
func (r *Runner) hasCleanup(object *apiclient.Object) bool {
	return len(controller.Foreign(r.call.View.Catalog(), object)) > 0
}

// removeEach deletes objects without waiting, the last one first, and returns those that it could.
func (r *Runner) removeEach(ctx context.Context, deleter *guard.Deleter, objects []*apiclient.Object) (deleted []*apiclient.Object) {
	for _, object := range slices.Backward(objects) {
		err := r.removeOne(ctx, deleter, object)
		if err != nil {
			r.reportLeft(refs.Of(object), notRemoved+text.Clip(err.Error()))
			continue
		}
		deleted = append(deleted, object)
	}
	return deleted
}

const notRemoved = "was created for a Job, and could not be removed: "

// record takes in the result of a [Deletion]. What it began to delete and is not gone fails the call, and what it left alone is warned of.
func (r *Runner) record(result *kubegone.Result) (ended bool) {
	ended = true
	r.call.Report(operation.AsHints(lists.Where(result.Findings, func(f kubegone.Finding) bool { return f.Severity == kubegone.SeverityWarning }))...)
	for _, row := range result.Objects {
		if row.DeleteSent {
			r.call.Changed()
		}
		switch {
		case row.Outcome == kubegone.OutcomeStillPresent, row.Outcome == kubegone.OutcomeUnverified:
			r.call.Add(kubegone.Row{Object: row.Object, Role: kubegone.RoleJob, Outcome: row.Outcome, Blockers: row.Blockers, Err: row.Err})
			ended = false
		case row.Role != kubegone.RoleTarget:
		case row.Outcome == kubegone.OutcomeKept:
			r.reportLeft(row.Object, notRemoved+"it has to stay, or what it would take along does")
		case row.Outcome == kubegone.OutcomeHeldBack:
			r.reportLeft(row.Object, "was created for a Job, and stays, since a cleanup that has not ended may need it")
		case len(row.Blockers) > 0:
			r.reportLeft(row.Object, notRemoved+diagnose.Sentence(row.Blockers[0]))
		}
	}
	return ended
}

func (r *Runner) reportLeft(object kubegone.Ref, message string) {
	r.call.Report(kubegone.Finding{
		Check: "cleanup", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonLeftBehind, Object: object, Message: message,
		Remedy: remedy.Delete("Delete it once that is no longer needed.", object, "It is gone for good, with all that it holds."),
	})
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
	return r.remove(ctx, s, r.failedLeftovers(ctx, s))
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
