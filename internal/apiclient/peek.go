package apiclient

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Peek finds an object by a dry-run DELETE, for a caller who may delete it but
// not read it. Its metadata may be no more than a name and a UID.
func (c *Conn) Peek(ctx context.Context, resource *Resource, namespace, name string, uid types.UID) Sighting {
	asked := c.Now()
	sighting := c.rehearse(ctx, resource, namespace, name, uid)
	// The answer shows a deletionTimestamp that the dry run itself made up,
	// unless it is older than the request.
	if sighting.Object != nil && !sighting.Object.DeletedAt().Before(asked.Add(-2*time.Second)) {
		sighting.Object = undeleted(sighting.Object)
	}
	return sighting
}

// peekTwice is like Peek, and takes a second to know of a deletion however
// recent: a deletionTimestamp that is made up moves on, and one that is stored
// does not.
func (c *Conn) peekTwice(ctx context.Context, object *Object) Sighting {
	first := c.rehearse(ctx, object.Resource, object.Namespace, object.Name, object.UID)
	if first.Object == nil || !first.Object.Terminating() {
		return first
	}
	Sleep(ctx, time.Second) // if ctx ends, the next request says so
	second := c.rehearse(ctx, object.Resource, object.Namespace, object.Name, object.UID)
	if second.Object != nil && !second.Object.DeletionTimestamp.Equal(first.Object.DeletionTimestamp) {
		second.Object = undeleted(second.Object)
	}
	return second
}

// rehearse returns an object as a DELETE would leave it.
func (c *Conn) rehearse(ctx context.Context, resource *Resource, namespace, name string, uid types.UID) Sighting {
	r, err := deleteRequest(resource, namespace, name, uid, Deletion{Policy: metav1.DeletePropagationBackground, DryRun: true})
	if err != nil {
		return Sighting{Err: err}
	}
	var answer deleteAnswer
	err = c.do(ctx, r, func(data []byte) error {
		answer = deleteAnswer{}
		if json.Unmarshal(data, &answer) == nil && answer.isSuccess() {
			answer.Metadata = metav1.ObjectMeta{Namespace: namespace, Name: name, UID: answer.Details.UID}
		}
		if answer.Metadata.UID == "" {
			return notTheAPI("the object")
		}
		return nil
	})
	switch KindOf(err) {
	case OK:
		return Sighting{Object: NewObject(resource, answer.Metadata)}
	case Missing:
		return Sighting{}
	case Replaced:
		return Sighting{Object: NewObject(resource, metav1.ObjectMeta{Namespace: namespace, Name: name})}
	default:
		return Sighting{Err: err}
	}
}

func undeleted(object *Object) *Object {
	metadata := object.ObjectMeta
	metadata.DeletionTimestamp, metadata.DeletionGracePeriodSeconds = nil, nil
	return NewObject(object.Resource, metadata)
}
