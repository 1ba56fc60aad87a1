package apiclient

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// acceptAny asks for an answer that need not be one of the API's objects.
const acceptAny = "*/*"

// Log reads the end of a container's log, or of its previous run's, with the time before
// each line. It tries once.
func (c *Reader) Log(ctx context.Context, namespace, pod, container string, previous bool) (string, error) {
	const (
		mostLines = 2000
		mostBytes = 2 << 20
		timeout   = 3 * time.Second
	)
	r, err := named(http.MethodGet, Pods, namespace, pod)
	if err != nil {
		return "", err
	}
	r.path, r.accept = r.path+"/log", acceptAny
	r.query = url.Values{"container": {container}, "previous": {strconv.FormatBool(previous)}, "timestamps": {"true"}, "tailLines": {strconv.Itoa(mostLines)}}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var log []byte
	err = c.attempt(ctx, r, timeout, func(ctx context.Context, x *exchange) error {
		stream, err := x.request.Stream(ctx)
		if err != nil {
			return err
		}
		defer stream.Close()
		log, err = io.ReadAll(io.LimitReader(stream, mostBytes))
		return err
	})
	return string(log), err
}
