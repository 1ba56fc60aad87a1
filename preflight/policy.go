package preflight

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/catalog"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/refs"
	"github.com/kubegone/kubegone/internal/remedy"
	"github.com/kubegone/kubegone/internal/survey"
)

func policy(ctx context.Context, set *survey.Set) []kubegone.Finding {
	var findings []kubegone.Finding
	for _, target := range set.Targets() {
		b := kubegone.Blocker{
			Reason: kubegone.ReasonPolicyConflict, Object: target.Ref(),
			Remedy: remedy.Describe("Leave it out, or do not ask for orphaning.", target.Ref()),
		}
		orphaning := target.Terminating() && slices.Contains(target.Finalizers, catalog.Orphan)
		switch wanted := set.Propagation == kubegone.PropagationOrphan; {
		case wanted && target.IsContainer():
			b.Message = "always takes its contents along, so they cannot be orphaned"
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

// stillOwns reports whether a terminating object will take dependents
// along. One that an earlier run deleted has already orphaned them.
func stillOwns(ctx context.Context, set *survey.Set, owner *survey.Member) bool {
	return slices.Contains(owner.Finalizers, catalog.Foreground) || len(set.Explainer.Dependents(ctx, owner.Object)) > 0
}

func isImmortal(m *survey.Member) bool {
	return m.Is(kube.Namespaces) && slices.Contains([]string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}, m.Name)
}

func immortal(_ context.Context, set *survey.Set) []kubegone.Finding {
	return each(set.Targets(), isImmortal, func(m *survey.Member) []kubegone.Finding {
		return []kubegone.Finding{blocking(kubegone.Blocker{
			Reason: kubegone.ReasonProtected, Object: m.Ref(), Message: "can never be deleted",
			Remedy: remedy.Look("Leave it out, and delete what you want gone from it.", "kubectl", "get", "all", "-n", m.Name),
		})}
	})
}

func scope(_ context.Context, set *survey.Set) []kubegone.Finding {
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
