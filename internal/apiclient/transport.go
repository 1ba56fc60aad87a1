package apiclient

import (
	"bytes"
	"cmp"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"

	"github.com/kubegone/kubegone/internal/parallel"
)

// ownTransport is client-go's transport, for one client's use alone. It is built
// anew when the CA file changes, since client-go v0.35 reads that file only once
// and v0.37 only every five minutes.
type ownTransport struct {
	caFile      string // empty unless the CA comes from a file
	connections *connrotation.ConnectionTracker

	mu      sync.Mutex
	config  transport.Config
	current http.RoundTripper
	base    *http.Transport // the innermost of current
}

// connect gives the client a transport for config.
func (c *Client) connect(config rest.Config) (err error) {
	// The agent begins with the program's name, which the server then records as
	// the manager of the finalizers that the program adds.
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent()+" kubegone")
	if config.ExecProvider != nil {
		config.ExecProvider = config.ExecProvider.DeepCopy()
		config.ExecProvider.InteractiveMode = cmp.Or(config.ExecProvider.InteractiveMode, api.IfAvailableExecInteractiveMode)
		c.plugin, err = newPlugin(config)
		if err != nil {
			return err
		}
	}
	c.mayBlock = config.Transport != nil || config.WrapTransport != nil || config.AuthProvider != nil || config.ExecProvider != nil
	if config.Transport != nil {
		c.http.Transport, err = rest.HTTPWrappersForConfig(&config, config.Transport)
		return err
	}
	c.own = &ownTransport{connections: connrotation.NewConnectionTracker()}
	c.http.Transport = c.own
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	}
	config.Dial = connrotation.NewDialerWithTracker(config.Dial, c.own.connections).DialContext
	settings, err := config.TransportConfig()
	if err != nil {
		return err
	}
	if settings.Proxy == nil {
		// This is the default. Naming it keeps the transport out of client-go's
		// cache, which v0.35 never empties.
		settings.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	settings.WrapTransport = transport.Wrappers(c.own.tune, settings.WrapTransport)
	if config.CAFile != "" && len(config.CAData) == 0 {
		c.own.caFile = config.CAFile
		settings.TLS.CAData, _ = os.ReadFile(config.CAFile) // client-go reports a failure
	}
	return c.own.build(*settings)
}

// tune makes a dead HTTP/2 connection show within four seconds. client-go takes 45,
// which is longer than many deadlines.
func (t *ownTransport) tune(rt http.RoundTripper) http.RoundTripper {
	switch base := rt.(type) {
	case *http.Transport:
		base.HTTP2 = &http.HTTP2Config{SendPingTimeout: time.Second, PingTimeout: 3 * time.Second}
		base.IdleConnTimeout, base.MaxIdleConnsPerHost = 30*time.Second, parallel.Default
		t.base = base
	case utilnet.RoundTripperWrapper:
		t.tune(base.WrappedRoundTripper())
	}
	return rt
}

func (t *ownTransport) build(config transport.Config) error {
	filledIn := config // client-go adds the contents of the files
	built, err := transport.New(&filledIn)
	if err == nil {
		t.config, t.current = config, built
	}
	return err
}

// latest returns a transport that trusts what the CA file holds now. A file that
// is missing, empty or half written changes nothing.
func (t *ownTransport) latest() http.RoundTripper {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.caFile != "" {
		config := t.config
		config.TLS.CAData, _ = os.ReadFile(t.caFile)
		rotated := len(config.TLS.CAData) > 0 && !bytes.Equal(config.TLS.CAData, t.config.TLS.CAData)
		if rotated {
			_ = t.build(config)
		}
	}
	return t.current
}

func (t *ownTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.latest().RoundTrip(req)
}

// close closes the connections that no request is using. net/http counts one as
// busy for a moment after its last request was cancelled, as a watch always is,
// so the caller says whether any request is left.
func (t *ownTransport) close(unused bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.base.CloseIdleConnections()
	if unused {
		t.connections.CloseAll()
	}
}
