package plan

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/parallel"
)

// Spare returns the workloads and claims that the holders' controllers cannot
// need, and that a finalizer may be waiting to see go. When unsure, it leaves
// one out.
func Spare(ctx context.Context, set *inventory.Proposal, holders []*apiclient.Object) []*inventory.Item {
	v := set.Call.View
	var hints []controller.Hint
	// Only a delete from before the survey can have put its cleanup in the set.
	var firstDeleted time.Time
	for _, holder := range holders {
		for _, hint := range controller.Hints(v.Catalog(), holder) {
			if !slices.Contains(hints, hint) {
				hints = append(hints, hint)
			}
		}
		if m := set.Item(holder.ID); m.Terminating() && (firstDeleted.IsZero() || m.DeletedAt().Before(firstDeleted)) {
			firstDeleted = m.DeletedAt()
		}
	}
	workloads := slices.DeleteFunc(Workloads(set), func(m *inventory.Item) bool { return !MayBeSpare(set, m) || mayBeCleanup(m, firstDeleted) })

	var spare []*inventory.Item
	if len(workloads) > 0 {
		backends, finder := readBackendsFor(ctx, v, hints), controller.NewFinder(v)
		caller, _ := v.Caller(ctx)
		for i, isSpare := range parallel.Map(workloads, func(m *inventory.Item) bool {
			w, err := controller.ReadWorkload(ctx, v, m.Object)
			return err == nil && w.Account().User().Username != caller.Username && !backends.mayInclude(ctx, v, w) &&
				!slices.ContainsFunc(hints, func(hint controller.Hint) bool { return finder.MayBe(ctx, m.Object, hint) })
		}) {
			if isSpare {
				spare = append(spare, workloads[i])
			}
		}
	}
	going := WillCascade(nodesOf(set), func(id apiclient.ID) bool { return slices.Contains(spare, set.Item(id)) })
	for _, m := range set.Items {
		if m.Is(apiclient.PVCs) && MayBeSpare(set, m) && !stillMounted(ctx, set, m, going) {
			spare = append(spare, m)
		}
	}
	return spare
}

// MayBeSpare reports whether a member's metadata lets it be spare. An owner with
// a finalizer may need it for its cleanup, and nothing is known about an owner
// outside the set.
func MayBeSpare(set *inventory.Proposal, m *inventory.Item) bool {
	if !m.Deletable() || !controller.IsWorkload(m.Object) {
		return m.Deletable() && m.Is(apiclient.PVCs) && len(m.OwnerReferences) == 0
	}
	for line, i := []*inventory.Item{m}, 0; i < len(line); i++ {
		for _, reference := range line[i].OwnerReferences {
			owner := set.Owner(reference)
			if owner == nil || controller.IsWorkload(owner.Object) || len(controller.Foreign(set.Call.View.Catalog(), owner.Object)) > 0 {
				return false
			}
			if !slices.Contains(line, owner) {
				line = append(line, owner)
			}
		}
	}
	return true
}

// mayBeCleanup counts the second of the delete too, since timestamps are no finer.
func mayBeCleanup(m *inventory.Item, firstDeleted time.Time) bool {
	return m.Is(apiclient.Jobs, apiclient.Pods) && !firstDeleted.IsZero() && !m.CreationTimestamp.Time.Before(firstDeleted)
}

// stillMounted reports whether a claim is, or may be, used by a pod or workload
// that stays.
func stillMounted(ctx context.Context, set *inventory.Proposal, claim *inventory.Item, going map[apiclient.ID]bool) bool {
	pods, err := cache.List[corev1.Pod](ctx, set.Call.View, apiclient.Pods, apiclient.Query{Namespace: claim.Namespace})
	if err != nil || slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return !going[apiclient.NewObject(apiclient.Pods, pod.ObjectMeta).ID] && pod.DeletionTimestamp == nil && diagnose.Mounts(pod.Name, &pod.Spec, claim.Name)
	}) {
		return true
	}
	return slices.ContainsFunc(Workloads(set), func(m *inventory.Item) bool {
		if going[m.ID] || m.Namespace != claim.Namespace {
			return false
		}
		w, err := controller.ReadWorkload(ctx, set.Call.View, m.Object)
		return err != nil || diagnose.Mounts("", &w.Template.Spec, claim.Name)
	})
}
