package helm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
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
	var written yamlnode.Node
	_ = yamlnode.Unmarshal([]byte(document), &written) // a fault is reported below
	if p.aliases.Add(&written) != nil {
		return nil, errors.New("has aliases that expand past the limit")
	}
	object := &unstructured.Unstructured{}
	err := yaml.Unmarshal([]byte(document), &object.Object)
	if err != nil {
		return nil, errNoObject
	}
	if len(object.Object) == 0 {
		return nil, nil
	}
	// Helm goes by the document's policy, of whatever value, and not by that of a list's items.
	_, isLeft, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "annotations", resourcePolicy)
	objects, err := p.flatten(object, child(&written, 0), wellknown.Mark{})
	if isLeft {
		p.left = append(p.left, objects...)
	}
	return objects, err
}

// flatten returns an object, or the items of a list. Each gets the keep marker of its list, or one that was
// written in the wrong place: Helm honours some of those, and a record cannot be corrected as a file can.
func (p *parser) flatten(object *unstructured.Unstructured, written *yamlnode.Node, mark wellknown.Mark) ([]*unstructured.Unstructured, error) {
	mark = cmp.Or(p.catalog.KeepMarker(object), p.catalog.StrayMarker(written, nil), mark)
	_, hasItems := object.Object["items"]
	isList := hasItems && strings.HasSuffix(object.GetKind(), "List")
	switch {
	case isList && object.IsList():
		return p.itemsOf(object, written, mark)
	case isList:
		return nil, nil
	case object.GetKind() == "", object.GroupVersionKind().Version == "":
		return nil, errNoObject
	}
	metadata, _ := object.Object["metadata"].(map[string]any)
	// One value that is not a string would hide every marker. Helm lets that pass in a list's items.
	for _, name := range []string{"annotations", "labels"} {
		entries, _ := metadata[name].(map[string]any)
		for key, value := range entries {
			if value != nil {
				entries[key] = fmt.Sprint(value)
			}
		}
	}
	if metadata != nil && mark.Key != "" && p.catalog.KeepMarker(object).Key == "" {
		mark.SetIn(metadata)
	}
	return []*unstructured.Unstructured{object}, nil
}

func (p *parser) itemsOf(list *unstructured.Unstructured, written *yamlnode.Node, mark wellknown.Mark) (objects []*unstructured.Unstructured, err error) {
	writtenItems, i := &yamlnode.Node{}, 0
	for pair := range slices.Chunk(written.Content, 2) {
		if pair[0].Value == "items" {
			writtenItems = pair[len(pair)-1]
		}
	}
	err = list.EachListItem(func(item runtime.Object) error {
		object := item.(*unstructured.Unstructured)
		if object.GetKind() == "" {
			object.SetAPIVersion(list.GetAPIVersion())
			object.SetKind(strings.TrimSuffix(list.GetKind(), "List"))
		}
		items, err := p.flatten(object, child(writtenItems, i), mark)
		objects, i = append(objects, items...), i+1
		return err
	})
	return objects, err
}

// child returns an empty node if there is no such child.
func child(node *yamlnode.Node, i int) *yamlnode.Node {
	if i >= len(node.Content) {
		return &yamlnode.Node{}
	}
	return cmp.Or(node.Content[i].Alias, node.Content[i])
}
