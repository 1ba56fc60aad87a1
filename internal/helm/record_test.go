package helm

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubegone/kubegone/internal/limits"
	"github.com/kubegone/kubegone/internal/lists"
	"github.com/kubegone/kubegone/internal/wellknown"
)

var cart = ID{Namespace: "shop", Name: "cart"}

func plain(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) }

func packed(data string) string {
	var buffer bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&buffer, gzip.BestSpeed)
	_, _ = writer.Write([]byte(data))
	_ = writer.Close()
	return plain(buffer.String())
}

func release(status Status, manifest string, hooks ...storedHook) string {
	r := stored{Name: cart.Name, Namespace: cart.Namespace, Manifest: manifest, Hooks: hooks}
	r.Info.Status = status
	data, _ := json.Marshal(r)
	return string(data)
}

func hook(name string, weight int, when event, policies ...string) storedHook {
	return storedHook{Name: name, Weight: weight, Events: []event{when}, DeletePolicies: policies, Manifest: "apiVersion: v1\nkind: Pod\nmetadata: {name: " + name + "}"}
}

func TestReadsWhatHelmInstalls(t *testing.T) {
	const manifest = `---
# Source: chart/templates/empty.yaml
---
apiVersion: v1
kind: ConfigMap
metadata: {name: first}
metadata: {name: twice}
data:
  page: |
    ---
--- # a comment
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Secret, metadata: {name: listed, labels: &labels {a: b}, annotations: *labels}}
---
{"apiVersion": "v1", "kind": "List", "items": null}
`
	for _, encode := range []func(string) string{plain, packed} {
		revision, err := decode(encode(release("deployed", manifest)))
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, object := range revision.Objects {
			names = append(names, object.GetName())
		}
		if !slices.Equal(names, []string{"twice", "listed"}) {
			t.Errorf("got %v", names)
		}
	}
}

func TestAListsPolicyHoldsForItsItemsAndTheirsDoesNotForHelm(t *testing.T) {
	const manifest = `{apiVersion: v1, kind: List, metadata: {annotations: {helm.sh/resource-policy: keep}}, items: [{apiVersion: v1, kind: Secret, metadata: {name: left}}]}
---
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: deleted, annotations: {helm.sh/resource-policy: keep}}}]}
`
	revision, err := decode(plain(release("deployed", manifest)))
	if err != nil {
		t.Fatal(err)
	}
	if left := revision.Left; len(left) != 1 || left[0].GetName() != "left" || left[0].GetAnnotations()["helm.sh/resource-policy"] != "keep" {
		t.Errorf("an uninstall leaves %v", left)
	}
}

func TestAListPassesOnAMarkerOfTheUsersCatalog(t *testing.T) {
	catalog, err := wellknown.Builtin().With([]byte("keepMarkers: [{label: example.com/retain}]"))
	if err != nil {
		t.Fatal(err)
	}
	const manifest = `{apiVersion: v1, kind: List, metadata: {labels: {example.com/retain: true}}, items: [{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: kept}}]}]}`

	revision, err := cart.Decode(plain(release("deployed", manifest)), catalog)

	if err != nil || len(revision.Objects) != 1 || catalog.KeepMarker(revision.Objects[0]).Key != "example.com/retain" {
		t.Errorf("got %+v, %v", revision, err)
	}
}

func TestAMisplacedMarkerInARecordCounts(t *testing.T) {
	for metadata, wantsLeft := range map[string]bool{
		"annotations: {helm.sh/resource-policy: keep, port: 80}":                true,
		"Annotations: {helm.sh/resource-policy: keep}":                          false,
		"annotations: null, helm.sh/resource-policy: keep":                      false,
		"annotations: {helm.sh/resource-policy: keep}, annotations: {tier: db}": false,
	} {
		marked, other := "{apiVersion: v1, kind: Secret, metadata: {name: kept, "+metadata+"}}", "{apiVersion: v1, kind: Secret, metadata: {name: other}}"
		revision, err := decode(plain(release("deployed", marked+"\n---\n{apiVersion: v1, kind: List, items: ["+other+", "+marked+"]}")))
		if err != nil {
			t.Fatal(err)
		}
		isMarked := lists.Map(revision.Objects, func(object *unstructured.Unstructured) bool { return wellknown.Builtin().KeepMarker(object).Key != "" })
		if !slices.Equal(isMarked, []bool{true, false, true}) || (len(revision.Left) == 1) != wantsLeft {
			t.Errorf("%s: the marked ones are %v, and Helm is taken to leave %d", metadata, isMarked, len(revision.Left))
		}
	}
}

func TestHooksAreOrderedAndHaveHelmsDefaultPolicy(t *testing.T) {
	revision, err := decode(packed(release(Uninstalling, "",
		hook("b", 0, preDelete), hook("a", 0, preDelete, "hook-failed"), hook("z", -1, preDelete, "hook-succeeded", "before-hook-creation"),
		hook("after", 0, postDelete), hook("other", 0, "pre-install"))))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, h := range slices.Concat(revision.PreDelete, revision.PostDelete) {
		got = append(got, fmt.Sprint(h.Object.GetName(), " ", h.DeleteBeforeCreation, h.DeleteOnSuccess, h.DeleteOnFailure))
	}
	want := []string{"z true true false", "a false false true", "b true false false", "after true false false"}
	if !slices.Equal(got, want) || !revision.PreDeleteDone.IsZero() {
		t.Errorf("got %q, and done is %v", got, revision.PreDeleteDone)
	}
}

func TestBadRecordsAreNamedAndNeverQuoted(t *testing.T) {
	whole := packed(release("deployed", ""))
	aliases := "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 100) + "]"
	for want, record := range map[string]string{
		"not in base64":          "hunter2!",
		"cannot be decompressed": whole[:len(whole)/8*4],
		"not the JSON":           packed(`{"hunter2": true}`),
		"another name":           packed(strings.Replace(release("deployed", ""), "cart", "till", 1)),
		"document 1 is not":      packed(release("deployed", "password: [hunter2")),
		"pre-delete hook":        packed(release("deployed", "", storedHook{Events: []event{preDelete}, Manifest: "hunter2"})),
		"aliases":                packed(release("deployed", aliases)),
		"limit of 64 MiB":        packed(strings.Repeat(" ", limits.Bytes+1)),
	} {
		_, err := decode(record)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBeginUninstallChangesOnlyTheStatusAndTheTime(t *testing.T) {
	const values = `"config":{"id":9007199254740993}`
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	record, err := BeginUninstall(packed(`{"name":"cart","info":{"status":"deployed","notes":"hello"},`+values+`}`), now)
	if err != nil {
		t.Fatal(err)
	}

	revision, err := decode(record)
	data, _ := unpack(record)
	if err != nil || revision.Status != Uninstalling || !revision.UninstallBegan.Equal(now) {
		t.Fatalf("got %+v, %v", revision, err)
	}
	if !strings.Contains(string(data), values) || !strings.Contains(string(data), "hello") {
		t.Errorf("the record is now %s", data)
	}
}

func decode(record string) (*Revision, error) { return cart.Decode(record, wellknown.Builtin()) }
