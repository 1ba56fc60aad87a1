package apiclient

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// server answers in memory, so that tests can run on synctest's clock.
type server func(*http.Request) (*http.Response, error)

func (s server) RoundTrip(r *http.Request) (*http.Response, error) { return s(r) }

func (s server) open(t *testing.T) *Reader {
	t.Helper()
	return s.openWith(t, rest.Config{})
}

func (s server) openWith(t *testing.T, config rest.Config) *Reader {
	t.Helper()
	config.Host, config.Transport = "https://127.0.0.1:1", s
	client, err := New(&config)
	if err != nil {
		t.Fatal(err)
	}
	return client.Open(Hooks{})
}

// answer is JSON with a status code and pairs of headers.
func answer(code int, body string, headers ...string) server {
	return func(*http.Request) (*http.Response, error) {
		header := http.Header{"Content-Type": {jsonType}}
		for i := 0; i < len(headers); i += 2 {
			header.Set(headers[i], headers[i+1])
		}
		return &http.Response{StatusCode: code, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

var silent server = func(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

// script gives its answers in turn, the last one for ever, and notes the requests.
type script struct {
	answers []server
	times   []time.Duration
	methods []string
}

func (s *script) server() server {
	began, turn := time.Now(), make(chan struct{}, 1)
	return func(r *http.Request) (*http.Response, error) {
		turn <- struct{}{}
		next := s.answers[min(len(s.times), len(s.answers)-1)]
		s.times, s.methods = append(s.times, time.Since(began)), append(s.methods, r.Method)
		<-turn
		return next(r)
	}
}

// routes answers by path, and with a plain 404 for any other.
type routes map[string]server

func (paths routes) server() server {
	return func(r *http.Request) (*http.Response, error) {
		if route := paths[r.URL.Path]; route != nil {
			return route(r)
		}
		return answer(http.StatusNotFound, "404 page not found")(r)
	}
}

func within(t *testing.T, timeout time.Duration) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	t.Cleanup(cancel)
	return ctx
}

func status(message string, details *metav1.StatusDetails, reason metav1.StatusReason) string {
	encoded, _ := json.Marshal(metav1.Status{ // a Status always marshals
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Message: message, Details: details, Reason: reason,
	})
	return string(encoded)
}

func saying(message string) string { return status(message, nil, "") }

func notFound(resource, name string) string {
	return status(resource+` "`+name+`" not found`, &metav1.StatusDetails{Kind: resource, Name: name}, metav1.StatusReasonNotFound)
}

var (
	settings     = NewObject(ConfigMaps, metav1.ObjectMeta{Namespace: "shop", Name: "settings", UID: "uid-1"})
	settingsHere = answer(http.StatusOK, `{"kind":"PartialObjectMetadata","metadata":{"name":"settings","uid":"uid-1"}}`)
)

func readSettings(ctx context.Context, c *Reader) error {
	_, err := c.Metadata(ctx, ConfigMaps, settings.Namespace, settings.Name)
	return err
}
