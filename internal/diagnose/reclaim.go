package diagnose

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/links"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// This file explains a PersistentVolume whose disk is to be deleted along with its claim. The
// volume is the only record of that disk, so no remedy here deletes or releases it.

const keepTheVolume = " Keep the volume until its disk has been deleted, since it is the only record of that disk."

// awaitingReclaim explains such a volume, and returns nil for any other object.
func (e *Explainer) awaitingReclaim(ctx context.Context, s subject) []kubegone.Blocker {
	if !s.Is(apiclient.PVs) {
		return nil
	}
	volume, err := cache.Whole[corev1.PersistentVolume](ctx, e.view, s.Object)
	if err != nil || !links.IsDeletedWithClaim(*volume) {
		return nil
	}
	if links.AwaitsReclaim(*volume) {
		return []kubegone.Blocker{e.released(ctx, s, volume)}
	}
	claims, _ := e.Users(ctx, s.Object, wellknown.PVProtectionFinalizer)
	switch {
	case volume.Status.Phase != corev1.VolumeBound:
		return nil
	case len(claims) == 0:
		return []kubegone.Blocker{e.awaitsControllerManager(ctx, controlPlanePending(s.Object, "has yet to be released from its claim, which is gone"), s.Object, time.Time{})}
	}
	b := kubegone.Blocker{Reason: kubegone.ReasonOwnerRemaining, Object: refs.Of(s.Object), Message: "is not reclaimed until its claim is gone"}
	chain := e.explain(ctx, claims[0].Object, s.trail)
	if chain[0].Reason == kubegone.ReasonNotRequested {
		b.Reason, chain = kubegone.ReasonNotRequested, []kubegone.Blocker{claims[0].Blocker}
		chain[0].Outlook = kubegone.OutlookUnknown
	}
	return []kubegone.Blocker{because(b, chain...)}
}

func (e *Explainer) released(ctx context.Context, s subject, volume *corev1.PersistentVolume) kubegone.Blocker {
	since := ptr.Deref(volume.Status.LastPhaseTransitionTime, volume.CreationTimestamp).Time
	b := kubegone.Blocker{
		Reason: kubegone.ReasonVolumeReleased, Object: refs.Of(s.Object), Outlook: kubegone.OutlookUnknown,
		Message: "has lost its claim, and has waited " + text.Duration(e.now.Sub(since)) + " for " + cmp.Or(links.ProvisionerOf(*volume), "a provisioner") + " to delete its disk",
	}
	b.Remedy = remedy.Describe("Check that the provisioner runs, and read its log."+keepTheVolume, b.Object)
	var provisioner verdict
	hint := e.finder.HintOf(ctx, s.Object, wellknown.ProvisionerFinalizer)
	if volume.Spec.CSI != nil {
		provisioner = e.controller(ctx, hint)
	}
	logged, _ := e.loggedError(ctx, provisioner.workloads, s.Object)
	said := slices.Concat(e.provisionerSays(ctx, s.Object, volume, since), logged)
	causes := slices.Concat(provisioner.troubles, e.attachments(ctx, s))
	if len(said) > 0 {
		causes = append(causes, kubegone.Blocker{
			Reason: kubegone.ReasonCleanupFailing, Object: b.Object, Controller: provisioner.controller(), Outlook: kubegone.OutlookNeedsAction,
			Message: "has a disk that could not be deleted" + said.aside(),
			Remedy:  remedy.Describe("Fix what the provisioner complains of, or delete the disk by hand."+keepTheVolume, b.Object),
		})
	}
	switch waited := e.now.Sub(since); {
	case len(causes) > 0:
	case waited < idleThreshold:
		b.Outlook, b.Remedy = kubegone.OutlookProgressing, remedy.Wait("Wait: deleting a disk takes a while."+keepTheVolume, b.Object)
	default:
		causes = e.missingController(ctx, s.Object, evidence{hint: hint, verdict: provisioner}, nil)
	}
	return because(b, causes...)
}

// provisionerSays returns the latest failure since a volume was released.
func (e *Explainer) provisionerSays(ctx context.Context, object *apiclient.Object, volume *corev1.PersistentVolume, since time.Time) statusMessages {
	for _, event := range e.view.Warnings(ctx, object) {
		if !event.Last.Before(since) && !isConflict(event.Message) {
			return statusMessages{{source: "a Warning event", text: join(event.Reason, event.Message), fresh: true}}
		}
	}
	if volume.Status.Message == "" {
		return nil
	}
	return statusMessages{{source: "its status", text: volume.Status.Message, fresh: true}}
}
