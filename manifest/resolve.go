package manifest

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kubegone/kubegone/internal/limits"
	"github.com/kubegone/kubegone/internal/text"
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

// flatten leaves each key of a mapping once. As in kubectl the last wins, even if a merge key
// brings it, and of a list of merged mappings the first.
func (p *parser) flatten(mapping *yaml.Node) *fault {
	var kept []*yaml.Node
	index, written := map[string]int{}, map[string]bool{}
	set := func(key, value *yaml.Node, isMerged bool) {
		at, seen := index[key.Value]
		if !seen {
			index[key.Value], kept = len(kept), append(kept, key, value)
			return
		}
		agrees := isMerged && value.Kind == yaml.ScalarNode && value.Value == kept[at+1].Value
		if written[key.Value] && !agrees && slices.Contains(identityKeys, key.Value) {
			p.repeated[mapping] = cmp.Or(p.repeated[mapping], key)
		}
		if written[key.Value] {
			p.replaced[mapping] = append(p.replaced[mapping], kept[at], kept[at+1])
		}
		kept[at+1] = value
	}
	for key, value := range pairs(mapping) {
		if key.Kind != yaml.ScalarNode {
			return faultAt(key.Line, "has a key that is not a string")
		}
		if key.Tag != tagMerge {
			isBareWord := mapping.Style&yaml.FlowStyle != 0 && value.Tag == tagNull && value.Value == ""
			switch {
			case p.loss != "":
			case isBareWord: // it may be the end of a password
				p.loss = fmt.Sprintf("a word between braces has no value (%s); is a space missing after a colon, or do quotes belong around a comma?", p.place(key.Line))
			case written[key.Value]:
				p.loss = fmt.Sprintf("the key %q (%s) is written twice", text.Clip(key.Value), p.place(key.Line))
			}
			set(key, value, false)
			written[key.Value] = true
			continue
		}
		sources := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		for _, source := range slices.Backward(sources) {
			if source.Kind != yaml.MappingNode {
				return faultAt(source.Line, "has a << whose value is not a mapping")
			}
			for key, value := range pairs(source) {
				set(key, value, true)
			}
			p.repeated[mapping] = cmp.Or(p.repeated[mapping], p.repeated[source])
		}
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
