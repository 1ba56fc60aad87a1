package manifest

import (
	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubegone/kubegone/internal/wellknown"
)

// Select returns the documents whose labels match. A value counts as the text
// that was written, quoted or not, so that version: 1.20 matches version=1.20.
// Labels that are not a mapping of names to such values are an error that wraps
// [kubegone.ErrInvalidInput], unless the selector is empty.
func (m Manifest) Select(selector labels.Selector) (Manifest, error) {
	if selector.Empty() {
		return m, nil
	}
	var selected Manifest
	for _, document := range m {
		if document.labels == nil {
			return nil, invalid(document.target.Source, "metadata.labels is not a mapping of names to text, so the selector cannot be applied")
		}
		if selector.Matches(*document.labels) {
			selected = append(selected, document)
		}
	}
	return selected, nil
}

// labelsOf returns an object's labels as they were written, or nil if they are
// not a mapping of scalars.
func labelsOf(object *yaml.Node) *labels.Set {
	node := field(field(object, "metadata"), "labels")
	if node == nil || node.Tag == tagNull {
		return new(labels.Set)
	}
	if node.Kind != yaml.MappingNode {
		return nil
	}
	set := labels.Set{}
	for key, value := range pairs(node) {
		switch {
		case value.Kind != yaml.ScalarNode:
			return nil
		case value.Tag == tagNull:
			set[key.Value] = ""
		default:
			set[key.Value] = value.Value
		}
	}
	return &set
}

// keepMarkerOf returns the keep marker that a document gives its object, or "".
func keepMarkerOf(object *yaml.Node) string {
	values := func(name string) map[string]string {
		found, node := map[string]string{}, field(field(object, "metadata"), name)
		if node == nil || node.Kind != yaml.MappingNode {
			return nil
		}
		for key, value := range pairs(node) {
			found[key.Value] = value.Value
		}
		return found
	}
	return wellknown.Builtin().KeepMarker(&metav1.ObjectMeta{Labels: values("labels"), Annotations: values("annotations")}).String()
}
