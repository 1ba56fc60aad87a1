package preflight

import (
	"context"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/cause"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/phrase"
	"github.com/kubegone/kubegone/internal/remedy"
	"github.com/kubegone/kubegone/internal/survey"
)

func instances(_ context.Context, set *survey.Set) []kubegone.Finding {
	if set.DeleteInstances {
		return nil
	}
	outside := map[*survey.Member][]string{}
	for _, member := range set.Members {
		containers := set.Containers(member.Object)
		// With one container it is only the CRD that would take the object along.
		if len(containers) == 1 && containers[0].Is(kube.CRDs) && !member.Terminating() && !askedFor(set, member, 0) {
			outside[containers[0]] = append(outside[containers[0]], cause.Where(member.Ref()))
		}
	}
	var findings []kubegone.Finding
	for _, crd := range set.Targets() {
		b := kubegone.Blocker{
			Reason: kubegone.ReasonInstancesRemaining, Object: crd.Ref(),
			Remedy: remedy.Look("Leave the CRD out, or pass --delete-instances if all its instances are meant to go.", "kubectl", "get", crd.Name, "--all-namespaces"),
		}
		switch gaps := set.Gaps[crd.UID]; {
		case !crd.Is(kube.CRDs) || crd.Terminating():
			continue
		case len(outside[crd]) > 0:
			b.Message = "would take along " + phrase.Count(len(outside[crd]), "instance") + " outside this deletion: " + phrase.Some(outside[crd])
		case len(gaps) > 0:
			b.Message = "would take along any instances, and they cannot be listed: " + phrase.Clip(gaps[0].Err.Error())
		default:
			continue
		}
		findings = append(findings, blocking(b))
	}
	return findings
}

// askedFor reports whether a member would go even if no CRD did.
func askedFor(set *survey.Set, member *survey.Member, depth int) bool {
	const deepest = 32 // owners can form a cycle
	if member.Role == kubegone.RoleTarget {
		return !member.Is(kube.CRDs)
	}
	for _, container := range set.Containers(member.Object) {
		if container.Is(kube.Namespaces) {
			return true
		}
	}
	for _, reference := range member.OwnerReferences {
		if owner := set.Member(reference.UID); owner == nil || depth > deepest || !askedFor(set, owner, depth+1) {
			return false
		}
	}
	return len(member.OwnerReferences) > 0
}
