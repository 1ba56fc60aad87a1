//go:build unix

package credplugin_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// request reads an object, with the script's credentials, from a server that
// admits only some requests.
func (s *script) request(ctx context.Context, admits func(*http.Request) bool) error {
	s.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !admits(r) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"edge","uid":"1"}}`)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert, MinVersion: tls.VersionTLS12}
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()

	s.config.Host = server.URL
	s.config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	client, err := apiclient.New(s.config)
	if err != nil {
		s.Fatal(err)
	}
	defer client.Close()
	_, err = client.Open(apiclient.Hooks{}).Metadata(ctx, &apiclient.Resource{Version: "v1", Kind: "Node", Name: "nodes"}, "", "edge")
	return err
}

func TestAClientSendsTheTokenAndRefreshesItAfterA401(t *testing.T) {
	for _, runs := range []int{1, 2} {
		s := newScript(t, answerToken)
		err := s.request(t.Context(), func(r *http.Request) bool {
			return r.Header.Get("Authorization") == fmt.Sprint("Bearer token-", runs)
		})
		if err != nil || s.runs() != runs {
			t.Errorf("got %v after %d runs, want success after %d", err, s.runs(), runs)
		}
	}
}

func TestAClientPresentsTheCertificateAndReplacesItAfterA401(t *testing.T) {
	s := newScript(t, `answer "$(cat pair-$RUN)"`)
	for _, name := range []string{"pair-1", "pair-2"} {
		certificate, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		status, err := json.Marshal(map[string]string{"clientCertificateData": string(certificate), "clientKeyData": string(key)})
		if err != nil {
			t.Fatal(err)
		}
		s.write(name, strings.Trim(string(status), "{}"))
	}
	err := s.request(t.Context(), func(r *http.Request) bool {
		presented := r.TLS.PeerCertificates
		return len(presented) > 0 && strings.HasPrefix(presented[0].Subject.CommonName, "pair-2")
	})
	if err != nil || s.runs() != 2 {
		t.Errorf("got %v after %d runs, want success after 2", err, s.runs())
	}
}

func TestAClientNamesAHungPlugin(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	err := newScript(t, hang).request(ctx, func(*http.Request) bool { return true })
	if apiclient.KindOf(err) != apiclient.Credentials || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
