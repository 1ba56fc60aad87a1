package finalizer

import (
	"context"
	"maps"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file tells a repeated release from one whose finalizer is misspelt. Both
// find nothing to remove.

// others returns the finalizers in the release's scope that it does not name.
func (r *release) others() []string {
	var others []string
	for _, item := range r.items {
		for _, name := range item.Finalizers {
			if !slices.Contains(others, name) && !slices.Contains(r.names, name) && name != wellknown.CRDCleanupFinalizer {
				others = append(others, name)
			}
		}
	}
	return others
}

// recordRelease leaves a cleanup record on each target that other finalizers may
// keep, if the target or its contents were released. A failure is not reported:
// the release has worked, and the object may have gone.
func (r *release) recordRelease(ctx context.Context) {
	if len(r.others()) == 0 {
		return
	}
	type loss struct {
		target    *affected.Item
		finalizer string
	}
	losses := map[loss]bool{}
	for _, h := range r.holds {
		for _, item := range append(r.Parents(h.Item, graph.Contains), h.Item) {
			freed := item == h.Item && h.frees() && !item.IsContainer()
			if !h.changed || freed || !r.keepsRecord(item) {
				continue
			}
			for _, name := range slices.Concat(h.inMetadata, h.inSpec) {
				losses[loss{item, name}] = true
			}
		}
	}
	parallel.Each(parallel.Default, slices.Collect(maps.Keys(losses)), func(l loss) {
		s := &subject{reader: r.Call().Reader, writer: r.writer, ref: l.target.Ref(), live: l.target.Object, finalizer: l.finalizer}
		record := newRecord(s, StateAbandoned, "released without its cleanup", false)
		_ = s.annotate(ctx, &record)
	})
}

// keepsRecord reports whether a release leaves a record on the item. A container
// that is not about to go is not written to.
func (r *release) keepsRecord(item *affected.Item) bool {
	return item.Role == kubegone.RoleTarget && item.Terminating() && !slices.Contains(r.narrowed, item)
}

// nothingToRelease judges a call that finds none of its finalizers. That is bad
// input only if no earlier release can have removed them.
func (r *release) nothingToRelease() ([]kubegone.Finding, error) {
	others := r.others()
	live := slices.ContainsFunc(r.Targets(), func(item *affected.Item) bool { return !item.Terminating() })
	if len(others) == 0 && !live || slices.ContainsFunc(r.Targets(), r.hasRecord) {
		return nil, nil
	}
	message := "nothing here has finalizer " + text.Some(r.names)
	if len(others) > 0 {
		message += "; there is " + text.Some(others)
	}
	if !r.mayHaveLeftNoRecord() {
		return nil, operation.Invalid("%s", text.Printable(message))
	}
	return []kubegone.Finding{{
		Check: "release", Severity: kubegone.SeverityWarning, Reason: kubegone.ReasonPolicyConflict, Message: message,
		Remedy: kubegone.Remedy{Text: "Unless an earlier release has removed it, check its spelling."},
	}}, nil
}

func (r *release) hasRecord(item *affected.Item) bool {
	return slices.ContainsFunc(r.names, func(name string) bool {
		record, _ := wellknown.ReadCleanup(item.Annotations, name)
		return record.State == wellknown.CleanupAbandoned
	})
}

// mayHaveLeftNoRecord reports whether an earlier release could have changed only
// objects that have gone since.
func (r *release) mayHaveLeftNoRecord() bool {
	return slices.ContainsFunc(r.Selection().Matches, func(match resolve.Match) bool { return match.Object == nil }) ||
		slices.ContainsFunc(r.Selection().Given, func(target kubegone.Target) bool { return target.Name == "" }) ||
		slices.ContainsFunc(r.Targets(), func(item *affected.Item) bool { return item.IsContainer() && !r.keepsRecord(item) })
}
