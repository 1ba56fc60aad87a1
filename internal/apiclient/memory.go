package apiclient

import (
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
)

const (
	// memorySize is how many things a client remembers between calls.
	memorySize = 4096
	// forbiddenFor is how long a refusal to show evidence is taken to last.
	forbiddenFor = 5 * time.Minute
)

func newMemory() *utilcache.LRUExpireCache { return utilcache.NewLRUExpireCache(memorySize) }

// Memory returns what the client keeps between calls, to spare a reconciler the same
// requests each time. Nothing in it may decide that something is deleted.
func (c *Reader) Memory() *utilcache.LRUExpireCache { return c.client.memory }

// Prompt returns a Reader for a caller who will be called again, such as a reconciler.
// Its requests give up on a server that answers with errors after a few quick tries.
func (c *Reader) Prompt() *Reader {
	prompt := c.UnlessBroken(250 * time.Millisecond)
	prompt.prompt = true
	return prompt
}

// ForEvidence is like Within, for reads that only add to what the call knows. In a
// prompt call, a list or a review that was forbidden is not sent again for a while.
func (c *Reader) ForEvidence(retryBudget time.Duration) *Reader {
	evidence := c.Within(retryBudget)
	if c.prompt {
		evidence.retryBudget, evidence.remembersForbidden = c.retryBudget, true
	}
	return evidence
}

type forbiddenKey struct{ method, path, query string }

// unlessForbidden sends a request, unless it is remembered to be forbidden.
func (c *Reader) unlessForbidden(r request, send func() error) error {
	if !c.remembersForbidden || r.name != "" {
		return send()
	}
	key := forbiddenKey{r.method, r.path, r.query.Encode()}
	refusal, remembered := c.Memory().Get(key)
	if remembered {
		return refusal.(error)
	}
	err := send()
	if KindOf(err) == Forbidden {
		c.Memory().Add(key, err, forbiddenFor)
	}
	return err
}
