package diagnose

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// halted explains why a healthy controller leaves an object alone, if anything does.
func (e *Explainer) halted(ctx context.Context, object *apiclient.Object, found evidence) []kubegone.Blocker {
	if found.hint.Entry().ControlPlane {
		return nil
	}
	return mapLeaves(slices.Concat(e.Paused(ctx, object), e.missingDefinition(ctx, object, found)), func(b *kubegone.Blocker) {
		b.Finalizer, b.Controller = found.hint.Finalizer, found.verdict.controller()
	})
}

// missingDefinition explains the object without which an operator does not serve a kind.
func (e *Explainer) missingDefinition(ctx context.Context, object *apiclient.Object, found evidence) []kubegone.Blocker {
	kind, name := controller.DefinitionOf(ctx, e.view, object, found.hint.Finalizer)
	if kind == nil {
		return nil
	}
	if _, err := e.view.Metadata(ctx, kind, "", name); !cache.Absent(err) {
		return nil
	}
	b := kubegone.Blocker{
		Reason: kubegone.ReasonReferenceMissing, Object: refs.To(kind, "", name), Finalizer: found.hint.Finalizer, Outlook: kubegone.OutlookNeedsAction,
		Message: "does not exist, and without it the controller does not look after " + object.Resource.Name,
		Remedy:  remedy.Look("Create it again as it was, and delete it only after those objects have gone.", "kubectl", "get", kind.String()),
	}
	b.Remedy.LastResort = found.release
	return []kubegone.Blocker{b}
}

// Paused explains what tells an object's controller to leave it alone, if anything does.
func (e *Explainer) Paused(ctx context.Context, object *apiclient.Object) []kubegone.Blocker {
	b := kubegone.Blocker{Reason: kubegone.ReasonFinalizerPending, Object: refs.Of(object), Outlook: kubegone.OutlookNeedsAction}
	catalog, kind := e.view.Catalog(), object.Resource.GroupKind()
	if mark := catalog.PauseMarker(object); mark.Key != "" {
		noun, command := "annotation", "kubectl annotate"
		if mark.IsLabel {
			noun, command = "label", "kubectl label"
		}
		b.Message, b.Inferred = "is paused by the "+noun+" "+mark.Key+", so its controller is not likely to clean up", true
		b.Remedy = remedy.On("Remove that "+noun+".", resumeRisk, command, b.Object, mark.Key+"-")
		return []kubegone.Blocker{b}
	}
	if !object.Resource.Custom() || !e.deep(object) {
		return nil
	}
	for _, entry := range catalog.PauseFields(kind, object.Labels) {
		subject := object
		if !entry.Covers(kind) {
			subject, _ = e.view.Named(ctx, entry.On.GroupKind(), object.Namespace, object.Labels[entry.NameLabel])
		}
		if found := e.pausedBy(ctx, entry, subject, "its controller does not clean up"); found != nil {
			return found
		}
	}
	return nil
}

const resumeRisk = "The cleanup runs, which the pause may have been meant to prevent."

// jobPaused returns the setting that the catalog says makes a Job fail, if that holds.
func (e *Explainer) jobPaused(ctx context.Context, job *apiclient.Object) (found []kubegone.Blocker) {
	for _, entry := range e.view.Catalog().PausesOfJob(job.Name) {
		subject, _ := e.view.Named(ctx, entry.On.GroupKind(), job.Namespace, entry.Name)
		found = append(found, e.pausedBy(ctx, entry, subject, "job/"+job.Name+" refuses to run")...)
	}
	return found
}

// pausedBy returns the blocker for an object that is in an entry's state. The object may be nil.
func (e *Explainer) pausedBy(ctx context.Context, entry *wellknown.PauseField, subject *apiclient.Object, effect string) []kubegone.Blocker {
	if subject == nil {
		return nil
	}
	whole, err := cache.Whole[cache.Untyped](ctx, e.view, subject)
	if err != nil || !entry.Holds(whole.Fields) {
		return nil
	}
	ref := refs.Of(subject)
	b := kubegone.Blocker{
		Reason: kubegone.ReasonFinalizerPending, Object: ref, Outlook: kubegone.OutlookNeedsAction,
		Message: entry.Says + ", so " + effect, Remedy: remedy.Describe("Change that.", ref),
	}
	if entry.Job != "" {
		b.Reason = kubegone.ReasonJobFailed
	}
	if entry.Patch != "" {
		b.Remedy = remedy.Patch(b.Remedy.Text, ref, resumeRisk, strings.ReplaceAll(entry.Patch, "{now}", e.now.UTC().Format(time.RFC3339)))
	}
	return []kubegone.Blocker{b}
}
