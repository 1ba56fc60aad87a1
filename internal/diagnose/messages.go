package diagnose

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/cache"
	"github.com/kubegone/kubegone/internal/diagnose/controller"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// clockSkew is how far a controller's clock may be behind the server's.
const clockSkew = 30 * time.Second

// statusMessage is something that a controller said about an object.
type statusMessage struct {
	source, text string
	// topic is the names that it was filed under, such as a condition's type.
	topic   string
	failing bool
	// thirdParty says that it came from something other than the controller.
	thirdParty bool
	// routine says that it is worth quoting only if it was said after the delete.
	routine bool
	// mayPass says that the controller itself expects the failure to pass.
	mayPass bool
	// at and generation are when it was said, where that is recorded.
	at         time.Time
	generation int64
	// fresh says that it was said after the delete, and old that it was being said before.
	// Where the times do not tell, it is neither.
	fresh, old bool
}

func (r statusMessage) aboutCleanup() bool { return cleanupWords.MatchString(r.topic + " " + r.text) }

// pertinent reports whether there is reason to connect the remark with the deletion.
func (r statusMessage) pertinent() bool {
	connected := r.fresh || r.aboutCleanup()
	return !r.old && connected
}

// isCause reports whether the remark is a failure of the deletion.
func (r statusMessage) isCause() bool { return r.failing && r.pertinent() }

// isConflict reports whether text tells of a lost race to write, which the next try wins.
func isConflict(text string) bool { return strings.Contains(text, "the object has been modified") }

func (r statusMessage) quote() string {
	switch {
	case r.fresh:
		return r.source + " says: " + text.Clip(r.text)
	case r.old:
		return r.source + " said before the delete: " + text.Clip(r.text)
	}
	return r.source + " said, perhaps before the delete: " + text.Clip(r.text)
}

// weight ranks remarks by how likely they are to explain a pending finalizer.
func (r statusMessage) weight() int {
	weight := 0
	for _, counts := range []bool{r.fresh && r.failing, r.isCause(), r.fresh && !r.thirdParty && !r.routine, r.failing, r.aboutCleanup()} {
		weight *= 2
		if counts {
			weight++
		}
	}
	return weight
}

// statusMessages is what a controller has said about an object, the most telling first.
type statusMessages []statusMessage

// main returns the most telling remark, or the zero remark.
func (t statusMessages) main() statusMessage {
	if len(t) == 0 {
		return statusMessage{}
	}
	return t[0]
}

// aside returns the clauses that quote a status message which is not blamed: the main
// remark, and the first failure if that is another.
func (t statusMessages) aside() string {
	if len(t) == 0 {
		return ""
	}
	clauses := "; " + t[0].quote()
	if i := slices.IndexFunc(t, func(r statusMessage) bool { return r.failing }); i > 0 {
		clauses += "; " + t[i].quote()
	}
	return clauses
}

// readMessages gathers what the hint's controller has said about an object.
func (e *Explainer) readMessages(ctx context.Context, object *apiclient.Object, hint controller.Hint) statusMessages {
	if said := recorded(object, hint.Finalizer); said != nil {
		return said
	}
	said := e.statusRemarks(ctx, object, hint)
	for _, event := range e.view.Events(ctx, object) {
		r, heard := eventRemark(event, object, hint)
		if heard && !hint.Rival(object, event.Source) {
			said = append(said, r)
		}
	}
	said = lists.Without(said, func(r statusMessage) bool { return isConflict(r.text) })
	// Between equals, a sentence says more than a bare phase.
	slices.SortStableFunc(said, func(a, b statusMessage) int { return cmp.Or(b.weight()-a.weight(), len(b.text)-len(a.text)) })
	return said
}

// eventRemark reads an event. Objects get events from many who have no part in their
// finalizers. What such a component says of a custom kind is worth quoting, but not blaming.
func eventRemark(event cache.Event, object *apiclient.Object, hint controller.Hint) (r statusMessage, heard bool) {
	deleted := object.DeletedAt()
	r = statusMessage{source: "a Warning event", text: join(event.Reason, event.Message), at: event.Last}
	unchanged := event.First.Before(deleted) && !r.aboutCleanup()
	r.old = event.Last.Before(deleted.Add(-clockSkew)) || unchanged
	r.fresh = event.Last.After(deleted) && !r.old
	own := object.Resource.Custom()
	if hint.Named() && event.Source != "" {
		own = hint.Answers(event.Source)
	}
	r.thirdParty = !own && !r.aboutCleanup()
	if event.Warning {
		r.failing = !r.thirdParty && !onlyAnnounces(r.text)
		return r, !r.thirdParty || object.Resource.Custom()
	}
	// To say the same again is no progress.
	r.source, r.at, r.failing = "an event", event.First, own && complains(r.text)
	return r, !r.thirdParty && r.pertinent()
}

func (e *Explainer) statusRemarks(ctx context.Context, object *apiclient.Object, hint controller.Hint) statusMessages {
	// The status of other built-in kinds is not written by a finalizer's controller.
	hasOwnStatus := object.Resource.Custom() || object.Is(apiclient.VolumeAttachments)
	if !hasOwnStatus || hint.StatusIsRivals(object) {
		return nil
	}
	whole, err := cache.Whole[cache.Untyped](ctx, e.view, object)
	if err != nil {
		return nil
	}
	// Timestamps count whole seconds, so within the delete's own second only a
	// change that this call saw shows which came first.
	deleted := object.DeletedAt()
	touched := e.live.Touched(object.ID)
	after := func(t time.Time) bool {
		seenToFollow := touched && t.Equal(deleted)
		return seenToFollow || t.After(deleted)
	}
	written := hint.LastWrite(object)
	said := readStatus(whole.Fields["status"])
	// A controller that reports progress may have left an old error beside it.
	progressing := slices.ContainsFunc(said, func(r statusMessage) bool { return r.aboutCleanup() && !r.failing })

	for i, r := range said {
		// A condition keeps its transition time when only its message changes.
		unchanged := r.at.Before(deleted) && !r.aboutCleanup()
		if r.at.IsZero() {
			unchanged = unchanged && progressing
		}
		// Deleting raises the generation.
		observed := r.generation > 0 && r.generation >= object.Generation
		rewritten := observed || after(written)
		changed := rewritten && !unchanged
		said[i].fresh = after(r.at) || changed
		neverRewritten := !written.IsZero() && written.Before(deleted)
		said[i].old = !said[i].fresh && neverRewritten && cmp.Or(r.at, written).Before(deleted.Add(-clockSkew))
	}
	return lists.Without(said, func(r statusMessage) bool { return r.routine && !r.fresh })
}

// recorded returns what package finalizer has written down on the object, or nil.
func recorded(object *apiclient.Object, finalizer string) statusMessages {
	record, ok := wellknown.ReadCleanup(object.Annotations, finalizer)
	if !ok {
		return nil
	}
	r := statusMessage{
		source: "its controller", text: record.Message, at: record.Since.Time, fresh: true,
		failing: record.State != wellknown.CleanupWaiting || record.Overdue,
		mayPass: record.State == wellknown.CleanupFailed && !record.Overdue,
	}
	if record.Overdue {
		r.source += ", past its time limit,"
	}
	return statusMessages{r}
}
