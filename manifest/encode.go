package manifest

import (
	"encoding/json"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// appendJSON appends a resolved tree as the JSON that kubectl would send for it. It
// walks the tree because one value that JSON cannot hold must not fail the document.
func appendJSON(out []byte, node *yaml.Node) []byte {
	switch node.Kind {
	case yaml.MappingNode:
		out = append(out, '{')
		for key, value := range pairs(node) {
			out = appendString(appendComma(out), key.Value)
			out = appendJSON(append(out, ':'), value)
		}
		return append(out, '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for _, item := range node.Content {
			out = appendJSON(appendComma(out), item)
		}
		return append(out, ']')
	default:
		return appendScalar(out, node)
	}
}

func appendComma(out []byte) []byte {
	if last := out[len(out)-1]; last == '{' || last == '[' {
		return out
	}
	return append(out, ',')
}

// appendScalar leaves the meaning of anything but plain text to kubectl's library.
func appendScalar(out []byte, node *yaml.Node) []byte {
	if isString(node) {
		return appendString(out, node.Value)
	}
	written := node.Value
	if node.Style&yaml.TaggedStyle != 0 {
		written = "!<" + node.LongTag() + "> " + strconv.Quote(node.Value)
	}
	isDecimal := json.Valid([]byte(written)) && !strings.ContainsAny(written, ".eE")
	if isDecimal { // the library would slow a file of numbers severalfold
		return append(out, written...)
	}
	encoded, err := kubeyaml.YAMLToJSON([]byte(written))
	if err != nil { // JSON has no form for it, as for .inf, so it stays as it was written
		return appendString(out, node.Value)
	}
	return append(out, encoded...)
}

// isString reports whether node surely stands for its text. kubectl reads YAML 1.1,
// in which short bare words such as yes and off are booleans.
func isString(node *yaml.Node) bool {
	mayBeBoolean := node.Style == 0 && len(node.Value) <= len("yes") && strings.IndexAny(node.Value, "yYnNoO") == 0
	return node.Tag == tagString && !mayBeBoolean
}

func appendString(out []byte, text string) []byte {
	encoded, _ := json.Marshal(text) // a string always marshals
	return append(out, encoded...)
}
