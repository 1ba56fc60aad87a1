package preflight

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/wellknown"
)

func policy(ctx context.Context, set *inventory.Proposal) []kubegone.Finding {
	var findings []kubegone.Finding
	for _, target := range set.Targets() {
		b := kubegone.Blocker{
			Reason: kubegone.ReasonPolicyConflict, Object: target.Ref(),
			Remedy: remedy.Describe("Leave it out, or do not ask for orphaning.", target.Ref()),
		}
		orphaning := target.Terminating() && slices.Contains(target.Finalizers, wellknown.OrphanFinalizer)
		switch wanted := set.Propagation == kubegone.PropagationOrphan; {
		case wanted && target.IsContainer():
			b.Message = "always takes its contents along, so they cannot be orphaned"
			findings = append(findings, blocking(b))
		case wanted && !target.Terminating() && prunesAny(set.Cascade, target):
			b.Message = "prunes what it installed whatever the propagation policy, so that cannot be orphaned"
			b.Remedy = stopPruning(set.Call.View.Catalog(), target, "Turn its pruning off first.")
			findings = append(findings, blocking(b))
		case wanted && target.Terminating() && !orphaning && stillOwns(ctx, set, target):
			b.Message = "is already being deleted along with its dependents, so they cannot be orphaned"
			findings = append(findings, blocking(b))
		case !wanted && orphaning:
			b.Message, b.Remedy.Text = "is already being deleted with its dependents orphaned, so they will stay", "Delete the dependents by name."
			findings = append(findings, warning(b))
		}
	}
	return findings
}

func prunesAny(set *inventory.Set, manager *inventory.Item) bool {
	return manager.Resource.Custom() && slices.ContainsFunc(set.Items, func(item *inventory.Item) bool { return slices.Contains(set.Managers(item), manager.ID) })
}

// stillOwns reports whether a terminating object will take dependents
// along. One that an earlier run deleted has already orphaned them.
func stillOwns(ctx context.Context, set *inventory.Proposal, owner *inventory.Item) bool {
	return slices.Contains(owner.Finalizers, wellknown.ForegroundFinalizer) || len(set.Explainer.Dependents(ctx, owner.Object)) > 0
}

func isProtectedNamespace(m *inventory.Item) bool {
	return m.IsNamespace() && slices.Contains([]string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}, m.Name)
}

func protectedNamespaces(_ context.Context, set *inventory.Proposal) []kubegone.Finding {
	return each(set.Cascade.Items, isProtectedNamespace, func(m *inventory.Item) []kubegone.Finding {
		return []kubegone.Finding{blocking(kubegone.Blocker{
			Reason: kubegone.ReasonProtected, Object: m.Ref(), Message: "can never be deleted",
			Remedy: remedy.Look("Leave it out, and delete what you want gone from it.", "kubectl", "get", "all", "-n", m.Name),
		})}
	})
}

func scope(_ context.Context, set *inventory.Proposal) []kubegone.Finding {
	var findings []kubegone.Finding
	for _, item := range set.Misscoped {
		finding := warning(kubegone.Blocker{
			Reason: kubegone.ReasonPolicyConflict, Object: refs.To(item.Resource, "", ""),
			Message: "is cluster-scoped, so namespace " + item.Target.Namespace + " does not narrow what is deleted",
			Remedy:  remedy.Look("Name the objects, or drop the namespace if those of the whole cluster are meant.", "kubectl", "get", item.Resource.String()),
		})
		if item.Target.All {
			finding.Severity = kubegone.SeverityBlocking
		}
		findings = append(findings, finding)
	}
	return findings
}
