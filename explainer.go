package kubegone

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubegone/kubegone/internal/apiclient"
)

// Explainer says what a finalizer waits for on one object, from what only its author
// knows, such as the state of an outside system. Preflight also asks it about objects
// that have not been deleted, and warns of each blocker that is not Progressing.
//
// It returns no blockers if it knows of none, and the usual explanation then applies.
// A blocker needs only a Message, which continues a sentence about its Object. That
// is the object itself unless it is set, and Reason is [ReasonFinalizerPending]. Give
// it [OutlookNeedsAction] only if waiting cannot help, since FailFast believes it.
//
// Its answer takes the place of guesses about that finalizer, but not of what is certain,
// such as a controller that is scaled to zero. What can be said without code belongs in a
// catalog; see [Client.WithCatalog].
//
// It is called for several objects at once, and again every few seconds of a wait. It
// must change nothing. An error, a panic, or no answer within five seconds is reported
// as [ReasonCheckFailed], and fails nothing.
type Explainer func(ctx context.Context, object *metav1.PartialObjectMetadata) ([]Blocker, error)

// WithExplainer returns a client whose calls also ask explain about a finalizer, in
// place of any explainer that c has for it. Nil takes that one away.
//
// The two clients share their connections and rate limit, and c is not changed.
func (c *Client) WithExplainer(finalizer string, explain Explainer) *Client {
	return (*Client)((*apiclient.Client)(c).WithExplainer(finalizer, explain))
}
