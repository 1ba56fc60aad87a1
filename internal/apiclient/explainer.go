package apiclient

// An Explainer is a kubegone.Explainer. This package only carries it, and comes before
// the one that has its type.
type Explainer any

// WithExplainer returns a client that sends its requests through c, and has an
// explainer for a finalizer.
func (c *Client) WithExplainer(finalizer string, explainer Explainer) *Client {
	return &Client{base: c.connections(), catalog: c.catalog, explainers: &explainers{finalizer, explainer, c.explainers}}
}

// Explainer returns the caller's explainer for a finalizer, or nil.
func (c *Reader) Explainer(finalizer string) Explainer {
	for known := c.opener.explainers; known != nil; known = known.earlier {
		if known.finalizer == finalizer {
			return known.explain
		}
	}
	return nil
}

// explainers is a list, the latest first. A map would keep callers from comparing clients.
type explainers struct {
	finalizer string
	explain   Explainer
	earlier   *explainers
}
