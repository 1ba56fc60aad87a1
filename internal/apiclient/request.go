package apiclient

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"
)

const jsonType = "application/json"

// request is one HTTP request, which may be attempted several times.
type request struct {
	method, path        string
	query               url.Values
	accept, contentType string
	body                []byte
	// name is that of the object concerned, if there is one.
	name        string
	inNamespace bool
}

var errNoAnswer = errors.New("no answer")

// attempt has send make the request r, once. It gives up when the server has been
// silent for idleTimeout.
func (c *Reader) attempt(ctx context.Context, r request, idleTimeout time.Duration, send func(context.Context, *exchange) error) error {
	if err := c.admit(ctx, r); err != nil {
		return err
	}
	asked := time.Now()
	release, err := c.throttle.acquire(ctx)
	if err != nil {
		return err
	}
	queued := time.Since(asked)
	x := &exchange{reader: c, asked: r, idleTimeout: idleTimeout, release: release}
	err = x.run(ctx, send)
	release(err)
	failureOf(err).queued = queued
	c.retryAfters.note(r, failureOf(err))
	return err
}

// admit waits for the credential plugin, and fails if r may not be sent.
func (c *Reader) admit(ctx context.Context, r request) error {
	if err := ctx.Err(); err != nil {
		return &Failure{Kind: Unsent, Err: fmt.Errorf("the request was not sent: %w", err)}
	}
	if err := c.retryAfters.check(r); err != nil {
		return err
	}
	return c.client.plugin.logIn(ctx)
}

// fetch sends r once and decodes the answer with decode.
func (c *Reader) fetch(ctx context.Context, r request, idleTimeout time.Duration, decode func([]byte) error) error {
	var data []byte
	err := c.attempt(ctx, r, idleTimeout, func(ctx context.Context, x *exchange) (err error) {
		data, err = x.request.Do(ctx).Raw()
		return err
	})
	if err != nil {
		return err
	}
	return decode(data)
}

// do sends r until it succeeds or fails for good. It must be safe to repeat.
func (c *Reader) do(ctx context.Context, r request, decode func([]byte) error) error {
	return c.retry(ctx, func(idleTimeout time.Duration) error { return c.fetch(ctx, r, idleTimeout, decode) })
}
