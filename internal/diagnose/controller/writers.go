package controller

import (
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
		if entry.Subresource != "" || entry.Time == nil {
			continue
		}
		if manager == "" || entry.Time.Time.Before(first) {
			first, manager = entry.Time.Time, entry.Manager
		}
	}
	return manager
}

// Answers reports whether a field manager or an event's source has the name of
// the hint's controller.
func (h Hint) Answers(name string) bool {
	alike := name == h.Manager || h.resembles(nameOf(name))
	return name != "" && alike
}

// Rival reports whether name is the controller of another of the object's
// finalizers, and not of this one.
func (h Hint) Rival(object *apiclient.Object, name string) bool {
	return name != h.Manager && !h.knownAs(nameOf(name)) &&
		slices.ContainsFunc(Hints(h.catalog, object), func(other Hint) bool { return other.Named() && other.Manager == name })
}

// StatusIsRivals reports whether the object has a status that only rivals wrote.
func (h Hint) StatusIsRivals(object *apiclient.Object) bool {
	written := false
	for _, entry := range object.ManagedFields {
		if apiclient.ManagesKey(entry, "f:status") {
			if !h.Rival(object, entry.Manager) {
				return false
			}
			written = true
		}
	}
	return written
}

// LastWrite returns when something that may be the hint's controller last wrote
// to the object, or the zero time.
func (h Hint) LastWrite(object *apiclient.Object) time.Time {
	var last time.Time
	for _, entry := range object.ManagedFields {
		mayBe := !h.isTool(entry.Manager) && !slices.Contains(bystanders, entry.Manager) && !h.Rival(object, entry.Manager)
		if h.Named() {
			// A controller may write the status under another name than the rest.
			otherName := entry.Subresource == "status" || h.Answers(entry.Manager)
			underOtherName := mayBe && otherName
			mayBe = entry.Manager == h.Manager || underOtherName
		}
		if mayBe && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}
