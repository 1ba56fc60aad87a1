package manifest

import (
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient/refs"
	"github.com/kubegone/kubegone/internal/lists"
)

// Select returns the documents whose labels match. A value counts as the text
// that was written, quoted or not, so that version: 1.20 matches version=1.20.
// Labels that are not a mapping of names to such values are an error that wraps
// [kubegone.ErrInvalidInput], unless the selector is empty.
//
// The keep markers of the other documents go on protecting their objects: for each, the
// selection's [Manifest.Targets] has one more that chooses nothing. An empty selection has no
// targets at all, so join the manifests of one deletion before selecting from them.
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
	protected := refs.OnlyMarkers(append(others.Targets(), selected.passedOver()...))
	for i := range selected {
		selected[i].protected = &protected
	}
	return selected, nil
}

// passedOver returns the targets for the marked documents that earlier selections left out.
func (m Manifest) passedOver() (targets []kubegone.Target) {
	for _, protected := range lists.Distinct(lists.Map(m, func(document Document) *[]kubegone.Target { return document.protected })) {
		targets = append(targets, ptr.Deref(protected, nil)...)
	}
	return targets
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
		isEntry := value.Kind == yaml.ScalarNode && !strings.ContainsAny(key.Value, "=:")
		found.values[key.Value], found.malformed = value.Value, found.malformed || !isEntry
		if value.Tag == tagNull {
			found.values[key.Value] = ""
		}
	}
	return found
}
