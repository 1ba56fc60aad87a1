package finalizer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/plan"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/waiter"
	"github.com/kubegone/kubegone/internal/wellknown"
	"github.com/kubegone/kubegone/preflight"
)

// ReleaseOptions are the choices of [Release].
type ReleaseOptions struct {
	// Finalizers names the finalizers to remove. There is no way to say "all".
	Finalizers []string
	// Timeout bounds the whole call, as does the context's deadline. With neither,
	// the limit is [kubegone.DefaultTimeout].
	Timeout time.Duration
	// DryRun checks, with dry runs, and changes nothing.
	DryRun bool
	// Confirm, if set, is shown what would be released, with findings that say
	// what may leak. An error from it ends the call, with nothing changed. Nothing is
	// released or destroyed that it was not shown, and its time is no part of Timeout.
	Confirm func(ctx context.Context, plan *kubegone.Result) error
	// Backup, if set, is given each object as it is, before any is changed. An
	// error from it ends the call, with nothing changed.
	Backup func(ctx context.Context, object *unstructured.Unstructured) error
	// Progress, if set, receives the call's events.
	Progress kubegone.Progress
}

// Release removes the named finalizers from terminating objects, without their
// cleanup. It is the last resort: whatever the cleanup would have removed leaks.
// It returns the objects as they were.
//
// Given a namespace or CRD, it releases the contents that carry the finalizers,
// and waits for the container to go by itself. It refuses a target that nobody
// has deleted, a namespace's or CRD's own finalizer while contents remain or
// cannot be listed, and a protection finalizer while the thing is in use. The
// dependents of an object go once it does, so it also refuses if one of those is
// marked to be kept, or is needed by another cleanup that is under way.
//
// A target's Namespace is a limit. With a CRD, only the instances in it are
// released. It is refused with another namespace, with a CRD whose instances are
// cluster-scoped, and with a selector or All for a cluster-scoped kind.
//
// Finding none of the finalizers is a success if the targets are gone or about to be. If
// anything stays, it is [kubegone.ErrInvalidInput], since a name may be misspelt.
func Release(ctx context.Context, client *kubegone.Client, targets []kubegone.Target, opts ReleaseOptions) (*kubegone.Result, []*unstructured.Unstructured, error) {
	frame := operation.Options{Timeout: opts.Timeout, DryRun: opts.DryRun, Progress: opts.Progress}
	var before []*unstructured.Unstructured
	run := func(approved *kubegone.Result) (*kubegone.Result, error) {
		return operation.RunChanging(ctx, client, frame, func(ctx context.Context, c *operation.Call, writer *apiclient.Writer) error {
			if len(opts.Finalizers) == 0 || slices.Contains(opts.Finalizers, "") {
				return operation.Invalid("name each finalizer to release")
			}
			set, err := affected.ToRelease(ctx, c, targets, approved)
			if err != nil {
				return err
			}
			r := &release{Set: set, writer: writer, names: opts.Finalizers}
			err = r.check(ctx)
			if err != nil || c.Unverified() {
				return err
			}
			c.Report(operation.AsHints(r.freed.Set.VolumeWarnings(ctx))...)
			before = r.stage()
			if frame.DryRun {
				c.Planned("")
				return nil
			}
			return r.saveAndApply(ctx, opts.Backup)
		})
	}
	if opts.Confirm == nil || opts.DryRun {
		result, err := run(nil)
		return result, before, err
	}
	result, err := operation.Confirmed(ctx, frame, opts.Confirm, func(attempt operation.Attempt) (*kubegone.Result, error) {
		frame = operation.Options{Timeout: attempt.Timeout, DryRun: attempt.Approved == nil, Progress: attempt.Progress}
		return run(attempt.Approved)
	})
	return result, before, err
}

// release is one call of Release.
type release struct {
	*affected.Set
	writer *apiclient.Writer
	names  []string
	// items are the targets, and those of their contents that are in scope.
	items []*affected.Item
	// narrowed are the CRDs that instances outside the scope keep from going.
	narrowed []*affected.Item
	holds    []*hold
	// vanished are the items that went before they could be released.
	vanished []apiclient.ID
	// freed is what goes once they have lost the finalizers.
	freed affected.Freed
}

