package diagnose

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/kubegone/kubegone/internal/text"
)

// Controllers agree on no shape for a status, so it is read by its words.
var (
	soundsBad = regexp.MustCompile(`(?i)fail(ed|ure|ing|s?\b)|error|denied|forbidden|unable|cannot|can't|could ?n[o']t|refused|rejected|` +
		`timed? ?out|not ?(found|empty|allowed|permitted)|no such|invalid|gave up|unauthori[sz]ed|unreachable|exceeded|expired|blocked|panic|` +
		`violation|exception|status ?code:? ?[45]\d\d`)
	// soundsFine is what soundsBad would take the wrong way.
	soundsFine = regexp.MustCompile(`(?i)\b(no|0|without) ?(errors?|failures?|failed)\b|\b(errors?|failures?|failed)[:=] ?(0|none)$|^none$|\bnot (expired|exceeded|blocked)`)
	// goodState is a condition that says all is well when it is True, whatever its words.
	goodState = regexp.MustCompile(`(?i)(ready|available|healthy|synced|succeeded|successful|established|accepted|valid|reconciled)$`)
	negated   = regexp.MustCompile(`Not[A-Z]|Un[a-z]+$|Invalid`)
	// announcement is a controller's way to say that it has seen the delete.
	announcement = regexp.MustCompile(`(?i)^(terminating|deleting|deleted|finalizing|uninstalling|draining|being ?deleted|delet(e|ion) ?(in ?progress|requested|started))(:|$)|` +
		`\b(is|are) (terminating|being deleted)|marked for deletion`)
	// declinedWork is what an object that is being deleted no longer does.
	declinedWork = regexp.MustCompile(`(?i)\b(cannot|can't|unable to|not allowed to) (admit|accept|serve|schedule|be (used|updated|changed|modified)|\w+ (any )?new)\b`)
	badState     = regexp.MustCompile(`(?i)fail(ed|ure|ing|\b)|error|degraded|stalled|blocked|stuck`)
	errorKey     = regexp.MustCompile(`(?i)(^err|error|failure)s?_?(message|msg|reason)?$`)
	cleanupWords = regexp.MustCompile(`(?i)delet|deprovision|clean|finaliz|tear ?down|destroy|remov|uninstall|releasing|to release|detach|` +
		`terminating|termination|to terminate|prun|wipe|drain|purge|(de|un)regist|decommission|revok|unbind`)
)

func complains(text string) bool {
	if announcement.MatchString(text) {
		text = declinedWork.ReplaceAllString(text, "")
	}
	return soundsBad.MatchString(soundsFine.ReplaceAllString(text, ""))
}

// onlyAnnounces reports whether text says that a deletion is under way, and no worse.
func onlyAnnounces(text string) bool { return announcement.MatchString(text) && !complains(text) }

// readStatus reduces a status of any shape, as decoded JSON, to what it says in words.
func readStatus(status any) statusMessages {
	text, isText := status.(string)
	if isText {
		status = map[string]any{"message": text}
	}
	return remarksIn(status, nil)
}

// remarksIn reads the value that a path of keys leads to.
func remarksIn(value any, path []string) []statusMessage {
	const deepest = 5
	var found []statusMessage
	switch value := value.(type) {
	case string:
		if holdsError(path) && isSaid(value) {
			found = append(found, statusMessage{source: "its status", topic: strings.Join(path, "."), text: value, failing: true})
		}
	case []any:
		for _, item := range value {
			found = append(found, remarksIn(item, path)...)
		}
	case map[string]any:
		if r, ok := section(value).statusMessage(path); ok {
			found = append(found, r)
		}
		if len(path) < deepest {
			for _, key := range slices.Sorted(maps.Keys(value)) {
				found = append(found, remarksIn(value[key], append(slices.Clip(path), key))...)
			}
		}
	}
	return found
}

func isGoodState(kind string) bool { return goodState.MatchString(kind) && !negated.MatchString(kind) }

func holdsError(path []string) bool { return len(path) > 0 && errorKey.MatchString(path[len(path)-1]) }

// isSaid reports whether an error field holds more than a way of saying "none".
func isSaid(text string) bool { return strings.TrimSpace(soundsFine.ReplaceAllString(text, "")) != "" }

// section is one JSON object in a status.
type section map[string]any

// text returns the first of the fields that holds any.
func (s section) text(names ...string) string {
	for _, name := range names {
		if value, _ := s[name].(string); strings.TrimSpace(value) != "" {
			return value
		}
	}
	return ""
}

// statusMessage reads a condition, or anything else with a message or a phase.
func (s section) statusMessage(path []string) (statusMessage, bool) {
	kind, status := s.text("type"), s.text("status")
	message := s.text("message", "statusMessage", "lastMessage", "description", "details", "detail", "msg")
	r := statusMessage{source: "its status", topic: strings.Join(append(slices.Clip(path), kind), ".")}
	r.at, _ = time.Parse(time.RFC3339, s.text("lastUpdateTime", "lastTransitionTime", "time", "timestamp"))
	if generation, ok := s["observedGeneration"].(float64); ok {
		r.generation = int64(generation)
	}

	if isCondition := kind != "" && slices.Contains([]string{"True", "False", "Unknown"}, status); isCondition {
		r.source, r.text = "its "+text.Clip(kind)+" condition", join(s.text("reason"), message)
		if badState.MatchString(kind) && !soundsFine.MatchString(kind) {
			r.failing = cleanupWords.MatchString(kind) || !onlyAnnounces(r.text)
			return r, status == "True" && r.text != ""
		}
		if status == "True" && isGoodState(kind) {
			return r, cleanupWords.MatchString(r.text)
		}
		r.failing = complains(r.text)
		r.routine = status == "True" && !r.failing && !r.aboutCleanup()
		return r, r.text != ""
	}

	phase := s.text("phase", "state", "status", "health")
	ofBadType := message != "" && badState.MatchString(kind)
	r.failing = holdsError(path) || badState.MatchString(phase) || ofBadType
	if r.failing && message == "" {
		// A phase of Failed is explained by the error beside it.
		message = s.text(slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(key string) bool { return !errorKey.MatchString(key) })...)
	}
	r.topic += "." + phase
	r.text = join(cmp.Or(s.text("reason"), phase), message)
	r.failing = r.failing || complains(r.text)
	matters := r.failing || r.aboutCleanup()
	return r, r.text != "" && matters
}

func join(reason, message string) string {
	return strings.TrimFunc(reason+": "+message, func(r rune) bool { return r == ':' || unicode.IsSpace(r) })
}
