package apiclient

import "maps"

// An Explainer is a kubegone.Explainer. This package only carries it, and comes before
// the one that has its type.
type Explainer any

// WithExplainer returns a client that sends its requests through c, and has an
// explainer for a finalizer.
func (c *Client) WithExplainer(finalizer string, explainer Explainer) *Client {
	explainers := map[string]Explainer{}
	maps.Copy(explainers, c.explainers)
	explainers[finalizer] = explainer
	return &Client{base: c.connections(), catalog: c.catalog, explainers: explainers}
}

// Explainer returns the caller's explainer for a finalizer, or nil.
func (c *Session) Explainer(finalizer string) Explainer { return c.opener.explainers[finalizer] }