// check finds what is to be released, and returns the error if anything speaks against that.
func (r *release) check(ctx context.Context) error {
	err := r.Unreadable()
	if err != nil {
		return err
	}
	findings := r.scope()
	if len(operation.Refusals(findings, false)) > 0 {
		return r.Judge(findings, false)
	}
	inspected, err := r.inspect(ctx)
	if err != nil {
		return err
	}
	// The finalizer that lets go of a cleanup's needs follows that cleanup's own.
	lost := append(lists.Map(r.names, func(name string) string { return name + wellknown.NeedsSuffix }), r.names...)
	released := lists.Map(r.holds, func(h *hold) *apiclient.Object { return h.Object })
	r.freed = r.Free(ctx, released, lost)
	needed := preflight.Checks{Only: []string{"controllers"}}.Run(ctx, (*preflight.Set)(r.freed.Quick))
	if len(operation.Refusals(needed, false)) == 0 {
		needed = append(needed, lists.Map(plan.ConflictsAtOnce(ctx, r.freed.Set, apiclient.IDs(released)), conflictRefusal)...)
	}
	consequences := slices.Concat(r.freed.Refusals, needed)
	for i, f := range consequences {
		prunes := len(r.freed.Set.Graph().Children(refs.ID(f.Object), graph.Prunes)) > 0
		switch {
		case f.Reason == kubegone.ReasonProtected && prunes:
			consequences[i].Remedy = remedy.Describe("If it is meant to go, delete it by itself first. Otherwise remove its owner reference.", f.Object)
		case f.Reason == kubegone.ReasonProtected:
			consequences[i].Remedy = remedy.Describe("To keep it, remove its owner reference or retain its volume first. If it is meant to go, remove the marker.", f.Object)
		case f.Reason == kubegone.ReasonControllerInUse:
			consequences[i].Remedy = remedy.Describe("Delete those objects first, and wait for them. If they never go, release them too, or retain their volumes.", f.Object)
		}
	}
	return r.Judge(slices.Concat(findings, inspected, consequences), false)
}

func conflictRefusal(c plan.Conflict) kubegone.Finding {
	return kubegone.Finding{
		Check: "release", Severity: kubegone.SeverityBlocking, Reason: kubegone.ReasonStillNeeded, Object: c.Needed.Ref(),
		Message: "would then go, and the cleanup of " + diagnose.Where(c.Object.Ref()) + " may need it",
		Remedy:  remedy.Describe("Delete that object first, and wait for it. If it never goes, release it too.", c.Object.Ref()),
	}
}

// stage records what is to be released as the one stage of a plan, and returns those objects.
// What does not go with them is not this call's business, and loses its row.
func (r *release) stage() (objects []*unstructured.Unstructured) {
	r.Call().SetPlan([]kubegone.Stage{{Number: 1, Why: "these lose " + text.Some(r.names) + " without their cleanup"}}, nil)
	for _, hold := range r.holds {
		r.Call().Schedule(hold.ID, 1, "")
		objects = append(objects, hold.whole)
	}
	for _, item := range r.Items() {
		switch {
		case r.freed.Has(item.ID):
		case !item.IsTarget():
			r.Call().Drop(item.ID)
		case !item.Terminating(): // it does not have the finalizers, which is all that was asked
			r.Call().Settle(item.ID, kubegone.OutcomeReleased)
		}
	}
	return objects
}

// saveAndApply changes nothing unless every object could be saved.
func (r *release) saveAndApply(ctx context.Context, backup func(context.Context, *unstructured.Unstructured) error) error {
	for i := 0; backup != nil && i < len(r.holds); i++ {
		err := backup(ctx, r.holds[i].whole.DeepCopy())
		if err != nil {
			r.Call().Planned("")
			return fmt.Errorf("nothing was changed, since %s could not be saved: %w", r.holds[i].Ref(), err)
		}
	}
	r.apply(ctx)
	return nil
}

// apply removes the finalizers, and waits for what is then free to go.
func (r *release) apply(ctx context.Context) {
	w := waiter.Start(ctx, r.Call(), waiter.UntilDeadline)
	defer w.Close()

	errs := parallel.Map(r.holds, func(hold *hold) error { return hold.remove(ctx, r.writer) })
	var awaited, stillHeld []apiclient.ID
	var released []*apiclient.Object
	done := map[apiclient.ID]bool{}
	for i, hold := range r.holds {
		done[hold.ID] = true
		if hold.changed {
			released = append(released, hold.Object)
		}
		err, mayGo := errs[i], hold.frees() || hold.IsContainer()
		switch {
		case err != nil:
			outcome := kubegone.OutcomeUnverified
			if apiclient.KindOf(err).Refusal() {
				outcome = kubegone.OutcomeRefused
			}
			b := r.Explainer().Refused(ctx, hold.Ref(), hold.Resource, err, "the update that removes the finalizer")
			r.Call().Stop(hold.ID, outcome, err, b)
		case mayGo && !slices.Contains(r.narrowed, hold.Item):
			awaited = append(awaited, hold.ID)
		default:
			stillHeld = append(stillHeld, hold.ID)
		}
	}
	r.View().Expire()
	if len(released) > 0 {
		r.Call().Changed()
		r.Call().Emit(kubegone.EventStage, kubegone.Ref{}, "released "+diagnose.CountByKind(released))
	}
	for _, target := range r.Targets() {
		switch {
		case done[target.ID]:
		case target.IsContainer() && target.Terminating() && !slices.Contains(r.narrowed, target):
			awaited = append(awaited, target.ID)
		default: // it does not have the finalizers, which is all that was asked
			stillHeld = append(stillHeld, target.ID)
		}
	}
	followed := r.await(ctx, w, slices.Concat(awaited, r.vanished))
	for _, id := range lists.Without(stillHeld, followed.Has) {
		outcome := kubegone.OutcomeReleased
		if slices.ContainsFunc(r.Graph().Parents(id, graph.Contains), w.IsGone) {
			outcome = kubegone.OutcomeDeleted
		}
		r.Call().Settle(id, outcome)
	}
}
