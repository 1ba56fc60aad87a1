package inventory

import (
	"bytes"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/operation"
	"github.com/kubegone/kubegone/internal/parallel"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// KeepMarker returns the marker that asks for an object to be kept, or "". It
// is too late to keep an object that is terminating.
func KeepMarker(object *apiclient.Object) string {
	for _, marker := range wellknown.KeepMarkers(&object.ObjectMeta) {
		if !object.Terminating() && !copiedFromOwner(object, marker) {
			return marker
		}
	}
	return ""
}

// copiedFromOwner reports whether Kubernetes put the marker there. It copies a
// workload's annotations to its ReplicaSets and ControllerRevisions, and never
// removes them, so such a copy protects nothing.
func copiedFromOwner(object *apiclient.Object, marker string) bool {
	owner := metav1.GetControllerOfNoCopy(object)
	if !object.Is(apiclient.ReplicaSets, apiclient.ControllerRevisions) || owner == nil {
		return false
	}
	key, _, _ := strings.Cut(marker, ": ")
	setByHand := slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		manages := func(field string) bool {
			return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.Raw, []byte(`"f:`+field+`"`))
		}
		return manages(key) && !manages("ownerReferences")
	})
	return !setByHand
}

// keptWithOwners returns the kept targets that have owners, with those owners and
// theirs in turn, so that the search for dependents meets them whatever their kind.
func (s *Set) keptWithOwners(ctx context.Context) []*apiclient.Object {
	return slices.Concat(parallel.Map(s.Kept, func(kept *apiclient.Object) []*apiclient.Object {
		line := []*apiclient.Object{kept}
		for i := 0; i < len(line); i++ {
			for _, reference := range line[i].OwnerReferences {
				seen := slices.ContainsFunc(line, func(o *apiclient.Object) bool { return o.AsOwner() == apiclient.OwnerKeyOf(reference) })
				if seen || s.Owner(reference) != nil {
					continue
				}
				if owner, err := s.readOwner(ctx, line[i], reference); err == nil {
					line = append(line, owner)
				}
			}
		}
		return line
	})...)
}

// settleKept gives the kept targets their outcome. One that would be destroyed all
// the same is an item, and is never said to be kept.
func (s *Set) settleKept() {
	for _, kept := range s.Kept {
		outcome := kubegone.OutcomeKept
		if item := s.Cascade.Item(kept.ID); item != nil {
			outcome = kubegone.OutcomeHeldBack
			s.add(item)
		}
		s.Call.Update(kept.ID, func(row *kubegone.Row) {
			if row.Outcome == kubegone.OutcomeKept || row.Outcome == kubegone.OutcomeHeldBack {
				row.Outcome = outcome
			}
		})
	}
}

// rereadKept reads the kept targets again. One that something has deleted meanwhile
// is no longer said to be kept.
func (s *Set) rereadKept(ctx context.Context) {
	now := s.LookUp(ctx, s.Kept)
	var kept []*apiclient.Object
	for _, before := range s.Kept {
		result := now[before.ID]
		switch {
		case result.Err != nil:
			kept = append(kept, before)
		case result.Object != nil && result.Object.ID == before.ID && !result.Object.Terminating():
			kept = append(kept, result.Object)
		case s.Item(before.ID) == nil: // an item's row is kept true by the wait
			s.notKept(before, result.Object)
		}
	}
	s.Kept = kept
}

func (s *Set) notKept(before, now *apiclient.Object) {
	b := kubegone.Blocker{
		Reason: kubegone.ReasonProtected, Object: refs.Of(before), Outlook: kubegone.OutlookNeedsAction,
		Message: "was to be kept, and something else has deleted it meanwhile",
		Remedy:  remedy.Look("Restore it, and find out from the audit log what deleted it.", slices.Concat([]string{"kubectl", "get", "events"}, remedy.In(before.Namespace))...),
	}
	finding := operation.Finding(kubegone.SeverityWarning, b)
	finding.Check = "keep"
	s.Call.Report(finding)
	s.Call.Update(before.ID, func(row *kubegone.Row) {
		row.Outcome = kubegone.OutcomeDeleted
		if now != nil && now.ID == before.ID {
			row.Outcome, row.Blockers = kubegone.OutcomeStillPresent, []kubegone.Blocker{b}
		}
	})
}
