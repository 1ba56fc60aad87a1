package wellknown

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Marker is an annotation or a label that means something to a tool. In its key,
// one * stands for anything.
type Marker struct {
	Annotation string `yaml:"annotation"`
	Label      string `yaml:"label"`
	// Values are compared with each comma-separated part of the object's value. Case
	// and spaces make no difference. With none, any value counts.
	Values []string `yaml:"values"`
	// Except are the values that do not count, where any other does.
	Except []string `yaml:"except"`
	// Compare makes the comparison of values stricter.
	Compare comparison `yaml:"compare"`
}

type comparison string

const (
	// exactParts compares each comma-separated part, and case matters.
	exactParts comparison = "exactParts"
	// wholeValue does not split the value at commas.
	wholeValue comparison = "wholeValue"
)

// Mark is a marker as one object carries it. It is zero if the object does not.
type Mark struct {
	Key, Value string
	IsLabel    bool
}

// String returns the mark as a manifest has it, or "".
func (m Mark) String() string {
	if m.Value == "" {
		return m.Key
	}
	return m.Key + ": " + m.Value
}

// SetIn puts the mark into the metadata of an unstructured object.
func (m Mark) SetIn(metadata map[string]any) {
	field := "annotations"
	if m.IsLabel {
		field = "labels"
	}
	entries := map[string]any{}
	others, _ := metadata[field].(map[string]any)
	maps.Copy(entries, others)
	entries[m.Key], metadata[field] = m.Value, entries
}

func (m *Marker) on(object metav1.Object) Mark {
	pattern, carried := m.Annotation, object.GetAnnotations()
	if m.Label != "" {
		pattern, carried = m.Label, object.GetLabels()
	}
	keys := []string{pattern}
	if strings.Contains(pattern, "*") {
		keys = slices.Sorted(maps.Keys(carried))
	}
	for _, key := range keys {
		value, present := carried[key]
		if !present || !matches(pattern, key) {
			continue
		}
		value, counts := m.valueIn(value)
		if counts {
			return Mark{Key: key, Value: value, IsLabel: m.Label != ""}
		}
	}
	return Mark{}
}

func (m *Marker) valueIn(list string) (string, bool) {
	parts := strings.Split(list, ",")
	same := func(a, b string) bool { return strings.EqualFold(withoutSpaces(a), withoutSpaces(b)) }
	switch m.Compare {
	case exactParts:
		same = func(a, b string) bool { return strings.TrimSpace(a) == b }
	case wholeValue:
		parts, same = []string{list}, strings.EqualFold
	}
	for _, value := range m.Values {
		if slices.ContainsFunc(parts, func(part string) bool { return same(part, value) }) {
			return value, true
		}
	}
	excepted := slices.ContainsFunc(m.Except, func(value string) bool { return same(list, value) })
	return list, len(m.Values) == 0 && !excepted
}

func withoutSpaces(text string) string { return strings.Join(strings.Fields(text), "") }

func firstMark(markers []*Marker, object metav1.Object) Mark {
	for _, marker := range markers {
		mark := marker.on(object)
		if mark.Key != "" {
			return mark
		}
	}
	return Mark{}
}

func (m *Marker) validate() error {
	key := cmp.Or(m.Annotation, m.Label)
	spelling := cmp.Or(strings.ToLower(m.Annotation), m.Label) // only an annotation's prefix may have capitals
	switch {
	case (m.Annotation == "") == (m.Label == ""):
		return errors.New("a marker needs either annotation or label")
	case len(validation.IsQualifiedName(strings.Replace(spelling, "*", "x", 1))) > 0:
		return fmt.Errorf("%q is not the key of an annotation or a label", key)
	case slices.ContainsFunc(m.Values, func(value string) bool { return strings.Contains(value, ",") }):
		return errors.New("a marker's value cannot hold a comma; list the values one by one")
	case len(m.Values) > 0 && len(m.Except) > 0:
		return errors.New("a marker has either values or except")
	case !slices.Contains([]comparison{"", exactParts, wholeValue}, m.Compare):
		return fmt.Errorf("compare must be %s or %s", exactParts, wholeValue)
	case slices.Contains(m.Values, "*"):
		return errors.New("a marker's values are no patterns; leave them out, and any value counts")
	}
	return nil
}

// KeepMarker returns the mark that asks for an object to be kept.
func (c *Catalog) KeepMarker(object metav1.Object) Mark {
	return firstMark(c.entries.KeepMarkers, object)
}

// KeepMarkers returns every such mark.
func (c *Catalog) KeepMarkers(object metav1.Object) (marks []Mark) {
	for _, marker := range c.entries.KeepMarkers {
		if mark := marker.on(object); mark.Key != "" {
			marks = append(marks, mark)
		}
	}
	return marks
}

// trackingMarker is a marker whose value is the name of what applies the object.
type trackingMarker struct {
	Marker `yaml:",inline"`
	// NameEndsAt is the text that follows the name in the value, if any does.
	NameEndsAt string `yaml:"nameEndsAt"`
	// Shared says that other tools set it too, so that another name in it proves nothing.
	Shared bool `yaml:"shared"`
}

func (m *trackingMarker) nameOn(object metav1.Object) string {
	name := m.on(object).Value
	if m.NameEndsAt != "" {
		name, _, _ = strings.Cut(name, m.NameEndsAt)
	}
	return name
}

type gitOpsMarker struct {
	Tracking trackingMarker `yaml:",inline"`
	// Manager is a noun phrase that the name follows.
	Manager string `yaml:"manager"`
}

func (m *gitOpsMarker) validate() error {
	if m.Manager == "" {
		return errors.New("manager is missing")
	}
	return m.Tracking.validate()
}

// GitOps returns the GitOps tool whose marks an object carries, as a noun
// phrase, or "".
func (c *Catalog) GitOps(object metav1.Object) string {
	for _, marker := range c.entries.GitOpsMarkers {
		name := marker.Tracking.nameOn(object)
		if name != "" {
			return marker.Manager + " " + name
		}
	}
	return ""
}
