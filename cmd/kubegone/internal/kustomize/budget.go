package kustomize

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubegone/kubegone/internal/limits"
)

// bytesPerValue is about what kustomize allocates for each value that it copies
// for an alias.
const bytesPerValue = 256

var (
	// documentSeparator is where kustomize cuts a file, before it parses each part.
	documentSeparator = regexp.MustCompile(`\n---.*\n`)
	anchorThenAlias   = regexp.MustCompile(`(?s)&.*\*`)
)

var (
	errTooLarge   = fmt.Errorf("the input is larger than the limit of %d MiB", limits.Bytes>>20)
	errTooLong    = fmt.Errorf("a document has more than the limit of %d lines and entries; split it with ---", limits.Entries)
	errTooDeep    = fmt.Errorf("a document nests deeper than the limit of %d levels", limits.Depth)
	errTooAliased = fmt.Errorf("its aliases expand past the limit of %d MiB", limits.AliasBytes>>20)
)

// A budget keeps all that one build reads within the limits.
type budget struct {
	bytes, aliasBytes int
	// exceeded is the first limit that was passed, with the file that did it.
	exceeded error
}

func (b *budget) read(r io.Reader, name string) ([]byte, error) {
	if b.exceeded != nil {
		return nil, b.exceeded
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(limits.Bytes-b.bytes+1)))
	if err != nil {
		return nil, err
	}
	b.bytes += len(data)
	err = errTooLarge
	if b.bytes <= limits.Bytes {
		err = b.measureText(string(data), 0)
	}
	if err != nil {
		b.exceeded = fmt.Errorf("%s: %w", name, err)
		return nil, b.exceeded
	}
	return data, nil
}

// measureText passes over what is not YAML: a generator may read any file, and
// kustomize reports the mistakes in the others.
func (b *budget) measureText(text string, depth int) error {
	for _, part := range documentSeparator.Split(text, -1) {
		if limits.CountEntries(part) > limits.Entries {
			return errTooLong
		}
		for decoder := yaml.NewDecoder(strings.NewReader(part)); ; {
			var document yaml.Node
			if decoder.Decode(&document) != nil {
				break
			}
			root := document.Content[0]
			if root.Kind == yaml.ScalarNode && root.Value == text {
				break // plain text, which parses as itself
			}
			if err := b.measure(root, depth, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// measure walks a tree as if its aliases were expanded. Copied says that node
// was reached through one.
func (b *budget) measure(node *yaml.Node, depth int, copied bool) error {
	if node.Kind == yaml.AliasNode {
		node, copied = node.Alias, true
	}
	if copied {
		b.aliasBytes += bytesPerValue + len(node.Value)
	}
	switch {
	case depth > limits.Depth:
		return errTooDeep
	case b.aliasBytes > limits.AliasBytes:
		return errTooAliased
	case anchorThenAlias.MatchString(node.Value): // an inline patch is YAML in a string
		return b.measureText(node.Value, depth+1)
	}
	for _, child := range node.Content {
		if err := b.measure(child, depth+1, copied); err != nil {
			return err
		}
	}
	return nil
}
