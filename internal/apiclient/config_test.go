package apiclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/tools/metrics"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/flowcontrol"
)

// These tests back what kubegone.New says of a config.

// tlsServer serves one ConfigMap over HTTP/2 on loopback, and notes the requests.
type tlsServer struct {
	*httptest.Server
	t           *testing.T
	certificate atomic.Pointer[tls.Certificate]
	config      *rest.Config
	// intercept may answer a request instead, and reports whether it did.
	intercept func(http.ResponseWriter, *http.Request) bool

	mu       sync.Mutex
	requests []*http.Request
}

func newTLSServer(t *testing.T) *tlsServer {
	t.Helper()
	s := &tlsServer{t: t}
	s.Server = httptest.NewUnstartedServer(s)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.EnableHTTP2 = true
	s.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{
			Certificates: []tls.Certificate{*s.certificate.Load()}, ClientAuth: tls.RequestClientCert,
			NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12,
		}, nil
	}, MinVersion: tls.VersionTLS12}
	s.StartTLS()
	t.Cleanup(s.Close)
	s.config = &rest.Config{Host: s.URL, TLSClientConfig: rest.TLSClientConfig{CAData: s.rotateCA()}}
	return s
}

func keyPair(t *testing.T, name string) (certificate, key []byte) {
	t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey(name, nil, []string{"api.test"})
	must(t, err)
	return certificate, key
}

// rotateCA gives the server a certificate from a new CA, which it returns.
func (s *tlsServer) rotateCA() []byte {
	chain, key := keyPair(s.t, "127.0.0.1")
	certificate, err := tls.X509KeyPair(chain, key)
	must(s.t, err)
	s.certificate.Store(&certificate)
	s.CloseClientConnections()
	return chain
}

func (s *tlsServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r)
	s.mu.Unlock()
	w.Header().Set("Content-Type", jsonType)
	if s.intercept == nil || !s.intercept(w, r) {
		_, _ = io.WriteString(w, `{"kind":"PartialObjectMetadata","metadata":{"name":"settings","uid":"uid-1"}}`)
	}
}

func (s *tlsServer) seen() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *tlsServer) open() *Reader {
	s.t.Helper()
	client, err := New(s.config)
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return client.Open(Hooks{})
}

// read reads the ConfigMap, and returns the last request that the server saw.
func (s *tlsServer) read(c *Reader) *http.Request {
	s.t.Helper()
	must(s.t, readSettings(within(s.t, 20*time.Second), c))
	requests := s.seen()
	return requests[len(requests)-1]
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tempFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

func withHeader(name, value string) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper {
		return server(func(r *http.Request) (*http.Response, error) {
			r = r.Clone(r.Context())
			r.Header.Set(name, value)
			return next.RoundTrip(r)
		})
	}
}

type authProvider struct{}

func (authProvider) Login() error { return nil }
func (authProvider) WrapTransport(next http.RoundTripper) http.RoundTripper {
	return withHeader("Authorization", "Bearer provided")(next)
}

func presented(r *http.Request) string {
	if len(r.TLS.PeerCertificates) == 0 {
		return ""
	}
	name, _, _ := strings.Cut(r.TLS.PeerCertificates[0].Subject.CommonName, "@")
	return name
}

