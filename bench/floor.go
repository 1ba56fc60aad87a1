package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

type encoding struct{ name, mediaType string }

var floorEncodings = []encoding{{"protobuf", runtime.ContentTypeProtobuf}, {"JSON", runtime.ContentTypeJSON}}

// floorWay is the least that deleting by name can cost: no manifest, discovery,
// request body or decoding, over one HTTP/2 connection at kubegone's concurrency.
func floorWay(e encoding) way {
	return way{
		name: wayFloor, label: "Floor: bare concurrent DELETEs, " + e.name,
		delete: func(ctx context.Context, via *link, b batch) (sample, error) {
			began := time.Now()
			conn, err := connect(ctx, via.base)
			if err != nil {
				return sample{}, err
			}
			defer conn.Close()
			header := http.Header{"Accept": {e.mediaType}, "Authorization": {"Bearer " + via.base.BearerToken}}
			collection := via.base.Host + "/api/v1/namespaces/" + b.namespace + "/configmaps/"
			err = each(ctx, b.names, func(ctx context.Context, name string) error { return bareDelete(ctx, conn, collection+name, header) })
			return sample{elapsed: time.Since(began)}, err
		},
	}
}

// connect opens the connection first, or every worker would dial one of its own.
func connect(ctx context.Context, config *rest.Config) (*http.ClientConn, error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: tlsConfig, DisableCompression: true, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP2(true)
	return transport.NewClientConn(ctx, "https", strings.TrimPrefix(config.Host, "https://"))
}

func bareDelete(ctx context.Context, conn *http.ClientConn, url string, header http.Header) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodDelete, url, http.NoBody)
	if err != nil {
		return err
	}
	request.Header = header
	response, err := conn.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("DELETE %s: %s", url, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// fastestFloor tries each encoding twice, and returns the one with the best run.
func (l *lab) fastestFloor(ctx context.Context) (way, error) {
	var fastest way
	var best time.Duration
	for i := range 2 * len(floorEncodings) {
		floor := floorWay(floorEncodings[i%len(floorEncodings)])
		b, err := l.newManifestBatch(ctx, min(l.sizes[0], 500))
		if err != nil {
			return way{}, err
		}
		s, err := l.trial(ctx, floor, l.links[0], b)
		if err != nil {
			return way{}, err
		}
		log.Printf("choosing: %s: %s", floor.label, s)
		if i == 0 || s.elapsed < best {
			fastest, best = floor, s.elapsed
		}
	}
	return fastest, nil
}
