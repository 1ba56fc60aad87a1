package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
)

var errPlainHTTP = errors.New("plain HTTP is not allowed")

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// newWire returns the transport under every request, redirects and tokens
// included. Its connections end with call, even those in mid-handshake, which
// net/http would otherwise finish for a later request.
func newWire(call context.Context, roots *x509.CertPool, plainHTTP bool) http.RoundTripper {
	base := &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		TLSClientConfig:   &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		DisableKeepAlives: true,
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(call, network, address)
			if err != nil {
				return nil, err
			}
			context.AfterFunc(call, func() { _ = conn.Close() })
			return conn, nil
		},
	}
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.URL.Scheme != "https" && !plainHTTP {
			return nil, errPlainHTTP
		}
		req = req.Clone(req.Context())
		req.Header.Set("User-Agent", "kubegone")
		return base.RoundTrip(req)
	})
}
