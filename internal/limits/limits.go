// Package limits holds the limits on YAML and JSON input, which manifests and
// kustomizations share.
package limits

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// Bytes is the most that one call reads.
	Bytes = 64 << 20
	// AliasBytes is the most that YAML aliases may add to it.
	AliasBytes = 64 << 20
	// Depth is how deep values may nest.
	Depth = 500
	// Entries is the most that [CountEntries] may find in one document.
	Entries = 4_000_000
)

// CountEntries estimates the number of values in a document without parsing it,
// since a parser's tree is far larger than its text.
func CountEntries(document string) int {
	entries := 0
	for _, separator := range []string{"\n", ",", "[", "{", "- ", "? "} {
		entries += strings.Count(document, separator)
	}
	return entries
}

// Aliases counts the bytes that YAML aliases add to an input when they are written out.
type Aliases int

// Add counts the aliases in a tree. If that passes AliasBytes, or the tree nests deeper than
// Depth, it stops and returns the node at fault. An alias inside its own anchor is too deep.
func (a *Aliases) Add(root *yaml.Node) *yaml.Node { return a.add(root, nil, 0) }

// add is given the outermost alias that has led to node, if any has.
func (a *Aliases) add(node, alias *yaml.Node, depth int) *yaml.Node {
	const perValue = 16
	if node.Alias != nil {
		node, alias = node.Alias, cmp.Or(alias, node)
	}
	if alias != nil {
		*a += Aliases(perValue + len(node.Value))
	}
	if depth > Depth || *a > AliasBytes {
		return cmp.Or(alias, node)
	}
	for _, child := range node.Content {
		if fault := a.add(child, alias, depth+1); fault != nil {
			return fault
		}
	}
	return nil
}

// IsManifestName reports whether a file in a folder is read as a manifest.
func IsManifestName(file string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file)))
}
