package kubegone

import (
	"fmt"
	"net/http"

	"k8s.io/client-go/rest"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// Client reaches one cluster. It is safe for concurrent use, and one for each
// cluster is enough: it keeps connections and discovery between calls.
type Client apiclient.Client

// New returns a client for the cluster of config, without contacting it.
//
// The config's QPS or RateLimiter is respected. With neither, requests are
// governed by bounded concurrency and the server's own 429 answers.
func New(config *rest.Config) (*Client, error) {
	return asClient(apiclient.New(config))
}

// NewForConfigAndClient is like [New], but sends every request through httpClient,
// such as a controller-runtime manager's. As in client-go, httpClient brings the
// credentials, TLS and proxy, and the config's own are not used. The HTTP client is
// not changed, and [Client.Close] leaves its connections open.
func NewForConfigAndClient(config *rest.Config, httpClient *http.Client) (*Client, error) {
	return asClient(apiclient.NewForConfigAndClient(config, httpClient))
}

func asClient(client *apiclient.Client, err error) (*Client, error) {
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidInput, err)
	}
	return (*Client)(client), nil
}

// Close drops the client's idle connections, which otherwise time out by
// themselves. The client stays usable.
func (c *Client) Close() { (*apiclient.Client)(c).Close() }
