package resolve

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/apiclient"
)

// discovery answers every request with the same document.
type discovery string

func (d discovery) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(string(d)))}, nil
}

const served discovery = `{"kind":"APIGroupDiscoveryList","items":[
	{"versions":[{"version":"v1","resources":[
		{"resource":"services","singularResource":"service","responseKind":{"kind":"Service"},"shortNames":["svc"],"categories":["all"]}]}]},
	{"metadata":{"name":"apps"},"versions":[{"version":"v1","resources":[
		{"resource":"deployments","singularResource":"deployment","responseKind":{"kind":"Deployment"},"shortNames":["deploy"],"categories":["all"]}]}]},
	{"metadata":{"name":"a.example.com"},"versions":[
		{"version":"v2","resources":[{"resource":"widgets","responseKind":{"kind":"Widget"}},{"resource":"services","responseKind":{"kind":"Service"}}]},
		{"version":"v1","resources":[{"resource":"widgets","responseKind":{"kind":"Widget"}}]}]},
	{"metadata":{"name":"b.example.com"},"versions":[{"version":"v1","resources":[{"resource":"widgets","responseKind":{"kind":"Widget"}}]}]}]}`

func servedKinds(t testing.TB) *apiclient.Kinds {
	t.Helper()
	client, err := apiclient.New(&rest.Config{Host: "https://127.0.0.1:1", Transport: served})
	if err != nil {
		t.Fatal(err)
	}
	kinds, err := client.Open(apiclient.Hooks{}).Kinds(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return kinds
}

// spellings maps a type to the resources that it means, or to its error.
var spellings = map[string]string{
	"svc":                      "services v1",
	"Service":                  "services v1",
	"services.":                "services v1",
	"services.v1":              "services v1",
	"services.a.example.com":   "services.a.example.com v2",
	"deploy.v1.apps":           "deployments.apps v1",
	"deployments.extensions":   "deployments.apps v1",
	"widgets.v1.a.example.com": "widgets.a.example.com v1",
	"widgets.v9.a.example.com": "widgets.a.example.com v2",
	"all":                      "services v1, deployments.apps v1",
	"gadgets.a.example.com":    "",
	"widgets":                  "the type is ambiguous between widgets.a.example.com and widgets.b.example.com",
	"deploymnet":               `the server has no type "deploymnet"; did you mean deployments.apps?`,
	"gadgets.apps":             `the server has no type "gadgets.apps"`,
	"gadgets.a/../b.com":       `the server has no type "gadgets.a/../b.com"`,
	".":                        `the server has no type ""`,
	".apps":                    `the server has no type ".apps"`,
	".a.example.com":           `the server has no type ".a.example.com"`,
	"all gadgets.example.com":  `the server has no type "all gadgets.example.com"`,
}

func TestSpellings(t *testing.T) {
	kinds := servedKinds(t)
	for word, want := range spellings {
		m, err := typeArgOf(kubegone.Target{Type: word}).mapping(kinds)
		var got []string
		for _, resource := range m.resources {
			got = append(got, resource.String()+" "+resource.Version)
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%q means %q, want %q", word, got, want)
		}
	}
}

func FuzzSpellings(f *testing.F) {
	for word := range spellings {
		f.Add(word)
	}
	kinds := servedKinds(f)
	f.Fuzz(func(t *testing.T, typed string) {
		if typed == "" {
			return // Validate refuses it
		}
		s := typeArgOf(kubegone.Target{Type: typed})
		m, err := s.mapping(kinds)
		word, _, _ := strings.Cut(strings.ToLower(typed), ".")
		for _, r := range m.resources {
			if word == "" || !slices.Contains(slices.Concat(namesOf(r), r.ShortNames, r.Categories), word) {
				t.Errorf("%q is taken for %s", typed, r)
			}
		}
		// A kind that is not served counts as absent, which is a success.
		if err == nil && len(m.resources) == 0 && (word == "" || apiclient.BuiltinGroup(s.group) || groupToAsk(s) != s.group) {
			t.Errorf("%q is taken for a custom kind that is not installed", typed)
		}
	})
}
