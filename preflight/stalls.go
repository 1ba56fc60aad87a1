package preflight

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

func ofKind(kinds ...*apiclient.Resource) func(*affected.Item) bool {
	return func(m *affected.Item) bool { return m.Certain && m.Is(kinds...) }
}

func apis(ctx context.Context, set *affected.Set) []kubegone.Finding {
	var listErrors []cache.ListError
	for _, gap := range set.Gaps() {
		if gap.Type == graph.Contains && set.Item(gap.Of) != nil {
			listErrors = append(listErrors, cache.ListError{Resource: gap.Resource, Err: gap.Err})
		}
	}
	var findings []kubegone.Finding
	for _, b := range set.Explainer().APIBlockers(ctx, listErrors) {
		// An APIService that goes too holds nothing up.
		goesToo := slices.ContainsFunc(set.Targets(), func(m *affected.Item) bool {
			return m.Is(apiclient.APIServices) && refs.Is(b.Object, apiclient.APIServices) && m.Name == b.Object.Name
		})
		if !goesToo {
			findings = append(findings, warning(b))
		}
	}
	return findings
}

func volumes(ctx context.Context, set *affected.Set) []kubegone.Finding {
	return each(set.Items(), ofKind(apiclient.PVCs, apiclient.PVs), func(m *affected.Item) []kubegone.Finding {
		protection := wellknown.PVCProtectionFinalizer
		if m.Is(apiclient.PVs) {
			protection = wellknown.PVProtectionFinalizer
		}
		users, _ := set.Explainer().Users(ctx, m.Object, protection)
		// Users that go too are not in the way.
		i := slices.IndexFunc(users, func(user diagnose.User) bool {
			return set.Item(user.Object.ID) == nil && !user.Object.Terminating()
		})
		if i < 0 {
			return nil
		}
		return []kubegone.Finding{warning(diagnose.About(m.Ref(), "will not go yet", users[i].Blocker))}
	})
}

func pods(ctx context.Context, set *affected.Set) []kubegone.Finding {
	return each(set.Items(), ofKind(apiclient.Pods), func(m *affected.Item) []kubegone.Finding {
		pod, err := cache.Whole[corev1.Pod](ctx, set.View(), m.Object)
		if err != nil || pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			return nil // it goes at once
		}
		grace := graceOf(set, m, pod)
		if grace == 0 {
			return nil
		}
		if node, dead := set.Explainer().DeadNode(ctx, pod.Spec.NodeName); dead {
			return []kubegone.Finding{warning(diagnose.About(m.Ref(), "is likely to get stuck", node))}
		}
		if grace <= set.Call().Limit.Round(time.Second) {
			return nil
		}
		return []kubegone.Finding{warning(kubegone.Blocker{
			Reason: kubegone.ReasonGracePeriod, Object: m.Ref(),
			Message: "may take " + text.Duration(grace) + " to stop, and the call has " + text.Duration(set.Call().Limit),
			Remedy:  remedy.Describe("Allow more time, unless its containers exit promptly.", m.Ref()),
		})}
	})
}

// graceOf returns how long a pod may take to stop.
func graceOf(set *affected.Set, m *affected.Item, pod *corev1.Pod) time.Duration {
	overridden := set.Intent().GracePeriod != nil && m.Role == kubegone.RoleTarget
	switch {
	case m.Terminating():
		left := max(time.Second, m.DeletionTimestamp.Sub(set.View().Now()))
		if overridden {
			return min(left, *set.Intent().GracePeriod) // what is pending can only be shortened
		}
		return left
	case overridden:
		return *set.Intent().GracePeriod
	}
	return time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0)) * time.Second
}

func deadline(_ context.Context, set *affected.Set) []kubegone.Finding {
	// The namespace controller starts work this long after any change.
	const namespaceDelay = 5 * time.Second
	tooShort := func(m *affected.Item) bool {
		return m.IsNamespace() && !m.Terminating() && set.Call().Limit <= namespaceDelay
	}
	return each(set.Items(), tooShort, func(m *affected.Item) []kubegone.Finding {
		return []kubegone.Finding{warning(kubegone.Blocker{
			Reason: kubegone.ReasonDeadlineTooShort, Object: m.Ref(),
			Message: "takes more than 5s to go even when it is empty, and the call has " + text.Duration(set.Call().Limit),
			Remedy:  remedy.Wait("Allow more time, or wait for it afterwards.", m.Ref()),
		})}
	})
}
