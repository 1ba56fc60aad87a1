//go:build unix

package main_test

import (
	"encoding/json"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kubegone/kubegone"
)

// closedSchema is the published schema, made to refuse the fields that it does
// not describe, so that none is added without being written down.
var closedSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	text, err := os.ReadFile("../../docs/report.schema.json")
	if err != nil {
		return nil, err
	}
	closed := strings.ReplaceAll(string(text), `"type": "object",`, `"type": "object", "additionalProperties": false,`)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(closed))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("report.json", document); err != nil {
		return nil, err
	}
	return compiler.Compile("report.json")
})

// conform fails the test unless text is exactly one report.
func conform(t *testing.T, text string) {
	t.Helper()
	schema, err := closedSchema()
	if err != nil {
		t.Fatal(err)
	}
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err == nil {
		err = schema.Validate(document)
	}
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
}

// The stored report is what version 1 promised. It is never to be edited: a
// change that fails here breaks somebody's pipeline.
func TestAVersion1ReportOpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/report-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	conform(t, string(stored))

	var result kubegone.Result
	if err := json.Unmarshal(stored, &result); err != nil {
		t.Fatal(err)
	}
	again, err := json.Marshal(result)
	if err != nil {
		t.Fatal(err)
	}
	var want, got any
	if json.Unmarshal(stored, &want) != nil || json.Unmarshal(again, &got) != nil {
		t.Fatal("the report is not JSON")
	}
	addedLater := cmp.FilterPath(func(path cmp.Path) bool {
		key, ok := path.Last().(cmp.MapIndex)
		if !ok {
			return false
		}
		before, _ := key.Values()
		return !before.IsValid()
	}, cmp.Ignore())
	if diff := cmp.Diff(want, got, addedLater); diff != "" {
		t.Errorf("part of the report was lost (-stored +reopened):\n%s", diff)
	}
}
