package wellknown

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubegone/kubegone/internal/lists"
)

type pauseMarker struct {
	Marker `yaml:",inline"`
	// Finalizes says that the controller cleans up all the same, whatever later entries say.
	Finalizes bool `yaml:"finalizes"`
}

// PauseMarker returns the mark that keeps an object's controller from cleaning up.
func (c *Catalog) PauseMarker(object metav1.Object) Mark {
	rest := &metav1.ObjectMeta{Labels: maps.Clone(object.GetLabels()), Annotations: maps.Clone(object.GetAnnotations())}
	for _, marker := range c.entries.PauseMarkers {
		mark := marker.on(rest)
		if mark.Key != "" && !marker.Finalizes {
			return mark
		}
		delete(rest.Labels, mark.Key)
		delete(rest.Annotations, mark.Key)
	}
	return Mark{}
}

// PauseField is a state of an object's fields in which its controller does not clean up.
type PauseField struct {
	// On narrows the entry to the objects of one group, or of one kind.
	On   Kind       `yaml:",inline"`
	When conditions `yaml:"when"`
	// Says continues a sentence about the object.
	Says string `yaml:"says"`
	// Patch is the merge patch that ends the pause. In it, {now} stands for the time.
	Patch string `yaml:"patch"`
	// NameLabel, if set, pauses the objects that have the paused one's name in that label too.
	NameLabel string `yaml:"nameLabel"`
	// Job, if set, is the Job that the pause makes fail, in place of pausing the object itself.
	// Name is then that of the paused object, in the Job's namespace.
	Job  string `yaml:"job"`
	Name string `yaml:"name"`
}

// PauseFields returns the entries that may pause an object of a kind, by its own fields or
// by those of the object that one of its labels names.
func (c *Catalog) PauseFields(kind schema.GroupKind, labels map[string]string) []*PauseField {
	return lists.Where(c.entries.PauseFields, func(entry *PauseField) bool {
		concerns := entry.On.covers(kind) || labels[entry.NameLabel] != ""
		return concerns && entry.Job == ""
	})
}

// PausesOfJob returns the entries that may make a Job fail.
func (c *Catalog) PausesOfJob(name string) []*PauseField {
	return lists.Where(c.entries.PauseFields, func(entry *PauseField) bool { return entry.Job == name })
}

// Covers reports whether the entry is about the fields of a kind.
func (p *PauseField) Covers(kind schema.GroupKind) bool { return p.On.covers(kind) }

// Holds reports whether an object, as decoded JSON, is paused.
func (p *PauseField) Holds(object map[string]any) bool {
	return p.When.anyHolds(object)
}

func (p *PauseField) validate() error {
	switch {
	case len(p.When) == 0, p.Says == "":
		return errors.New("a pause needs when and says")
	case p.Patch != "" && !json.Valid([]byte(p.Patch)):
		return errors.New("patch is not JSON")
	case p.NameLabel+p.Job != "" && p.On.Kind == "":
		return errors.New("nameLabel and job need a kind")
	case (p.Job == "") != (p.Name == ""):
		return errors.New("job and name go together")
	}
	return cmp.Or(p.On.validateSpelling(), validateAll(p.When))
}
