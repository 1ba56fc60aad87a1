package manifest

import (
	"encoding/json"
	"errors"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubegone/kubegone/internal/limits"
	"github.com/kubegone/kubegone/internal/text"
)

const (
	tagString = "!!str"
	tagNull   = "!!null"
	tagMerge  = "!!merge"
)

var jsonStart = regexp.MustCompile(`^[\s\[]*\{\s*"`)

// trees yields each top-level value in text, and ends with the first fault. JSON
// has a parser of its own, since YAML's knows neither all its escapes nor one
// value after another.
func trees(text string) iter.Seq2[*yaml.Node, *fault] {
	return func(yield func(*yaml.Node, *fault) bool) {
		if !jsonStart.MatchString(text) {
			yield(parseYAML(text))
			return
		}
		stream := &jsonStream{text: text, line: 1}
		for first := true; stream.more(); first = false {
			root, f := stream.value(0)
			if f != nil && first {
				// YAML's flow style begins alike, and allows comments and bare words.
				if root, yamlFault := parseYAML(text); yamlFault == nil {
					yield(root, nil)
					return
				}
			}
			if !yield(root, f) || f != nil {
				return
			}
		}
	}
}

func parseYAML(text string) (*yaml.Node, *fault) {
	var document, surplus yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&document); err != nil {
		return nil, yamlFault(err, text)
	}
	// The parser stops where the value does, and the rest must not be lost.
	switch err := decoder.Decode(&surplus); {
	case err == nil:
		return nil, faultAt(surplus.Line, "runs into another document, after an unusual line break")
	case !errors.Is(err, io.EOF):
		return nil, yamlFault(err, text)
	}
	return document.Content[0], nil
}

func yamlFault(err error, source string) *fault {
	line, problem := text.YAMLProblem(err, source)
	if strings.HasPrefix(problem, "exceeded max depth") {
		return tooDeep(line)
	}
	return faultAt(line, "is not valid YAML at or below this line: %s", problem)
}

// jsonStream reads JSON values into the same trees as YAML's.
type jsonStream struct {
	text    string
	decoder *json.Decoder
	// start is where the decoder began, and line the number of the line at offset.
	start, offset, line int
}

// more moves to the next value, past comments and byte-order marks, and reports
// whether there is one.
func (s *jsonStream) more() bool {
	rest := s.text[s.offset:]
	for {
		rest = strings.TrimLeft(rest, " \t\n"+byteOrderMark)
		if !strings.HasPrefix(rest, "#") {
			break
		}
		_, rest, _ = strings.Cut(rest, "\n")
	}
	s.start = len(s.text) - len(rest)
	s.decoder = json.NewDecoder(strings.NewReader(rest))
	s.decoder.UseNumber()
	return rest != ""
}

func (s *jsonStream) token() (json.Token, *fault) {
	token, err := s.decoder.Token()
	reached := s.start + int(s.decoder.InputOffset())
	s.line += strings.Count(s.text[s.offset:reached], "\n")
	s.offset = reached
	switch {
	case err == nil:
		return token, nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, faultAt(s.line, "is JSON that stops before its end")
	}
	// The decoder's own words would quote the input.
	return nil, faultAt(s.line, "is not valid JSON; look for a stray or missing comma, quote or bracket")
}

func (s *jsonStream) value(depth int) (*yaml.Node, *fault) {
	token, f := s.token()
	if f != nil {
		return nil, f
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: s.line}
	switch token := token.(type) {
	case string:
		node.Tag, node.Style, node.Value = tagString, yaml.DoubleQuotedStyle, token
	case json.Number:
		node.Value = token.String()
	case bool:
		node.Value = strconv.FormatBool(token)
	case nil:
		node.Tag = tagNull
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		return node, s.fill(node, depth)
	}
	return node, nil
}

// fill reads the rest of an object or array, whose keys and values alternate.
func (s *jsonStream) fill(node *yaml.Node, depth int) *fault {
	if depth > limits.Depth {
		return tooDeep(s.line)
	}
	for s.decoder.More() {
		child, f := s.value(depth + 1)
		if f != nil {
			return f
		}
		node.Content = append(node.Content, child)
	}
	_, f := s.token()
	return f
}
