package apiclient

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EachMetadata passes the metadata of a kind's objects to visit, a page at a time,
// so that a long list is never in memory at once. If the list has to begin again,
// objects are visited again.
func (c *Reader) EachMetadata(ctx context.Context, resource *Resource, namespace string, visit func(*Object)) error {
	_, err := list(ctx, c, resource, Query{Namespace: namespace}, acceptMetadataList, func(data []byte) ([]struct{}, metav1.ListMeta, bool) {
		objects, metadata, ok := decodeMetadataList(resource, data)
		if ok {
			for _, object := range objects {
				visit(object)
			}
		}
		return nil, metadata, ok
	})
	return err
}
