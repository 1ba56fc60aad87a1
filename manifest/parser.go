package manifest

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubegone/kubegone/internal/limits"
)

// parser gathers the documents of one call, and keeps it within the limits.
type parser struct {
	Options
	documents Manifest
	read      int // bytes, against limits.Bytes
	aliases   limits.Aliases

	// name is that of the input being parsed, and offset the number of its lines
	// above the current section.
	name   string
	offset int
	// repeated holds the first of the identityKeys that each mapping of the current document had twice.
	repeated map[*yaml.Node]*yaml.Node
	// replaced holds the keys and values of each mapping that were written and then given again.
	replaced map[*yaml.Node][]*yaml.Node
	// loss says how the current document's JSON first differs from what its author meant, if it does.
	loss string
}

// fault is what is wrong with some text. Its predicate continues a sentence, and
// never quotes a value.
type fault struct {
	line      int
	predicate string
}

func faultAt(line int, format string, args ...any) *fault {
	return &fault{line, fmt.Sprintf(format, args...)}
}

func tooDeep(line int) *fault {
	return faultAt(line, "nests deeper than the limit of %d levels", limits.Depth)
}

func (p *parser) parse(r io.Reader, name string) error {
	data, err := io.ReadAll(io.LimitReader(r, int64(limits.Bytes-p.read+1)))
	if err != nil {
		return unreadable(name, err)
	}
	p.read += len(data)
	if p.read > limits.Bytes {
		return invalid(name, "the input is larger than the limit of %d MiB", limits.Bytes>>20)
	}
	p.name, p.offset = name, 0
	text, f := toText(data)
	if f != nil {
		return invalid(p.place(f.line), "the input %s", f.predicate)
	}
	number := 1
	for s := range sections(text) {
		p.offset = s.line - 1
		added, f := p.parseSection(s.text)
		number += added
		if f != nil {
			return invalid(p.place(f.line), "document %d %s%s", number, f.predicate, templateHint(s))
		}
	}
	return nil
}

// parseSection adds the documents in text, of which JSON may have several, and
// returns how many were sound.
func (p *parser) parseSection(text string) (int, *fault) {
	if limits.CountEntries(text) > limits.Entries {
		return 0, faultAt(1, "has more than the limit of %d lines and entries; split it with ---", limits.Entries)
	}
	added := 0
	for root, f := range trees(text) {
		if f == nil {
			f = p.checkLimits(root)
		}
		if f == nil {
			p.repeated, p.replaced, p.loss = map[*yaml.Node]*yaml.Node{}, map[*yaml.Node][]*yaml.Node{}, ""
			f = p.resolve(root)
		}
		if f == nil {
			f = p.add(root, fromList{})
		}
		if f != nil {
			return added, f
		}
		added++
	}
	return added, nil
}

// place returns "file:line" for a line of the current section.
func (p *parser) place(line int) string { return p.name + ":" + strconv.Itoa(p.offset+line) }

var templateAction = regexp.MustCompile(`\{\{-?\s*(\.|\$|/\*|(if|range|with|include|template|define|toYaml|tpl|printf|default|required)\b)`)

// templateHint is only added to another fault, since a sound ConfigMap may well
// hold a template.
func templateHint(s section) string {
	match := templateAction.FindStringIndex(s.text)
	if match == nil {
		return ""
	}
	line := s.line + strings.Count(s.text[:match[0]], "\n")
	return fmt.Sprintf(` (line %d looks like an unrendered Helm template: pass the output of "helm get manifest" or "helm template")`, line)
}
