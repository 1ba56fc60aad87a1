package apiclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	acceptMetadata     = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	acceptMetadataList = protobufType + ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1," +
		"application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
	pageSize = 2500
)

// CheckName returns an error unless name is one segment of a URL path. An
// empty name, or "..", would address a whole collection or its parent.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("the name is empty")
	case name == "." || name == ".." || strings.ContainsAny(name, "/%"):
		return fmt.Errorf("%q cannot be the name of an object", name)
	}
	return nil
}

// named starts a request for one object.
func named(method string, resource *Resource, namespace, name string) (request, error) {
	err := CheckName(name)
	if err == nil && resource.Namespaced {
		err = CheckName(namespace)
	}
	if err != nil {
		return request{}, &Failure{Kind: Invalid, Err: err}
	}
	return request{method: method, path: resource.path(namespace, name), inNamespace: resource.Namespaced, name: name}, nil
}

// Metadata reads one object's metadata.
func (c *Reader) Metadata(ctx context.Context, resource *Resource, namespace, name string) (*Object, error) {
	r, err := named(http.MethodGet, resource, namespace, name)
	if err != nil {
		return nil, err
	}
	r.accept = acceptMetadata
	var object *Object
	err = c.do(ctx, r, func(data []byte) (err error) {
		object, err = decodeObject(resource, name, data)
		return err
	})
	return object, err
}

// Get reads one whole object as a T.
func Get[T any](ctx context.Context, c *Reader, resource *Resource, namespace, name string) (*T, error) {
	r, err := named(http.MethodGet, resource, namespace, name)
	if err != nil {
		return nil, err
	}
	var object *T
	err = c.do(ctx, r, func(data []byte) (err error) {
		if _, err = decodeObject(resource, name, data); err == nil {
			object, err = decodeAs[T](data)
		}
		return err
	})
	return object, err
}

func decodeAs[T any](data []byte) (*T, error) {
	value := new(T)
	if err := json.Unmarshal(data, value); err != nil {
		return nil, &Failure{Kind: Unreadable, Err: fmt.Errorf("the answer has an unexpected shape: %w", err)}
	}
	return value, nil
}

// Query narrows a list or a watch. An empty Namespace means all of them.
type Query struct {
	Namespace      string
	Labels, Fields string
	// Limit, if set, ends a list with the page that reaches so many objects.
	Limit int
}

func (q Query) request(resource *Resource) request {
	values := url.Values{}
	if q.Labels != "" {
		values.Set("labelSelector", q.Labels)
	}
	if q.Fields != "" {
		values.Set("fieldSelector", q.Fields)
	}
	return request{method: http.MethodGet, path: resource.path(q.Namespace, ""), query: values, inNamespace: resource.Namespaced}
}

// Page is the answer to a list.
type Page[T any] struct {
	Items []T
	// Version is the resourceVersion that a watch can start from.
	Version string
	// Partial says that the query's Limit cut the list short.
	Partial bool
}

// List reads whole objects as Ts.
func List[T any](ctx context.Context, c *Reader, resource *Resource, query Query) (Page[T], error) {
	return list(ctx, c, resource, query, jsonType, func(data []byte) ([]T, metav1.ListMeta, bool) { return decodeList[T](resource, data) })
}

// ListMetadata reads the metadata of the objects that match query.
func (c *Reader) ListMetadata(ctx context.Context, resource *Resource, query Query) (Page[*Object], error) {
	return list(ctx, c, resource, query, acceptMetadataList, func(data []byte) ([]*Object, metav1.ListMeta, bool) {
		return decodeMetadataList(resource, data)
	})
}

// EachMetadata passes the metadata of a kind's objects to visit, a page at a time,
// so that a long list is never in memory at once. If the list has to begin again,
// objects are visited again.
func (c *Reader) EachMetadata(ctx context.Context, resource *Resource, namespace string, visit func(*Object)) error {
	_, err := list(ctx, c, resource, Query{Namespace: namespace}, acceptMetadataList, func(data []byte) ([]struct{}, metav1.ListMeta, bool) {
		objects, metadata, ok := decodeMetadataList(resource, data)
		for _, object := range objects {
			visit(object)
		}
		return nil, metadata, ok
	})
	return err
}

func decodeMetadataList(resource *Resource, data []byte) ([]*Object, metav1.ListMeta, bool) {
	var page metav1.PartialObjectMetadataList
	ok := fromProtobuf(data, metadataListKind, &page)
	if !ok {
		page.Items, page.ListMeta, ok = decodeList[metav1.PartialObjectMetadata](resource, data)
	}
	objects := make([]*Object, len(page.Items))
	for i := range page.Items {
		objects[i] = NewObject(resource, page.Items[i].ObjectMeta)
	}
	return objects, page.ListMeta, ok
}

const metadataListKind = "PartialObjectMetadataList"

// decodeList reads a page of JSON. Anything else that is taken for an empty list
// would prove all gone. A CRD may call its list what it likes, but that list has
// a version.
func decodeList[T any](resource *Resource, data []byte) ([]T, metav1.ListMeta, bool) {
	var page struct {
		Kind     string          `json:"kind"`
		Metadata metav1.ListMeta `json:"metadata"`
		Items    []T             `json:"items"`
	}
	err := json.Unmarshal(data, &page)
	looksLikeOne := page.Items != nil && page.Metadata.ResourceVersion != ""
	isList := page.Kind == metadataListKind || page.Kind == resource.Kind+"List" || looksLikeOne
	if err != nil || !isList {
		return nil, metav1.ListMeta{}, false
	}
	return page.Items, page.Metadata, true
}

func list[T any](ctx context.Context, c *Reader, resource *Resource, query Query, accept string, decode func([]byte) ([]T, metav1.ListMeta, bool)) (Page[T], error) {
	r := query.request(resource)
	r.accept = accept
	r.query.Set("limit", strconv.Itoa(min(cmp.Or(query.Limit, pageSize), pageSize)))
	var all Page[T]
	for {
		var next metav1.ListMeta
		err := c.do(ctx, r, func(data []byte) error {
			items, metadata, ok := decode(data)
			if !ok {
				return notTheAPI("a list")
			}
			all.Items, next = append(all.Items, items...), metadata
			return nil
		})
		switch {
		case KindOf(err) == Expired && r.query.Has("continue"):
			// The snapshot was compacted between pages. One unpaged list cannot be.
			all.Items = nil
			r.query.Del("continue")
			r.query.Del("limit")
		case err != nil:
			return Page[T]{}, err
		case next.Continue == "", query.Limit > 0 && len(all.Items) >= query.Limit:
			all.Version, all.Partial = next.ResourceVersion, next.Continue != ""
			return all, nil
		default:
			r.query.Set("continue", next.Continue)
		}
	}
}
