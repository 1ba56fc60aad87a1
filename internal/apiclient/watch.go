package apiclient

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// Watch streams changes to the metadata of the objects that match query, from
// version on, until the stream or ctx ends. It makes one attempt: a watch that
// ends may have missed something, so the caller reads again before it rewatches.
//
// It reads the stream itself, since client-go's watcher ends alike on a clean close
// and on a lost connection. Bookmarks are not asked for, since some servers on an
// old etcd fail on them.
func (c *Reader) Watch(ctx context.Context, resource *Resource, query Query, version string, changed func(object *Object, deleted bool)) error {
	r := query.request(resource)
	r.accept = acceptMetadata
	r.query.Set("watch", "true")
	r.query.Set("resourceVersion", version)
	return c.attempt(ctx, r, c.bounded(firstIdleTimeout(ctx), 0), func(ctx context.Context, x *exchange) error {
		stream, err := x.request.Stream(ctx)
		if err != nil {
			return err
		}
		defer stream.Close()
		x.watching()
		for decoder := json.NewDecoder(stream); decoder.More(); {
			var event struct {
				Type   watch.EventType `json:"type"`
				Object json.RawMessage `json:"object"`
			}
			if decoder.Decode(&event) != nil {
				return notTheAPI("a stream of events")
			}
			if event.Type == watch.Error {
				var status metav1.Status
				_ = json.Unmarshal(event.Object, &status) // an empty status is a transient failure
				return statusFailure(status, resource.Namespaced, "")
			}
			var object envelope
			if json.Unmarshal(event.Object, &object) != nil {
				return notTheAPI("a stream of events")
			}
			if object.Metadata.Name != "" {
				changed(NewObject(resource, object.Metadata), event.Type == watch.Deleted)
			}
		}
		return nil
	})
}
