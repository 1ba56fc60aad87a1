package apiclient

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/kubegone/kubegone/internal/apiclient/credplugin"
)

// client-go's shared transport takes 45 s to notice a dead HTTP/2 connection,
// which is longer than many deadlines. Ours asks sooner.
const (
	pingAfter   = time.Second
	pingTimeout = 3 * time.Second
)

// transport is a config's round tripper, made to end with the request's context.
type transport struct {
	next http.RoundTripper
	// own is nil when the caller brought a transport.
	own *http.Transport
	// connections are those that own has dialed.
	connections *connrotation.ConnectionTracker
	inFlight    atomic.Int64
	// plugin is nil when the config has no credential plugin.
	plugin     *credplugin.Plugin
	credential atomic.Pointer[credplugin.Credential]
	// foreign says that next runs the caller's code, which may ignore contexts.
	foreign bool
}

func newTransport(config *rest.Config) (*transport, error) {
	t := &transport{
		connections: connrotation.NewConnectionTracker(),
		foreign:     config.Transport != nil || config.WrapTransport != nil || config.AuthProvider != nil,
	}
	// As in client-go, credentials in the config itself win over a plugin.
	static := config.BearerToken != "" || config.BearerTokenFile != "" || config.Username != "" ||
		config.CertFile != "" || len(config.CertData) > 0
	var err error
	if config.ExecProvider != nil && !static {
		if t.plugin, err = credplugin.New(config); err != nil {
			return nil, err
		}
	}
	config.ExecProvider = nil

	base := config.Transport
	if base == nil {
		if t.own, err = t.dialer(config); err != nil {
			return nil, err
		}
		base = t.own
	}
	t.next, err = rest.HTTPWrappersForConfig(config, base)
	return t, err
}

func (t *transport) dialer(config *rest.Config) (*http.Transport, error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	if t.plugin != nil {
		if tlsConfig == nil {
			tlsConfig = &tls.Config{MinVersion: tls.VersionTLS12}
		}
		tlsConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if credential := t.credential.Load(); credential != nil && credential.Certificate != nil {
				return credential.Certificate, nil
			}
			return &tls.Certificate{}, nil
		}
	}
	own := &http.Transport{
		Proxy:               config.Proxy,
		DialContext:         config.Dial,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     30 * time.Second,
		MaxIdleConnsPerHost: 64,
		DisableCompression:  config.DisableCompression,
		ForceAttemptHTTP2:   len(config.NextProtos) == 0 || config.NextProtos[0] == "h2",
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
	}
	if own.Proxy == nil {
		own.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	if own.DialContext == nil {
		own.DialContext = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	}
	own.DialContext = connrotation.NewDialerWithTracker(own.DialContext, t.connections).DialContext
	return own, nil
}

// closeIdle closes the connections that no request is using. net/http counts one
// as busy for a moment after its last request was cancelled, as a watch always is.
func (t *transport) closeIdle() {
	if t.own != nil {
		t.own.CloseIdleConnections()
	}
	if t.inFlight.Load() == 0 {
		t.connections.CloseAll()
	}
}

// authenticate returns the plugin's credential, or nil if there is no plugin.
// It runs under the call's context rather than an attempt's, since a person
// may be logging in.
func (t *transport) authenticate(ctx context.Context) (*credplugin.Credential, error) {
	if t.plugin == nil {
		return nil, nil // no plugin, no credential
	}
	credential, err := t.plugin.Credential(ctx)
	if err != nil {
		return nil, &Failure{Kind: Credentials, Err: fmt.Errorf("no credentials: %w", err)}
	}
	if old := t.credential.Swap(credential); old != nil && !sameCertificate(old.Certificate, credential.Certificate) {
		// A connection keeps the certificate that it was opened with, and a watch
		// would keep the connection.
		t.connections.CloseAll()
	}
	return credential, nil
}

func sameCertificate(a, b *tls.Certificate) bool {
	return a == b || a != nil && b != nil && slices.EqualFunc(a.Certificate, b.Certificate, bytes.Equal)
}

// send makes one round trip. It follows no redirect, which would turn a DELETE
// into a GET and carry the credentials elsewhere.
func (t *transport) send(req *http.Request, credential *credplugin.Credential) (*http.Response, error) {
	if credential != nil && credential.Token != "" {
		req.Header.Set("Authorization", "Bearer "+credential.Token)
	}
	roundTrip := t.next.RoundTrip
	if t.foreign {
		roundTrip = t.roundTripOrAbandon
	}
	resp, err := roundTrip(req)
	if err == nil && resp.StatusCode == http.StatusUnauthorized && credential != nil {
		t.plugin.Reject(credential)
	}
	return resp, err
}

// roundTripOrAbandon leaves behind a round tripper that ignores its context.
// The request cannot be sent later, since its context has ended.
func (t *transport) roundTripOrAbandon(req *http.Request) (*http.Response, error) {
	type answer struct {
		resp *http.Response
		err  error
	}
	answered := make(chan answer)
	go func() {
		resp, err := t.next.RoundTrip(req)
		select {
		case answered <- answer{resp, err}:
		case <-req.Context().Done():
			if err == nil {
				_ = resp.Body.Close()
			}
		}
	}()
	select {
	case a := <-answered:
		return a.resp, a.err
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}
