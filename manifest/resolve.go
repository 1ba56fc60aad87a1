package manifest

import (
	"cmp"
	"iter"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kubegone/kubegone/internal/limits"
)

// checkLimits has to pass before a tree is walked through its aliases.
func (p *parser) checkLimits(root *yaml.Node) *fault {
	switch node := p.aliases.Add(root); {
	case node == nil:
		return nil
	case p.aliases > limits.AliasBytes:
		return faultAt(node.Line, "has aliases that expand past the limit of %d MiB", limits.AliasBytes>>20)
	default:
		return tooDeep(node.Line)
	}
}

// resolve rewrites the tree under node so that it has no alias, no merge key and
// no key twice. Nothing after it has to check.
func (p *parser) resolve(node *yaml.Node) *fault {
	for i, child := range node.Content {
		if child.Kind == yaml.AliasNode {
			// An anchor precedes its aliases, so it has been resolved already.
			node.Content[i] = child.Alias
		} else if f := p.resolve(child); f != nil {
			return f
		}
	}
	if node.Kind == yaml.MappingNode {
		return p.flatten(node)
	}
	return nil
}

// identityKeys decide which object a document means, if they are at its top or in its metadata.
var identityKeys = []string{"apiVersion", "kind", "metadata", "items", "name", "namespace"}

// flatten leaves each key of a mapping once. Of its own keys the last wins, as in
// kubectl; merged mappings fill the gaps, the first of them winning.
func (p *parser) flatten(mapping *yaml.Node) *fault {
	var merged []*yaml.Node
	index := map[string]int{}
	kept := mapping.Content[:0]
	for key, value := range pairs(mapping) {
		at, seen := index[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			return faultAt(key.Line, "has a key that is not a string")
		case key.Tag == tagMerge && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == tagMerge:
			merged = append(merged, value)
		case seen:
			kept[at+1] = value
			p.overwritten = cmp.Or(p.overwritten, key)
			if slices.Contains(identityKeys, key.Value) {
				p.repeated[mapping] = cmp.Or(p.repeated[mapping], key)
			}
		default:
			index[key.Value] = len(kept)
			kept = append(kept, key, value)
		}
	}
	for _, source := range merged {
		if source.Kind != yaml.MappingNode {
			return faultAt(source.Line, "has a << whose value is not a mapping")
		}
		for key, value := range pairs(source) {
			if _, seen := index[key.Value]; !seen {
				index[key.Value] = len(kept)
				kept = append(kept, key, value)
			}
		}
		p.repeated[mapping] = cmp.Or(p.repeated[mapping], p.repeated[source])
	}
	mapping.Content = kept
	return nil
}

// pairs yields a mapping's keys and values.
func pairs(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}
