package preflight

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/affected"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/graph"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/resolve"
	"github.com/kubegone/kubegone/internal/wellknown"
)

func policy(_ context.Context, set *affected.Set) (findings []kubegone.Finding) {
	for _, target := range set.Targets() {
		conflict := func(message string) kubegone.Blocker {
			return kubegone.Blocker{
				Reason: kubegone.ReasonPolicyConflict, Object: target.Ref(), Message: message,
				Remedy: remedy.Describe("Leave it out, or do not ask for orphaning.", target.Ref()),
			}
		}
		orphaning := slices.Contains(target.Finalizers, wellknown.OrphanFinalizer)
		switch wanted := set.Intent().Propagation == kubegone.PropagationOrphan; {
		case wanted && target.IsContainer():
			findings = append(findings, blocking(conflict("always takes its contents along, so they cannot be orphaned")))
		case wanted && !target.Terminating() && mayPrune(set, target):
			b := conflict("prunes what it installed whatever the propagation policy, so that cannot be orphaned")
			b.Remedy = stopPruning(set.View().Catalog(), target, "Turn its pruning off first.")
			findings = append(findings, blocking(b))
		case wanted && target.Terminating() && !orphaning && stillOwns(set, target):
			findings = append(findings, blocking(conflict("is already being deleted along with its dependents, so they cannot be orphaned")))
		}
	}
	for _, item := range set.Items() {
		isAskedTo := item.IsTarget() && set.Intent().Propagation == kubegone.PropagationOrphan
		if slices.Contains(item.Finalizers, wellknown.OrphanFinalizer) && !isAskedTo && !set.InDeletedNamespace(item) {
			findings = append(findings, warning(kubegone.Blocker{
				Reason: kubegone.ReasonPolicyConflict, Object: item.Ref(), Message: "has the finalizer orphan, so any dependents will stay",
				Remedy: remedy.Describe("If they are meant to go, delete them by name.", item.Ref()),
			}))
		}
	}
	return findings
}

// mayPrune reports whether an object is a manager that prunes anything, seen or not.
func mayPrune(set *affected.Set, manager *affected.Item) bool {
	isUnseen := slices.ContainsFunc(set.Gaps(), func(gap graph.Gap) bool { return gap.Type == graph.Prunes && gap.Of == manager.ID })
	return isUnseen || len(set.Graph().Children(manager.ID, graph.Prunes)) > 0
}

// stillOwns reports whether a terminating object will take dependents
// along. One that an earlier run deleted has already orphaned them.
func stillOwns(set *affected.Set, owner *affected.Item) bool {
	return slices.Contains(owner.Finalizers, wellknown.ForegroundFinalizer) || len(set.Graph().Children(owner.ID, graph.Owns)) > 0
}

func isProtectedNamespace(m *affected.Item) bool {
	return m.IsNamespace() && slices.Contains([]string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}, m.Name)
}

func protectedNamespaces(_ context.Context, set *affected.Set) []kubegone.Finding {
	return each(set.Items(), isProtectedNamespace, func(m *affected.Item) []kubegone.Finding {
		return []kubegone.Finding{blocking(kubegone.Blocker{
			Reason: kubegone.ReasonProtected, Object: m.Ref(), Message: "can never be deleted",
			Remedy: remedy.Look("Leave it out, and delete what you want gone from it.", "kubectl", "get", "all", "-n", m.Name),
		})}
	})
}

// scope refuses a namespace that narrows nothing, and warns of one that narrows only some kinds.
func scope(_ context.Context, set *affected.Set) []kubegone.Finding {
	misscoped := set.Selection().Misscoped()
	typed := lists.Without(set.Selection().Selectors, func(selector resolve.Match) bool { return selector.Target.AllKinds })
	return lists.Map(misscoped, func(selector resolve.Match) kubegone.Finding {
		finding := warning(kubegone.Blocker{
			Reason: kubegone.ReasonPolicyConflict, Object: refs.To(selector.Resource, "", ""),
			Message: "is cluster-scoped, so namespace " + selector.Target.Namespace + " does not narrow what is deleted",
			Remedy:  remedy.Look("Name the objects, or drop the namespace if those of the whole cluster are meant.", "kubectl", "get", selector.Resource.String()),
		})
		if selector.Target.All || len(misscoped) == len(typed) {
			finding.Severity = kubegone.SeverityBlocking
		}
		return finding
	})
}
