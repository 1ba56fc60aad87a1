package preflight

import (
	"context"
	"slices"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/remedy"
	"github.com/kubegone/kubegone/internal/survey"
)

func keep(_ context.Context, set *survey.Set) []kubegone.Finding {
	if set.IgnoreKeep {
		return nil
	}
	var findings []kubegone.Finding
	for _, member := range set.Members {
		marker := survey.KeepMarker(member.Object)
		// Once what it goes with is terminating, refusing would save nothing.
		if parent := set.Member(member.Parent.UID); marker == "" || member.Role != kubegone.RoleTarget && (parent == nil || parent.Terminating()) ||
			slices.ContainsFunc(set.Containers(member.Object), (*survey.Member).Terminating) {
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
