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
	for _, member := range set.Members {
		marker := inventory.KeepMarker(member.Object)
		// Once what it goes with is terminating, refusing would save nothing.
		if parent := set.Member(member.Parent.UID); marker == "" || member.Role != kubegone.RoleTarget && (parent == nil || parent.Terminating()) ||
			slices.ContainsFunc(set.Containers(member.Object), (*inventory.Member).Terminating) {
			continue
		}
		message := "is marked to be kept (" + marker + ")"
		if member.Role != kubegone.RoleTarget {
			message += ", and would go with " + member.Parent.String()
		}
		findings = append(findings, blocking(kubegone.Blocker{
			Reason: kubegone.ReasonProtected, Object: member.Ref(), Message: message,
			Remedy: remedy.Describe("If it is meant to go after all, remove the marker or pass --ignore-keep.", member.Ref()),
		}))
	}
	return findings
}
