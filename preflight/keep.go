package preflight

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/inventory"
)

func keep(_ context.Context, set *inventory.Set) []kubegone.Finding {
	if set.IgnoreKeep {
		return nil
	}
	var findings []kubegone.Finding
	for _, item := range set.Items {
		marker := inventory.KeepMarker(item.Object)
		// Once what it goes with is terminating, refusing would save nothing.
		if parent := set.Item(item.Parent.UID); marker == "" || item.Role != kubegone.RoleTarget && (parent == nil || parent.Terminating()) ||
			slices.ContainsFunc(set.Containers(item.Object), (*inventory.Item).Terminating) {
			continue
		}
		message := "is marked to be kept (" + marker + ")"
		if item.Role != kubegone.RoleTarget {
			message += ", and would go with " + item.Parent.String()
		}
		findings = append(findings, blocking(kubegone.Blocker{
			Reason: kubegone.ReasonProtected, Object: item.Ref(), Message: message,
			Remedy: remedy.Describe("If it is meant to go after all, remove the marker or pass --ignore-keep.", item.Ref()),
		}))
	}
	return findings
}
