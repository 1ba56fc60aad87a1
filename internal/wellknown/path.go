package wellknown

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Path leads to fields of an object, as spec.sources[].name does. A list is
// entered whether or not [] says so, and a key with dots goes in brackets.
type Path string

var (
	pathSyntax = regexp.MustCompile(`^\.?[\w-]+(\.[\w-]+|\[\]|\[[A-Za-z][\w./-]*\]|\[[\w-]+\.[\w./-]+\])*$`)
	pathKey    = regexp.MustCompile(`[\w-]+|\[[^\]]+\]`)
)

func (p Path) validate() error {
	switch {
	case p == "":
		return errors.New("path is missing")
	case !pathSyntax.MatchString(string(p)):
		return fmt.Errorf("%q is not a path such as spec.sources[].name", p)
	}
	return nil
}

// values returns what the path leads to in decoded JSON.
func (p Path) values(root any) []any {
	values := []any{root}
	for _, key := range pathKey.FindAllString(string(p), -1) {
		var next []any
		for _, value := range values {
			fields, _ := value.(map[string]any)
			switch field := fields[strings.Trim(key, "[]")].(type) {
			case nil:
			case []any:
				next = append(next, field...)
			default:
				next = append(next, field)
			}
		}
		values = next
	}
	return values
}

// Strings returns the strings that the path leads to, but for empty ones.
func (p Path) Strings(object map[string]any) []string {
	var found []string
	for _, value := range p.values(object) {
		text, _ := value.(string)
		if text != "" {
			found = append(found, text)
		}
	}
	return found
}

// First returns the first of Strings, or "".
func (p Path) First(object map[string]any) string {
	found := p.Strings(object)
	if len(found) == 0 {
		return ""
	}
	return found[0]
}

// number returns the first number that the path leads to, and whether there is one.
func (p Path) number(object map[string]any) (float64, bool) {
	values := p.values(object)
	if len(values) == 0 {
		return 0, false
	}
	number, err := strconv.ParseFloat(fmt.Sprint(values[0]), 64)
	return number, err == nil
}

// isAny reports whether the path leads to one of wanted. A field that is not set
// counts as "", and a list that is set and empty as "[]" too.
func (p Path) isAny(object map[string]any, wanted []string) bool {
	values := p.values(object)
	if len(values) == 0 {
		_, isList, _ := unstructured.NestedSlice(object, strings.Split(string(p), ".")...)
		isWantedList := isList && slices.Contains(wanted, "[]")
		return slices.Contains(wanted, "") || isWantedList
	}
	return slices.ContainsFunc(values, func(value any) bool { return slices.Contains(wanted, fmt.Sprint(value)) })
}
