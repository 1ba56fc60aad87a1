package preflight

import (
	"context"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/diagnose"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/text"
)

func instances(_ context.Context, set *inventory.Set) []kubegone.Finding {
	if set.DeleteInstances {
		return nil
	}
	outside := map[*inventory.Member][]string{}
	for _, member := range set.Members {
		containers := set.Containers(member.Object)
		// With one container it is only the CRD that would take the object along.
		if len(containers) == 1 && containers[0].Is(apiclient.CRDs) && !member.Terminating() && !askedFor(set, member, 0) {
			outside[containers[0]] = append(outside[containers[0]], diagnose.Where(member.Ref()))
		}
	}
	var findings []kubegone.Finding
	for _, crd := range set.Targets() {
		b := kubegone.Blocker{
			Reason: kubegone.ReasonInstancesRemaining, Object: crd.Ref(),
			Remedy: remedy.Look("Leave the CRD out, or pass --delete-instances if all its instances are meant to go.", "kubectl", "get", crd.Name, "--all-namespaces"),
		}
		switch gaps := set.Gaps[crd.UID]; {
		case !crd.Is(apiclient.CRDs) || crd.Terminating():
			continue
		case len(outside[crd]) > 0:
			b.Message = "would take along " + text.Count(len(outside[crd]), "instance") + " outside this deletion: " + text.Some(outside[crd])
		case len(gaps) > 0:
			b.Message = "would take along any instances, and they cannot be listed: " + text.Clip(gaps[0].Err.Error())
		default:
			continue
		}
		findings = append(findings, blocking(b))
	}
	return findings
}

// askedFor reports whether a member would go even if no CRD did.
func askedFor(set *inventory.Set, member *inventory.Member, depth int) bool {
	const deepest = 32 // owners can form a cycle
	if member.Role == kubegone.RoleTarget {
		return !member.Is(apiclient.CRDs)
	}
	for _, container := range set.Containers(member.Object) {
		if container.Is(apiclient.Namespaces) {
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
