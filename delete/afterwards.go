package delete

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/helm"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/internal/text"
)

// This file says what there is to say once the deleting is over.

// lookBack fails the call for what has come back, and names what a success leaves behind.
func (d *deletion) lookBack(ctx context.Context) {
	gone := ctx.Err() == nil && !d.halted && d.nothingCameBack(ctx)
	if d.waits {
		d.op.DoubtSuccess(ctx.Err())
	}
	if gone && lists.All(affected.IDs(d.first.Targets()), d.waiter.IsGone) {
		d.reportLeftBehind(ctx)
	}
}

func (d *deletion) nothingCameBack(ctx context.Context) bool {
	gone := d.staysGone(ctx, d.set.Selection().Matches)
	for u := range d.finished {
		if d.waiter.IsGone(u.Latest().ID) {
			gone = d.set.HasNoNewRecord(ctx, u.Release) && gone
		}
	}
	return gone
}

// stallChecks are the checks whose warnings say only that something may not go.
var stallChecks = []string{"admission", "finalizers", "apis", "volumes", "pods", "deadline"}

// withdrawDisproved takes back the warning that an object may get stuck, once it has gone.
func (d *deletion) withdrawDisproved() {
	allGone := lists.All(affected.IDs(d.first.Awaited()), d.waiter.IsGone)
	d.op.Withdraw(func(f kubegone.Finding) bool {
		hasGone := allGone || d.waiter.IsGone(refs.ID(f.Object))
		return d.op.HasChanged() && hasGone && slices.Contains(stallChecks, f.Check)
	})
}

// staysGone reports whether no object has taken the name of a target that has gone or was absent, where that
// is a failure: in a strict call, and for a manifest or release unless a controller owns it.
func (d *deletion) staysGone(ctx context.Context, matches []resolve.Match) bool {
	matches = lists.Where(matches, func(match resolve.Match) bool { return match.Target.FromManifest || d.opts.Strict })
	var gone []*affected.Item
	for _, match := range lists.Without(matches, resolve.Match.IsRecord) {
		item := d.first.Item(refs.ID(match.Ref))
		if item != nil && d.waiter.IsGone(item.ID) {
			gone = append(gone, item)
		}
	}
	fails := func(object *apiclient.Object) bool {
		isExpected := metav1.GetControllerOfNoCopy(object) != nil || object.MadeByKubernetes() || helm.IsHook(&object.ObjectMeta)
		return d.opts.Strict || !isExpected
	}
	staysGone := true
	for item, successor := range d.successors(ctx, gone) {
		if fails(successor) {
			d.op.Settle(item.ID, kubegone.OutcomeReplaced, diagnose.Recreated(d.op.View.Catalog(), successor))
			staysGone = false
		}
	}
	for _, match := range d.first.Appeared(ctx, matches) {
		if fails(match.Object) {
			blocker := diagnose.Appeared(d.op.View.Catalog(), match.Object)
			if match.Successor {
				blocker = diagnose.Recreated(d.op.View.Catalog(), match.Object)
			}
			d.first.Fail(match, blocker)
			staysGone = false
		}
	}
	return staysGone
}

