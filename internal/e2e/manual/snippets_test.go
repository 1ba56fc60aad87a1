package manual

import (
	"go/format"
	"regexp"
	"testing"
)

func TestGoInTheManualIsWhole(t *testing.T) {
	for page, text := range files(t, ".md") {
		for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(text, -1) {
			if _, err := format.Source([]byte(block[1])); err != nil {
				t.Errorf("%s has Go that is neither whole declarations nor whole statements (%v):\n%s", page, err, block[1])
			}
		}
	}
}
