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

func instances(_ context.Context, p *inventory.Proposal) []kubegone.Finding {
	if p.DeleteInstances {
		return nil
	}
	set := p.Cascade
	outside := map[*inventory.Item][]string{}
	for _, item := range set.Items {
		if set.OnlyByCRD(item) && !item.Terminating() {
			crd := set.Containers(item.Object)[0]
			outside[crd] = append(outside[crd], diagnose.Where(item.Ref()))
		}
	}
	var findings []kubegone.Finding
	for _, crd := range set.Items {
		if !crd.Is(apiclient.CRDs) || crd.Terminating() {
			continue
		}
		b := kubegone.Blocker{
			Reason: kubegone.ReasonInstancesRemaining, Object: crd.Ref(),
			Remedy: remedy.Look("Leave the CRD out, or set Options.DeleteInstances if all its instances are meant to go.", "kubectl", "get", crd.Name, "--all-namespaces"),
		}
		switch listErrors := set.ListErrors[crd.ID]; {
		case len(outside[crd]) > 0:
			b.Message = "would take along " + text.Count(len(outside[crd]), "instance") + " outside this deletion: " + text.Some(outside[crd])
		case len(listErrors) > 0:
			b.Message = "would take along any instances, and they cannot be listed: " + text.Clip(listErrors[0].Err.Error())
		default:
			continue
		}
		if crd.Role != kubegone.RoleTarget {
			b.Message = "goes with " + crd.Parent.String() + ", and " + b.Message
			b.Remedy.Text = "Delete the instances first, or set Options.DeleteInstances if they are all meant to go."
		}
		findings = append(findings, blocking(b))
	}
	return findings
}
