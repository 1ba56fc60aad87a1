package wellknown

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StrayMarker returns a keep marker that an object has anywhere in its metadata or beside it: at the wrong
// depth, as text or in a list, or under a key that is written again. Replaced holds the keys and values that
// the caller has taken out of each mapping. The object's aliases have to be within the limits.
func (c *Catalog) StrayMarker(object *yaml.Node, replaced map[*yaml.Node][]*yaml.Node) (mark Mark) {
	search := straySearch{c, replaced}
	for pair := range slices.Chunk(object.Content, 2) {
		key, value := pair[0].Value, pair[len(pair)-1]
		if value.Kind == yaml.ScalarNode || strings.EqualFold(key, "metadata") || holdsMarkers(key) {
			mark = cmp.Or(mark, search.below(key, value))
		}
	}
	return mark
}

type straySearch struct {
	catalog  *Catalog
	replaced map[*yaml.Node][]*yaml.Node
}

// holdsMarkers reports whether a key is meant to be that of the labels or the annotations.
func holdsMarkers(key string) bool {
	singular := strings.TrimSuffix(strings.ToLower(key), "s")
	return singular == "annotation" || singular == "label"
}

// below looks at every key and value at or below a key's value.
func (s straySearch) below(key string, value *yaml.Node) (mark Mark) {
	switch {
	case value.Kind == yaml.AliasNode:
		return s.below(key, value.Alias)
	case value.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(slices.Concat(value.Content, s.replaced[value]), 2) {
			mark = cmp.Or(mark, s.below(pair[0].Value, pair[1]))
		}
		return mark
	case value.Kind == yaml.SequenceNode:
		for _, item := range value.Content {
			mark = cmp.Or(mark, s.below(key, item))
		}
		return mark
	case holdsMarkers(key):
		return s.spelt(value.Value + " true") // the last key may have no value
	}
	return cmp.Or(s.entry(strings.TrimFunc(key, isPunctuation), value.Value), s.spelt(key)) // a key may have swallowed its value
}

func isPunctuation(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func (s straySearch) entry(key, value string) Mark {
	entry := map[string]string{key: value}
	return s.catalog.KeepMarker(&metav1.ObjectMeta{Labels: entry, Annotations: entry})
}

var (
	plainWord = regexp.MustCompile(`[\w./-]+`)
	nextValue = regexp.MustCompile(`[\w./-][\w./=,-]{0,200}`)
)

// spelt takes each word of a text for a key, and what follows for its value.
func (s straySearch) spelt(text string) (mark Mark) {
	for _, at := range plainWord.FindAllStringIndex(text, -1) {
		value := strings.TrimRight(nextValue.FindString(text[at[1]:]), ",")
		if value != "" {
			mark = cmp.Or(mark, s.entry(text[at[0]:at[1]], value))
		}
	}
	return mark
}
