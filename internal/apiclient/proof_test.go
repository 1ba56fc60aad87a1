package apiclient

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	removed     = `{"kind":"Status","apiVersion":"v1","status":"Success","details":{"uid":"uid-1"}}`
	terminating = `{"metadata":{"name":"settings","uid":"uid-1","deletionTimestamp":"2000-01-01T00:00:00Z","finalizers":["example.com/hold"]},"status":{}}`
	emptyList   = `{"kind":"PartialObjectMetadataList","metadata":{"resourceVersion":"7"},"items":null}`
)

// impostors come with a 200, and prove nothing.
var impostors = []string{
	``, `{}`, `null`, `[]`, `<html>`, `{"kind":"Error"}`, `{"items":[]}`, `{"kind":"APIGroupList","groups":[]}`,
	`{"kind":"Status","apiVersion":"v1","status":"Failure","details":{"uid":"uid-1"}}`,
	`{"metadata":{"name":"settings","uid":"uid-1","finalizers":"example.com/hold"}}`,
	emptyList[:len(emptyList)-1],
}

var background = Deletion{Policy: metav1.DeletePropagationBackground}

func TestDelete(t *testing.T) {
	successor := answer(http.StatusOK, `{"metadata":{"name":"settings","uid":"uid-2"}}`)
	missing := answer(http.StatusNotFound, notFound("configmaps", "settings"))
	tests := map[string]struct {
		answers []server
		methods string
		want    DeleteResult
		pending bool
	}{
		"removed":              {[]server{answer(http.StatusOK, removed)}, "DELETE", DeleteResult{Sent: true, Gone: true}, false},
		"removed and returned": {[]server{settingsHere}, "DELETE", DeleteResult{Sent: true, Gone: true}, false},
		"pending":              {[]server{answer(http.StatusOK, terminating)}, "DELETE", DeleteResult{Sent: true}, true},
		"merely accepted":      {[]server{answer(http.StatusAccepted, `{"kind":"Status","apiVersion":"v1"}`)}, "DELETE", DeleteResult{Sent: true}, false},
		"missing":              {[]server{missing}, "DELETE", DeleteResult{Gone: true}, false},
		"replaced":             {[]server{answer(http.StatusConflict, saying("UID in precondition"))}, "DELETE", DeleteResult{Gone: true, Successor: true}, false},
		"turned away":          {[]server{busy("1"), answer(http.StatusOK, removed)}, "DELETE DELETE", DeleteResult{Sent: true, Gone: true}, false},
		"lost, and removed":    {[]server{silent, missing}, "DELETE GET", DeleteResult{Sent: true, Gone: true}, false},
		"lost, and pending":    {[]server{silent, broken, answer(http.StatusOK, terminating)}, "DELETE GET GET", DeleteResult{Sent: true}, true},
		"lost, and replaced":   {[]server{broken, successor}, "DELETE GET", DeleteResult{Sent: true, Gone: true, Successor: true}, false},
		"lost on its way":      {[]server{broken, settingsHere, answer(http.StatusOK, removed)}, "DELETE GET DELETE", DeleteResult{Sent: true, Gone: true}, false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				script := &script{answers: test.answers}
				got, err := script.server().open(t).delete(within(t, time.Minute), settings, background)
				pending := got.Object != nil
				got.Object = nil
				if err != nil || got != test.want || pending != test.pending || !slices.Equal(script.methods, strings.Fields(test.methods)) {
					t.Errorf("%s gave %+v, pending %t, and the error %v", script.methods, got, pending, err)
				}
			})
		})
	}
}

// gone returns the ways of asking that take body, sent with a 200, for proof that
// settings does not exist.
func gone(t *testing.T, body string) (ways []string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		conn, ctx := answer(http.StatusOK, body).open(t).Within(time.Millisecond), t.Context()
		if result, _ := conn.delete(ctx, settings, background); result.Gone {
			ways = append(ways, "delete")
		}
		for way, result := range map[string]LookupResult{
			"get":  conn.Lookup(ctx, ConfigMaps, "shop", []string{"settings"})[0],
			"list": conn.Lookup(ctx, ConfigMaps, "shop", []string{"settings", "b", "c", "d"})[0],
			"peek": conn.GetByDryRun(ctx, ConfigMaps, "shop", "settings", settings.UID),
		} {
			if result.Object == nil && result.Err == nil {
				ways = append(ways, way)
			}
		}
		_ = conn.Watch(ctx, ConfigMaps, Query{}, "1", func(object *Object, deleted bool) {
			if deleted && object.UID == settings.UID {
				ways = append(ways, "watch")
			}
		})
	})
	return ways
}

const deletedEvent = `{"type":"DELETED","object":` + terminating + `}`

func TestOnlyTheAPIsOwnAnswersAreProof(t *testing.T) {
	proofs := map[string][]string{removed: {"delete"}, emptyList: {"list"}, deletedEvent: {"watch"}, terminating: nil}
	for _, body := range impostors {
		proofs[body] = nil
	}
	for body, want := range proofs {
		if got := gone(t, body); !slices.Equal(got, want) {
			t.Errorf("%s is proof to %q, want %q", body, got, want)
		}
	}
}

func TestNamesWithoutANamespaceAreNotLookedForInEveryOne(t *testing.T) {
	namesake := document(`{"kind":"ConfigMapList","items":[{"metadata":{"namespace":"bank","name":"a","uid":"uid-1"}}]}`)
	for _, result := range namesake.open(t).Lookup(t.Context(), ConfigMaps, "", []string{"a", "b", "c", "d"}) {
		if KindOf(result.Err) != Invalid {
			t.Errorf("got %+v", result)
		}
	}
}

func FuzzAnswers(f *testing.F) {
	for _, body := range append([]string{removed, terminating, emptyList, deletedEvent, `{"type":"ERROR","object":{"code":410}}`}, impostors...) {
		f.Add(body)
	}
	needs := map[string][]string{"delete": {"uid-1"}, "watch": {"DELETED"}, "list": {"List", "resourceversion"}}
	f.Fuzz(func(t *testing.T, body string) {
		for _, way := range gone(t, body) {
			mentioned := func(word string) bool { return strings.Contains(strings.ToLower(body), strings.ToLower(word)) }
			if !slices.ContainsFunc(needs[way], mentioned) && !mentioned(`\u`) {
				t.Errorf("it is proof to a %s", way)
			}
		}
	})
}
