package wellknown

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file holds the annotations and labels that kubegone stores on
// objects. They are a format: every later release has to read them.

const (
	// FieldManager is the field manager of nudges, which say nothing about a controller.
	FieldManager = "kubegone"
	// KeepAnnotation is the annotation or label that, with any value but "false", keeps an
	// object from deletion.
	KeepAnnotation = "kubegone/keep"
	// NudgeAnnotation is the annotation that a nudge sets to the time.
	NudgeAnnotation = "kubegone/nudge"
	// CleanupJobLabel is the label on a cleanup Job that kubegone created, whatever its value.
	CleanupJobLabel = "kubegone/cleanup-job"
	// CleanupJobRunAnnotation holds a random name for the run that created a cleanup Job,
	// an object of one, or a hook. What follows a dot tells that run's objects apart.
	CleanupJobRunAnnotation = "kubegone/cleanup-job-run"
	// UsedByAnnotation lists the Jobs and pods for which a run created an object, as KIND/NAMESPACE/NAME
	// with spaces between. Another run leaves the object alone while any of them is running.
	UsedByAnnotation = "kubegone/used-by"
	// PreDeleteDoneAnnotation is set on the latest record of a Helm release once its
	// pre-delete hooks have completed and the run goes on to delete something.
	PreDeleteDoneAnnotation = "kubegone/pre-delete-hooks-done"
	// ObjectsAnnotatedAnnotation is set on that record when an uninstall begins. It says whether
	// the release's objects name it, since those that show this may have gone by the next run.
	ObjectsAnnotatedAnnotation = "kubegone/objects-annotated"
	// EarlierStatusAnnotation holds, on a Helm record, the status that it had before its uninstall began.
	EarlierStatusAnnotation = "kubegone/earlier-status"
	// CleanupPrefix begins the annotations that hold a CleanupRecord, one for each
	// finalizer. The rest of the key is not interpreted.
	CleanupPrefix = "cleanup.kubegone/"
	// InUseSuffix follows a cleanup's finalizer on an object that it needs.
	InUseSuffix = "-in-use"
	// NeedsSuffix follows it in the second finalizer of the object that has such needs.
	NeedsSuffix = "-needs"
)

// CleanupState is how a finalizer's cleanup stands.
type CleanupState string

// The states of a cleanup. A reader takes one it does not know for CleanupFailed.
const (
	CleanupWaiting     CleanupState = "Waiting"              // not yet; no error
	CleanupFailed      CleanupState = "Failed"               // an error that may pass
	CleanupPermanent   CleanupState = "Permanent"            // an error that needs someone to act
	CleanupPanicked    CleanupState = "Panicked"             // a bug in the cleanup
	CleanupCannotWrite CleanupState = "NamespaceTerminating" // a create was refused
	CleanupAbandoned   CleanupState = "Abandoned"            // the finalizer was let go
)

// CleanupRecord is the last word of a finalizer's cleanup, stored as JSON. Readers find it by the
// key's prefix and its Finalizer, and take a State that they do not know for a failure. Each write
// wakes the reconciler, so a new Message is written at most once in each pause between attempts.
type CleanupRecord struct {
	Finalizer string       `json:"finalizer"`
	State     CleanupState `json:"state"`
	Message   string       `json:"message"`
	// Since is when the record was written. It is not written again to say the same.
	Since metav1.Time `json:"since"`
	// Overdue says that the cleanup's overall limit has passed.
	Overdue bool `json:"overdue,omitempty"`
	// Flapping says that the state has been changing quickly. Only the writer reads it.
	Flapping bool `json:"flapping,omitempty"`
	// Awaits are the first few objects that the cleanup waits to see gone. On an object that
	// cleanups need, they are all the objects of those cleanups.
	Awaits []AwaitedObject `json:"awaits,omitempty"`
	// Needs are the objects that are held for the cleanup.
	Needs []AwaitedObject `json:"needs,omitempty"`
}

// AwaitedObject names an object in a record.
type AwaitedObject struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// CleanupKey returns the annotation that a finalizer's record is written to.
// The finalizer must be a qualified name.
func CleanupKey(finalizer string) string {
	const longest = 63 // what may follow an annotation's prefix
	name := strings.ReplaceAll(finalizer, "/", "_")
	if len(name) > longest {
		digest := sha256.Sum256([]byte(finalizer))
		suffix := fmt.Sprintf("-%x", digest[:6])
		name = name[:longest-len(suffix)] + suffix
	}
	return CleanupPrefix + name
}

// ReadCleanup returns the record that annotations hold for a finalizer.
func ReadCleanup(annotations map[string]string, finalizer string) (CleanupRecord, bool) {
	for key, value := range annotations {
		var record CleanupRecord
		if strings.HasPrefix(key, CleanupPrefix) && json.Unmarshal([]byte(value), &record) == nil && record.Finalizer == finalizer {
			return record, true
		}
	}
	return CleanupRecord{}, false
}
