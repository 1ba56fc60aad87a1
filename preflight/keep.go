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

func keep(_ context.Context, p *inventory.Proposal) []kubegone.Finding {
	set := p.Cascade
	var findings []kubegone.Finding
	if !p.IgnoreKeep {
		findings = unlisted(set)
	}
	for _, item := range set.Items {
		message, marker := p.Protection(item.Object), inventory.KeepMarker(p.Call.View.Catalog(), item.Object)
		if message == "" && marker != "" && !p.IgnoreKeep {
			message = inventory.MarkedToBeKept + " (" + marker + ")"
		}
		if message == "" {
			continue
		}
		// Once all that it goes with is terminating, refusing would save nothing.
		above := set.Above(item)
		live := slices.IndexFunc(above, func(other *inventory.Item) bool {
			return other.Role == kubegone.RoleTarget && (other == item || !other.Terminating())
		})
		if live < 0 || slices.ContainsFunc(set.Containers(item.Object), (*inventory.Item).Terminating) {
			continue
		}
		advice := "Leave out what would take it along."
		if strings.HasPrefix(message, inventory.MarkedToBeKept) {
			advice = "If it is meant to go after all, remove the marker or set Options.IgnoreKeep."
		}
		if item.Role != kubegone.RoleTarget {
			message += ", and would go with " + above[live].Ref().String()
		}
		findings = append(findings, blocking(kubegone.Blocker{
			Reason: kubegone.ReasonProtected, Object: item.Ref(), Message: message,
			Remedy: remedy.Describe(advice, item.Ref()),
		}))
	}
	return findings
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