func TestWhatTheConfigPutsInARequest(t *testing.T) {
	// A second run of the test finds it registered.
	_ = rest.RegisterAuthProviderPlugin("test", func(string, map[string]string, rest.AuthProviderConfigPersister) (rest.AuthProvider, error) {
		return authProvider{}, nil
	})
	header := func(name string) func(*http.Request) string {
		return func(r *http.Request) string { return r.Header.Get(name) }
	}
	path := func(r *http.Request) string { return r.URL.RequestURI() }
	const object = "/api/v1/namespaces/shop/configmaps/settings"
	certificate, key := keyPair(t, "alice")
	s := newTLSServer(t)
	plain := *s.config

	for name, test := range map[string]struct {
		set  func(*rest.Config)
		see  func(*http.Request) string
		want string
	}{
		"Host with a path": {func(c *rest.Config) { c.Host += "/clusters/a/" }, path, "/clusters/a" + object},
		"Host with a user": {func(c *rest.Config) { c.Host = strings.Replace(c.Host, "//", "//a:b@", 1) }, header("Authorization"), ""},
		"APIPath":          {func(c *rest.Config) { c.APIPath = "/other" }, path, object},
		"Timeout":          {func(c *rest.Config) { c.Timeout = time.Minute }, path, object},
		"ContentConfig":    {func(c *rest.Config) { c.AcceptContentTypes, c.ContentType = "application/cbor", "application/cbor" }, header("Accept"), acceptMetadata},
		"Username":         {func(c *rest.Config) { c.Username, c.Password = "a", "b" }, header("Authorization"), "Basic YTpi"},
		"BearerToken":      {func(c *rest.Config) { c.BearerToken = "given" }, header("Authorization"), "Bearer given"},
		"BearerTokenFile":  {func(c *rest.Config) { c.BearerTokenFile = tempFile(t, []byte("filed\n")) }, header("Authorization"), "Bearer filed"},
		"Impersonate":      {func(c *rest.Config) { c.Impersonate.UserName = "bob" }, header("Impersonate-User"), "bob"},
		"AuthProvider":     {func(c *rest.Config) { c.AuthProvider = &api.AuthProviderConfig{Name: "test"} }, header("Authorization"), "Bearer provided"},
		"CertData":         {func(c *rest.Config) { c.CertData, c.KeyData = certificate, key }, presented, "alice"},
		"Insecure":         {func(c *rest.Config) { c.CAData, c.Insecure = nil, true }, path, object},
		"ServerName":       {func(c *rest.Config) { c.ServerName = "api.test" }, func(r *http.Request) string { return r.TLS.ServerName }, "api.test"},
		"no NextProtos":    {func(*rest.Config) {}, func(r *http.Request) string { return r.Proto }, "HTTP/2.0"},
		"NextProtos":       {func(c *rest.Config) { c.NextProtos = []string{"http/1.1"} }, func(r *http.Request) string { return r.Proto }, "HTTP/1.1"},
		"no UserAgent":     {func(*rest.Config) {}, header("User-Agent"), rest.DefaultKubernetesUserAgent() + " kubegone"},
		"UserAgent":        {func(c *rest.Config) { c.UserAgent = "mine" }, header("User-Agent"), "mine"},
		"compression":      {func(*rest.Config) {}, header("Accept-Encoding"), "gzip"},
		"no compression":   {func(c *rest.Config) { c.DisableCompression = true }, header("Accept-Encoding"), ""},
		"WrapTransport":    {func(c *rest.Config) { c.Wrap(withHeader("Via", "wrapper")) }, header("Via"), "wrapper"},
		"Transport": {func(c *rest.Config) {
			c.Transport, _ = rest.TransportFor(c)
			c.BearerToken = "added"
		}, header("Authorization"), "Bearer added"},
		"Dial": {func(c *rest.Config) {
			c.Host, c.Dial = "https://api.test", func(ctx context.Context, network, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, s.Listener.Addr().String())
			}
		}, func(r *http.Request) string { return r.Host }, "api.test"},
	} {
		config := plain
		s.config = &config
		test.set(s.config)
		got := test.see(s.read(s.open()))
		if got != test.want {
			t.Errorf("%s: the server saw %q, want %q", name, got, test.want)
		}
	}
}

func TestRequestsGoThroughTheProxy(t *testing.T) {
	s := &tlsServer{t: t}
	proxy := httptest.NewServer(s)
	defer proxy.Close()
	s.config = &rest.Config{Host: "http://api.test", Proxy: func(*http.Request) (*url.URL, error) { return url.Parse(proxy.URL) }}
	if host := s.read(s.open()).Host; host != "api.test" {
		t.Errorf("the proxy was asked for %q", host)
	}
}

func TestARotatedCAFileIsTrustedAtOnce(t *testing.T) {
	s := newTLSServer(t)
	s.config.CAFile, s.config.CAData = tempFile(t, s.config.CAData), nil
	c := s.open()
	s.read(c)
	for _, unfinished := range []string{"", "-----BEGIN CERT"} {
		must(t, os.WriteFile(s.config.CAFile, []byte(unfinished), 0o600))
		s.CloseClientConnections()
		s.read(c)
	}

	next := s.rotateCA()
	err := readSettings(t.Context(), c)
	if KindOf(err) != Untrusted {
		t.Errorf("before the file had the new CA: %v", err)
	}
	must(t, os.WriteFile(s.config.CAFile, next, 0o600))
	s.read(c)
}

