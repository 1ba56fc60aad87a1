package apiclient

import (
	"cmp"

	"github.com/kubegone/kubegone/internal/wellknown"
)

// WithCatalog returns a client that sends its requests through c, and has the
// entries of a file ahead of c's. It keeps a discovery of its own, since a
// Resource records what the catalog says of its kind.
func (c *Client) WithCatalog(file []byte) (*Client, error) {
	catalog, err := cmp.Or(c.catalog, wellknown.Builtin()).With(file)
	if err != nil {
		return nil, err
	}
	return &Client{base: c.connections(), catalog: catalog, explainers: c.explainers}, nil
}

// connections returns the client that sends c's requests.
func (c *Client) connections() *Client { return cmp.Or(c.base, c) }

// Catalog returns what the call knows about other projects.
func (c *Reader) Catalog() *wellknown.Catalog { return cmp.Or(c.opener.catalog, wellknown.Builtin()) }
