package apiclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// This file is the one safe edit of metadata.finalizers.
//
// An edit is a JSON patch that tests the object's UID and the entries that it
// relies on. So it cannot create an object, touch a successor, or drop or
// restore another's entry; and, unlike a lock on the resourceVersion, it does
// not lose to a stream of status updates.

// ErrTerminating says that it is too late to add a finalizer.
var ErrTerminating = errors.New("the object is being deleted, and takes no new finalizer")

var errUndone = errors.New("the server accepted the change of finalizers and did not make it; is a mutating webhook undoing it?")

const finalizersPath = "/metadata/finalizers"

// AddFinalizers appends those of names that the object lacks. It answers as
// [Writer.RemoveFinalizers] does, or with [ErrTerminating].
func (c *Writer) AddFinalizers(ctx context.Context, object *Object, names ...string) (json.RawMessage, error) {
	return c.editFinalizers(ctx, object, func(object *Object) ([]patchOperation, error) {
		wanted := slices.Clone(object.Finalizers)
		for _, name := range names {
			if !slices.Contains(wanted, name) {
				wanted = append(wanted, name)
			}
		}
		switch {
		case len(wanted) == len(object.Finalizers):
			return nil, nil
		case object.Terminating():
			return nil, ErrTerminating
		}
		// Only a test of the whole list shows that a name is still not in it.
		var present any // null matches a list that is absent
		if len(object.Finalizers) > 0 {
			present = object.Finalizers
		}
		return []patchOperation{{"test", finalizersPath, present}, {"add", finalizersPath, wanted}}, nil
	})
}

// RemoveFinalizers removes every entry for names from the object with this UID, of which
// object may be a stale copy. It returns the whole object as the edit left it,
// or as it is if there was nothing to do, or nil if it was already gone or
// replaced. It tries again after a lost race until ctx ends.
func (c *Writer) RemoveFinalizers(ctx context.Context, object *Object, names ...string) (json.RawMessage, error) {
	return c.editFinalizers(ctx, object, func(object *Object) ([]patchOperation, error) {
		var operations []patchOperation
		for i, name := range slices.Backward(object.Finalizers) {
			if slices.Contains(names, name) {
				path := finalizersPath + "/" + strconv.Itoa(i)
				operations = append(operations, patchOperation{"test", path, name}, patchOperation{Op: "remove", Path: path})
			}
		}
		return operations, nil
	})
}

// patchOperation is one operation of a JSON patch.
type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// A finalizerEdit returns the operations that an object needs; none if it is as wanted.
type finalizerEdit func(*Object) ([]patchOperation, error)

// patch returns the plan's patch for object, or nil if it needs none.
func (p finalizerEdit) patch(object *Object) ([]byte, error) {
	operations, err := p(object)
	if len(operations) == 0 {
		return nil, err
	}
	return json.Marshal(slices.Insert(operations, 0, patchOperation{"test", "/metadata/uid", object.UID}))
}

func (c *Writer) editFinalizers(ctx context.Context, object *Object, edit finalizerEdit) (json.RawMessage, error) {
	if object.UID == "" {
		return nil, &Failure{Kind: Invalid, Err: errors.New("the object has no UID to pin a change of finalizers to")}
	}
	// The caller's copy is good for a guess, and never for a conclusion.
	patch, _ := edit.patch(object)
	pauses := Backoff()
	for lost := 0; ; lost++ {
		var failure error
		if patch != nil {
			var answer json.RawMessage
			if answer, failure = c.sendFinalizerPatch(ctx, object, patch, edit); !mayBeStale(failure) {
				return answer, failure
			}
		}
		if lost > 0 && !Sleep(ctx, pauses.NextBackOff()) {
			return nil, &Failure{Kind: Conflict, Err: errors.Join(errors.New("other writers kept changing the finalizers"), ctx.Err())}
		}
		live, whole, err := ReadWhole(ctx, c.reader, object)
		if live == nil {
			return nil, err
		}
		next, err := edit.patch(live)
		switch {
		case err != nil:
			return nil, err
		case next == nil:
			return whole, nil
		case bytes.Equal(next, patch) && live.Resource == object.Resource:
			// The same patch can do better only if the list has changed and changed back.
			if live.ResourceVersion == object.ResourceVersion || !mayBeRace(failure) {
				return nil, failure
			}
		}
		object, patch = live, next
	}
}

// sendFinalizerPatch patches the object, and checks that the answer is as planned.
func (c *Writer) sendFinalizerPatch(ctx context.Context, object *Object, patch []byte, edit finalizerEdit) (json.RawMessage, error) {
	answer, err := c.Patch(ctx, At(object), types.JSONPatchType, patch)
	if KindOf(err) == Missing {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	patched, err := DecodeMetadata(object.Resource, answer)
	if err != nil {
		return nil, err
	}
	if left, err := edit(patched); len(left) > 0 || err != nil {
		return nil, &Failure{Kind: Denied, Err: errUndone}
	}
	return answer, nil
}

// mayBeStale reports whether a fresh copy might explain a patch's failure.
func mayBeStale(err error) bool {
	kind := KindOf(err)
	return kind == Invalid || kind == Conflict || kind == Replaced || kind == NoRoute || errors.Is(err, errUndone)
}

// mayBeRace reports whether err looks like a failed test, which is a 422 that,
// unlike a failed validation, names no cause.
func mayBeRace(err error) bool {
	var status *apierrors.StatusError
	if !errors.As(err, &status) {
		return false
	}
	details := status.ErrStatus.Details
	namesNoCause := details == nil || len(details.Causes) == 0
	testFailed := apierrors.IsInvalid(status) && namesNoCause
	return apierrors.IsConflict(status) || testFailed
}

// ReadWhole returns the object as it is now, as metadata and whole, or nil if it is
// gone or replaced. An object without a UID stands for whichever has its name.
func ReadWhole(ctx context.Context, reader *Reader, object *Object) (*Object, json.RawMessage, error) {
	var live *Object
	var whole *json.RawMessage
	err := reader.Routed(ctx, object.Resource, func(resource *Resource) (err error) {
		if whole, err = Get[json.RawMessage](ctx, reader, resource, object.Namespace, object.Name); err == nil {
			live, err = DecodeMetadata(resource, *whole)
		}
		return err
	})
	switch {
	case KindOf(err) == Missing, KindOf(err) == NotServed:
		return nil, nil, nil
	case err != nil:
		return nil, nil, err
	case object.UID != "" && live.UID != object.UID:
		return nil, nil, nil
	}
	return live, *whole, nil
}

// DecodeMetadata returns the metadata of a whole object.
func DecodeMetadata(resource *Resource, whole json.RawMessage) (*Object, error) {
	var object metav1.PartialObjectMetadata
	if err := json.Unmarshal(whole, &object); err != nil {
		return nil, &Failure{Kind: Unreadable, Err: err}
	}
	return NewObject(resource, object.ObjectMeta), nil
}
