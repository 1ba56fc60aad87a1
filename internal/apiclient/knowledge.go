package apiclient

import (
	"cmp"
	"maps"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubegone/kubegone/internal/wellknown"
)

// knowledge is what a caller has told a client. It is not changed once it is in use.
type knowledge struct {
	catalog *wellknown.Catalog
	scheme  *runtime.Scheme
	// explainers are of type kubegone.Explainer, whose package imports this one.
	explainers map[string]any
}

// derived returns a client that knows what c does, and sends its requests through c. It
// keeps a discovery of its own, since a Resource records what the catalog says of its kind.
func (c *Client) derived() *Client { return &Client{base: c.connections(), knowledge: c.knowledge} }

// connections returns the client that sends c's requests.
func (c *Client) connections() *Client { return cmp.Or(c.base, c) }

// WithCatalog returns a client that has the entries of a file ahead of c's.
func (c *Client) WithCatalog(file []byte) (*Client, error) {
	catalog, err := c.Catalog().With(file)
	if err != nil {
		return nil, err
	}
	derived := c.derived()
	derived.catalog = catalog
	return derived, nil
}

// Catalog returns what the client knows about other projects; the built-in catalog if it is nil.
func (c *Client) Catalog() *wellknown.Catalog {
	if c == nil || c.catalog == nil {
		return wellknown.Builtin()
	}
	return c.catalog
}

// Catalog returns what the call knows about other projects.
func (c *Reader) Catalog() *wellknown.Catalog { return c.opener.Catalog() }

// WithExplainer returns a client that has an explainer for a finalizer.
func (c *Client) WithExplainer(finalizer string, explainer any) *Client {
	derived := c.derived()
	derived.explainers = map[string]any{}
	maps.Copy(derived.explainers, c.explainers)
	derived.explainers[finalizer] = explainer
	return derived
}

// Explainer returns the caller's explainer for a finalizer, or nil.
func (c *Reader) Explainer(finalizer string) any { return c.opener.explainers[finalizer] }

// WithScheme returns a client that knows the kinds of a scheme's Go types.
func (c *Client) WithScheme(scheme *runtime.Scheme) *Client {
	derived := c.derived()
	derived.scheme = scheme
	return derived
}

// Scheme returns the caller's scheme, or nil.
func (c *Client) Scheme() *runtime.Scheme { return c.scheme }
