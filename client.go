package kubegone

import (
	"fmt"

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
	client, err := apiclient.New(config)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidInput, err)
	}
	return (*Client)(client), nil
}

// Close drops the client's idle connections, which otherwise time out by
// themselves. The client stays usable.
func (c *Client) Close() { (*apiclient.Client)(c).Close() }
