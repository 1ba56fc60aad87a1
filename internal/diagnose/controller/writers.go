package controller

import (
	"bytes"
	"slices"
	"time"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// bystanders write to objects whose foreign finalizers are none of their business.
var bystanders = []string{"kubelet", "kube-controller-manager", "kube-apiserver", "kube-scheduler"}

// Creator returns the field manager that first wrote the object, as far as
// that can be told, or "".
func Creator(object *apiclient.Object) string {
	var first time.Time
	var manager string
	for _, entry := range object.ManagedFields {
		if entry.Subresource == "" && entry.Time != nil && (manager == "" || entry.Time.Time.Before(first)) {
			first, manager = entry.Time.Time, entry.Manager
		}
	}
	return manager
}

// Answers reports whether a field manager or an event's source has the name of
// the clue's controller.
func (c Hint) Answers(name string) bool {
	return name != "" && (name == c.Manager || c.likeness(name) != unlike)
}

// Rival reports whether name is the controller of another of the object's
// finalizers, and not of this one.
func (c Hint) Rival(object *apiclient.Object, name string) bool {
	return name != c.Manager && c.likeness(name) < similar &&
		slices.ContainsFunc(Hints(object), func(other Hint) bool { return other.Named() && other.Manager == name })
}

// StatusIsRivals reports whether the object has a status that only rivals wrote.
func (c Hint) StatusIsRivals(object *apiclient.Object) bool {
	written := false
	for _, entry := range object.ManagedFields {
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.Raw, []byte(`"f:status"`)) {
			if !c.Rival(object, entry.Manager) {
				return false
			}
			written = true
		}
	}
	return written
}

// LastWrite returns when something that may be the clue's controller last wrote
// to the object, or the zero time.
func (c Hint) LastWrite(object *apiclient.Object) time.Time {
	var last time.Time
	for _, entry := range object.ManagedFields {
		mayBe := !isTool(entry.Manager) && !slices.Contains(bystanders, entry.Manager) && !c.Rival(object, entry.Manager)
		if c.Named() {
			// A controller may write the status under another name than the rest.
			mayBe = entry.Manager == c.Manager || mayBe && (entry.Subresource == "status" || c.Answers(entry.Manager))
		}
		if mayBe && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}
