package manifest

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
)

func (p *parser) keepMarker(object *yaml.Node) string {
	return p.markerAmong(scalarsOf(object, "labels").values, scalarsOf(object, "annotations").values)
}

func (p *parser) markerAmong(labels, annotations map[string]string) string {
	return (*apiclient.Client)(p.Client).Catalog().KeepMarker(&metav1.ObjectMeta{Labels: labels, Annotations: annotations}).String()
}

// hasStrayMarker reports whether an object has a keep marker anywhere in its metadata or beside it: at
// the wrong depth, as text or in a list, or in a mapping that a second one replaces.
func (p *parser) hasStrayMarker(object *yaml.Node) bool {
	entries := map[string]string{}
	for key, value := range pairs(object) {
		if value.Kind == yaml.ScalarNode || strings.EqualFold(key.Value, "metadata") || holdsMarkers(key.Value) {
			p.addEntries(entries, key.Value, value)
		}
	}
	return p.markerAmong(entries, entries) != ""
}

// holdsMarkers reports whether a key is meant to be that of the labels or the annotations.
func holdsMarkers(key string) bool {
	singular := strings.TrimSuffix(strings.ToLower(key), "s")
	return singular == "annotation" || singular == "label"
}

// addEntries adds every key and value at or below a key's value.
func (p *parser) addEntries(entries map[string]string, key string, value *yaml.Node) {
	switch {
	case value.Kind == yaml.MappingNode:
		for inner, innerValue := range pairs(value) {
			p.addEntries(entries, inner.Value, innerValue)
		}
		for _, replaced := range p.replaced[value] {
			p.addEntries(entries, "annotations", replaced)
		}
	case value.Kind == yaml.SequenceNode:
		for _, item := range value.Content {
			p.addEntries(entries, key, item)
		}
	case holdsMarkers(key):
		addWords(entries, value.Value+" true") // the last key may have no value
	default:
		addWords(entries, key) // it may have swallowed its value
		entries[key] = value.Value
	}
}

var plainWord = regexp.MustCompile(`[\w./-]+`)

// addWords takes each word of a text for a key, and the next one for its value.
func addWords(entries map[string]string, text string) {
	words := plainWord.FindAllString(text, -1)
	for i := 1; i < len(words); i++ {
		entries[words[i-1]] = words[i]
	}
}
