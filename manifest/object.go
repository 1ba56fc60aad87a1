package manifest

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
	"github.com/kubegone/kubegone/internal/text"
	"github.com/kubegone/kubegone/internal/wellknown"
)

var validKind = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)

type typeMeta struct{ apiVersion, kind string }

// fromList is what a list tells about items that do not say it themselves.
type fromList struct {
	typeMeta
	marker wellknown.Mark
}

// identity is the fields that say which object a document means.
type identity struct {
	typeMeta
	namespace, name string
}

// add adds the objects under a resolved node.
func (p *parser) add(node *yaml.Node, implied fromList) *fault {
	switch {
	case node.Kind == yaml.MappingNode && len(node.Content) > 0:
		return p.addMapping(node, implied)
	case node.Kind == yaml.ScalarNode && node.Tag != tagNull:
		return faultAt(node.Line, "has plain text where an object with apiVersion and kind belongs")
	}
	for _, item := range node.Content {
		if f := p.add(item, implied); f != nil {
			return f
		}
	}
	return nil
}

func (p *parser) addMapping(node *yaml.Node, implied fromList) *fault {
	id, f := p.identify(node, implied.typeMeta)
	if f != nil {
		return f
	}
	version, err := schema.ParseGroupVersion(id.apiVersion)
	kind := version.WithKind(id.kind)
	catalog := (*apiclient.Client)(p.Client).Catalog()
	marker := catalog.KeepMarker(&metav1.ObjectMeta{Labels: scalarsOf(node, "labels").values, Annotations: scalarsOf(node, "annotations").values})
	switch {
	case kind.Group == "kustomize.config.k8s.io", id.apiVersion == "" && p.inKustomization(node):
		return faultAt(node.Line, `is a kustomization, not an object; pass its folder with -k, or the output of "kubectl kustomize"`)
	case id.kind == "" && field(node, "Pulled") != nil:
		return faultAt(node.Line, `is the "Pulled:" and "Digest:" lines that Helm prints for a chart from a registry; remove them, or use "helm get manifest"`)
	case id.kind == "" && filepath.Base(p.name) == "Chart.yaml":
		return faultAt(node.Line, `describes a Helm chart, and a chart's folder is not a manifest; pass the output of "helm get manifest" or "helm template"`)
	case id.kind == "":
		return faultAt(node.Line, "has no kind, so it is not a Kubernetes object")
	case !validKind.MatchString(id.kind):
		return faultAt(node.Line, "has a kind that is not one word of ASCII letters and digits")
	case id.apiVersion == "":
		return faultAt(node.Line, "has no apiVersion")
	case err != nil || kind.Version == "":
		return faultAt(node.Line, "has an apiVersion that is neither VERSION nor GROUP/VERSION")
	case scalarsOf(node, "annotations").malformed:
		return faultAt(node.Line, "has metadata.annotations that are not a mapping of names to text, so a keep marker there would be missed")
	case marker.Key == "" && catalog.StrayMarker(node, p.replaced).Key != "":
		return faultAt(node.Line, "has a keep marker that would be missed; it belongs in the one mapping of metadata.annotations or metadata.labels")
	case isList(kind, id.name, node):
		return p.addItems(node, fromList{id.typeMeta, cmp.Or(marker, implied.marker)})
	case id.name == "" && field(field(node, "metadata"), "generateName") != nil:
		return faultAt(node.Line, "has metadata.generateName but no metadata.name, so it names no object")
	case id.name == "":
		return faultAt(node.Line, "has no metadata.name")
	}
	if key := strayNamespace(node); key != nil && id.namespace == "" {
		return faultAt(key.Line, "has a namespace that is misspelt or not indented under metadata")
	}
	if marker.Key != "" {
		implied.marker = wellknown.Mark{}
	}
	p.documents = append(p.documents, Document{
		body: ptr.To(toJSON(node, id, implied.marker)), labels: ptr.To(scalarsOf(node, "labels")), loss: p.loss,
		target: kubegone.Target{
			Group: kind.Group, Version: kind.Version, Kind: kind.Kind,
			Namespace: id.namespace, DefaultNamespace: p.Namespace, Name: id.name,
			Source: p.place(node.Line), FromManifest: true, KeepMarker: cmp.Or(marker, implied.marker).String(),
		},
	})
	return nil
}

