package apiclient

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"time"
)

// startUpCheck matches the checks of /readyz that fail only until the server has
// started. Others, such as that of a KMS, can fail for good on a usable server.
var startUpCheck = regexp.MustCompile(`(?m)^\[-\](poststarthook/|informer-sync|autoregister-completion)`)

var errStarting = errors.New("the API server is still starting, and has not loaded all its kinds")

// readyz asks once. Anybody may, unless the cluster is set up otherwise.
func (c *Reader) readyz(ctx context.Context) error {
	r := request{method: http.MethodGet, path: "/readyz", accept: "*/*"}
	return c.fetch(ctx, r, c.bounded(groupRetryBudget, 0), func([]byte) error { return nil })
}

// awaitStart waits for as long as the server says that it is starting.
func (c *Reader) awaitStart(ctx context.Context) error {
	return c.retry(ctx, func(time.Duration) error {
		if err := c.readyz(ctx); errors.Is(err, errStarting) {
			return err
		}
		return nil
	})
}
