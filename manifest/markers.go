package manifest

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/wellknown"
)

func (p *parser) keepMarker(object *yaml.Node) wellknown.Mark {
	return p.markerAmong(scalarsOf(object, "labels").values, scalarsOf(object, "annotations").values)
}

func (p *parser) markerAmong(labels, annotations map[string]string) wellknown.Mark {
	return (*apiclient.Client)(p.Client).Catalog().KeepMarker(&metav1.ObjectMeta{Labels: labels, Annotations: annotations})
}

// hasStrayMarker reports whether an object has a keep marker anywhere in its metadata or beside it: at
// the wrong depth, as text or in a list, or under a key that is written again.
func (p *parser) hasStrayMarker(object *yaml.Node) bool {
	for key, value := range pairs(object) {
		isNearMetadata := value.Kind == yaml.ScalarNode || strings.EqualFold(key.Value, "metadata") || holdsMarkers(key.Value)
		if isNearMetadata && p.hasMarker(key.Value, value) {
			return true
		}
	}
	return false
}

// holdsMarkers reports whether a key is meant to be that of the labels or the annotations.
func holdsMarkers(key string) bool {
	singular := strings.TrimSuffix(strings.ToLower(key), "s")
	return singular == "annotation" || singular == "label"
}

// hasMarker looks at every key and value at or below a key's value.
func (p *parser) hasMarker(key string, value *yaml.Node) bool {
	switch {
	case value.Kind == yaml.MappingNode:
		for inner, innerValue := range pairs(&yaml.Node{Content: slices.Concat(value.Content, p.replaced[value])}) {
			if p.hasMarker(inner.Value, innerValue) {
				return true
			}
		}
		return false
	case value.Kind == yaml.SequenceNode:
		return slices.ContainsFunc(value.Content, func(item *yaml.Node) bool { return p.hasMarker(key, item) })
	case holdsMarkers(key):
		return p.spellsMarker(value.Value + " true") // the last key may have no value
	}
	return p.isMarker(key, value.Value) || p.spellsMarker(key) // a key may have swallowed its value
}

func (p *parser) isMarker(key, value string) bool {
	entry := map[string]string{key: value}
	return p.markerAmong(entry, entry).Key != ""
}

var (
	plainWord = regexp.MustCompile(`[\w./-]+`)
	nextValue = regexp.MustCompile(`[\w./-][\w./=,-]{0,200}`)
)

// spellsMarker takes each word of a text for a key, and what follows for its value.
func (p *parser) spellsMarker(text string) bool {
	return slices.ContainsFunc(plainWord.FindAllStringIndex(text, -1), func(at []int) bool {
		value := strings.TrimRight(nextValue.FindString(text[at[1]:]), ",")
		return value != "" && p.isMarker(text[at[0]:at[1]], value)
	})
}
