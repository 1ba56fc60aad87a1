package apiclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/kubegone/kubegone/internal/parallel"
)

var content = rest.ClientContentConfig{Negotiator: runtime.NewClientNegotiator(metascheme.Codecs.WithoutConversion(), metav1.SchemeGroupVersion)}

// exchange is one attempt at a request. It stands between client-go's request and
// the transport, since the request shows neither the answer's headers, which have
// the server's clock and Retry-After, nor whether a long answer is still arriving.
type exchange struct {
	request *rest.Request

	reader  *Reader
	asked   request
	release func(error)     // gives up the request's turn in the throttle
	ctx     context.Context //nolint:containedctx // the attempt's, with the caller's logger
	cancel  context.CancelFunc

	idleTimeout time.Duration
	idle        *time.Timer // ends the attempt; nil until it is sent
	sentAt      time.Time
	body        io.ReadCloser
	failure     *Failure
}

func (x *exchange) run(ctx context.Context, send func(context.Context, *exchange) error) error {
	c, r := x.reader, x.asked
	c.client.inFlight.Add(1)
	defer c.client.inFlight.Add(-1)
	x.ctx, x.cancel = context.WithCancel(ctx)
	defer x.cancel()

	client := *c.client.http
	client.Transport = x
	// A redirect could turn a DELETE into a GET, and would carry the credentials elsewhere.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	x.request = rest.NewRequestWithClient(c.client.server, "", content, &client).
		Verb(r.method).AbsPath(r.path).SetHeader("Accept", cmp.Or(r.accept, jsonType)).
		MaxRetries(0).Throttle(c.client.limiter).WarningHandlerWithContext(x)
	for name := range r.query {
		x.request.Param(name, r.query.Get(name))
	}
	if r.body != nil {
		x.request.Body(r.body).SetHeader("Content-Type", cmp.Or(r.contentType, jsonType))
	}

	// With a logger, the request would log its waits, its errors and a Secret's body.
	err := send(klog.NewContext(x.ctx, klog.Logger{}), x) //nolint:forbidigo // it silences a logger
	if x.idle == nil {
		return &Failure{Kind: Unsent, Err: fmt.Errorf("the client's rate limit allows no more requests in time: %w", cmp.Or(ctx.Err(), context.DeadlineExceeded))}
	}
	x.idle.Stop()
	switch {
	case x.failure != nil:
		return x.failure
	case err == nil, errors.As(err, new(*Failure)):
		return err
	}
	return notTheAPI("JSON")
}

func (x *exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	x.sentAt, x.idle = time.Now(), time.AfterFunc(x.idleTimeout, x.cancel)
	withLogger := klog.NewContext(req.Context(), klog.FromContext(x.ctx)) //nolint:forbidigo // the transport gets the caller's back
	resp, err := x.reader.client.roundTrip(req.WithContext(withLogger))
	if err != nil {
		x.lose(err)
		return nil, err
	}
	x.reader.client.noteClock(resp.Header)
	x.body, resp.Body, resp.Request = resp.Body, x, req

	contentType := resp.Header.Get("Content-Type")
	switch {
	case resp.StatusCode/100 != 2:
		text, _ := io.ReadAll(io.LimitReader(x, 1<<20))
		x.failure = cmp.Or(x.failure, responseFailure(resp, text, x.asked.inNamespace, x.asked.name))
	case x.asked.accept == acceptAny:
	case !strings.HasPrefix(contentType, jsonType) && !strings.HasPrefix(contentType, protobufType):
		x.failure = notTheAPI("JSON")
	}
	return resp, nil
}

// roundTrip leaves behind a transport that ignores its context. The request cannot
// be sent later, since its context has ended.
func (c *Client) roundTrip(req *http.Request) (*http.Response, error) {
	if !c.mayBlock {
		return c.http.Transport.RoundTrip(req)
	}
	return parallel.RunOrAbandon(req.Context(), func() (*http.Response, error) {
		resp, err := c.http.Transport.RoundTrip(req)
		if err == nil && req.Context().Err() != nil {
			return nil, errors.Join(req.Context().Err(), resp.Body.Close())
		}
		return resp, err
	})
}

// Read reads the answer, which may take long so long as it keeps coming.
func (x *exchange) Read(p []byte) (int, error) {
	if x.failure != nil {
		return 0, io.EOF
	}
	n, err := x.body.Read(p)
	if x.idleTimeout > 0 {
		x.idle.Reset(x.idleTimeout)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		x.lose(err)
	}
	return n, err
}

func (x *exchange) Close() error { return x.body.Close() }

// watching is for a watch that has opened, which may be silent and costs the server little.
func (x *exchange) watching() {
	x.release(nil)
	x.idleTimeout = 0
	x.idle.Stop()
}

// lose records why no whole answer came.
func (x *exchange) lose(err error) {
	x.failure = networkFailure(err)
	if x.ctx.Err() != nil {
		waited := time.Since(x.sentAt).Round(10 * time.Millisecond)
		x.failure = &Failure{Kind: Unreachable, Err: fmt.Errorf("timeout: %w after %s", errNoAnswer, waited), unanswered: true}
	}
}

// HandleWarningHeaderWithContext passes a warning to the call, and to the caller's handler.
func (x *exchange) HandleWarningHeaderWithContext(_ context.Context, code int, agent, text string) {
	if x.reader.hooks.Warning != nil {
		x.reader.hooks.Warning(text)
	}
	switch client := x.reader.client; {
	case client.warningsWithContext != nil:
		client.warningsWithContext.HandleWarningHeaderWithContext(x.ctx, code, agent, text)
	case client.warnings != nil:
		client.warnings.HandleWarningHeader(code, agent, text)
	}
}
