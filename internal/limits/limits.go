// Package limits holds the limits on YAML and JSON input, which manifests and
// kustomizations share.
package limits

import "strings"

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
