package apiclient

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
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

// attempt sends r once and hands the body of a 2xx answer to read. It gives up
// when the server has been silent for the given time.
func (c *Session) attempt(ctx context.Context, r request, idleTimeout time.Duration, read func(*body) error) error {
	if err := c.admit(ctx, r); err != nil {
		return err
	}
	asked := time.Now()
	release, err := c.throttle.acquire(ctx)
	if err != nil {
		return err
	}
	queued := time.Since(asked)
	err = c.exchange(ctx, r, idleTimeout, func(answer *body) error {
		if routeOf(r).watch {
			release(nil) // an open watch costs the server little
		}
		return read(answer)
	})
	release(err)
	var failure *Failure
	if errors.As(err, &failure) {
		failure.queued = queued
		c.retryAfters.note(r, failure)
	}
	return err
}

// admit waits for the caller's rate limiter, and fails if r may not be sent.
func (c *Session) admit(ctx context.Context, r request) error {
	if err := ctx.Err(); err != nil {
		return &Failure{Kind: Unsent, Err: fmt.Errorf("the request was not sent: %w", err)}
	}
	if err := c.retryAfters.check(r); err != nil {
		return err
	}
	if limiter := c.client.limiter; limiter != nil {
		if err := limiter.Wait(ctx); err != nil {
			return &Failure{Kind: Unsent, Err: fmt.Errorf("the client's rate limit allows no more requests in time: %w", cmp.Or(ctx.Err(), context.DeadlineExceeded))}
		}
	}
	return nil
}

func (c *Session) exchange(ctx context.Context, r request, idleTimeout time.Duration, read func(*body) error) error {
	credential, err := c.client.transport.authenticate(ctx)
	if err != nil {
		return err
	}
	c.client.transport.inFlight.Add(1)
	defer c.client.transport.inFlight.Add(-1)

	attempt, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(idleTimeout, func() { cancel(errNoAnswer) })
	defer timer.Stop()
	began := time.Now()
	lost := func(err error) *Failure {
		if attempt.Err() == nil {
			return networkFailure(err)
		}
		waited := time.Since(began).Round(10 * time.Millisecond)
		return &Failure{Kind: Unreachable, Err: fmt.Errorf("timeout: %w after %s", errNoAnswer, waited), unanswered: true}
	}

	req, err := c.build(attempt, r)
	if err != nil {
		return &Failure{Kind: Invalid, Err: err}
	}
	resp, err := c.client.transport.send(req, credential)
	if err != nil {
		return lost(err)
	}
	defer resp.Body.Close()
	c.observe(resp.Header)

	answer := &body{Reader: resp.Body, timer: timer, idleTimeout: idleTimeout}
	if resp.StatusCode/100 != 2 {
		text, err := io.ReadAll(io.LimitReader(answer, 1<<20))
		if err != nil {
			return lost(err)
		}
		return responseFailure(resp, text, r.inNamespace, r.name)
	}
	if kind := resp.Header.Get("Content-Type"); !strings.HasPrefix(kind, jsonType) && !strings.HasPrefix(kind, protobufType) {
		return notTheAPI("JSON")
	}
	if err := read(answer); err != nil {
		if answer.broken != nil {
			return lost(answer.broken)
		}
		return err
	}
	return nil
}

func (c *Session) build(ctx context.Context, r request) (*http.Request, error) {
	address := *c.client.server
	address.Path = strings.TrimSuffix(address.Path, "/") + r.path
	address.RawQuery = r.query.Encode()
	req, err := http.NewRequestWithContext(ctx, r.method, address.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, errors.New("the request's address is malformed")
	}
	req.Header.Set("Accept", cmp.Or(r.accept, jsonType))
	if r.body != nil {
		req.Header.Set("Content-Type", cmp.Or(r.contentType, jsonType))
	}
	return req, nil
}

func (c *Session) observe(header http.Header) {
	c.client.noteClock(header)
	if c.hooks.Warning == nil {
		return
	}
	warnings, _ := utilnet.ParseWarningHeaders(header["Warning"])
	for _, warning := range warnings {
		c.hooks.Warning(warning.Text)
	}
}

// body is an answer that may take long to arrive, so long as it keeps coming.
type body struct {
	io.Reader
	timer       *time.Timer
	idleTimeout time.Duration
	broken      error
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if b.idleTimeout > 0 {
		b.timer.Reset(b.idleTimeout)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.broken = err
	}
	return n, err
}

// stream lifts the limit on silence, for a watch.
func (b *body) stream() {
	b.idleTimeout = 0
	b.timer.Stop()
}

// fetch sends r once and decodes the answer with decode.
func (c *Session) fetch(ctx context.Context, r request, idleTimeout time.Duration, decode func([]byte) error) error {
	return c.attempt(ctx, r, idleTimeout, func(b *body) error {
		data, err := io.ReadAll(b)
		if err != nil {
			return err
		}
		return decode(data)
	})
}

// do sends r until it succeeds or fails for good. It must be safe to repeat.
func (c *Session) do(ctx context.Context, r request, decode func([]byte) error) error {
	return c.retry(ctx, func(idleTimeout time.Duration) error { return c.fetch(ctx, r, idleTimeout, decode) })
}
