package wellknown_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/wellknown"
)

// The sample stands for objects in clusters. Add to it; never change it.
func TestStoredRecordsKeepOpening(t *testing.T) {
	data, err := os.ReadFile("testdata/annotations.json")
	if err != nil {
		t.Fatal(err)
	}
	var annotations map[string]string
	if err := json.Unmarshal(data, &annotations); err != nil {
		t.Fatal(err)
	}
	since := metav1.NewTime(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC))
	for _, want := range []wellknown.CleanupRecord{
		{Finalizer: "example.com/waiting", State: wellknown.CleanupWaiting, Message: "children: not yet"},
		{Finalizer: "example.com/failed", State: wellknown.CleanupFailed, Message: "DNS record: 503", Overdue: true},
		{Finalizer: "example.com/permanent", State: wellknown.CleanupPermanent, Message: "bucket: locked"},
		{Finalizer: "example.com/panicked", State: wellknown.CleanupPanicked, Message: "bucket: panic: nil map"},
		{Finalizer: "example.com/refused", State: wellknown.CleanupCannotWrite, Message: "wipe: forbidden"},
		{Finalizer: "example.com/abandoned", State: wellknown.CleanupAbandoned, Message: "may have leaked: bucket", Overdue: true},
		{Finalizer: "example.com/future", State: "Hibernating", Message: "from a later release"},
	} {
		want.Since = since
		got, _ := wellknown.ReadCleanup(annotations, want.Finalizer)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", want.Finalizer, diff)
		}
	}
}

func TestOtherAnnotationsAreNoRecord(t *testing.T) {
	for name, annotations := range map[string]map[string]string{
		"none":              nil,
		"not JSON":          {wellknown.CleanupKey("example.com/a"): "oops"},
		"another finalizer": {wellknown.CleanupKey("example.com/a"): `{"finalizer":"example.com/b"}`},
		"another prefix":    {"example.com/a": `{"finalizer":"example.com/a"}`},
	} {
		if record, ok := wellknown.ReadCleanup(annotations, "example.com/a"); ok {
			t.Errorf("%s: read %+v", name, record)
		}
	}
}

func TestEachFinalizerHasAValidKeyOfItsOwn(t *testing.T) {
	if got, want := wellknown.CleanupKey("example.com/wipe"), "cleanup.kubegone/example.com_wipe"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	long := strings.Repeat("long.", 40) + "example.com/"
	annotations := map[string]string{}
	finalizers := []string{"example.com/a", "example.com/b", "finalizers.example.com", long + "a", long + "b"}
	for _, finalizer := range finalizers {
		annotations[wellknown.CleanupKey(finalizer)] = ""
	}
	if errs := validation.ValidateAnnotations(annotations, nil); len(errs) > 0 || len(annotations) != len(finalizers) {
		t.Errorf("keys %v: %v", annotations, errs)
	}
}
