package manifest

import (
	"encoding/json"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/wellknown"
)

// toJSON returns a resolved object as the JSON that kubectl would send for it, with id in
// strings whatever it looks like, and with the keep marker of its list, if any.
func toJSON(node *yaml.Node, id identity, marker wellknown.Mark) string {
	object := valueOf(node).(map[string]any)
	metadata := object["metadata"].(map[string]any) // it has a name
	object["apiVersion"], object["kind"], metadata["name"] = id.apiVersion, id.kind, id.name
	if id.namespace != "" {
		metadata["namespace"] = id.namespace
	}
	if marker.Key != "" {
		marker.SetIn(metadata)
	}
	encoded, _ := json.Marshal(object) // it holds only strings and JSON
	return string(encoded)
}

// valueOf walks the tree, because one value that JSON cannot hold must not fail the document.
func valueOf(node *yaml.Node) any {
	switch node.Kind {
	case yaml.MappingNode:
		fields := map[string]any{}
		for key, value := range pairs(node) {
			fields[key.Value] = valueOf(value)
		}
		return fields
	case yaml.SequenceNode:
		return lists.Map(node.Content, valueOf)
	}
	// kubectl reads YAML 1.1, in which short bare words such as yes and off are booleans.
	mayBeBoolean := node.Style == 0 && len(node.Value) <= len("yes") && strings.IndexAny(node.Value, "yYnNoO") == 0
	if node.Tag == tagString && !mayBeBoolean {
		return node.Value
	}
	written := node.Value
	if node.Style&yaml.TaggedStyle != 0 {
		written = "!<" + node.LongTag() + "> " + strconv.Quote(node.Value)
	}
	if json.Valid([]byte(written)) && !strings.ContainsAny(written, ".eE") { // the library would slow a file of numbers severalfold
		return json.RawMessage(written)
	}
	encoded, err := kubeyaml.YAMLToJSON([]byte(written))
	if err != nil { // JSON has no form for it, as for .inf, so it stays as it was written
		return node.Value
	}
	return json.RawMessage(encoded)
}