// reportLeftBehind names the claims, CRDs, hook objects and others that outlive a release or a manifest.
func (d *deletion) reportLeftBehind(ctx context.Context) {
	limit := min(6*time.Second, time.Until(d.op.Deadline)/2)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// A slow search must leave time to look up the rest.
	searching, stop := context.WithTimeout(ctx, limit/2)
	defer stop()
	var named, claims []*apiclient.Object
	for _, match := range d.set.Selection().Matches {
		hasGone := match.Object == nil || d.waiter.IsGone(match.Object.ID)
		switch {
		case !match.Target.FromManifest, match.Resource == nil:
		case match.Resource.Is(apiclient.StatefulSets) && hasGone:
			all, _ := d.op.View.ListMetadata(ctx, apiclient.PVCs, apiclient.Query{Namespace: match.Ref.Namespace})
			set := apiclient.Named(match.Resource, match.Ref.Namespace, match.Ref.Name)
			live, _ := d.op.View.ListMetadata(ctx, apiclient.StatefulSets, apiclient.Query{Namespace: match.Ref.Namespace})
			live = lists.Without(live, func(other *apiclient.Object) bool { return d.waiter.IsGone(other.ID) })
			claims = append(claims, lists.Where(all, func(claim *apiclient.Object) bool {
				return links.IsClaimOf(claim, set) && len(d.op.View.MakersOf(ctx, claim, live)) == 0
			})...)
		case match.Object != nil && match.Object.Is(apiclient.PVCs, apiclient.CRDs) && d.first.Item(match.Object.ID) == nil:
			named = append(named, match.Object)
		}
	}
	for u := range d.finished {
		// No record may have these: their revision has been forgotten, or their names were generated.
		unrecorded, _ := resolve.NamingRelease(searching, d.op.View, u.ID)
		named = append(named, lists.Where(slices.Concat(unrecorded, u.Dropped), func(object *apiclient.Object) bool {
			return object.Is(apiclient.PVCs, apiclient.CRDs) || d.op.View.Catalog().KeepMarker(object).Key == ""
		})...)
		for _, object := range u.Unmanaged {
			if resource, _ := d.op.View.Find(ctx, object.GroupVersionKind().GroupKind()); resource != nil && object.GetName() != "" {
				named = append(named, apiclient.Named(resource, u.TargetOf(object).Namespace, object.GetName()))
			}
		}
	}
	var left []*apiclient.Object
	for _, result := range d.op.Reader.Quiet().LookupAll(ctx, slices.Concat(claims, named)) {
		if result.Object != nil && !result.Object.Terminating() && d.set.Policy().Exception(result.Object) == "" {
			left = append(left, result.Object)
		}
	}
	slices.SortFunc(left, apiclient.Compare)
	type group struct {
		namespace string
		marked    bool
	}
	groupOf := func(object *apiclient.Object) group {
		return group{object.Namespace, d.set.Policy().KeepMarker(object) != ""}
	}
	for _, objects := range lists.GroupBy(slices.CompactFunc(left, func(a, b *apiclient.Object) bool { return a.ID == b.ID }), groupOf) {
		f := kubegone.Finding{
			Check: "leftovers", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonLeftBehind, Object: refs.Of(objects[0]), Message: "stays",
			Remedy: remedy.DeleteAll("If no longer needed, delete what stays.", lists.Map(objects, refs.Of), "It is gone for good, with any data."),
		}
		if groupOf(objects[0]).marked {
			f.Remedy = remedy.DeleteAll("If no longer needed, delete what stays, in spite of its keep marker.", lists.Map(objects, refs.Of), f.Remedy.Risk, "--ignore-keep")
		}
		if len(objects) > 1 {
			f.Message += ", and so " + text.Agree(len(objects)-1, "does ", "do ") + text.Some(lists.Map(objects[1:], func(o *apiclient.Object) string { return refs.Of(o).String() }))
		}
		d.op.Report(f)
	}
}

// offerHeldWorkloads gives the command that deletes the workloads which were held back for a
// finalizer that nothing is known to hinder. It may need them, or it may wait for them to go.
func (d *deletion) offerHeldWorkloads() {
	if !d.waits || d.halted || len(d.schedule.withFinalizers) == 0 || d.frame().DryRun {
		return
	}
	held := lists.Where(d.set.Workloads(), func(w *affected.Item) bool {
		unsent := lists.All(d.set.Ancestors(w), func(item *affected.Item) bool { return d.unsent(item.ID) && !item.Terminating() })
		return unsent && !d.schedule.controllers.Has(w.ID) && len(d.set.Parents(w, graph.Owns, graph.Prunes)) == 0
	})
	for _, workloads := range lists.GroupBy(held, (*affected.Item).GetNamespace) {
		i := slices.IndexFunc(d.schedule.withFinalizers, func(id apiclient.ID) bool {
			return d.set.Item(id).Namespace == workloads[0].Namespace && d.waiter.IsUnexplained(id)
		})
		if i < 0 {
			continue
		}
		names := lists.Map(workloads, (*affected.Item).Ref)
		d.op.Report(kubegone.Finding{
			Check: "order", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonStillNeeded, Object: d.set.Item(d.schedule.withFinalizers[i]).Ref(),
			Message: "may need the workloads beside it for its cleanup, so they still run: " + text.Some(lists.Map(names, kubegone.Ref.String)),
			Remedy:  remedy.DeleteAll("If its finalizer waits for them to go instead, delete them, and then run this again.", names, "A cleanup that does need them, such as a last backup, can then never finish."),
		})
	}
}
