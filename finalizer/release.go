package finalizer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/waiter"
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
	// what may leak. An error from it ends the call, with nothing changed.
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
// cannot be listed, and a protection finalizer while the thing is in use.
//
// A target's Namespace is a limit. With a CRD, only the instances in it are
// released. It is refused with another namespace, with a CRD whose instances are
// cluster-scoped, and with a selector or All for a cluster-scoped kind.
//
// Repeating a release succeeds. A finalizer that the targets show no sign of
// having had is [kubegone.ErrInvalidInput].
func Release(ctx context.Context, client *kubegone.Client, targets []kubegone.Target, opts ReleaseOptions) (*kubegone.Result, []*unstructured.Unstructured, error) {
	var before []*unstructured.Unstructured
	frame := operation.Options{Timeout: opts.Timeout, DryRun: opts.DryRun, Progress: opts.Progress}
	result, err := operation.Run(ctx, client, frame, func(ctx context.Context, c *operation.Call) error {
		if len(opts.Finalizers) == 0 || slices.Contains(opts.Finalizers, "") {
			return operation.Invalid("name each finalizer to release")
		}
		intent := inventory.Intent{Purpose: inventory.Waiting, Dependents: kubegone.DependentsNone}
		set, err := inventory.Build(ctx, c, targets, intent)
		if err != nil {
			return err
		}
		r := &release{Proposal: inventory.Propose(c, set, intent), names: opts.Finalizers}
		findings := r.scope()
		if len(operation.Refusals(findings, false)) == 0 {
			var inspected []kubegone.Finding
			inspected, err = r.inspect(ctx)
			findings = append(findings, inspected...)
		}
		if err == nil {
			err = r.Judge(findings, false)
		}
		if err != nil || c.Unverified() {
			return err
		}
		before = r.stage()
		if opts.DryRun {
			c.Planned()
			return nil
		}
		if err := r.safeguard(ctx, opts); err != nil {
			return err
		}
		r.apply(ctx)
		return nil
	})
	return result, before, err
}

// release is one call of Release.
type release struct {
	*inventory.Proposal
	names []string
	// items are the targets, and those of their contents that are in scope.
	items []*inventory.Item
	// narrowed are the CRDs that instances outside the scope keep from going.
	narrowed []*inventory.Item
	holds    []*hold
}

// stage records what is to be released as the one stage of a plan, and returns
// those objects. Other contents are not this call's business, and lose their rows.
func (r *release) stage() (objects []*unstructured.Unstructured) {
	r.Call.SetPlan([]kubegone.Stage{{Number: 1, Why: "these lose " + text.Some(r.names) + " without their cleanup"}}, nil)
	held := map[apiclient.ID]bool{}
	for _, hold := range r.holds {
		held[hold.ID] = true
		r.Call.Schedule(hold.ID, 1, "")
		objects = append(objects, hold.whole)
	}
	for _, content := range r.Items[len(r.Targets()):] {
		if !held[content.ID] {
			r.Call.Drop(content.ID)
		}
	}
	return objects
}

// safeguard asks the caller, and has every object saved.
func (r *release) safeguard(ctx context.Context, opts ReleaseOptions) error {
	if opts.Confirm != nil && len(r.holds) > 0 {
		if err := r.Call.Confirm(ctx, opts.Confirm); err != nil {
			return err
		}
	}
	if opts.Backup == nil {
		return nil
	}
	for _, hold := range r.holds {
		if err := opts.Backup(ctx, hold.whole.DeepCopy()); err != nil {
			r.Call.Planned()
			return fmt.Errorf("nothing was changed, since %s could not be saved: %w", hold.Ref(), err)
		}
	}
	return nil
}

// apply removes the finalizers, and waits for what is then free to go.
func (r *release) apply(ctx context.Context) {
	w := waiter.Start(ctx, r.Call, false)
	defer w.Close()
	w.Expect(r.Set)

	errs := parallel.Map(r.holds, func(hold *hold) error { return hold.remove(ctx, r.Call.Session, false) })
	var awaited []apiclient.ID
	var released []*apiclient.Object
	done := map[apiclient.ID]bool{}
	for i, hold := range r.holds {
		done[hold.ID] = true
		if hold.changed {
			released = append(released, hold.Object)
		}
		switch err := errs[i]; {
		case err != nil:
			outcome := kubegone.OutcomeUnverified
			if apiclient.KindOf(err).Refusal() {
				outcome = kubegone.OutcomeRefused
			}
			b := r.Explainer.Refused(ctx, hold.Ref(), hold.Resource, err, "the update that removes the finalizer")
			r.Call.Stop(hold.ID, outcome, err, b)
		case (hold.frees() || hold.IsContainer()) && !slices.Contains(r.narrowed, hold.Item):
			awaited = append(awaited, hold.ID)
		default:
			r.Call.Settle(hold.ID, kubegone.OutcomeReleased)
		}
	}
	r.recordRelease(ctx)
	r.Call.View.Expire()
	if len(released) > 0 {
		r.Call.Changed()
		r.Call.Emit(kubegone.EventStage, kubegone.Ref{}, "released "+diagnose.CountByKind(released))
	}
	for _, target := range r.Targets() {
		switch {
		case done[target.ID]:
		case target.IsContainer() && target.Terminating() && !slices.Contains(r.narrowed, target):
			awaited = append(awaited, target.ID)
		default: // it does not have the finalizers, which is all that was asked
			r.Call.Settle(target.ID, kubegone.OutcomeReleased)
		}
	}
	for _, id := range awaited {
		w.Follow(id, nil)
	}
	w.Wait(ctx)
}
