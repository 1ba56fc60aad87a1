package apiclient

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"path"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Writer sends the requests that change a cluster.
type Writer struct {
	reader *Reader
	dryRun bool
}

// Writer returns a writer whose changes are real, and which shares the limits of a
// reader that c has opened.
func (c *Client) Writer(reader *Reader) *Writer { return &Writer{reader: reader} }

// DryRun returns a writer all of whose requests are dry runs.
func (c *Reader) DryRun() *Writer { return &Writer{reader: c, dryRun: true} }

// Write is a change to one object. It is retried like a read, so it must be
// safe to apply twice.
type Write struct {
	Resource        *Resource
	Namespace, Name string
	// Manager is recorded in managedFields; empty leaves it to the user agent.
	Manager string
	// Strict has the server refuse a field that it does not know, and not drop it.
	Strict bool
}

// At returns a write to object.
func At(object *Object) Write {
	return Write{Resource: object.Resource, Namespace: object.Namespace, Name: object.Name}
}

func (w Write) query(dryRun bool) url.Values {
	values := url.Values{}
	if dryRun {
		values.Set("dryRun", metav1.DryRunAll)
	}
	if w.Strict {
		values.Set("fieldValidation", metav1.FieldValidationStrict)
	}
	if w.Manager != "" {
		values.Set("fieldManager", w.Manager)
	}
	return values
}

// Patch applies a patch, and returns the whole object that results.
func (c *Writer) Patch(ctx context.Context, w Write, kind types.PatchType, patch []byte) (json.RawMessage, error) {
	return c.change(ctx, http.MethodPatch, w, "", string(kind), patch)
}

func (c *Writer) change(ctx context.Context, method string, w Write, subresource, contentType string, body []byte) (json.RawMessage, error) {
	if err := c.reader.checkDryRun(ctx, w.Resource, c.dryRun); err != nil {
		return nil, err
	}
	r, err := named(method, w.Resource, w.Namespace, w.Name)
	if err != nil {
		return nil, err
	}
	r.path = path.Join(r.path, subresource)
	r.query, r.contentType, r.body = w.query(c.dryRun), contentType, body
	var result json.RawMessage
	err = c.reader.do(ctx, r, func(data []byte) error {
		_, err := decodeObject(w.Resource, w.Name, data)
		result = data
		return err
	})
	return result, err
}

// Create posts object and returns the server's answer. The write's Name is unused.
func Create[T any](ctx context.Context, c *Writer, w Write, object *T) (*T, error) {
	if err := c.reader.checkDryRun(ctx, w.Resource, c.dryRun); err != nil {
		return nil, err
	}
	return post(ctx, c.reader, w, c.dryRun, object)
}

// A review is a question about permissions. It is posted, and never stored.
type review interface {
	authorizationv1.SelfSubjectAccessReview | authorizationv1.SubjectAccessReview | authorizationv1.SelfSubjectRulesReview |
		authenticationv1.SelfSubjectReview
}

// Review returns the server's answer to a review.
func Review[T review](ctx context.Context, c *Reader, resource *Resource, namespace string, question *T) (*T, error) {
	return post(ctx, c, Write{Resource: resource, Namespace: namespace}, false, question)
}

func post[T any](ctx context.Context, c *Reader, w Write, dryRun bool, object *T) (*T, error) {
	body, err := json.Marshal(object)
	if err != nil {
		return nil, &Failure{Kind: Invalid, Err: err}
	}
	r := request{method: http.MethodPost, path: w.Resource.path(w.Namespace, ""), query: w.query(dryRun), body: body, inNamespace: w.Resource.Namespaced}
	var created *T
	err = c.do(ctx, r, func(data []byte) (err error) {
		var answer envelope
		if json.Unmarshal(data, &answer) != nil || answer.Kind != w.Resource.Kind {
			return notTheAPI("the new object")
		}
		created, err = decodeAs[T](data)
		return err
	})
	return created, err
}

// Annotate sets an annotation of this very object, or removes it if value is nil.
// It returns the whole object that results.
func (c *Writer) Annotate(ctx context.Context, object *Object, manager, key string, value *string) (json.RawMessage, error) {
	// A UID cannot be changed, so naming it keeps the patch off a successor.
	metadata := map[string]any{"uid": object.UID, "annotations": map[string]*string{key: value}}
	body, _ := json.Marshal(map[string]any{"metadata": metadata}) // strings always encode
	write := At(object)
	write.Manager = manager
	return c.Patch(ctx, write, types.MergePatchType, body)
}