// strayNamespace returns a key that was probably meant as metadata.namespace. To
// pass over it would aim at a namesake in the default namespace.
func strayNamespace(object *yaml.Node) *yaml.Node {
	for key := range pairs(object) {
		if strings.TrimSpace(key.Value) == "namespace" {
			return key
		}
	}
	for key := range pairs(field(object, "metadata")) {
		if key.Value != "namespace" && strings.Contains(strings.ToLower(key.Value), "namespace") {
			return key
		}
	}
	return nil
}

// isList tells a list from an object whose kind happens to end in List: only the
// object has a name.
func isList(kind schema.GroupVersionKind, name string, node *yaml.Node) bool {
	if !strings.HasSuffix(kind.Kind, "List") {
		return false
	}
	onlyHasItems := name == "" && field(node, "items") != nil
	return onlyHasItems || kind.GroupKind() == schema.GroupKind{Kind: "List"} || builtin.Scheme.Recognizes(kind)
}

func (p *parser) addItems(list *yaml.Node, of fromList) *fault {
	items := field(list, "items")
	isSequence := func(node *yaml.Node) bool { return node.Kind == yaml.SequenceNode || node.Tag == tagNull }
	if items == nil || !isSequence(items) {
		return faultAt(list.Line, "is a list without a sequence of items")
	}
	of.kind = strings.TrimSuffix(of.kind, "List")
	if of.kind == "" {
		of.typeMeta = typeMeta{}
	}
	return p.add(items, of)
}

func (p *parser) inKustomization(node *yaml.Node) bool {
	if kind := field(node, "kind"); kind != nil {
		return kind.Value == "Kustomization"
	}
	resources := field(node, "resources")
	listsResources := resources != nil && resources.Kind == yaml.SequenceNode
	return listsResources || strings.HasPrefix(filepath.Base(p.name), "kustomization.")
}

func (p *parser) identify(node *yaml.Node, implied typeMeta) (identity, *fault) {
	metadata := field(node, "metadata")
	if key := cmp.Or(p.repeated[node], p.repeated[metadata]); key != nil {
		return identity{}, faultAt(key.Line, "has %s twice; is a --- missing between two objects?", key.Value)
	}
	apiVersion, f1 := word(field(node, "apiVersion"), "apiVersion")
	kind, f2 := word(field(node, "kind"), "kind")
	namespace, f3 := word(field(metadata, "namespace"), "metadata.namespace")
	name, f4 := word(field(metadata, "name"), "metadata.name")
	stated := typeMeta{cmp.Or(apiVersion, implied.apiVersion), cmp.Or(kind, implied.kind)}
	return identity{stated, namespace, name}, cmp.Or(f1, f2, f3, f4)
}

// word returns a part of an identity as it was written, so that 007 and "no" are
// names. It refuses what would name no object by accident, since deleting nothing
// is a success.
func word(node *yaml.Node, path string) (string, *fault) {
	switch {
	case node == nil || node.Tag == tagNull:
		return "", nil
	case node.Kind != yaml.ScalarNode:
		return "", faultAt(node.Line, "has something other than a string as its %s", path)
	case strings.Contains(node.Value, "{{") || strings.Contains(node.Value, "${") || strings.Contains(node.Value, "$("):
		return "", faultAt(node.Line, "has a placeholder in its %s that was never filled in", path)
	case node.Value != strings.TrimSpace(node.Value) || node.Value != text.Printable(node.Value):
		return "", faultAt(node.Line, "has stray spaces or invisible characters in its %s", path)
	}
	return node.Value, nil
}

// field returns the value of a key, or nil if node is no mapping or lacks it.
func field(node *yaml.Node, name string) *yaml.Node {
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	for key, value := range pairs(node) {
		if key.Value == name {
			return value
		}
	}
	return nil
}
