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
	firstDeleted := v.Now()
	for _, holder := range holders {
		for _, clue := range controllers.Clues(holder) {
			if !slices.Contains(clues, clue) {
				clues = append(clues, clue)
			}
		}
		if holder.Terminating() && holder.DeletedAt().Before(firstDeleted) {
			firstDeleted = holder.DeletedAt()
		}
	}
	// What has an owner would be put back, or is its owner's cleanup.
	unowned := func(m *survey.Member) bool { return m.Deletable() && len(m.OwnerReferences) == 0 }
	workloads := slices.DeleteFunc(Workloads(set), func(m *survey.Member) bool { return !unowned(m) || mayBeCleanup(m, firstDeleted) })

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
		if m.Is(kube.Claims) && unowned(m) && !stillMounted(ctx, set, m, going) {
			spare = append(spare, m)
		}
	}
	return spare
}

func mayBeCleanup(m *survey.Member, firstDeleted time.Time) bool {
	return m.Is(kube.Jobs, kube.Pods) && m.CreationTimestamp.After(firstDeleted)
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
