package jobs

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
)

// This file removes what sequences have created.

const mayHoldData = "may hold what a Job has saved"

// deleter returns a gate for some objects, which has read nothing. A namespace stays for a claim, whoever made that, and
// for another run's objects.
func (r *Runner) deleter(objects []*apiclient.Object) *guard.Deleter {
	policy := r.policy.For(apiclient.IDs(objects))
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

// replace deletes an earlier run's object, so that its name is free. A marker on a Job or a pod does not keep it from being run again.
func (r *Runner) replace(ctx context.Context, object *apiclient.Object) error {
	objects := []*apiclient.Object{object}
	deleter := r.deleter(objects)
	if runs(refs.Of(object)) {
		deleter.Policy.Unmarked = sets.New(object.ID)
	}
	survivors := r.delete(ctx, deleter, objects)
	switch {
	case r.stalled:
		return errLingers
	case len(survivors) > 0:
		return survivors[0].why
	}
	return nil
}

// remove deletes what a sequence has created, and reports whether every finalizer that this set off is done.
// An aborted call does so too, and still returns by its deadline. What there is no time to check stays.
func (r *Runner) remove(ctx context.Context, s Sequence, objects []*apiclient.Object) bool {
	removing, cancel := context.WithDeadline(context.WithoutCancel(ctx), r.call.Deadline)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		apiclient.Sleep(removing, removalTime+2*r.searchTime)
		cancel()
	})()
	deleter := r.deleter(objects)
	deleter.Inventory.Read(removing, inventory.Query{Others: objects}) // as they are now, if the call has waited
	forDisks := r.neededByClaims(removing, s, objects)
	var due []*apiclient.Object
	for _, object := range objects {
		why := mayHoldData
		switch {
		case holdsData(object):
		case slices.Contains(forDisks, object):
			why = "may be needed to delete the disk of a volume"
		default:
			due = append(due, object)
			continue
		}
		deleter.Policy.Except(object, why)
		r.reportLeft(object, "stays, since it "+why)
	}
	for _, left := range r.delete(removing, deleter, due) {
		r.reportLeft(left.Object, "was created for a Job, and could not be removed: "+text.Clip(left.why.Error()))
	}
	return !r.stalled
}

func (r *Runner) reportLeft(object *apiclient.Object, message string) {
	r.call.Report(kubegone.Finding{
		Check: "cleanup", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonLeftBehind, Object: refs.Of(object), Message: message,
		Remedy: remedy.Delete("Delete it once that is no longer needed.", refs.Of(object), "It is gone for good, with all that it holds."),
	})
}

// failedLeftovers returns the Jobs and pods of a sequence that have failed, with the temporary
// objects that an earlier run created for them.
func (r *Runner) failedLeftovers(ctx context.Context, s Sequence) (leftovers []*apiclient.Object) {
	anyFailed := false
	for _, p := range s.existing(ctx, r.call) {
		switch isJob := runs(refs.Of(p.live)); {
		case !r.isLeftover(s, p.Hook, p.live):
		case isJob && r.stateOf(ctx, p.live, 0) == failed:
			leftovers, anyFailed = append(leftovers, p.live), true
		case !isJob && runOf(p.live) != "" && p.isTemporary() && !mayBeABackup(p.Hook, p.live):
			leftovers = append(leftovers, p.live)
		}
	}
	if !anyFailed {
		return nil
	}
	return leftovers
}

// RemoveFailed removes what is left of a sequence that failed, and is now passed over.
// It reports whether every finalizer of that is done.
func (r *Runner) RemoveFailed(ctx context.Context, s Sequence) bool {
	leftovers := r.failedLeftovers(ctx, s)
	if len(leftovers) == 0 {
		return true
	}
	defer r.call.View.Waited()
	return r.awaitEarlierRuns(ctx, s) && r.remove(ctx, s, leftovers)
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
