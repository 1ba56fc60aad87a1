package manifest

import (
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubegone/kubegone/internal/apiclient/refs"
)

// Select returns the documents whose labels match. A value counts as the text
// that was written, quoted or not, so that version: 1.20 matches version=1.20.
// Labels that are not a mapping of names to such values are an error that wraps
// [kubegone.ErrInvalidInput], unless the selector is empty.
//
// The keep markers of the other documents go on protecting their objects: for each, the
// selection's [Manifest.Targets] has one more that chooses nothing.
func (m Manifest) Select(selector labels.Selector) (Manifest, error) {
	if selector.Empty() {
		return m, nil
	}
	var selected, others Manifest
	for _, document := range m {
		if document.labels == nil || document.labels.malformed {
			return nil, invalid(document.target.Source, "metadata.labels is not a mapping of names to text, so the selector cannot be applied")
		}
		if selector.Matches(document.labels.values) {
			selected = append(selected, document)
		} else {
			others = append(others, document)
		}
	}
	protected := refs.OnlyMarkers(others.Targets())
	for i, document := range selected {
		selected[i].protected = &protected
		if i == 0 && document.protected != nil { // it was selected before
			protected = append(protected, *document.protected...)
		}
	}
	return selected, nil
}

// scalars are labels or annotations as they were written.
type scalars struct {
	values labels.Set
	// malformed says that they are not a mapping of names to text.
	malformed bool
}

func scalarsOf(object *yaml.Node, name string) scalars {
	node := field(field(object, "metadata"), name)
	if node == nil || node.Kind != yaml.MappingNode {
		return scalars{malformed: node != nil && node.Tag != tagNull}
	}
	found := scalars{values: labels.Set{}}
	for key, value := range pairs(node) {
		found.values[key.Value], found.malformed = value.Value, found.malformed || value.Kind != yaml.ScalarNode
		if value.Tag == tagNull {
			found.values[key.Value] = ""
		}
	}
	return found
}
