package inventory

import (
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
func KeepMarker(catalog *wellknown.Catalog, object *apiclient.Object) string {
	for _, marker := range catalog.KeepMarkers(&object.ObjectMeta) {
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
		return apiclient.ManagesKey(entry, "f:"+key) && !apiclient.ManagesKey(entry, "f:ownerReferences")
	})
	return !setByHand
}

// keptWithOwners returns the targets that are kept or left out, with their owners and
// theirs in turn, so that the search for dependents meets them whatever their kind.
func (b *builder) keptWithOwners(ctx context.Context) []*apiclient.Object {
	return slices.Concat(parallel.Map(slices.Concat(b.set.Kept, b.leftOut), func(kept *apiclient.Object) []*apiclient.Object {
		line := []*apiclient.Object{kept}
		for i := 0; i < len(line); i++ {
			for _, reference := range line[i].OwnerReferences {
				seen := slices.ContainsFunc(line, func(o *apiclient.Object) bool { return o.AsOwner() == apiclient.OwnerKeyOf(reference) })
				if seen || b.set.Owner(reference) != nil {
					continue
				}
				if owner, err := b.readOwner(ctx, line[i], reference); err == nil {
					line = append(line, owner)
				}
			}
		}
		return line
	})...)
}

// rereadKept reads the kept targets again. One that something has deleted meanwhile
// is no longer said to be kept.
func (b *builder) rereadKept(ctx context.Context, before *Set) {
	now := LookUp(ctx, b.call.Session, before.Kept)
	for _, kept := range before.Kept {
		result := now[kept.ID]
		stillThere := result.Object != nil && result.Object.ID == kept.ID
		switch {
		case result.Err != nil:
			b.set.Kept = append(b.set.Kept, kept)
		case stillThere && !result.Object.Terminating():
			b.set.Kept = append(b.set.Kept, result.Object)
		case before.Item(kept.ID) != nil: // the wait keeps its row true
		case stillThere:
			b.call.Stop(kept.ID, kubegone.OutcomeStillPresent, nil, b.reportNotKept(kept))
		default:
			b.reportNotKept(kept)
			b.call.Settle(kept.ID, kubegone.OutcomeDeleted)
		}
	}
}

func (b *builder) reportNotKept(object *apiclient.Object) kubegone.Blocker {
	blocker := kubegone.Blocker{
		Reason: kubegone.ReasonProtected, Object: refs.Of(object), Outlook: kubegone.OutlookNeedsAction,
		Message: "was to be kept, and something else has deleted it meanwhile",
		Remedy:  remedy.Look("Restore it, and find out from the audit log what deleted it.", slices.Concat([]string{"kubectl", "get", "events"}, remedy.In(object.Namespace))...),
	}
	finding := operation.Finding(kubegone.SeverityWarning, blocker)
	finding.Check = "keep"
	b.call.Report(finding)
	return blocker
}

// WhyStays says why an object must not be destroyed, as the rest of a sentence: it is
// protected, or has a keep marker that counts. It returns "" if the object may go.
func (p *Proposal) WhyStays(object *apiclient.Object) string {
	return p.whyStays(p.Call.View.Catalog(), p.Intent, object)
}

// MustStay reports whether [Proposal.WhyStays] has a reason.
func (p *Proposal) MustStay(object *apiclient.Object) bool { return p.WhyStays(object) != "" }

func (s *Set) whyStays(catalog *wellknown.Catalog, intent Intent, object *apiclient.Object) string {
	why, marker := s.Protection(object), KeepMarker(catalog, object)
	if why != "" || marker == "" || intent.IgnoreKeep || intent.Purpose != Deleting {
		return why
	}
	return MarkedToBeKept + " (" + marker + ")"
}
