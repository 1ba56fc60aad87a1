package kubegone

import (
	"fmt"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// WithCatalog returns a client that also knows the finalizers, markers, links and
// order in a catalog file, whose entries win over those that c knows. The file is
// YAML of at most 1 MiB, in the format of docs/catalog.md.
//
// The two clients share their connections and rate limit, and c is not changed.
// The error wraps [ErrInvalidInput], and names the line at fault.
func (c *Client) WithCatalog(file []byte) (*Client, error) {
	client, err := (*apiclient.Client)(c).WithCatalog(file)
	if err != nil {
		return nil, fmt.Errorf("%w: the catalog: %w", ErrInvalidInput, err)
	}
	return (*Client)(client), nil
}