func TestRotatedCertificateFilesAreUsedForNewConnections(t *testing.T) {
	s := newTLSServer(t)
	certificate, key := keyPair(t, "old")
	s.config.CertFile, s.config.KeyFile = tempFile(t, certificate), tempFile(t, key)
	c := s.open()
	if name := presented(s.read(c)); name != "old" {
		t.Fatalf("the client presented %q", name)
	}
	certificate, key = keyPair(t, "new")
	must(t, errors.Join(os.WriteFile(s.config.CertFile, certificate, 0o600), os.WriteFile(s.config.KeyFile, key, 0o600)))
	await(t, "the new certificate", func() bool {
		s.CloseClientConnections()
		return presented(s.read(c)) == "new"
	})
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for ctx := within(t, 20*time.Second); !condition(); {
		if !Sleep(ctx, 20*time.Millisecond) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// deafConn loses whatever is written to it once dead is set.
type deafConn struct {
	net.Conn
	dead *atomic.Bool
}

func (c deafConn) Write(p []byte) (int, error) {
	if c.dead.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestADeadConnectionEndsAWatch(t *testing.T) {
	t.Parallel()
	s := newTLSServer(t)
	var dead atomic.Bool
	s.config.CAFile, s.config.CAData = tempFile(t, s.config.CAData), nil
	s.config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return deafConn{conn, &dead}, err
	}
	s.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		dead.Store(true)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return true
	}
	// client-go's own health check would still be waiting at this deadline.
	ctx := within(t, 25*time.Second)
	err := s.open().Watch(ctx, ConfigMaps, Query{}, "1", func(*Object, bool) {})
	if KindOf(err) != Unreachable || ctx.Err() != nil {
		t.Errorf("the watch ended with %v, and its context with %v", err, ctx.Err())
	}
}

type warnings []string

func (w *warnings) HandleWarningHeader(code int, _, text string) {
	*w = append(*w, fmt.Sprint(code, " ", text))
}

func (w *warnings) HandleWarningHeaderWithContext(ctx context.Context, code int, _, text string) {
	*w = append(*w, fmt.Sprint(code, " ", text, " ", ctx.Value(w)))
}

func TestWarningsReachTheCallAndTheCallersHandler(t *testing.T) {
	var ofCall, plain, withContext warnings
	ctx := context.WithValue(t.Context(), &withContext, "mine")
	for _, config := range []rest.Config{{WarningHandler: &plain}, {WarningHandler: &plain, WarningHandlerWithContext: &withContext}} {
		for _, code := range []int{http.StatusOK, http.StatusForbidden} {
			c := answer(code, `{"metadata":{"name":"settings","uid":"uid-1"}}`, "Warning", `299 - "old"`).openWith(t, config)
			c.hooks.Warning = func(text string) { ofCall = append(ofCall, text) }
			_ = readSettings(ctx, c)
		}
	}
	got := fmt.Sprintf("%q %q %q", ofCall, plain, withContext)
	if got != `["old" "old" "old" "old"] ["299 old" "299 old"] ["299 old mine" "299 old mine"]` {
		t.Errorf("got %s", got)
	}
}

// recorder is client-go's metrics. It notes those of a request whose context has a list for them.
type recorder string

type recordedKey struct{}

func (m recorder) note(ctx context.Context, words ...string) {
	if list, ok := ctx.Value(recordedKey{}).(*[]string); ok {
		*list = append(*list, string(m)+" "+strings.Join(words, " "))
	}
}

func (m recorder) Increment(ctx context.Context, code, verb, _ string) { m.note(ctx, verb, code) }
func (m recorder) Observe(ctx context.Context, verb string, _ url.URL, _ time.Duration) {
	m.note(ctx, verb)
}

// Only the first registration in a process counts.
func init() {
	metrics.Register(metrics.RegisterOpts{RequestResult: recorder("result"), RequestLatency: recorder("latency"), RateLimiterLatency: recorder("limiter")})
}

func TestMetricsSeeEveryAttempt(t *testing.T) {
	var recorded []string
	ctx := context.WithValue(t.Context(), recordedKey{}, &recorded)
	var cut server = func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF }
	answers := &script{answers: []server{cut, answer(http.StatusTooManyRequests, ""), settingsHere, settingsHere, answer(http.StatusOK, "")}}
	c := answers.server().open(t)
	must(t, readSettings(ctx, c))
	_, err := c.delete(ctx, settings, Deletion{})
	must(t, err)
	c.client.limiter = flowcontrol.NewFakeAlwaysRateLimiter()
	must(t, c.Watch(ctx, ConfigMaps, Query{}, "1", func(*Object, bool) {}))

	want := []string{
		"result GET <error>", "latency GET", "result GET 429", "latency GET", "result GET 200", "latency GET",
		"result DELETE 200", "latency DELETE", "limiter GET", "result GET 200",
	}
	if !slices.Equal(recorded, want) {
		t.Errorf("got %q, want %q", recorded, want)
	}
}

