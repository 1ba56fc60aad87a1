package diagnose

import (
	"context"
	"strings"
	"time"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/remedy"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// Paused explains what tells an object's controller to leave it alone, if anything does.
func (e *Explainer) Paused(ctx context.Context, object *apiclient.Object) (kubegone.Blocker, bool) {
	const risk = "The controller runs its cleanup, which the pause may have been meant to prevent."
	b := kubegone.Blocker{Reason: kubegone.ReasonFinalizerPending, Object: refs.Of(object), Outlook: kubegone.OutlookNeedsAction}
	catalog, kind := e.view.Catalog(), object.Resource.GroupKind()
	if mark := catalog.PauseMarker(object); mark.Key != "" {
		noun, verb := "annotation", "kubectl annotate"
		if mark.IsLabel {
			noun, verb = "label", "kubectl label"
		}
		b.Message, b.Inferred = "is paused by the "+noun+" "+mark.Key+", so its controller is not likely to clean up", true
		b.Remedy = remedy.On("Remove that "+noun+".", risk, verb, b.Object, mark.Key+"-")
		return b, true
	}
	if !object.Resource.Custom() || !e.deep(object) {
		return b, false
	}
	for _, entry := range catalog.PauseFields(kind, object.Labels) {
		subjects := []*apiclient.Object{object}
		if !entry.Covers(kind) {
			subjects = e.named(ctx, []wellknown.ObjectName{{GroupKind: entry.On.GroupKind(), Namespace: object.Namespace, Name: object.Labels[entry.NameLabel]}})
		}
		for _, subject := range subjects {
			whole, err := cache.Whole[cache.Untyped](ctx, e.view, subject)
			if err != nil || !entry.Holds(whole.Fields) {
				continue
			}
			b.Object, b.Message = refs.Of(subject), entry.Says+", so its controller does not clean up"
			b.Remedy = remedy.Describe("Change that.", b.Object)
			if entry.Patch != "" {
				now := e.now.UTC().Format(time.RFC3339)
				b.Remedy = remedy.Patch(b.Remedy.Text, b.Object, risk, strings.ReplaceAll(entry.Patch, "{now}", now))
			}
			return b, true
		}
	}
	return b, false
}
