package plan

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubegone/kubegone/internal/cause"
	"github.com/kubegone/kubegone/internal/controllers"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/survey"
	"github.com/kubegone/kubegone/internal/view"
)

// Spare returns the workloads and claims that the holders' controllers cannot
// need, and that a finalizer may be waiting to see go. When unsure, it leaves
// one out.
func Spare(ctx context.Context, set *survey.Set, holders []*kube.Object) []*survey.Member {
	v := set.Call.View
	var clues []controllers.Clue
	// Only a delete from before the survey can have put its cleanup in the set.
	var firstDeleted time.Time
	for _, holder := range holders {
		for _, clue := range controllers.Clues(holder) {
			if !slices.Contains(clues, clue) {
				clues = append(clues, clue)
			}
		}
		if m := set.Member(holder.UID); m.Terminating() && (firstDeleted.IsZero() || m.DeletedAt().Before(firstDeleted)) {
			firstDeleted = m.DeletedAt()
		}
	}
	workloads := slices.DeleteFunc(Workloads(set), func(m *survey.Member) bool { return !MayBeSpare(set, m) || mayBeCleanup(m, firstDeleted) })

	var spare []*survey.Member
	if len(workloads) > 0 {
		backends, finder := readBackendsFor(ctx, v, clues), controllers.NewFinder(v)
		caller, _ := v.Caller(ctx)
		for i, isSpare := range parallel.Map(workloads, func(m *survey.Member) bool {
			w, err := controllers.ReadWorkload(ctx, v, m.Object)
			return err == nil && w.Account().User().Username != caller.Username && !backends.mayInclude(ctx, v, w) &&
				!slices.ContainsFunc(clues, func(clue controllers.Clue) bool { return finder.MayBe(ctx, m.Object, clue) })
		}) {
			if isSpare {
				spare = append(spare, workloads[i])
			}
		}
	}
	going := Doomed(nodesOf(set), func(uid types.UID) bool { return slices.Contains(spare, set.Member(uid)) })
	for _, m := range set.Members {
		if m.Is(kube.Claims) && MayBeSpare(set, m) && !stillMounted(ctx, set, m, going) {
			spare = append(spare, m)
		}
	}
	return spare
}

// MayBeSpare reports whether a member's metadata lets it be spare. An owner with
// a finalizer may need it for its cleanup, and nothing is known about an owner
// outside the set.
func MayBeSpare(set *survey.Set, m *survey.Member) bool {
	if !m.Deletable() || !controllers.IsWorkload(m.Object) {
		return m.Deletable() && m.Is(kube.Claims) && len(m.OwnerReferences) == 0
	}
	for line, i := []*survey.Member{m}, 0; i < len(line); i++ {
		for _, reference := range line[i].OwnerReferences {
			owner := set.Member(reference.UID)
			if owner == nil || controllers.IsWorkload(owner.Object) || len(controllers.Foreign(owner.Object)) > 0 {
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
func mayBeCleanup(m *survey.Member, firstDeleted time.Time) bool {
	return m.Is(kube.Jobs, kube.Pods) && !firstDeleted.IsZero() && !m.CreationTimestamp.Time.Before(firstDeleted)
}

// stillMounted reports whether a claim is, or may be, used by a pod or workload
// that stays.
func stillMounted(ctx context.Context, set *survey.Set, claim *survey.Member, going map[types.UID]bool) bool {
	pods, err := view.List[corev1.Pod](ctx, set.Call.View, kube.Pods, kube.Query{Namespace: claim.Namespace})
	if err != nil || slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return !going[pod.UID] && pod.DeletionTimestamp == nil && cause.Mounts(pod.Name, &pod.Spec, claim.Name)
	}) {
		return true
	}
	return slices.ContainsFunc(Workloads(set), func(m *survey.Member) bool {
		if going[m.UID] || m.Namespace != claim.Namespace {
			return false
		}
		w, err := controllers.ReadWorkload(ctx, set.Call.View, m.Object)
		return err != nil || cause.Mounts("", &w.Template.Spec, claim.Name)
	})
}