func TestTheRateLimitIsTheCallersOrNone(t *testing.T) {
	for want, config := range map[time.Duration]func() rest.Config{
		0:                func() rest.Config { return rest.Config{} },
		10 * time.Second: func() rest.Config { return rest.Config{QPS: 1} },
		9 * time.Second:  func() rest.Config { return rest.Config{QPS: 2, Burst: 2} },
		19 * time.Second: func() rest.Config {
			return rest.Config{QPS: 100, RateLimiter: flowcontrol.NewTokenBucketRateLimiter(1, 1)}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			c, began := settingsHere.openWith(t, config()), time.Now()
			for range 20 {
				must(t, readSettings(t.Context(), c))
			}
			if took := time.Since(began).Round(time.Second); took != want {
				t.Errorf("20 requests took %s, want %s", took, want)
			}
		})
	}
}

func TestTheTimeoutEndsASilentAttemptAndNotTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := &script{answers: []server{silent, settingsHere}}
		must(t, readSettings(t.Context(), answers.server().openWith(t, rest.Config{Timeout: 2 * time.Second})))
		if again := answers.times[1].Round(time.Second); again != 2*time.Second {
			t.Errorf("the second attempt came after %s", again)
		}
	})
}

func TestNoRedirectIsFollowed(t *testing.T) {
	s := newTLSServer(t)
	shared, err := rest.HTTPClientFor(s.config)
	must(t, err)
	sharing, err := NewForConfigAndClient(s.config, shared)
	must(t, err)
	s.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
		return true
	}
	r, err := named(http.MethodDelete, ConfigMaps, "shop", "settings")
	must(t, err)
	for _, c := range []*Reader{s.open(), sharing.Open(Hooks{})} {
		err := c.fetch(t.Context(), r, time.Minute, func([]byte) error { return nil })
		if !strings.Contains(fmt.Sprint(err), "302 Found") {
			t.Errorf("got %v", err)
		}
	}
	if n := len(s.seen()); n != 2 {
		t.Errorf("two DELETEs made %d requests", n)
	}
}

func TestASharedHTTPClientIsUsedAndLeftAlone(t *testing.T) {
	s := newTLSServer(t)
	s.config.BearerToken = "shared"
	shared, err := rest.HTTPClientFor(s.config)
	must(t, err)
	client, err := NewForConfigAndClient(&rest.Config{Host: s.URL, BearerToken: "unused"}, shared)
	must(t, err)

	first := s.read(client.Open(Hooks{}))
	client.Close()
	second := s.read(client.Open(Hooks{}))
	if got := first.Header.Get("Authorization"); got != "Bearer shared" {
		t.Errorf("the server saw %q", got)
	}
	if first.RemoteAddr != second.RemoteAddr || shared.CheckRedirect != nil {
		t.Error("the shared client lost its connection, or was changed")
	}
	if _, err := NewForConfigAndClient(s.config, nil); err == nil {
		t.Error("a nil HTTP client was accepted")
	}
}

func TestASharedHTTPClientsTimeoutDoesNotCutAWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events, w := io.Pipe()
		var streaming server = func(r *http.Request) (*http.Response, error) {
			context.AfterFunc(r.Context(), func() { w.CloseWithError(r.Context().Err()) })
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {jsonType}}, Body: events}, nil
		}
		client, err := NewForConfigAndClient(&rest.Config{Host: "https://127.0.0.1:1"}, &http.Client{Transport: streaming, Timeout: time.Second})
		must(t, err)
		time.AfterFunc(time.Hour, func() { _ = w.Close() })
		must(t, client.Open(Hooks{}).Watch(t.Context(), ConfigMaps, Query{}, "1", func(*Object, bool) {}))
	})
}
