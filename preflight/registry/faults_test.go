package registry_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/testing/testregistry"
	"github.com/kubegone/kubegone/preflight/registry"
)

// The ends of the paths that a check requests, in order.
var steps = []string{"/v2/", "/token", "/manifests/1.0"}

func TestAFailingStepIsNeitherRepeatedNorQuoted(t *testing.T) {
	for _, step := range steps {
		for status, reason := range map[int]kubegone.Reason{
			http.StatusTooManyRequests:    kubegone.ReasonRegistryRateLimited,
			http.StatusServiceUnavailable: kubegone.ReasonRegistryUnreachable,
		} {
			var requests atomic.Int32
			server := start(t, testregistry.Options{Token: true, Wrap: intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if !strings.HasSuffix(r.URL.Path, step) {
					return false
				}
				requests.Add(1)
				http.Error(w, fmt.Sprintf(`{"errors":[{"code":%q,"message":%q}]}`, password, r.Header.Get("Authorization")), status)
				return true
			})})
			err := judge(t, server.Image(cart), server.DockerConfig(user, password), registry.Options{CA: server.CA}, reason, "")
			if requests.Load() != 1 || errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%d at %s: %d requests, ending in %v", status, step, requests.Load(), err)
			}
		}
	}
}

func TestASilentStepEndsAtTheDeadline(t *testing.T) {
	for _, step := range steps {
		server := start(t, testregistry.Options{Token: true, Wrap: intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, step) {
				<-r.Context().Done()
			}
			return false
		})})
		began, opts := time.Now(), registry.Options{CA: server.CA, Timeout: 300 * time.Millisecond}
		err := judge(t, server.Image(cart), nil, opts, kubegone.ReasonRegistryUnreachable, "timeout")
		if took := time.Since(began); !errors.Is(err, context.DeadlineExceeded) || took > 3*opts.Timeout {
			t.Errorf("%s: got %v after %s", step, err, took)
		}
	}
}

func TestCancellingInMidHandshakeLeavesNothingBehind(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	accepted := make(chan net.Conn, 1)
	go func() {
		conn, _ := listener.Accept()
		accepted <- conn
		cancel()
	}()
	_, err = registry.Check(ctx, listener.Addr().String()+"/"+cart, nil, registry.Options{})
	if !errors.Is(err, context.Canceled) || kubegone.StatusOf(err) != kubegone.StatusUnverified {
		t.Fatalf("got %v", err)
	}
	goleak.VerifyNone(t)
	_ = (<-accepted).Close()
}

func TestAnUnreachableRegistrySaysWhy(t *testing.T) {
	server := start(t, testregistry.Options{})
	expect(t, server.Image(cart), nil, registry.Options{}, kubegone.ReasonRegistryUnreachable, "TLS certificate from an authority that is not trusted")
	server.Close()
	expect(t, server.Image(cart), nil, registry.Options{}, kubegone.ReasonRegistryUnreachable, "refused")
}

func TestAFailedLookupIsNamed(t *testing.T) {
	original := net.DefaultResolver
	defer func() { net.DefaultResolver = original }()
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("tests have no name server")
	}}
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: "registry.invalid"}}); proxy != nil {
		t.Skip("a proxy would do the lookup")
	}
	expect(t, "registry.invalid/"+cart, nil, registry.Options{}, kubegone.ReasonRegistryUnreachable, "DNS")
}

func TestNothingGoesOverPlainHTTPUnlessAllowed(t *testing.T) {
	var requests atomic.Int32
	plain := start(t, testregistry.Options{Token: true, PlainHTTP: true, Wrap: intercept(func(http.ResponseWriter, *http.Request) bool {
		requests.Add(1)
		return false
	})})
	expect(t, plain.Image(cart), plain.DockerConfig(user, password), registry.Options{}, kubegone.ReasonRegistryUnreachable, "does not speak TLS")

	for _, downgrade := range []http.HandlerFunc{
		func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+plain.Host+`/token"`)
			w.WriteHeader(http.StatusUnauthorized)
		},
		func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "http://"+plain.Host+r.URL.Path, http.StatusTemporaryRedirect)
		},
	} {
		server := start(t, testregistry.Options{Wrap: func(http.Handler) http.Handler { return downgrade }})
		expect(t, server.Image(cart), server.DockerConfig(user, password), registry.Options{CA: server.CA}, kubegone.ReasonRegistryUnreachable, "without TLS")
	}
	if requests.Load() > 0 {
		t.Errorf("%d requests went over HTTP", requests.Load())
	}
	expect(t, plain.Image(cart), plain.DockerConfig(user, password), registry.Options{PlainHTTP: true}, "", "")
}

func TestALoginDoesNotFollowARedirect(t *testing.T) {
	mirror := start(t, testregistry.Options{Wrap: intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") != "" {
			t.Error("the mirror was sent the login")
		}
		return true
	})})
	server := start(t, testregistry.Options{Wrap: intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodHead {
			http.Redirect(w, r, "https://"+mirror.Host+r.URL.Path, http.StatusTemporaryRedirect)
		}
		return r.Method == http.MethodHead
	})})
	expect(t, server.Image(cart), server.DockerConfig(user, password), registry.Options{CA: server.CA}, "", "")
}

func TestRegistriesWithHabitsOfTheirOwn(t *testing.T) {
	for name, test := range map[string]struct {
		token        bool
		method, path string
		status       int
		contentType  string
		reason       kubegone.Reason
	}{
		"greets anyone, then wants a token": {token: true, method: http.MethodGet, path: "/v2/", status: http.StatusOK},
		"has no HEAD":                       {method: http.MethodHead, status: http.StatusMethodNotAllowed},
		"denies a good password with 401":   {method: http.MethodHead, status: http.StatusUnauthorized, reason: kubegone.ReasonImageAccessDenied},
		"is no registry":                    {method: http.MethodGet, status: http.StatusNotFound, reason: kubegone.ReasonRegistryUnreachable},
		"is behind a login page":            {method: http.MethodHead, status: http.StatusOK, contentType: "text/html", reason: kubegone.ReasonRegistryUnreachable},
	} {
		t.Run(name, func(t *testing.T) {
			server := start(t, testregistry.Options{Token: test.token, Wrap: intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method != test.method || !strings.HasSuffix(r.URL.Path, test.path) {
					return false
				}
				w.Header().Set("Content-Type", test.contentType)
				w.WriteHeader(test.status)
				return true
			})})
			expect(t, server.Image(cart), server.DockerConfig(user, password), registry.Options{CA: server.CA}, test.reason, "")
		})
	}
}
