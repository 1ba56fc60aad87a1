package manifest

import (
	"encoding/json"
	"fmt"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// appendJSON appends a resolved tree as the JSON that kubectl would send for it.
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

func appendScalar(out []byte, node *yaml.Node) []byte {
	if isString(node) {
		return appendString(out, node.Value)
	}
	if value, ok := boolean(node); ok {
		return strconv.AppendBool(out, value)
	}
	var value any
	if node.Decode(&value) == nil {
		if encoded, err := json.Marshal(value); err == nil {
			return append(out, encoded...)
		}
	}
	// JSON has no form for it, as for .inf, so it stays as it was written.
	return appendString(out, node.Value)
}

// isString reports whether node stands for its text. Kubernetes takes dates so.
func isString(node *yaml.Node) bool {
	_, isBoolean := boolean(node)
	return node.Kind == yaml.ScalarNode && !isBoolean && (node.Tag == tagString || node.Tag == "!!timestamp")
}

// boolean reads the bare words of YAML 1.1, which is the version that kubectl reads.
func boolean(node *yaml.Node) (value, ok bool) {
	if node.Style != 0 {
		return false, false
	}
	switch node.Value {
	case "true", "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
		return true, true
	case "false", "n", "N", "no", "No", "NO", "off", "Off", "OFF":
		return false, true
	}
	return false, false
}

func appendString(out []byte, text string) []byte {
	out = append(out, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c == '\n':
			out = append(out, `\n`...)
		case c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}
