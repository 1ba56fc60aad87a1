package main

import (
	"os"
	"regexp"
	"testing"
)

// No Jenkins runs here, so this holds the pipeline to the shape that survives an abort.
func TestThePipelinePublishesItsReportHoweverTheTeardownEnds(t *testing.T) {
	pipeline, err := os.ReadFile("Jenkinsfile")
	if err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`(?s)always \{.*try \{.*\./teardown.*\} finally \{[^}]*\bjunit\b`).Match(pipeline) {
		t.Error("junit is not in a finally block around the teardown")
	}
}
