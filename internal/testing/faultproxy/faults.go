package faultproxy

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Fault returns the handler for a request that it strikes. To let the request
// go on towards the server, that handler calls next.
type Fault func(request Request, next http.Handler) http.Handler

func handle(serve func(w http.ResponseWriter, r *http.Request, next http.Handler)) Fault {
	return func(_ Request, next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serve(w, r, next) })
	}
}

// Hang neither forwards nor answers, until the client gives up.
func Hang() Fault {
	return handle(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	})
}

// Latency adds to the round trip by holding a request before it is forwarded.
func Latency(delay time.Duration) Fault {
	return handle(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		select {
		case <-time.After(delay):
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	})
}

// Before runs a hook and then forwards the request. The hook is not on the
// test's goroutine.
func Before(hook func(Request)) Fault {
	return func(request Request, next http.Handler) http.Handler {
		hook(request)
		return next
	}
}

// LoseReply forwards a request, lets the server answer in full, and then resets
// the stream instead of passing the answer on.
func LoseReply() Fault {
	return handle(func(_ http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(discardedReply{}, r)
		panic(http.ErrAbortHandler)
	})
}

type discardedReply struct{}

func (discardedReply) Header() http.Header            { return http.Header{} }
func (discardedReply) WriteHeader(int)                {}
func (discardedReply) Write(data []byte) (int, error) { return len(data), nil }

// GoAway answers normally, and sends GOAWAY on the request's connection.
func GoAway() Fault {
	return handle(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		w.Header().Set("Connection", "close") // which net/http turns into GOAWAY
		next.ServeHTTP(w, r)
	})
}

// A Response is an answer that the proxy gives in the server's place.
type Response struct {
	Code        int
	ContentType string
	Body        string
	// RetryAfter, if positive, is sent as a header, rounded up to seconds.
	RetryAfter time.Duration
}

// Reply answers without forwarding.
func Reply(response Response) Fault {
	return handle(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", response.ContentType)
		if response.RetryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(seconds(response.RetryAfter)))
		}
		w.WriteHeader(response.Code)
		_, _ = w.Write([]byte(response.Body)) // the client may have gone
	})
}

// Status answers as an API server would, with a Status for the code.
func Status(code int) Fault { return StatusRetryAfter(code, 0) }

// StatusRetryAfter is like Status, and asks the client to wait.
func StatusRetryAfter(code int, retryAfter time.Duration) Fault {
	reason := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false).Status().Reason
	status := failure(code, reason, "injected fault: "+http.StatusText(code))
	if retryAfter > 0 {
		status.Details = &metav1.StatusDetails{RetryAfterSeconds: int32(seconds(retryAfter))}
	}
	return Reply(Response{Code: code, ContentType: jsonType, Body: encode(status), RetryAfter: retryAfter})
}

// PlainNotFound answers as a proxy with no route to the server would.
func PlainNotFound() Fault {
	return Reply(Response{Code: http.StatusNotFound, ContentType: "text/plain", Body: "404 page not found\n"})
}

// HTML answers 200 with a login page, as an authenticating proxy would.
func HTML() Fault {
	return Reply(Response{Code: http.StatusOK, ContentType: "text/html", Body: "<!DOCTYPE html><title>Sign in</title>\n"})
}

// ExpireList answers that a list's continuation is too old. It is meant for
// the requests that [Continuation] matches.
func ExpireList() Fault {
	status := failure(http.StatusGone, metav1.StatusReasonExpired, "The provided continue parameter is too old to display a consistent list result.")
	return Reply(Response{Code: http.StatusGone, ContentType: jsonType, Body: encode(status)})
}

// ShortPages lowers a list's limit, so that a few objects take several pages. A
// list without a limit is left alone.
func ShortPages(limit int) Fault {
	return handle(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if query := r.URL.Query(); query.Has("limit") {
			query.Set("limit", strconv.Itoa(limit))
			r = r.Clone(r.Context())
			r.URL.RawQuery = query.Encode()
		}
		next.ServeHTTP(w, r)
	})
}

// ExpireWatch answers as the server does to a watch from too old a version:
// with 200, and then an ERROR event whose code is 410.
func ExpireWatch() Fault {
	status := failure(http.StatusGone, metav1.StatusReasonExpired, "too old resource version")
	return Reply(Response{Code: http.StatusOK, ContentType: jsonType, Body: `{"type":"ERROR","object":` + encode(status) + "}\n"})
}

// CutWatch forwards a watch, and resets its stream after a while.
func CutWatch(after time.Duration) Fault {
	return handle(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		ctx, cancel := context.WithTimeout(r.Context(), after)
		defer cancel()
		serveUntilCut(w, r.WithContext(ctx), next)
	})
}

// SilenceWatch forwards a watch, but after a while passes on neither its events
// nor its end.
func SilenceWatch(after time.Duration) Fault {
	return handle(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		stream := &watchStream{ResponseWriter: w}
		stream.silenceAt(time.Now().Add(after))
		stream.serve(r, next)
	})
}

const jsonType = "application/json"

func failure(code int, reason metav1.StatusReason, message string) metav1.Status {
	return metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: message,
	}
}

func encode(status metav1.Status) string {
	encoded, _ := json.Marshal(status) // a Status always marshals
	return string(encoded)
}

func seconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }
