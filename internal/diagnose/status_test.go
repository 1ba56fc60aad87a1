package diagnose

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kubegone/kubegone/internal/text"
)

// failures maps a status to the failures that it reports.
var failures = map[string][]string{
	`{"conditions": [{"type": "Ready", "status": "False", "reason": "BucketNotEmpty", "message": "3 objects"}]}`: {"BucketNotEmpty: 3 objects"},
	`{"conditions": [{"type": "Degraded", "status": "True", "message": "no quorum"}]}`:                           {"no quorum"},
	`{"failureReason": "DeleteError", "failureMessage": "vm is locked"}`:                                         {"vm is locked", "DeleteError"},
	`{"detachError": {"message": "disk is busy"}}`:                                                               {"disk is busy"},
	`{"last_error": "disk is busy"}`:                                                                             {"disk is busy"},
	`"could not reach the cloud"`:                                                                                {"could not reach the cloud"},

	`{"conditions": [{"type": "Ready", "status": "False", "reason": "Deleting"}]}`:                       nil,
	`{"conditions": [{"type": "Degraded", "status": "False", "message": "the last error has cleared"}]}`: nil,
	`{"conditions": [{"type": "FailoverReady", "status": "True", "reason": "Standby"}]}`:                 nil,
	`{"conditions": [{"type": "NoErrors", "status": "True", "reason": "Healthy"}]}`:                      nil,
	`{"phase": "Deleting", "message": "failover done with no errors"}`:                                   nil,
	`{"error": "", "lastError": "none", "errors": [], "failures": 3}`:                                    nil,
	`{"conditions": 1e999, "phase": {"phase": null}}`:                                                    nil,
	`null`: nil,
}

func TestFailuresInAStatus(t *testing.T) {
	for status, want := range failures {
		var read remarks
		if err := json.Unmarshal([]byte(status), &read); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, r := range read {
			if r.failing {
				got = append(got, r.text)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s reports %q, want %q", status, got, want)
		}
	}
}

// Whatever a controller writes, it can be read, and what is quoted of it is
// neither empty nor endless.
func FuzzStatus(f *testing.F) {
	for status := range failures {
		f.Add(status)
	}
	f.Add(`{"error": "` + strings.Repeat("é", 2000) + `"}`)
	f.Add(`{"conditions": [{"type": "` + strings.Repeat("Failed", 500) + `", "status": "True", "reason": "x"}]}`)
	f.Fuzz(func(t *testing.T, status string) {
		var read remarks
		if err := json.Unmarshal([]byte(status), &read); (err == nil) != json.Valid([]byte(status)) {
			t.Fatalf("reading gave the error %v", err)
		}
		for _, r := range read {
			if quoted := r.quote(); text.Clip(r.text) == "" || len(quoted) > 1500 {
				t.Errorf("quoted as %q", quoted)
			}
		}
	})
}
