package preflight

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/inventory"
	"github.com/kubegone/kubegone/internal/text"
)

func keep(ctx context.Context, p *inventory.Proposal) []kubegone.Finding {
	set := p.Cascade
	var findings []kubegone.Finding
	if !p.IgnoreKeep {
		findings = unlisted(set)
	}
	for _, item := range set.Items {
		message := p.WhyStays(item.Object)
		if message == "" {
			continue
		}
		taker := liveTaker(set, item)
		if taker == nil {
			continue
		}
		advice := "Leave out what would take it along."
		if strings.HasPrefix(message, inventory.MarkedToBeKept) {
			advice = "If it is meant to go after all, remove the marker or set Options.IgnoreKeep."
		}
		if item.Role != kubegone.RoleTarget {
			message += ", and would go with " + taker.Ref().String()
		}
		findings = append(findings, blocking(kubegone.Blocker{
			Reason: kubegone.ReasonProtected, Object: item.Ref(), Message: message,
			Remedy: remedy.Describe(advice, item.Ref()),
		}))
	}
	return append(findings, keptVolumes(ctx, p)...)
}

// liveTaker returns the target that takes an item along. It returns nil once all that
// the item goes with is terminating, since refusing would then save nothing.
func liveTaker(set *inventory.Set, item *inventory.Item) *inventory.Item {
	if slices.ContainsFunc(set.Containers(item.Object), (*inventory.Item).Terminating) {
		return nil
	}
	for _, above := range set.Above(item) {
		if above.Role == kubegone.RoleTarget && (above == item || !above.Terminating()) {
			return above
		}
	}
	return nil
}

// keptVolumes refuses each claim whose PersistentVolume has to stay, and would be
// reclaimed with it.
func keptVolumes(ctx context.Context, p *inventory.Proposal) []kubegone.Finding {
	isLiveClaim := func(item *inventory.Item) bool { return item.Is(apiclient.PVCs) && liveTaker(p.Cascade, item) != nil }
	return each(p.Cascade.Items, isLiveClaim, func(claim *inventory.Item) []kubegone.Finding {
		volume, err := p.KeptVolume(ctx, claim.Object)
		if err != nil {
			p.Call.Doubt(liveTaker(p.Cascade, claim).Ref(), err)
			return []kubegone.Finding{blocking(kubegone.Blocker{
				Reason: kubegone.ReasonCheckFailed, Object: claim.Ref(), Message: "may take along a volume that has to stay, which could not be read",
				Remedy: remedy.Describe("Run this again.", claim.Ref()),
			})}
		}
		if volume == nil {
			return nil
		}
		return []kubegone.Finding{blocking(kubegone.Blocker{
			Reason: kubegone.ReasonProtected, Object: claim.Ref(), Remedy: retain(volume.Name),
			Message: "would take along volume " + volume.Name + ", which " + p.WhyStays(volume) + " but is not known to be retained",
		})}
	})
}

// unlisted warns of the kinds that are broken, so that objects of them could be
// destroyed unchecked. For a namespace or CRD, the check of APIs covers the causes
// that it can name.
func unlisted(set *inventory.Set) []kubegone.Finding {
	broken := slices.DeleteFunc(slices.Clone(set.DependentListErrors), func(failed cache.ListError) bool {
		return apiclient.KindOf(failed.Err) == apiclient.Forbidden
	})
	for _, item := range set.Items {
		for _, failed := range set.ListErrors[item.ID] {
			if apiclient.KindOf(failed.Err) == apiclient.Transient {
				broken = append(broken, failed)
			}
		}
	}
	if len(broken) == 0 || set.Incomplete || len(set.Items) == 0 {
		return nil
	}
	kinds := sets.New[string]()
	for _, failed := range broken {
		kinds.Insert(failed.Resource.String())
	}
	reason := refs.Reason(broken[0].Err)
	if reason == kubegone.ReasonServerUnreachable {
		reason = kubegone.ReasonAPIUnavailable
	}
	return []kubegone.Finding{warning(kubegone.Blocker{
		Reason:  reason,
		Message: "this deletion may take along objects that were not checked, since " + text.Some(sets.List(kinds)) + " cannot be listed: " + text.Clip(broken[0].Err.Error()),
		Remedy:  remedy.Look("Repair that API first, if the targets can own or contain objects of it.", "kubectl", "get", "apiservices"),
	})}
}
