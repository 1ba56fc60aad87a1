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
	const risk = "The controller runs its cleanup, which the pause may have been meant to prevent."
	b := kubegone.Blocker{Reason: kubegone.ReasonFinalizerPending, Object: refs.Of(object), Outlook: kubegone.OutlookNeedsAction}
	catalog, kind := e.view.Catalog(), object.Resource.GroupKind()
	if mark := catalog.PauseMarker(object); mark.Key != "" {
		noun, command := "annotation", "kubectl annotate"
		if mark.IsLabel {
			noun, command = "label", "kubectl label"
		}
		b.Message, b.Inferred = "is paused by the "+noun+" "+mark.Key+", so its controller is not likely to clean up", true
		b.Remedy = remedy.On("Remove that "+noun+".", risk, command, b.Object, mark.Key+"-")
		return []kubegone.Blocker{b}
	}
	if !object.Resource.Custom() || !e.deep(object) {
		return nil
	}
	for _, entry := range catalog.PauseFields(kind, object.Labels) {
		subjects := []*apiclient.Object{object}
		if !entry.Covers(kind) {
			subjects, _ = e.named(ctx, wellknown.ObjectName{GroupKind: entry.On.GroupKind(), Namespace: object.Namespace, Name: object.Labels[entry.NameLabel]})
		}
		for _, subject := range subjects {
			whole, err := cache.Whole[cache.Untyped](ctx, e.view, subject)
			if err != nil || !entry.Holds(whole.Fields) {
				continue
			}
			b.Object, b.Message = refs.Of(subject), entry.Says+", so its controller does not clean up"
			b.Remedy = remedy.Describe("Change that.", b.Object)
			if entry.Patch != "" {
				b.Remedy = remedy.Patch(b.Remedy.Text, b.Object, risk, strings.ReplaceAll(entry.Patch, "{now}", e.now.UTC().Format(time.RFC3339)))
			}
			return []kubegone.Blocker{b}
		}
	}
	return nil
}
