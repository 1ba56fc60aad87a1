package helm

import (
	"errors"
	"fmt"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubegone/kubegone/internal/limits"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// parser reads the manifests of one record. Package manifest would refuse some that
// Helm has installed, such as one with a key written twice, and nobody can correct
// a record.
type parser struct {
	catalog *wellknown.Catalog
	entries int // counts against limits.Entries
	aliases limits.Aliases
	// left are the objects that an uninstall leaves.
	left []*unstructured.Unstructured
}

const resourcePolicy = "helm.sh/resource-policy"

var errNoObject = errors.New("is not a Kubernetes object")

func (p *parser) parse(manifest string) ([]*unstructured.Unstructured, error) {
	p.entries += limits.CountEntries(manifest)
	if p.entries > limits.Entries {
		return nil, fmt.Errorf("there are more than the limit of %d lines and entries", limits.Entries)
	}
	var objects []*unstructured.Unstructured
	for i, document := range strings.Split(strings.TrimPrefix(manifest, "---"), "\n---") {
		found, err := p.parseDocument(document + "\n")
		if err != nil {
			return nil, fmt.Errorf("document %d %w", i+1, err)
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func (p *parser) parseDocument(document string) ([]*unstructured.Unstructured, error) {
	mayHaveAliases := strings.Contains(document, "&") && strings.Contains(document, "*")
	if mayHaveAliases {
		var root yamlnode.Node
		_ = yamlnode.Unmarshal([]byte(document), &root) // a fault is reported below
		if p.aliases.Add(&root) != nil {
			return nil, errors.New("has aliases that expand past the limit")
		}
	}
	object := &unstructured.Unstructured{}
	err := yaml.Unmarshal([]byte(document), &object.Object)
	if err != nil {
		return nil, errNoObject
	}
	if len(object.Object) == 0 {
		return nil, nil
	}
	objects, err := p.flatten(object)
	// Helm goes by the document's policy, of whatever value, and not by that of a list's items.
	if _, isLeft := object.GetAnnotations()[resourcePolicy]; isLeft {
		p.left = append(p.left, objects...)
	}
	return objects, err
}

// flatten returns an object, or the items of a list.
func (p *parser) flatten(object *unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	// One value that is not a string would hide every marker. Helm lets that pass in a list.
	for _, name := range []string{"annotations", "labels"} {
		field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", name)
		entries, _ := field.(map[string]any)
		for key, value := range entries {
			if value != nil {
				entries[key] = fmt.Sprint(value)
			}
		}
	}
	_, hasItems := object.Object["items"]
	isList := hasItems && strings.HasSuffix(object.GetKind(), "List")
	switch {
	case isList && object.IsList():
		return p.itemsOf(object)
	case isList:
		return nil, nil
	case object.GetKind() == "", object.GroupVersionKind().Version == "":
		return nil, errNoObject
	}
	return []*unstructured.Unstructured{object}, nil
}

// itemsOf gives each item the keep markers of its list, as package manifest does.
func (p *parser) itemsOf(list *unstructured.Unstructured) (objects []*unstructured.Unstructured, err error) {
	marks := p.catalog.KeepMarkers(list)
	err = list.EachListItem(func(item runtime.Object) error {
		object := item.(*unstructured.Unstructured)
		if object.GetKind() == "" {
			object.SetAPIVersion(list.GetAPIVersion())
			object.SetKind(strings.TrimSuffix(list.GetKind(), "List"))
		}
		metadata, _ := object.Object["metadata"].(map[string]any)
		if metadata == nil { // it may be a list itself
			metadata = map[string]any{}
			object.Object["metadata"] = metadata
		}
		for _, mark := range marks {
			mark.SetIn(metadata)
		}
		items, err := p.flatten(object)
		objects = append(objects, items...)
		return err
	})
	return objects, err
}
