package manifest

import (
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

// hasStrayMarker reports whether an object has a keep marker that is indented wrongly, is written as
// text or as a list, or is in a mapping that a second one replaces.
func (p *parser) hasStrayMarker(object *yaml.Node) bool {
	metadata := field(object, "metadata")
	places := append([]*yaml.Node{metadata, field(object, "annotations"), field(object, "labels")}, p.replaced[metadata]...)
	for _, name := range []string{"annotations", "labels"} {
		if place := field(metadata, name); place != nil && place.Kind != yaml.MappingNode {
			places = append(append(places, place), place.Content...)
		}
	}
	stray := map[string]string{}
	for _, place := range places {
		switch {
		case place == nil:
		case place.Kind == yaml.ScalarNode:
			key, value, _ := strings.Cut(strings.Replace(place.Value, "=", ":", 1), ":")
			stray[key] = value
		case place.Kind == yaml.MappingNode:
			for key, value := range pairs(place) {
				stray[key.Value] = value.Value
			}
		}
	}
	return p.markerAmong(stray, stray) != ""
}
