package apiclient

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Deletion is how to delete.
type Deletion struct {
	Policy metav1.DeletionPropagation
	// Grace is in seconds; nil leaves it to the object.
	Grace  *int64
	dryRun bool
}

// DeleteResult is what became of a DELETE.
type DeleteResult struct {
	// Sent says that the server accepted a request, or may have. It is
	// meaningful beside an error too.
	Sent bool
	// Gone says that the UID is proven not to exist.
	Gone bool
	// Successor says that another object has the name.
	Successor bool
	// Object is the object as last seen, if it is not known to be gone.
	Object *Object
}

// Delete deletes the object with this UID and no other.
//
// When an answer is lost it reads the object before it tries again, since a
// second DELETE would pass admission again and rewrite the pending policy.
//
// It goes through whichever version serves the object's kind by then.
func (c *Writer) Delete(ctx context.Context, object *Object, how Deletion) (DeleteResult, error) {
	how.dryRun = c.dryRun
	return c.reader.delete(ctx, object, how)
}

// DryRunDelete returns what the server would answer to a DELETE.
func (c *Reader) DryRunDelete(ctx context.Context, object *Object, how Deletion) error {
	how.dryRun = true
	_, err := c.delete(ctx, object, how)
	return err
}

func (c *Reader) delete(ctx context.Context, object *Object, how Deletion) (DeleteResult, error) {
	var result DeleteResult
	sent := false
	err := c.Routed(ctx, object.Resource, func(resource *Resource) (err error) {
		result, err = c.deleteAt(ctx, NewObject(resource, object.ObjectMeta), how)
		sent = sent || result.Sent
		return err
	})
	result.Sent = sent
	return result, err
}

func (c *Reader) deleteAt(ctx context.Context, object *Object, how Deletion) (DeleteResult, error) {
	if object.UID == "" {
		return DeleteResult{}, &Failure{Kind: Invalid, Err: errors.New("the object has no UID to pin a DELETE to")}
	}
	r, err := c.deleteRequest(ctx, object.Resource, object.Namespace, object.Name, object.UID, how)
	if err != nil {
		return DeleteResult{}, err
	}
	var result DeleteResult
	err = c.retry(ctx, func(idleTimeout time.Duration) error {
		if result.Sent && !how.dryRun {
			if settled, err := c.settled(ctx, object, idleTimeout, &result); settled || err != nil {
				return err
			}
		}
		err := c.fetch(ctx, r, idleTimeout, func(data []byte) error { return result.read(object, data) })
		switch failure := failureOf(err); {
		case err == nil:
			result.Sent = true
		case failure.Kind == Missing || failure.Kind == Replaced:
			result.Gone, result.Successor = true, failure.Kind == Replaced
			return nil
		case failure.Kind == Conflict:
			// The server lost its own race with another writer.
			return &Failure{Kind: Transient, Err: failure.Err}
		default:
			result.Sent = result.Sent || failure.unanswered
		}
		return err
	})
	return result, err
}

// settled reports whether a DELETE whose answer was lost took effect.
func (c *Reader) settled(ctx context.Context, object *Object, idleTimeout time.Duration, result *DeleteResult) (bool, error) {
	var now *Object
	// Routed here, since a caller that began again would not know of the lost answer.
	err := c.Routed(ctx, object.Resource, func(resource *Resource) error {
		r, err := named(http.MethodGet, resource, object.Namespace, object.Name)
		if err != nil {
			return err
		}
		r.accept = acceptMetadata
		return c.fetch(ctx, r, idleTimeout, func(data []byte) (err error) {
			now, err = decodeObject(resource, object.Name, data)
			return err
		})
	})
	if KindOf(err) == Forbidden {
		result := c.getByTwoDryRuns(ctx, object)
		now, err = result.Object, result.Err
	}
	switch {
	case KindOf(err) == Missing, err == nil && now == nil:
		result.Gone = true
	case err != nil:
		return false, err
	case now.UID != object.UID:
		result.Gone, result.Successor = true, true
	case now.Terminating() && !object.Terminating(), now.Terminating() && now.Grace() < object.Grace():
		result.Object = now
	default:
		return false, nil
	}
	return true, nil
}

// Options go in the body: with a body present, the server ignores ?dryRun and
// really deletes. The query repeats it only for audit logs, which mostly lack bodies.
func (c *Reader) deleteRequest(ctx context.Context, resource *Resource, namespace, name string, uid types.UID, how Deletion) (request, error) {
	if err := c.checkDryRun(ctx, resource, how.dryRun); err != nil {
		return request{}, err
	}
	r, err := named(http.MethodDelete, resource, namespace, name)
	if err != nil {
		return r, err
	}
	options := metav1.DeleteOptions{
		TypeMeta:           metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		PropagationPolicy:  &how.Policy,
		GracePeriodSeconds: how.Grace,
	}
	if uid != "" {
		options.Preconditions = &metav1.Preconditions{UID: &uid}
	}
	if how.dryRun {
		options.DryRun, r.query = []string{metav1.DryRunAll}, Write{}.query(true)
	}
	r.body, err = json.Marshal(options)
	return r, err
}

// deleteAnswer is a Status if the object was removed at once, else the object.
type deleteAnswer struct {
	envelope
	Status  any `json:"status"` // a word in a Status, and a struct in most objects
	Details struct {
		UID types.UID `json:"uid"`
	} `json:"details"`
}

func (a *deleteAnswer) isSuccess() bool {
	return a.Kind == "Status" && a.APIVersion == "v1" && a.Status != metav1.StatusFailure
}

func (r *DeleteResult) read(object *Object, data []byte) error {
	var answer deleteAnswer
	err := json.Unmarshal(data, &answer)
	switch {
	case answer.isSuccess() && err == nil:
		// Without the UID it is some other server's way to say "accepted".
		r.Gone = answer.Details.UID == object.UID
	case err == nil && answer.Kind == object.Resource.Kind && answer.Metadata.Name == "":
		// The server sends an empty object if the policy took away the last finalizer. It proves nothing.
	case err != nil, answer.Metadata.UID != object.UID:
		return notTheAPI("the deleted object")
	case answer.Metadata.DeletionTimestamp == nil && len(answer.Metadata.Finalizers) == 0:
		// Some built-in kinds answer with the object even when it was removed.
		r.Gone = !object.Resource.Custom()
	default:
		r.Object = NewObject(object.Resource, answer.Metadata)
	}
	return nil
}
