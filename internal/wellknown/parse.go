package wellknown

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubegone/kubegone/internal/text"
)

// largestFile is the limit on one catalog file, in bytes.
const largestFile = 1 << 20

// parse reads every document of a file. The YAML library decodes the text, which
// may be UTF-8, or UTF-16 with a byte-order mark.
func parse(file []byte) (sections, error) {
	if len(file) > largestFile {
		return sections{}, errors.New("it is larger than the limit of 1 MiB")
	}
	// Only a decoder refuses unknown fields, and only nodes know their lines.
	values, nodes := yaml.NewDecoder(bytes.NewReader(file)), yaml.NewDecoder(bytes.NewReader(file))
	values.KnownFields(true)
	var all sections
	for {
		var (
			document sections
			lines    map[string][]yaml.Node
		)
		err := cmp.Or(values.Decode(&document), nodes.Decode(&lines))
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		if err != nil {
			return sections{}, reword(err, file)
		}
		err = document.validate(lines)
		if err != nil {
			return sections{}, err
		}
		all.add(document)
	}
}

func (s *sections) validate(lines map[string][]yaml.Node) error {
	return cmp.Or(
		validateSection(s.Finalizers, lines["finalizers"]),
		validateSection(s.FieldManagers, lines["fieldManagers"]),
		validateSection(s.KeepMarkers, lines["keepMarkers"]),
		validateSection(s.PauseMarkers, lines["pauseMarkers"]),
		validateSection(s.PauseFields, lines["pauseFields"]),
		validateSection(s.OrderAnnotations, lines["orderAnnotations"]),
		validateSection(s.GitOpsMarkers, lines["gitOpsMarkers"]),
		validateSection(s.NamespaceKinds, lines["namespaceKinds"]),
		validateSection(s.ComputedGroups, lines["computedGroups"]),
		validateSection(s.Inventories, lines["inventories"]),
		validateSection(s.References, lines["references"]),
		validateSection(s.Order, lines["order"]),
	)
}

type validator interface{ validate() error }

func validateSection[E interface {
	comparable
	validator
}](entries []E, nodes []yaml.Node) error {
	var empty E
	for i, entry := range entries {
		err := errors.New("the entry is empty")
		if entry != empty {
			err = entry.validate()
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", nodes[i].Line, err)
		}
	}
	return nil
}

func validateAll[V validator](values []V) error {
	for _, value := range values {
		err := value.validate()
		if err != nil {
			return err
		}
	}
	return nil
}

var (
	unknownField  = regexp.MustCompile(`(?s)^(line \d+): field (.*) not found in type `)
	repeatedField = regexp.MustCompile(`(?s)^(line \d+): field (.*) already set in type `)
	wrongType     = regexp.MustCompile(`(?s)^(line \d+): cannot unmarshal .* into (\S+)$`)
)

// reword puts the library's first complaint without Go's types, and without the
// values that it quotes.
func reword(err error, file []byte) error {
	var mismatch *yaml.TypeError
	if !errors.As(err, &mismatch) {
		return syntaxError(err, file)
	}
	problem := mismatch.Errors[0]
	unknown, repeated, wrong := unknownField.FindStringSubmatch(problem), repeatedField.FindStringSubmatch(problem), wrongType.FindStringSubmatch(problem)
	switch {
	case unknown != nil:
		return fmt.Errorf("%s: unknown field %q", unknown[1], unknown[2])
	case repeated != nil:
		return fmt.Errorf("%s: field %q is given twice", repeated[1], repeated[2])
	case wrong != nil:
		return fmt.Errorf("%s: expected %s", wrong[1], describeType(wrong[2]))
	}
	return errors.New(problem)
}

func syntaxError(err error, file []byte) error {
	line, problem := text.YAMLProblem(err, string(file))
	if strings.Contains(problem, "UTF-") || strings.Contains(problem, "control characters") {
		return errors.New("it is not plain text; save it as UTF-8")
	}
	return fmt.Errorf("line %d: not valid YAML at or below this line: %s", line, problem)
}

func describeType(goType string) string {
	switch {
	case strings.HasPrefix(goType, "[]"), strings.HasSuffix(goType, ".conditions"):
		return "a list"
	case goType == "bool":
		return "true or false"
	case goType == "string", strings.HasSuffix(goType, ".Path"), strings.HasSuffix(goType, ".Client"):
		return "a string; quote one that starts with { or ["
	}
	return "a mapping of fields"
}
