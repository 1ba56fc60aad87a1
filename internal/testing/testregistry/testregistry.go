// Package testregistry runs a real image registry on loopback, behind basic or
// token authentication, for tests and the demo.
package testregistry

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Options say what a registry holds and who may read it.
type Options struct {
	// Images are the names to serve, as "repository:tag".
	Images   []string
	Accounts []Account
	// Token makes clients trade their password for a token. Otherwise they send
	// the password with every request.
	Token bool
	// PlainHTTP serves without TLS.
	PlainHTTP bool
	// Wrap, if set, stands in front of the registry, to watch it or make it fail.
	Wrap func(next http.Handler) http.Handler
}

// Account is one login. The one with no name or password is everybody's.
type Account struct {
	Username, Password string
	// Repositories are those that it may read.
	Repositories []string
}

// Registry is a running registry.
type Registry struct {
	// Host is its address and port, with which its images' names begin.
	Host string
	// CA is the certificate to trust, in PEM. It is nil without TLS.
	CA []byte

	server *httptest.Server
}

// Start starts a registry, which the caller has to Close.
func Start(opts Options) (*Registry, error) {
	quiet := log.New(io.Discard, "", 0)
	store := registry.New(registry.Logger(quiet))
	for _, image := range opts.Images {
		if err := push(store, image); err != nil {
			return nil, fmt.Errorf("pushing %s: %w", image, err)
		}
	}
	var handler http.Handler = &gate{store: store, accounts: opts.Accounts, token: opts.Token}
	if opts.Wrap != nil {
		handler = opts.Wrap(handler)
	}
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = quiet
	r := &Registry{Host: server.Listener.Addr().String(), server: server}
	if opts.PlainHTTP {
		server.Start()
		return r, nil
	}
	server.StartTLS()
	r.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return r, nil
}

// Close stops the registry, and waits for its requests to end.
func (r *Registry) Close() { r.server.Close() }

// Image returns the full name of "repository:tag" in this registry.
func (r *Registry) Image(name string) string { return r.Host + "/" + name }

// DockerConfig returns a config.json with this login for the registry, right or wrong.
func (r *Registry) DockerConfig(username, password string) []byte {
	login := map[string]string{"username": username, "password": password}
	config, _ := json.Marshal(map[string]any{"auths": map[string]any{r.Host: login}}) //nolint:errchkjson // strings always encode
	return config
}

// push stores the manifest of an image with no layers.
func push(store http.Handler, image string) error {
	manifest, err := empty.Image.RawManifest()
	if err != nil {
		return err
	}
	repository, tag, _ := strings.Cut(image, ":")
	req, err := http.NewRequest(http.MethodPut, "/v2/"+repository+"/manifests/"+tag, bytes.NewReader(manifest)) //nolint:noctx // handled in memory
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", string(types.DockerManifestSchema2))
	answer := httptest.NewRecorder()
	if store.ServeHTTP(answer, req); answer.Code != http.StatusCreated {
		return fmt.Errorf("status %d: %s", answer.Code, answer.Body)
	}
	return nil
}
