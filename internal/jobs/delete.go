package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/guard"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
)

// This file deletes the objects of a sequence. Mostly that is one DELETE for each. Where it would set off a
// finalizer, the order matters and there is something to wait for, so a [Deletion] takes over.

// A Deletion deletes objects in a safe order and waits, as a call of its own. Spares says why an object has to stay, or "".
type Deletion func(ctx context.Context, objects []*apiclient.Object, spares func(*apiclient.Object) string) *kubegone.Result

// A survivor is an object that was not deleted.
type survivor struct {
	*apiclient.Object
	why error
}

var errMayBeNeeded = errors.New("a finalizer that has not ended may need it")

// delete returns the objects that stay. If a finalizer that it sets off does not end, that gets a row, and
// the runner is stalled: it deletes nothing more, since the finalizer may need any of it.
func (r *Runner) delete(ctx context.Context, deleter *guard.Deleter, objects []*apiclient.Object) (survivors []survivor) {
	if r.stalled {
		return lists.Map(objects, func(object *apiclient.Object) survivor { return survivor{object, errMayBeNeeded} })
	}
	query := inventory.Query{Roots: objects}
	going := deleter.Inventory.Read(ctx, query).Cascade(query.RootIDs(), "").Objects
	deleter.Inventory.Narrow(ctx, inventory.Query{}) // a namespace among them may stay
	if slices.ContainsFunc(going, r.hasCleanup) {
		survivors = r.deleteInOrder(ctx, deleter.Policy, objects)
	} else {
		survivors = r.deleteAtOnce(ctx, deleter, objects)
	}
	for _, s := range survivors {
		if s.Is(apiclient.Jobs) && runOf(s.Object) != "" && errors.As(s.why, new(*obstacle)) { // or its TTL would delete it after all
			_, _ = r.writer.Patch(ctx, apiclient.At(s.Object), types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"ttlSecondsAfterFinished":null}}`, s.UID))
		}
	}
	return survivors
}

// hasCleanup reports whether an object has a finalizer, or a disk to be deleted, that may need any of the others.
func (r *Runner) hasCleanup(object *apiclient.Object) bool {
	return object.Is(apiclient.PVs) || len(controller.Foreign(r.call.View.Catalog(), object)) > 0
}

func hasToStay(why string) error {
	return &obstacle{message: why, advice: "Give it another name, or see to what has to stay and then delete it yourself."}
}

// deleteAtOnce begins with the last object, and does not wait.
func (r *Runner) deleteAtOnce(ctx context.Context, deleter *guard.Deleter, objects []*apiclient.Object) (survivors []survivor) {
	for _, object := range slices.Backward(objects) {
		var err error
		violations := deleter.Delete(ctx, guard.Batch{Objects: []*apiclient.Object{object}}, func(result guard.Result) {
			err = result.Err
			if result.Sent {
				r.call.DeleteSent(object.ID)
			}
		})
		if len(violations) > 0 {
			err = hasToStay(guard.Findings(violations)[0].String())
		}
		if err != nil {
			survivors = append(survivors, survivor{object, err})
		}
	}
	return survivors
}

func (r *Runner) deleteInOrder(ctx context.Context, policy *guard.Policy, objects []*apiclient.Object) (survivors []survivor) {
	defer r.call.View.Waited()
	result := r.deletion(ctx, objects, func(object *apiclient.Object) string {
		if policy.KeepMarker(object) != "" {
			return "is marked to be kept"
		}
		return policy.Exception(object)
	})
	r.call.Report(operation.AsHints(lists.Where(result.Findings, func(f kubegone.Finding) bool { return f.Severity == kubegone.SeverityWarning }))...)
	for _, row := range result.Objects {
		if row.DeleteSent {
			r.call.DeleteSent(refs.ID(row.Object))
		}
		i := slices.Index(apiclient.IDs(objects), refs.ID(row.Object))
		switch {
		case row.Outcome == kubegone.OutcomeStillPresent, row.Outcome == kubegone.OutcomeUnverified:
			r.call.Add(kubegone.Row{Object: row.Object, Role: kubegone.RoleJob, Outcome: row.Outcome, Blockers: row.Blockers, Err: row.Err})
			r.stalled = true
		case i < 0:
		case row.Outcome == kubegone.OutcomeKept:
			survivors = append(survivors, survivor{objects[i], hasToStay("it has to stay, or what it would take along does")})
		case len(row.Blockers) > 0:
			survivors = append(survivors, survivor{objects[i], hasToStay(diagnose.Sentence(row.Blockers[0]))})
		}
	}
	return survivors
}

// awaitEarlierRuns reports whether the finalizers that earlier runs of a sequence have set off are done. Until
// then they may need its objects, or the targets. One that is not has a row.
func (r *Runner) awaitEarlierRuns(ctx context.Context, s Sequence) bool {
	named := s.named(ctx, r.call)
	terminating, err := inventory.New(r.call.View, kubegone.DependentsAll).TerminatingNear(ctx, lists.Map(named, placed.object))
	if err != nil {
		r.call.Add(r.notCreated(ctx, refs.Of(named[0].live), named[0].live.Resource, err))
		return false
	}
	pending := lists.Where(lists.Where(terminating, r.hasCleanup), func(object *apiclient.Object) bool {
		return slices.ContainsFunc(named, func(p placed) bool { return p.mayHaveLeft(object) || r.hasMadeNamespaceOf(ctx, p, object) })
	})
	if len(pending) == 0 {
		return true
	}
	for _, s := range r.deleteInOrder(ctx, r.policy, pending) {
		r.call.Add(r.notCreated(ctx, refs.Of(s.Object), s.Resource, errLingers))
		r.stalled = true
	}
	return !r.stalled
}

// hasMadeNamespaceOf reports whether a hook is an object's namespace, and a run has created that.
func (r *Runner) hasMadeNamespaceOf(ctx context.Context, p placed, object *apiclient.Object) bool {
	if !p.live.IsNamespace() || p.live.Name != object.Namespace {
		return false
	}
	namespace, err := r.call.View.Metadata(ctx, p.live.Resource, "", p.live.Name)
	return err != nil || runOf(namespace) != ""
}
