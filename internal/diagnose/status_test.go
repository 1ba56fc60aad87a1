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
	`{"conditions": [{"type": "Ready", "status": "False", "reason": "BucketNotEmpty", "message": "3 objects"}]}`:        {"BucketNotEmpty: 3 objects"},
	`{"conditions": [{"type": "Degraded", "status": "True", "message": "no quorum"}]}`:                                  {"no quorum"},
	`{"failureReason": "DeleteError", "failureMessage": "vm is locked"}`:                                                {"vm is locked", "DeleteError"},
	`{"detachError": {"message": "disk is busy"}}`:                                                                      {"disk is busy"},
	`{"last_error": "disk is busy"}`:                                                                                    {"disk is busy"},
	`{"conditions": [{"type": "ACK.Recoverable", "status": "True", "message": "BucketNotEmpty: status code: 409"}]}`:    {"BucketNotEmpty: status code: 409"},
	`{"conditions": [{"type": "NotReady", "status": "True", "message": "access denied"}]}`:                              {"access denied"},
	`{"conditions": [{"type": "Ready", "status": "False", "reason": "Deleting", "message": "cannot reach the cloud"}]}`: {"Deleting: cannot reach the cloud"},
	`{"conditions": [{"type": "DeletionBlocked", "status": "True", "reason": "Deleting"}]}`:                             {"Deleting"},
	`"could not reach the cloud"`: {"could not reach the cloud"},

	`{"conditions": [{"type": "Ready", "status": "False", "reason": "Deleting"}]}`:                                        nil,
	`{"conditions": [{"type": "Degraded", "status": "False", "message": "the last error has cleared"}]}`:                  nil,
	`{"conditions": [{"type": "FailoverReady", "status": "True", "reason": "Standby"}]}`:                                  nil,
	`{"conditions": [{"type": "NoErrors", "status": "True", "reason": "Healthy"}]}`:                                       nil,
	`{"phase": "Deleting", "message": "failover done with no errors"}`:                                                    nil,
	`{"error": "", "lastError": "none", "errors": [], "failures": 3}`:                                                     nil,
	`{"conditions": 1e99, "phase": {"phase": null}}`:                                                                      nil,
	`{"conditions": [{"type": "Active", "status": "False", "reason": "Terminating", "message": "Can't admit new work"}]}`: nil,
	`{"conditions": [{"type": "Degraded", "status": "True", "reason": "Finalizing", "message": "in progress"}]}`:          nil,
	`{"conditions": [{"type": "Ready", "status": "True", "message": "recovered from an error"}]}`:                         nil,
	`{"conditions": [{"type": "Issued", "status": "True", "message": "it has not expired"}]}`:                             nil,
	`null`: nil,
}

func TestFailuresInAStatus(t *testing.T) {
	for status, want := range failures {
		var read any
		if err := json.Unmarshal([]byte(status), &read); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, r := range readStatus(read) {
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
		var read any
		_ = json.Unmarshal([]byte(status), &read) // what is not JSON says nothing
		for _, r := range readStatus(read) {
			if quoted := r.quote(); text.Clip(r.text) == "" || len(quoted) > 1500 {
				t.Errorf("quoted as %q", quoted)
			}
		}
	})
}
