package cause

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/controllers"
	"github.com/kubegone/kubegone/internal/keys"
	"github.com/kubegone/kubegone/internal/kube"
	"github.com/kubegone/kubegone/internal/phrase"
	"github.com/kubegone/kubegone/internal/view"
)

// remark is something that a controller said about an object.
type remark struct {
	source, text string
	failing      bool
	// mayPass says that the controller itself expects the failure to pass.
	mayPass bool
	// at and generation are when it was said, where that is recorded.
	at         time.Time
	generation int64
	// fresh says that it was said after the delete.
	fresh bool
}

var (
	soundsBad    = regexp.MustCompile(`(?i)fail|error|denied|forbidden|unable|cannot|can't|could ?n[o']t|refused|timed? ?out|not ?found|invalid|gave up|unauthori[sz]ed|exceeded|panic`)
	badWhenTrue  = regexp.MustCompile(`(?i)fail|error|degraded|stalled|blocked`)
	cleanupWords = regexp.MustCompile(`(?i)delet|deprovision|clean|finaliz|tear ?down|destroy|remov|uninstall|releas|detach|terminat|prun|wipe|drain|purge|deregist|decommission`)
)

func (r remark) aboutCleanup() bool { return cleanupWords.MatchString(r.text) }

func (r remark) quote() string {
	if r.fresh {
		return r.source + " says: " + phrase.Clip(r.text)
	}
	return r.source + " said, perhaps before the delete: " + phrase.Clip(r.text)
}

// weight ranks remarks by how likely they are to explain a pending finalizer.
func (r remark) weight() int {
	weight := 0
	for _, counts := range []bool{r.fresh && r.failing, r.aboutCleanup() && r.failing, r.fresh, r.failing, r.aboutCleanup()} {
		weight *= 2
		if counts {
			weight++
		}
	}
	return weight
}

// lastWord returns the remark that best explains a finalizer, or the zero remark.
func (e *Explainer) lastWord(ctx context.Context, object *kube.Object, finalizer string) remark {
	if r, ok := recorded(object, finalizer); ok {
		return r
	}
	// Timestamps count whole seconds, so within the delete's own second only a
	// change that this call saw shows which came first.
	deleted := object.DeletedAt()
	after := func(t time.Time) bool { return t.After(deleted) || t.Equal(deleted) && e.live.Touched(object.UID) }

	var remarks []remark
	// The status of other built-in kinds is not written by a finalizer's controller.
	if object.Resource.Custom() || object.Is(kube.Volumes, kube.VolumeAttachments) {
		if whole, err := view.Whole[withStatus](ctx, e.view, object); err == nil {
			rewritten := after(controllers.LastWrite(object))
			for _, r := range whole.Status {
				// Deleting raises the generation. A condition keeps its transition
				// time when only its message changes.
				r.fresh = r.generation > 0 && r.generation >= object.Generation || after(r.at) ||
					rewritten && (r.at.IsZero() || r.aboutCleanup())
				remarks = append(remarks, r)
			}
		}
	}
	for _, event := range e.view.Warnings(ctx, object) {
		r := remark{source: "a Warning event", text: join(event.Reason, event.Message), failing: true, at: event.Last, fresh: event.Last.After(deleted)}
		if r.aboutCleanup() || object.Resource.Custom() && !r.at.Before(deleted) {
			remarks = append(remarks, r)
		}
	}
	if len(remarks) == 0 {
		return remark{}
	}
	return slices.MaxFunc(remarks, func(a, b remark) int { return a.weight() - b.weight() })
}

// recorded returns what package finalizer has written down on the object.
func recorded(object *kube.Object, finalizer string) (remark, bool) {
	record, ok := keys.ReadCleanup(object.Annotations, finalizer)
	if !ok {
		return remark{}, false
	}
	r := remark{
		source: "its controller", text: record.Message, at: record.Since.Time, fresh: true,
		failing: record.State != keys.CleanupWaiting || record.Overdue,
		mayPass: record.State == keys.CleanupFailed && !record.Overdue,
	}
	if record.Overdue {
		r.source += ", past its time limit,"
	}
	return r, true
}

type withStatus struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            remarks `json:"status"`
}

// remarks is a status of any shape, reduced to what it says in words.
type remarks []remark

func (r *remarks) UnmarshalJSON(data []byte) error {
	*r = remarksIn(data, "", 0)
	return nil
}

func remarksIn(data json.RawMessage, key string, depth int) []remark {
	const deepest = 5
	var (
		found  []remark
		text   string
		items  []json.RawMessage
		fields map[string]json.RawMessage
	)
	switch {
	case depth > deepest || len(data) == 0:
	case data[0] == '"' && isErrorKey(key) && json.Unmarshal(data, &text) == nil && text != "":
		found = append(found, remark{source: "its status", text: text, failing: true})
	case data[0] == '[' && json.Unmarshal(data, &items) == nil:
		for _, item := range items {
			found = append(found, remarksIn(item, key, depth+1)...)
		}
	case data[0] == '{' && json.Unmarshal(data, &fields) == nil:
		if r, ok := remarkOf(fields, key); ok {
			found = append(found, r)
		}
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			found = append(found, remarksIn(fields[key], key, depth+1)...)
		}
	}
	return found
}

var errorKey = regexp.MustCompile(`(?i)(^err|error|failure)s?(message|msg|reason)?$`)

func isErrorKey(key string) bool { return errorKey.MatchString(key) }

// remarkOf reads a condition, or anything else with a message or a phase.
func remarkOf(fields map[string]json.RawMessage, key string) (remark, bool) {
	field := func(names ...string) string {
		for _, name := range names {
			var value string
			if json.Unmarshal(fields[name], &value) == nil && value != "" {
				return value
			}
		}
		return ""
	}
	kind, status, message := field("type"), field("status"), field("message", "statusMessage", "description", "details", "msg")
	r := remark{source: "its status"}
	r.at, _ = time.Parse(time.RFC3339, field("lastUpdateTime", "lastTransitionTime", "time"))
	_ = json.Unmarshal(fields["observedGeneration"], &r.generation) // mostly absent

	if isCondition := kind != "" && slices.Contains([]string{"True", "False", "Unknown"}, status); isCondition {
		r.source, r.text = "its "+kind+" condition", join(field("reason"), message)
		if badWhenTrue.MatchString(kind) {
			r.failing = true
			return r, status == "True" && r.text != ""
		}
		r.failing = status != "True" && soundsBad.MatchString(r.text)
		return r, r.text != "" && (status != "True" || cleanupWords.MatchString(kind))
	}
	phase := field("phase", "state", "status", "health")
	r.text = join(cmp.Or(field("reason"), phase), message)
	r.failing = isErrorKey(key) || badWhenTrue.MatchString(phase) || soundsBad.MatchString(r.text)
	return r, r.text != "" && (r.failing || r.aboutCleanup())
}

func join(reason, message string) string {
	return strings.Trim(reason+": "+message, ": ")
}
