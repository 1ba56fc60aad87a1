package registry

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kubegone/kubegone"
	"github.com/kubegone/kubegone/internal/diagnose/pullsecret"
)

const (
	root          = "/v2/"
	manifestTypes = types.OCIImageIndex + "," + types.OCIManifestSchema1 + "," + types.DockerManifestList + "," + types.DockerManifestSchema2
)

// probe asks one registry about one image. It takes the steps of a pull one by
// one, rather than through package remote, because the step that fails is what
// tells a wrong password from a lack of access; and remote would retry, and try
// HTTP on private addresses.
type probe struct {
	image     pullsecret.Image
	registry  name.Registry
	plainHTTP bool
	wire      http.RoundTripper
}

// newProbe returns a probe whose connections end with ctx.
func newProbe(ctx context.Context, image pullsecret.Image, roots *x509.CertPool, plainHTTP bool) (*probe, error) {
	registry, err := name.NewRegistry(image.Registry)
	if err != nil {
		return nil, fmt.Errorf("%w: the image name has a malformed registry host", kubegone.ErrInvalidInput)
	}
	return &probe{image, registry, plainHTTP, newWire(ctx, roots, plainHTTP)}, nil
}

// ask tries each login until one is not refused, or asks anonymously if there is
// none. Of several refusals it returns the one that got furthest.
func (p *probe) ask(ctx context.Context, logins []pullsecret.Credential) answer {
	greeting, err := p.send(ctx, p.wire, http.MethodGet, root)
	switch {
	case err != nil:
		return noAnswer(ctx, "it", err)
	case greeting.status != http.StatusOK && greeting.status != http.StatusUnauthorized:
		return unusable("it", greeting.status)
	case len(logins) == 0:
		return p.try(ctx, greeting, authn.Anonymous)
	}
	furthest := rejected
	for _, login := range logins {
		pair := base64.StdEncoding.EncodeToString([]byte(login.Username() + ":" + login.Password()))
		a := p.try(ctx, greeting, authn.FromConfig(authn.AuthConfig{Auth: pair}))
		if !a.verdict.isRefusal() {
			return a
		}
		furthest = max(furthest, a.verdict)
	}
	return answer{verdict: furthest}
}

// try logs in as the greeting demands, and asks for the manifest.
func (p *probe) try(ctx context.Context, greeting reply, login authn.Authenticator) answer {
	challenge := greeting.challenge(ctx)
	challenge.Insecure = p.plainHTTP
	reader, err := p.logIn(ctx, challenge, login)
	if err != nil {
		return noToken(ctx, err)
	}
	path := root + p.image.Path + "/manifests/" + p.image.Version
	// Some registries count a GET against the pull quota, and some have no HEAD.
	r, err := p.send(ctx, reader, http.MethodHead, path)
	if r.status == http.StatusMethodNotAllowed {
		r, err = p.send(ctx, reader, http.MethodGet, path)
	}
	if errors.As(err, new(*transport.Error)) {
		return noToken(ctx, err)
	}
	switch {
	case err != nil:
		return noAnswer(ctx, "it", err)
	case r.status == http.StatusOK && strings.HasPrefix(r.header.Get("Content-Type"), "text/html"):
		return answer{verdict: unreachable, why: "it answered with a web page, not a manifest"}
	case r.status == http.StatusOK:
		return answer{verdict: readable}
	case r.status == http.StatusNotFound:
		return answer{verdict: missing}
	case r.status == http.StatusForbidden, r.status == http.StatusUnauthorized && isBearer(challenge):
		return answer{verdict: denied}
	case r.status != http.StatusUnauthorized:
		return unusable("it", r.status)
	case greeting.status == http.StatusOK && isBearer(r.challenge(ctx)):
		return p.try(ctx, r, login) // it greets anyone, and asks for a token only now
	}
	// A 401 to a password can mean either. The root tells, if it wants one too.
	if greeting.status == http.StatusUnauthorized {
		if r, _ := p.send(ctx, reader, http.MethodGet, root); r.status == http.StatusOK {
			return answer{verdict: denied}
		}
	}
	return answer{verdict: rejected}
}

// logIn returns a transport that sends the login, or a token got with it, to the
// registry and to no other host.
func (p *probe) logIn(ctx context.Context, challenge *transport.Challenge, login authn.Authenticator) (http.RoundTripper, error) {
	token := &transport.Token{}
	if isBearer(challenge) {
		if !p.plainHTTP && strings.HasPrefix(strings.ToLower(challenge.Parameters["realm"]), "http:") {
			return nil, errPlainHTTP
		}
		scope := p.registry.Repo(p.image.Path).Scope(transport.PullScope)
		issued, err := transport.Exchange(ctx, p.registry, login, p.wire, []string{scope}, challenge)
		if err != nil {
			return nil, err
		}
		token.Token = cmp.Or(issued.AccessToken, issued.Token)
	}
	return transport.FromToken(p.registry, login, p.wire, challenge, token)
}

func isBearer(challenge *transport.Challenge) bool {
	return strings.EqualFold(challenge.Scheme, "bearer")
}

func (p *probe) send(ctx context.Context, through http.RoundTripper, method, path string) (reply, error) {
	scheme := "https://"
	if p.plainHTTP {
		scheme = "http://"
	}
	req, err := http.NewRequestWithContext(ctx, method, scheme+p.registry.RegistryStr()+path, nil)
	if err != nil {
		return reply{}, err
	}
	req.Header.Set("Accept", string(manifestTypes))
	resp, err := (&http.Client{Transport: through}).Do(req)
	if err != nil {
		return reply{}, err
	}
	_ = resp.Body.Close()
	return reply{resp.StatusCode, resp.Header}, nil
}

// reply is a response without its body.
type reply struct {
	status int
	header http.Header
}

// challenge returns how the reply says to log in, which may be no way at all.
// go-containerregistry exports its parser only as a ping, so the reply is played
// back to one.
func (r reply) challenge(ctx context.Context) *transport.Challenge {
	playback := roundTripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: r.status, Header: r.header, Body: http.NoBody}, nil
	})
	challenge, err := transport.Ping(ctx, name.Registry{}, playback)
	if err != nil {
		return &transport.Challenge{}
	}
	return challenge
}
