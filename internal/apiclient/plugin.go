package apiclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"
	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone/internal/parallel"
)

// A plugin's failure answers for this long, so that a queue of requests does not
// run a broken plugin once each.
const pluginFailureLifetime = time.Second

// plugin has client-go's exec provider run a credential plugin before a request
// needs it. Within the request, a person who is logging in would look like a
// silent server. The provider keeps the credential for the whole process.
type plugin struct {
	name string
	// provider is the exec provider's round tripper, with no network behind it.
	provider http.RoundTripper

	turn     lock // guards the rest
	failure  error
	failedAt time.Time
}

var hasFlags = regexp.MustCompile(`\s--?[a-z]`)

func newPlugin(config rest.Config) (*plugin, error) {
	if hasFlags.MatchString(config.ExecProvider.Command) { // every error would quote them
		return nil, errors.New("the credential plugin's command has flags in it; they belong under args")
	}
	config.WrapTransport = nil
	provider, err := rest.HTTPWrappersForConfig(&config, noNetwork{})
	return &plugin{name: filepath.Base(config.ExecProvider.Command), provider: provider, turn: newLock()}, err
}

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// logIn returns when the provider has a credential, or ctx ends. A nil plugin
// has nothing to do.
func (p *plugin) logIn(ctx context.Context) error {
	if p == nil {
		return nil
	}
	if p.turn.lock(ctx) != nil {
		return p.unanswered(ctx)
	}
	var started children
	restoreTerminal := saveTerminal()
	_, err := parallel.RunOrAbandon(ctx, func() (struct{}, error) {
		defer p.turn.unlock()
		defer started.track()()
		return struct{}{}, p.ask(ctx)
	})
	if errors.Is(err, parallel.ErrAbandoned) {
		started.kill()
		restoreTerminal()
		return p.unanswered(ctx)
	}
	return err
}

// saveTerminal is for a plugin that is given up while it asks for a password, with
// echo turned off.
func saveTerminal() (restore func()) {
	for _, fd := range []int{int(syscall.Stdin), int(syscall.Stderr)} { //nolint:unconvert // they are handles on Windows
		saved, err := term.GetState(fd)
		if err == nil {
			return func() {
				now, err := term.GetState(fd)
				if err == nil && *now != *saved {
					_ = term.Restore(fd, saved)
				}
			}
		}
	}
	return func() {}
}

func (p *plugin) ask(ctx context.Context) error {
	if ctx.Err() != nil {
		return p.unanswered(ctx)
	}
	if time.Since(p.failedAt) < pluginFailureLifetime {
		return p.failure
	}
	resp, err := p.provider.RoundTrip(&http.Request{URL: &url.URL{}, Header: http.Header{}})
	switch {
	case err == nil:
		return resp.Body.Close()
	case ctx.Err() != nil:
		return p.unanswered(ctx) // it was killed, which is no answer for other calls
	}
	p.failure, p.failedAt = pluginFailure(err), time.Now()
	return p.failure
}

func (p *plugin) unanswered(ctx context.Context) error {
	return &Failure{Kind: Credentials, Err: fmt.Errorf("the credential plugin %q had not answered: %w", p.name, ctx.Err())}
}

// pluginErrorPrefix is all that marks an error of the exec provider.
const pluginErrorPrefix = "getting credentials: "

func pluginFailure(err error) *Failure {
	words := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), pluginErrorPrefix)), " ")
	if strings.HasPrefix(words, "decoding stdout") {
		words = "it printed something other than an ExecCredential" // the error quotes the output, token and all
	}
	return &Failure{Kind: Credentials, Err: errors.New("the credential plugin failed: " + words)}
}
